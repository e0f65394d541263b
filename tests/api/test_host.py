"""A scheduler that is not compat's can run a chat through the host alone."""

from groupchat import Budget, ConversableAgent
from groupchat.api.host import Ending, Turn, run_scheduler
from groupchat.testing import ScriptedModel
from groupchat.types import Message


class Monologue:
    """One agent speaks a number of times, and is shown only a question each time."""

    def __init__(self, agent, turns):
        self.agent = agent
        self.turns_left = turns
        self.charged = []

    def start(self, host):
        self.host = host

    async def next_turn(self):
        self.turns_left -= 1
        return Turn(self.agent, "it is alone", self.speak) if self.turns_left >= 0 else Ending("it has spoken")

    async def speak(self):
        reply = await self.host.call_model(self.agent, [Message("user", "And then?")])
        self.host.append(self.agent, [reply])

    def charge(self, agent, cost):
        self.charged.append(agent.name)

    async def summarize(self):
        return "A story"


async def tell_story(**options):
    model = ScriptedModel(["Once", "Twice"])
    scheduler = Monologue(ConversableAgent("bard", "", llm_config=model), 2)
    opening = [Message("user", "Tell a story")]
    result, _, _ = await run_scheduler(scheduler, [scheduler.agent], opening, {"silent": True, **options})
    return result, scheduler, model


async def test_the_scheduler_decides_the_turns_and_what_the_model_is_shown():
    result, scheduler, model = await tell_story()
    assert [message["content"] for message in result.chat_history] == ["Tell a story", "Once", "Twice"]
    assert [request.messages for request in model.requests] == [[{"role": "user", "content": "And then?"}]] * 2
    assert (result.summary, result.stop_detail, scheduler.charged) == ("A story", "it has spoken", ["bard", "bard"])


async def test_its_model_calls_count_against_the_budget():
    result, _, model = await tell_story(budget=Budget(tokens=1))
    assert (result.stop_reason, len(model.requests)) == ("budget", 1)
