"""A chat in AG-UI's terms. Nested chats, private notes and the reasons for routing stay on the server."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any
from uuid import uuid4

from ag_ui import core as ui
from pydantic_core import to_jsonable_python

from groupchat import events
from groupchat.api.result import ChatResult
from groupchat.messages.message import Message, ToolResult
from groupchat.server.options import Caller
from groupchat.server.roles import Roles
from groupchat.state.records import Question
from groupchat.tools.results import as_text

_FAILED = "The tool failed."
_APPROVAL = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class Translator:
    """Translates the events of one run into AG-UI's.

    `needs_snapshot` is set once the client's messages differ from the log, as when streamed text was replaced.
    """

    def __init__(self, caller: Caller, own_message: str | None) -> None:
        self._caller = caller
        self._own_message = own_message
        self.needs_snapshot = False
        self._handoffs: set[str] = set()
        self._writing: str | None = None
        self._step: str | None = None
        self._written: list[str] = []

    def translate(self, event: events.Event) -> Iterator[ui.BaseEvent]:
        match event:
            case events.Routed(path=(), decision=decision):
                if decision.chosen and decision.chosen != self._step:
                    yield from self.close()
                    if decision.after not in (None, decision.chosen):
                        yield ui.CustomEvent(name="handoff", value={"from": decision.after, "to": decision.chosen})
                    self._step = decision.chosen
                    yield ui.StepStartedEvent(step_name=decision.chosen)
            case events.TextDelta(path=()):
                if self._writing is None:
                    self._writing = uuid4().hex
                    yield ui.TextMessageStartEvent(message_id=self._writing, role="assistant", name=event.agent)
                self._written.append(event.text)
                yield ui.TextMessageContentEvent(message_id=self._writing, delta=event.text)
            case events.ModelRetried(path=()):
                yield from self._end_text(None)
            case events.MessageAdded(path=(), message=message):
                self.needs_snapshot |= self._is_news(message)
                streamed = self._writing if "".join(self._written) == message.text else None
                yield from self._end_text(message.text)
                yield from self._message(convert_message(message, event.index, self._handoffs, self._caller), streamed)

    def _is_news(self, message: Message) -> bool:
        """Tell whether this is a person's message that the client did not send itself. AG-UI has no event for those."""
        if message.role != "user" or message.audience is not None:
            return False
        return message.message_id is None or message.message_id != self._own_message

    def close(self) -> Iterator[ui.BaseEvent]:
        yield from self._end_text(None)
        if self._step:
            yield ui.StepFinishedEvent(step_name=self._step)
        self._step = None

    def _end_text(self, whole: str | None) -> Iterator[ui.BaseEvent]:
        if self._writing:
            self.needs_snapshot |= "".join(self._written) != whole
            yield ui.TextMessageEndEvent(message_id=self._writing)
        self._writing = None
        self._written = []

    def _message(self, messages: list[Any], streamed: str | None) -> Iterator[ui.BaseEvent]:
        for message in messages:
            if message.role == "tool":
                yield ui.ToolCallResultEvent(
                    message_id=message.id, tool_call_id=message.tool_call_id, content=message.content
                )
            elif message.role == "assistant":
                if message.content and not streamed:
                    yield from whole_text(message.id, message.name, message.content)
                for call in message.tool_calls or ():
                    parent = streamed or message.id
                    yield ui.ToolCallStartEvent(
                        tool_call_id=call.id, tool_call_name=call.function.name, parent_message_id=parent
                    )
                    yield ui.ToolCallArgsEvent(tool_call_id=call.id, delta=call.function.arguments)
                    yield ui.ToolCallEndEvent(tool_call_id=call.id)


def whole_text(message_id: str, name: str | None, text: str) -> Iterator[ui.BaseEvent]:
    yield ui.TextMessageStartEvent(message_id=message_id, role="assistant", name=name)
    yield ui.TextMessageContentEvent(message_id=message_id, delta=text)
    yield ui.TextMessageEndEvent(message_id=message_id)


def convert_message(message: Message, index: int, handoffs: set[str], caller: Caller) -> list[Any]:
    """Return the AG-UI messages that a client sees for one of ours.

    The ids of handoff calls are added to `handoffs`, so that their results are hidden too.
    """
    handoffs.update(call.id for call in message.tool_calls if call.handoff)
    if message.audience is not None or message.transit or message.role == "system":
        return []
    if message.results:
        return [
            _tool_message(f"m{index}.{at}", result, caller)
            for at, result in enumerate(message.results)
            if result.call_id not in handoffs
        ]
    if message.role == "user":
        return [ui.UserMessage(id=f"m{index}", name=message.name, content=message.text)]
    calls = [
        ui.ToolCall(id=call.id, function=ui.FunctionCall(name=call.name, arguments=call.arguments))
        for call in message.tool_calls
        if not call.handoff
    ]
    reply = ui.AssistantMessage(id=f"m{index}", name=message.name, content=message.text, tool_calls=calls or None)
    return [reply] if message.text or calls else []


def _tool_message(message_id: str, result: ToolResult, caller: Caller) -> ui.ToolMessage:
    """Convert a tool's result. An error's text is hidden from ordinary callers, since it may hold a secret."""
    is_shown = not result.failed or caller.may_debug or result.content.startswith("Not run: ")
    content = result.content if is_shown else _FAILED
    error = _FAILED if result.failed else None
    return ui.ToolMessage(id=message_id, tool_call_id=result.call_id, content=content, error=error)


def history(result: ChatResult, caller: Caller) -> list[Any]:
    handoffs: set[str] = set()
    return [
        one
        for at, message in enumerate(result.state.conversation.messages)
        for one in convert_message(message, at, handoffs, caller)
    ]


def interrupts(result: ChatResult, caller: Caller, roles: Roles) -> list[ui.Interrupt]:
    """Return the pending approvals and choices as interrupts. A person's turn to speak only ends the run."""
    questions = [one for one in result.pending if one.kind != "input" and not one.has_expired]
    in_main_chat = result.state.conversation.cursor.pending
    return [_interrupt(one, caller, roles, one in in_main_chat) for one in questions]


def _interrupt(question: Question, caller: Caller, roles: Roles, is_in_main_chat: bool) -> ui.Interrupt:
    if question.kind == "choice":
        schema = {"type": "string", "enum": question.options}
        return ui.Interrupt(id=question.id, reason="input_required", message="Who speaks next?", response_schema=schema)
    arguments = json.loads(question.arguments or "{}")
    message = f"{question.agent} wants to run {question.tool}."
    if question.may_have_run:
        message = f"{question.tool} was interrupted, and may have run. Approve to run it again, or say what happened."
    return ui.Interrupt(
        id=question.id,
        reason="tool_call",
        message=message,
        tool_call_id=question.call_id if is_in_main_chat else None,
        response_schema=_APPROVAL,
        expires_at=question.expires.isoformat() if question.expires else None,
        metadata={
            "agent": question.agent,
            "tool": question.tool,
            "arguments": arguments,
            # A browser would round a long number.
            "values": {key: as_text(value) for key, value in arguments.items() if value is not None},
            "approver": roles.approver_of(question),
            "mayApprove": roles.may_approve(caller, question),
            **({"mayHaveRun": True} if question.may_have_run else {}),
        },
    )


def visible_context(result: ChatResult, keys: Collection[str] | None) -> Any:
    """Return the context variables in `keys` as JSON data, or all of them if `keys` is None."""
    values = {key: value for key, value in result.state.context.items() if keys is None or key in keys}
    return to_jsonable_python(values, fallback=str, inf_nan_mode="strings", bytes_mode="base64")
