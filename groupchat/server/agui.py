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
from groupchat.messages.message import Message, ToolCall, ToolResult, attachments_of, is_late
from groupchat.server.audience import Reader
from groupchat.server.files import as_content_parts, describe_files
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

    def __init__(self, reader: Reader, own_message: str | None) -> None:
        self._reader = reader
        self.converter = Converter(reader)
        self._own_message = own_message
        self.needs_snapshot = False
        self._writing: str | None = None
        self._step: str | None = None
        self._written: list[str] = []

    def translate(self, event: events.Event) -> Iterator[ui.BaseEvent]:
        match event:
            case events.Routed(path=(), decision=decision):
                if decision.chosen and decision.chosen != self._step and self._reader.hears(decision.chosen):
                    after = decision.after if self._reader.hears(decision.after) else self._step
                    yield from self.close()
                    if after not in (None, decision.chosen):
                        yield ui.CustomEvent(name="handoff", value={"from": after, "to": decision.chosen})
                    self._step = decision.chosen
                    yield ui.StepStartedEvent(step_name=decision.chosen)
            case events.TextDelta(path=()) if self._reader.hears(event.agent):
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
                yield from self._message(self.converter.convert(message, event.index), streamed)

    def _is_news(self, message: Message) -> bool:
        """Tell whether this is a person's message that the client did not send itself. AG-UI has no event for those."""
        if message.role != "user" or self._reader.view_of(message) is None:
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
            if message.role != "user" and message.metadata:
                yield ui.CustomEvent(name="files", value={"messageId": message.id, **message.metadata})


def whole_text(message_id: str, name: str | None, text: str) -> Iterator[ui.BaseEvent]:
    yield ui.TextMessageStartEvent(message_id=message_id, role="assistant", name=name)
    yield ui.TextMessageContentEvent(message_id=message_id, delta=text)
    yield ui.TextMessageEndEvent(message_id=message_id)


class Converter:
    """Converts the messages of a log, in order, to the AG-UI messages that one reader sees."""

    def __init__(self, reader: Reader, with_file_data: bool = True) -> None:
        self._reader = reader
        self._with_file_data = with_file_data
        self._calls: dict[str, ToolCall] = {}  # those that the next results answer

    def begin_after(self, earlier: list[Message]) -> None:
        self._calls = {call.id: call for message in earlier[-1:] for call in message.tool_calls}

    def convert(self, original: Message, index: int) -> list[Any]:
        if original.tool_calls:
            self.begin_after([original])
        message = self._reader.view_of(original)
        if message is None:
            return []
        if message.results:
            return [one for at, result in enumerate(message.results) for one in self._result(f"m{index}.{at}", result)]
        files = attachments_of(message.content)
        fields: dict[str, Any] = {"id": f"m{index}", "name": message.name, "content": message.text}
        fields["metadata"] = _listing(files)
        if message.role == "user":
            if files and self._with_file_data:
                fields["content"] = [ui.TextPart(text=message.text)] * bool(message.text) + as_content_parts(files)
            return [ui.UserMessage(**fields)]
        calls = [_call(call, call.arguments) for call in message.tool_calls if not call.handoff]
        return [ui.AssistantMessage(**fields, tool_calls=calls or None)] if message.text or calls or files else []

    def _result(self, message_id: str, result: ToolResult) -> Iterator[Any]:
        """Convert a tool's result. An error's text is only for those who may debug, since it may hold a secret."""
        call = self._calls.get(result.call_id)
        if call and call.handoff:
            return
        if call and not self._reader.sees_all:  # the call was kept back, and a result needs one
            yield ui.AssistantMessage(id=f"{message_id}.call", content="", tool_calls=[_call(call, "{}")])
        is_ours = result.content.startswith("Not run: ") or is_late(result.call_id)
        is_shown = not result.failed or self._reader.caller.may_debug or is_ours
        yield ui.ToolMessage(
            id=message_id,
            tool_call_id=result.call_id,
            content=result.content if is_shown else _FAILED,
            error=_FAILED if result.failed else None,
            metadata=_listing(result.attachments),
        )


def _call(call: ToolCall, arguments: str) -> ui.ToolCall:
    return ui.ToolCall(id=call.id, function=ui.FunctionCall(name=call.name, arguments=arguments))


def _listing(files: list[dict[str, Any]]) -> dict[str, Any] | None:
    return {"files": describe_files(files)} if files else None


def history(result: ChatResult, reader: Reader) -> list[Any]:
    converter = Converter(reader)
    messages = result.state.conversation.messages
    return [one for at, message in enumerate(messages) for one in converter.convert(message, at)]


def interrupts(result: ChatResult, reader: Reader) -> list[ui.Interrupt]:
    """Return the pending approvals and choices as interrupts. A person's turn to speak only ends the run."""
    questions = [one for one in result.pending if one.kind != "input" and not one.has_expired]
    in_main_chat = result.state.conversation.cursor.pending
    return [_interrupt(one, reader, one in in_main_chat) for one in questions]


def _interrupt(question: Question, reader: Reader, is_in_main_chat: bool) -> ui.Interrupt:
    if question.kind == "choice":
        schema = {"type": "string", "enum": list(filter(reader.hears, question.options))}
        return ui.Interrupt(id=question.id, reason="input_required", message="Who speaks next?", response_schema=schema)
    metadata: dict[str, Any] = {
        "approver": reader.roles.approver_of(question),
        "mayApprove": reader.roles.may_approve(reader.caller, question),
        **({"mayHaveRun": True} if question.may_have_run else {}),
    }
    message = "Staff are checking whether this went through." if question.may_have_run else "This waits for staff."
    if reader.may_read(question):
        arguments = json.loads(question.arguments or "{}")
        agent = question.agent if reader.hears(question.agent) else "The assistant"
        metadata |= {"agent": agent, "tool": question.tool, "arguments": arguments}
        # A browser would round a long number.
        metadata["values"] = {key: as_text(value) for key, value in arguments.items() if value is not None}
        metadata |= {"preview": question.preview} if question.preview else {}
        message = question.preview or f"{agent} wants to run {question.tool}."
        if question.may_have_run:
            message = f"{question.tool} was interrupted, and may have run. Approve to repeat it, or say what happened."
    return ui.Interrupt(
        id=question.id,
        reason="tool_call",
        message=message,
        tool_call_id=question.call_id if is_in_main_chat and reader.sees_all else None,
        response_schema=_APPROVAL,
        expires_at=question.expires.isoformat() if question.expires else None,
        metadata=metadata,
    )


def visible_context(result: ChatResult, keys: Collection[str] | None) -> Any:
    """Return the context variables in `keys` as JSON data, or all of them if `keys` is None."""
    values = {key: value for key, value in result.state.context.items() if keys is None or key in keys}
    return to_jsonable_python(values, fallback=str, inf_nan_mode="strings", bytes_mode="base64")


def as_data(value: Any) -> dict[str, Any]:
    plain: dict[str, Any] = value.model_dump(mode="json", by_alias=True, exclude_none=True)
    return plain
