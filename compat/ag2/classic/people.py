"""The reply function that ends a chat, or asks the agent's person."""

from __future__ import annotations

from typing import Any

from compat.ag2.classic import effects
from compat.ag2.classic.mail import mail_of
from compat.ag2.classic.replying import PASS, Messages, Outcome
from groupchat.api.host import call_hook
from groupchat.messages import Content

_EXIT = "exit"
_NOT_RUN = "USER INTERRUPTED"


async def check_with_person(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> Outcome:
    """Final with None where the chat is to end, and with the person's words where they have any."""
    if not messages:
        return PASS
    counts = mail_of(agent).auto_replies
    limit = agent._reply_limit(sender)
    said = await _decide(agent, messages[-1], sender, counts[sender] >= limit)
    if not said and limit > 0:
        counts[sender] += 1
        return PASS
    counts[sender] = 0
    if said == _EXIT:
        return True, None
    reply: dict[str, Any] = {"role": "user", "content": said}
    if calls := messages[-1].get("tool_calls"):
        reply["tool_responses"] = [
            {"role": "tool", "tool_call_id": one.get("id", ""), "content": _NOT_RUN} for one in calls
        ]
    return True, reply


async def _decide(agent: Any, message: dict[str, Any], sender: Any, is_at_limit: bool) -> Content:
    """What the person says, "exit", or nothing, which leaves the reply to the agent."""
    if agent.human_input_mode == "NEVER":
        return _EXIT if is_at_limit or await is_final(agent, message) else ""
    is_always = agent.human_input_mode == "ALWAYS"
    if is_always:
        said = await effects.ask_person(agent, _prompt(agent, sender, "lets the agent reply"))
        return said or (_EXIT if await is_final(agent, message) else "")
    if await is_final(agent, message):
        return await effects.ask_person(agent, _prompt(agent, sender, "ends it too")) or _EXIT
    return await effects.ask_person(agent, _prompt(agent, sender, "lets the agent reply")) if is_at_limit else ""


async def is_final(agent: Any, message: dict[str, Any]) -> bool:
    return bool(await call_hook(agent._is_termination_msg, (message,), {}))


def _prompt(agent: Any, sender: Any, enter_does: str) -> str:
    # Web front ends recognise the prompt by its first words.
    other = sender.name if sender else "the sender"
    start = f"Replying as {agent.name}. Provide" if agent.human_input_mode == "ALWAYS" else "Please give"
    return f"{start} feedback to {other}. Type 'exit' to end the chat; Enter alone {enter_does}: "
