"""The entries of a chat's log, and their form as plain dicts."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from json.encoder import encode_basestring_ascii
from typing import Any, Literal, TypeAlias

from msgspec.structs import force_setattr, replace

from groupchat._util.frozen import NO_ITEMS, Record, frozen, frozen_records, thawed
from groupchat._util.text import encodable_json
from groupchat.errors import DefinitionError

Role: TypeAlias = Literal["user", "assistant", "tool", "system"]
"""Who a message is from, in OpenAI's terms."""
Audience: TypeAlias = Literal["customer", "staff"]
"""Who is shown something on a server: the thread's "customer" as well as staff, or only "staff"."""
Content: TypeAlias = str | list[dict[str, Any]]
"""What a message says: text, or parts in OpenAI's format."""
MessageDict: TypeAlias = dict[str, Any]
"""A message in OpenAI's format, with a "role", its "content", and perhaps a "name"."""
Opening: TypeAlias = str | Mapping[str, Any] | Sequence[Mapping[str, Any] | str]
"""What a chat begins with: text, one message, or a list of either."""

_ROLES: dict[object, Role] = {
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
    "system": "system",
    "developer": "system",
}

UNFINISHED = "\n\n[Not finished: this answer broke off here.]"  # ends the text of a reply that was stopped
CARRYOVER = "\nContext:\n"  # begins the text that an opening carries over from other chats

_encode = json.JSONEncoder(separators=(",", ":")).encode


class Verbatim(str):
    """Text from a person that is never read as a command, so that "exit" is an ordinary word in it."""

    __slots__ = ()


class ToolCall(Record, frozen=True):
    """A model's request to run a tool.

    Attributes:
        id: What its result refers to.
        name: The tool's name.
        arguments: JSON text, as the model wrote it.
        handoff: Whether the tool is a handoff.
        provider_fields: What the provider wants back with it, such as a signature.
        malformed: Whether the arguments are no JSON object.
    """

    id: str
    name: str
    arguments: str = "{}"
    handoff: bool = False
    provider_fields: dict[str, Any] | None = None
    malformed: bool = False

    def __post_init__(self) -> None:
        if self.provider_fields is not None:
            force_setattr(self, "provider_fields", frozen(self.provider_fields))


class ToolResult(Record, frozen=True):
    """The answer to one `ToolCall`.

    Attributes:
        call_id: That call's id.
        content: What the model is told.
        failed: Whether that is an error.
        seconds: How long the tool took.
        attachments: Images and files, as parts of a message.
        for_customer: What a server shows the customer of it, which by default is nothing.
    """

    call_id: str
    content: str
    failed: bool = False
    seconds: float = 0.0
    attachments: list[dict[str, Any]] = NO_ITEMS
    for_customer: Content = ""

    def __post_init__(self) -> None:
        if self.attachments is not NO_ITEMS:
            force_setattr(self, "attachments", frozen(self.attachments))
        if self.for_customer:
            force_setattr(self, "for_customer", frozen(self.for_customer))


class Message(Record, frozen=True):
    """One entry of the log. A batch of tool results is one entry, named after the agent that asked for it.

    Attributes:
        role: "user", "assistant", "tool" or "system".
        content: Text, or parts in OpenAI's format.
        name: Who spoke.
        tool_calls: The tools and handoffs that it calls.
        results: The answers to the calls of the message before.
        transit: Whether it is the note that a handoff leaves when no model was called.
        audience: The only agent that may see it, if it is not for all.
        provider_fields: Thinking blocks and the like, for the speaker's own model.
        message_id: Its sender's id for it, so that a repeat is known.
        staff_only: Whether a server keeps it from the customer. The agents see it all the same.
        for_customer: What the customer is shown in place of such a message, if anything.
    """

    role: Role
    content: Content = ""
    name: str | None = None
    tool_calls: list[ToolCall] = NO_ITEMS
    results: list[ToolResult] = NO_ITEMS
    transit: bool = False
    audience: str | None = None
    provider_fields: dict[str, Any] | None = None
    message_id: str | None = None
    staff_only: bool = False
    for_customer: Content = ""

    def __post_init__(self) -> None:
        if self.tool_calls is not NO_ITEMS:
            force_setattr(self, "tool_calls", frozen_records(self.tool_calls))
        if self.results is not NO_ITEMS:
            force_setattr(self, "results", frozen_records(self.results))
        if self.provider_fields is not None or type(self.content) is not str or self.for_customer:
            force_setattr(self, "for_customer", frozen(self.for_customer))
            force_setattr(self, "content", frozen(self.content))
            force_setattr(self, "provider_fields", frozen(self.provider_fields))

    @property
    def text(self) -> str:
        """Return the message's text, without images and other parts."""
        if not (results := self.results):
            return self.content if isinstance(self.content, str) else text_of(self.content)
        return results[0].content if len(results) == 1 else "\n".join([result.content for result in results])

    @property
    def attachments(self) -> list[dict[str, Any]]:
        """Return the message's parts that are not text, and the attachments of its tool results."""
        return [*attachments_of(self.content), *(part for result in self.results for part in result.attachments)]

    def to_dict(self) -> MessageDict:
        """Return the message as a new dict, in the shape that `ChatResult.chat_history` has."""
        entry: MessageDict = {"role": self.role, "content": self.text if self.results else thawed(self.content)}
        if self.name is not None:
            entry["name"] = self.name
        if self.tool_calls:
            entry["tool_calls"] = list(map(call_to_dict, self.tool_calls))
        if self.results:
            entry["tool_responses"] = list(map(result_to_dict, self.results))
        if self.provider_fields:
            entry["provider_fields"] = thawed(self.provider_fields)
        return entry


def check_audience(audience: object, where: str) -> None:
    if audience not in (None, "customer", "staff"):
        raise DefinitionError(f"audience= {where} is 'customer' or 'staff', not {audience!r:.60}.")


def to_json(value: object) -> bytes:
    return (encode_basestring_ascii(value) if type(value) is str else _encode(value)).encode()


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))


def attachments_of(content: Content) -> list[dict[str, Any]]:
    return [] if isinstance(content, str) else [part for part in content if not isinstance(part.get("text"), str)]


def with_attachments(text: str, attachments: Sequence[dict[str, Any]]) -> Content:
    if not attachments:
        return text
    return [{"type": "text", "text": text}, *attachments] if text else list(attachments)


def with_carryover(opening: Message, carried: Sequence[str]) -> Message:
    """Return a chat's first message with the text that is carried over from earlier chats appended to it."""
    if not any(carried):
        return opening
    text = CARRYOVER + "\n".join(filter(None, carried))
    content = opening.content
    return replace(
        opening, content=content + text if isinstance(content, str) else [*content, {"type": "text", "text": text}]
    )


def call_to_dict(call: ToolCall) -> dict[str, Any]:
    entry = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return entry | thawed(call.provider_fields) if call.provider_fields else entry


def result_to_dict(result: ToolResult) -> dict[str, Any]:
    entry: MessageDict = {"role": "tool", "tool_call_id": result.call_id, "content": result.content}
    if result.attachments:
        entry["attachments"] = thawed(result.attachments)
    return entry


def without_handoffs(messages: Sequence[Message], newest_first: bool = False) -> Iterator[Message]:
    """Yield the messages without the notes, tool calls and results that handoffs leave in the log."""
    positions = range(len(messages))
    for index in reversed(positions) if newest_first else positions:
        message = messages[index]
        calls = messages[index - 1].tool_calls if message.results and index else message.tool_calls
        if handoffs := {call.id for call in calls if call.handoff}:
            other_calls = [call for call in message.tool_calls if not call.handoff]
            other_results = [result for result in message.results if result.call_id not in handoffs]
            if not (message.content or other_calls or other_results):
                continue
            message = replace(message, tool_calls=other_calls, results=other_results)
        if not message.transit:
            yield message


def read_opening(entries: Opening, opener: str) -> list[Message]:
    """Parse a chat's first messages. A user message that has no name is given the name `opener`."""
    messages = read_messages(entries, "messages")
    if not messages:
        raise DefinitionError("A chat needs an opening message, such as messages='Hello'.")
    _renumber_repeated_calls(messages)
    return [replace(one, name=opener) if one.role == "user" and one.name is None else one for one in messages]


def _renumber_repeated_calls(messages: list[Message]) -> None:
    """Give a new id to each tool call whose id an earlier call has.

    Some servers give every call the same id, and Claude refuses such a history.
    """
    taken: set[str] = set()
    for index, message in enumerate(messages):
        calls = list(message.tool_calls)
        renamed: dict[str, list[str]] = {}
        for position, call in enumerate(calls):
            if call.id in taken:
                calls[position] = replace(call, id=call_id_at(index, position))
            taken.add(calls[position].id)
            renamed.setdefault(call.id, []).append(calls[position].id)
        if calls == list(message.tool_calls):
            continue
        messages[index] = replace(message, tool_calls=calls)
        if index + 1 < len(messages):
            messages[index + 1] = _renumber_results(messages[index + 1], renamed)


def _renumber_results(message: Message, renamed: dict[str, list[str]]) -> Message:
    """Point a message's results at the renumbered calls. Results that shared an id are matched in order."""
    results = []
    for result in message.results:
        new_ids = renamed.get(result.call_id)
        results.append(replace(result, call_id=new_ids.pop(0)) if new_ids else result)
    return replace(message, results=results)


def call_id_at(index: int, position: int) -> str:
    """Make an id for a tool call of the log's message `index`.

    It has nine letters and digits, which every provider accepts.
    """
    return f"c{index:05d}{position:03d}"


def late_call_id(index: int) -> str:
    """Make the id under which a deferred call is logged again, in the message `index`, when its result has come."""
    return f"late{index:05d}"


def is_late(call_id: str) -> bool:
    """Tell whether `late_call_id` made this id. Unlike a flag, an id survives the hooks that rewrite a history."""
    return call_id.startswith("late") and call_id[4:].isdigit()


def read_messages(entries: Opening, source: str) -> list[Message]:
    """Parse messages from text or dicts, in AG2's shape or OpenAI's. `source` names their origin in an error."""
    if isinstance(entries, str | Mapping):
        entries = [entries]
    if not isinstance(entries, Sequence):
        raise DefinitionError(f"{source} must be text or a list of message dicts, not {type(entries).__name__}.")
    messages: list[Message] = []
    for position, entry in enumerate(entries):
        message = read_message(entry, f"{source}[{position}]")
        previous = messages[-1] if messages else None
        if message.results and previous and previous.results:
            messages[-1] = replace(previous, results=[*previous.results, *message.results])
            continue
        if message.results and previous and previous.tool_calls:
            message = replace(message, name=previous.name)
        messages.append(message)
    return messages


def read_message(entry: object, source: str, default_role: Role = "user") -> Message:
    entry = encodable_json(dict(entry) if isinstance(entry, Mapping) else entry)
    if isinstance(entry, str):
        return Message(default_role, entry)
    if not isinstance(entry, Mapping) or not entry.keys() & {"content", "tool_calls", "tool_responses"}:
        raise DefinitionError(f"{source} must be text or a dict with 'content', such as {{'content': 'Hello'}}.")
    role = _ROLES.get(str(entry.get("role") or default_role).lower())
    if role is None:
        raise DefinitionError(f"{source} has the role {entry['role']!r}. Use user, assistant, system or tool.")
    name = None if entry.get("name") is None else str(entry["name"])
    content = _read_content(entry.get("content"), source)
    try:
        if role == "tool":
            return Message("tool", name=name, results=_read_results(entry, source))
        calls = [_read_call(call) for call in entry.get("tool_calls") or ()]
    except (KeyError, TypeError, AttributeError) as error:
        raise DefinitionError(f"{source} has a malformed tool call or result: {error!r}.") from None
    message_id = None if entry.get("message_id") is None else str(entry["message_id"])
    role = "assistant" if calls else role
    return Message(role, content, name, calls, provider_fields=entry.get("provider_fields"), message_id=message_id)


def _read_content(content: object, source: str) -> Content:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return list(content)
    raise DefinitionError(f"The content of {source} must be text or a list of parts, not {type(content).__name__}.")


def _read_call(call: Mapping[str, Any]) -> ToolCall:
    arguments = call["function"].get("arguments") or "{}"
    extra = {key: value for key, value in call.items() if value and key not in ("id", "type", "function", "index")}
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(str(call["id"]), str(call["function"]["name"]), text, provider_fields=extra or None)


def _read_results(entry: Mapping[str, Any], source: str) -> list[ToolResult]:
    responses = entry.get("tool_responses") or [entry]
    texts = [text_of(_read_content(response.get("content"), source)) for response in responses]
    whole = entry.get("content")
    if isinstance(whole, str) and whole and whole != "\n".join(texts):
        # The two disagree when a hook has edited one. Keep the edit, so that a redaction is not undone.
        texts = [whole] + ["(see above)"] * (len(texts) - 1)
    return [
        ToolResult(str(one.get("tool_call_id", "")), text, attachments=list(one.get("attachments") or ()))
        for one, text in zip(responses, texts, strict=True)
    ]
