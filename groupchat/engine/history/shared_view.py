"""The log as it is shown outside any agent's turn: to the manager, to a summarizer or to a nested chat."""

from __future__ import annotations

from groupchat.agents.guardrails import RegexGuardrail
from groupchat.engine.frame import Frame
from groupchat.engine.views import WITHHELD, mask_withheld
from groupchat.messages.message import Message, without_handoffs


def withheld_from_any(frame: Frame) -> frozenset[int]:
    """Return the positions of the messages that any agent's input guardrails withhold.

    This includes messages that a regex guardrail has not checked yet, but will withhold at its agent's next turn.
    """
    withheld = {index for state in frame.cursor.agents.values() for index in state.withheld}
    for member in frame.group.members.values():
        for guardrail in member.agent.input_guardrails:
            if isinstance(guardrail, RegexGuardrail):
                withheld.update(index for index in unscreened(frame, member.name) if guardrail._is_in(frame.log[index]))
    return frozenset(withheld)


def unscreened(frame: Frame, name: str) -> list[int]:
    """Return the positions of the messages that an agent would be shown, and its guardrails have not checked yet."""
    state = frame.cursor.of(name)
    found = []
    for index in range(state.screened, len(frame.log)):
        message = frame.log[index]
        is_shown = message.name != name and message.audience in (None, name) and not message.transit
        has_content = message.text or any(not call.handoff for call in message.tool_calls)
        if is_shown and has_content and index not in state.withheld:
            found.append(index)
    return found


def shared_log(frame: Frame) -> list[Message]:
    return mask_withheld(frame.log, withheld_from_any(frame))


def transcript(log: list[Message], viewer: str | None = None) -> list[str]:
    """Render the messages as lines of plain text, for a model that judges or summarizes them."""
    lines = []
    calls: dict[str, str] = {}
    for message in without_handoffs(log):
        calls.update({call.id: f"{call.name}({call.arguments})" for call in message.tool_calls})
        speaker = message.name or message.role
        if message.audience not in (None, viewer) or message.content == WITHHELD:
            continue
        if message.results:
            lines += [f"[{speaker} called {calls.get(one.call_id, 'a tool')}] {one.content}" for one in message.results]
        elif message.text:
            lines.append(f"{speaker}: {message.text}")
    return lines
