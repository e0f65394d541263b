"""A claims desk whose model acts by rules, so that any process can serve it."""

from groupchat import ConversableAgent, DefaultPattern, Deferred, RevertToUserTarget, UserProxyAgent, tool
from groupchat.testing import ScriptedModel, call
from tests.server.shop import by_token

__all__ = ["by_token", "pattern"]


@tool(audience="customer")
def quote(seconds: float):
    return Deferred("job", seconds)


@tool(requires_approval=True, preview=lambda: "Pay 840 euros")
def pay():
    return "Paid from the watch-list account"


def reply(request):
    last = str(request.messages[-1]["content"])
    rules = {
        "My door": call("quote", seconds=3600),
        "Hurry": call("quote", seconds=1),
        "is under way": "Asked",
        "840 euros": "Do you accept?",
        "No result has come": "It is late",
        "Nudge": "Still there?",
        "I accept": call("pay"),
        "Paid": "Settled",
    }
    return next(answer for words, answer in rules.items() if words in last)


desk = ConversableAgent("desk", llm_config=ScriptedModel([reply] * 100), functions=[quote, pay])
pattern = DefaultPattern(desk, [desk], UserProxyAgent("customer"), group_after_work=RevertToUserTarget())
