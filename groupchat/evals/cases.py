"""One case: a conversation, and what should happen next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from groupchat.errors import DefinitionError, GroupChatError
from groupchat.messages.message import MessageDict, read_messages

NO_FUNCTION = "None"  # Swarm's case files spell it so

_SPELLINGS = {
    "conversation": ("conversation", "messages", "text"),
    "function": ("function", "expected_function"),
    "arguments": ("arguments", "expected_arguments"),
    "agent": ("agent", "expected_agent"),
    "start": ("start", "start_agent", "starting_agent", "initial_agent"),
    "context": ("context", "context_variables"),
    "name": ("name", "id"),
}


class CaseError(GroupChatError, ValueError):
    """Cases that cannot be read, or that do not fit the chat."""


@dataclass(frozen=True, slots=True)
class ExpectedCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    argument: Any = None  # a value that one of its arguments has, whichever that is


@dataclass(frozen=True, slots=True)
class GivenResult:
    """What one call of a tool comes to, in place of running it."""

    name: str
    arguments: dict[str, Any]
    result: Any
    failed: bool = False
    context: dict[str, Any] = field(default_factory=dict)  # the variables that it sets
    next: str | None = None  # the agent that it hands off to, or "end"


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """A conversation, or one turn of a longer one, and what is expected after it. What is None is not checked."""

    conversation: list[MessageDict]
    function: str | None = None  # "None" expects that no function is called
    arguments: dict[str, Any] | None = None
    agent: str | None = None
    stays: bool = False  # expects no handoff, from `"agent": null`
    start: str | None = None
    context: dict[str, Any] = field(default_factory=dict)
    name: str | None = None
    position: str = field(default="", compare=False)  # where it came from, for messages

    # For a turn of a whole conversation, which goes on from the case before it:
    turn: int | None = None  # counted from 1
    calls: list[ExpectedCall] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)  # what the agents must say
    never: list[str] = field(default_factory=list)  # tools that must not be called, unless `calls` has them
    result: Any = None  # what a tool gives in place of running
    results: list[GivenResult] = field(default_factory=list)  # the same for particular calls
    approve: bool | None = None

    @property
    def origin(self) -> str:
        """Return where in its file the conversation is that this case is a turn of."""
        return self.position.removesuffix(f", turn {self.turn}")

    @property
    def expects_something(self) -> bool:
        return bool(self.function or self.agent or self.stays or self.facts or self.never)

    @property
    def text(self) -> str:
        """Return the text of the last message."""
        return read_messages(self.conversation, "conversation")[-1].text


class Fields(dict[str, Any]):
    """The fields of an object in a file, under our names for them.

    Other fields are the user's notes, unless one looks like a slip, which would silently check less.
    """

    def __init__(self, entry: Mapping[Any, Any], spellings: Mapping[str, Sequence[str]], position: str) -> None:
        self.position = position
        names = {spelling: name for name, known in spellings.items() for spelling in known}
        others: list[str] = []
        for key, value in entry.items():
            name = names.get(str(key).strip().casefold())
            if name is None:
                others.append(str(key))
            elif name in self:
                raise CaseError(f"{position} gives {name!r} twice, the second time as {key!r}. Keep one.")
            else:
                self[name] = value
        missing = [spelling for spelling, name in names.items() if name not in self and name != "name"]
        for key in others:
            if near := get_close_matches(key.casefold(), missing, n=1, cutoff=0.8):
                raise CaseError(f"{position} has the unknown field {key!r}. Did you mean {near[0]!r}?")

    def name(self, key: str) -> str | None:
        value = self.get(key)
        if value is None:
            return None
        if not isinstance(value, str) or not value.strip():
            raise CaseError(f"{self.position}: {key!r} must be a name or null, not {kind_of(value)}.")
        return value.strip()

    def label(self) -> str | None:
        return None if self.get("name") is None else str(self["name"])

    def texts(self, key: str) -> list[str]:
        """Read a field that holds a text or a number, or a list of them, as a list of texts."""
        value = self.get(key)
        if value is None:
            return []
        values = value if isinstance(value, list | tuple) else [value]
        for one in values:
            if not isinstance(one, str | int | float) or isinstance(one, bool):
                raise CaseError(f"{self.position}: {key!r} must be text or a list of texts, not {kind_of(one)}.")
        return [text for one in values if (text := str(one).strip())]

    def object(self, key: str) -> dict[str, Any] | None:
        value = self.get(key)
        if value is not None and not isinstance(value, Mapping):
            raise CaseError(f"{self.position}: {key!r} must be an object of names and values, not {kind_of(value)}.")
        return None if value is None else dict(value)


def read_case(entry: object, position: str) -> Case:
    """Parse a case from the dict that a file holds for it."""
    if not isinstance(entry, Mapping):
        raise CaseError(f"{position} must be an object with 'conversation' and 'function', not {kind_of(entry)}.")
    fields = Fields(entry, _SPELLINGS, position)
    if "conversation" not in fields and "user" in entry:
        raise CaseError(
            f"{position} is a turn on its own. Put the turns of a conversation in a list, or under 'turns'."
        )
    if "conversation" not in fields:
        raise CaseError(f"{position} has no 'conversation'. Give a list of messages, or one message as text.")
    if not fields.keys() & {"function", "agent"}:
        raise CaseError(f"{position} has no 'function' or 'agent', so it expects nothing. For no call, use \"None\".")
    function = fields.name("function")
    if "function" in fields and (function is None or function.casefold() == "none"):
        function = NO_FUNCTION
    arguments = fields.object("arguments")
    if arguments and function in (None, NO_FUNCTION):
        raise CaseError(f"{position} has 'arguments' but names no 'function' that would take them.")
    agent = fields.name("agent")
    return Case(
        conversation=read_messages_of(fields["conversation"], position),
        function=function,
        arguments=arguments or None,
        agent=agent,
        stays="agent" in fields and agent is None,
        start=fields.name("start"),
        context=fields.object("context") or {},
        name=fields.label(),
        position=position,
    )


def read_messages_of(value: object, position: str) -> list[MessageDict]:
    entries = [value] if isinstance(value, str | Mapping) else value
    if not isinstance(entries, list | tuple):
        raise CaseError(f"{position}: 'conversation' must be a list of messages or text, not {kind_of(value)}.")
    try:
        messages = read_messages(entries, "'conversation'")
    except DefinitionError as error:
        raise CaseError(f"{position}: {error}") from None
    if not any(message.text.strip() or isinstance(message.content, list) for message in messages):
        raise CaseError(f"{position}: 'conversation' is empty. Give at least one message.")
    return [{"role": "user", "content": entry} if isinstance(entry, str) else dict(entry) for entry in entries]


def kind_of(value: object) -> str:
    if isinstance(value, str):
        return "text" if value.strip() else "empty text"
    kinds = {type(None): "null", bool: "true or false", int: "a number", float: "a number", list: "a list"}
    return kinds.get(type(value), "an object")


def fold_name(name: str) -> str:
    """Normalize a name's letter case and Unicode form, for comparing when no name matches exactly."""
    return normalize("NFC", name).casefold()
