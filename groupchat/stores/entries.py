"""A chat's state as a series of changes, and back. docs/durability.md describes the format."""

from __future__ import annotations

import json
import operator
from collections.abc import Iterator, Mapping
from copy import copy, deepcopy
from functools import cache
from typing import Any, TypeAlias, get_type_hints

from msgspec import field
from pydantic import TypeAdapter, ValidationError

from groupchat._util.structs import Struct
from groupchat.context.codec import encode_context
from groupchat.errors import StoreError, UnstorableError
from groupchat.state.chat import GROWING, WAS_INTERRUPTED, ChatState, Conversation, Path
from groupchat.state.upgrade import FORMAT_VERSION, upgrade_cursor
from groupchat.stores import edits
from groupchat.stores.base import AWAITING_STAFF, FAILED, MAX_ENTRY_BYTES, RUNNING, JournalEntry, check_format
from groupchat.stores.files import StoredFiles
from groupchat.stores.openings import Openings

Data: TypeAlias = dict[str, Any]

as_json = json.JSONEncoder(separators=(",", ":")).encode


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _list_adapters() -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(Conversation)
    return {name: adapter(hints[name]) for name in GROWING}


def dump_record(value: Any) -> Any:
    """Return one of our records as JSON data, without the fields that have their default value."""
    kind: Any = type(value)
    return adapter(kind).dump_python(value, mode="json", exclude_defaults=True)


class _Written(Struct):
    """What the entries so far say about one conversation."""

    lengths: dict[str, int] = field(default_factory=lambda: dict.fromkeys(GROWING, 0))
    cursor: Data = field(default_factory=dict)
    variables: Data = field(default_factory=dict)  # as JSON data
    seen: dict[str, Any] = field(default_factory=dict)  # each variable's value when it was last looked at


class ChangeTracker:
    """Says what is new in a state since it was last asked.

    A variable that cannot be stored is left out, and is in `refused` for as long as it has that value.
    """

    def __init__(self) -> None:
        self._written: dict[Path, _Written] = {}
        self._outdated: dict[Path, Conversation] = {}
        self._openings = Openings()
        self._bytes_left = MAX_ENTRY_BYTES  # for the variables of the current entry
        self.refused: dict[tuple[Path, str], UnstorableError] = {}

    def catch_up(self, state: ChatState, builder: StateBuilder) -> None:
        """Treat a state that has just been read as written, so that only later changes are reported."""
        for path, conversation in state.conversation.walk():
            stored = builder.conversations[path]
            self._written[path] = _Written(
                lengths={name: len(getattr(conversation, name)) for name in GROWING},
                cursor=stored["cursor"],
                variables=builder.variables[path].as_data(),
                seen=dict(conversation.context or {}),
            )
            self._openings.add(path, conversation)
            # A state has one version, so the run that raises it must bring every cursor up to it.
            if builder.version < FORMAT_VERSION:
                self._outdated[path] = conversation

    def changes(self, changed: Mapping[Path, Conversation]) -> list[Data]:
        if self._outdated:
            changed = {**self._outdated, **changed}
            self._outdated = {}
        self._bytes_left = MAX_ENTRY_BYTES
        found = []
        for path in sorted(changed):  # parents first
            if change := self._change(path, changed[path]):
                found.append({"path": path, **change})
        return found

    def _change(self, path: Path, conversation: Conversation) -> Data:
        change: Data = {}
        if path not in self._written:
            self._written[path] = _Written()
            change["new"] = {
                "label": conversation.label,
                "at": conversation.at,
                "opening": conversation.opening,
                "context": None if conversation.context is None else {},
            }
            change["new"] |= self._find_repeats(path, conversation)
        written = self._written[path]
        if added := _additions(conversation, written):
            change["add"] = added
        cursor = dump_record(conversation.cursor)
        if moved := edits.key_edits(written.cursor, cursor, operator.eq):
            change["cursor"] = moved
        written.cursor = cursor
        if conversation.context is not None and (variables := self._context_change(path, conversation.context)):
            change["context"] = variables
        return change

    def _find_repeats(self, path: Path, conversation: Conversation) -> Data:
        """Take as written what a new conversation has in common with earlier ones, and say where that is.

        A branch begins with the chat so far and a copy of the context. Written out for each branch, those would make
        a chat that fans out on each turn grow with the square of its turns.
        """
        written = self._written[path]
        found: Data = {}
        source, count = self._openings.find_longest_match(conversation)
        self._openings.add(path, conversation)
        if count:
            found["messages_of"] = [source, count]
            written.lengths["messages"] = count
        if conversation.cursor.is_branch:
            outwards = (path[:length] for length in reversed(range(len(path))))
            if (owner := next((one for one in outwards if self._written[one].variables), None)) is not None:
                found["context_of"] = owner
                written.variables = dict(self._written[owner].variables)
                written.seen = dict.fromkeys(written.variables, object())  # so each is compared, or removed
        return found

    def _context_change(self, path: Path, context: dict[str, Any]) -> Data:
        written = self._written[path]
        change: Data = {}
        for key in [key for key in written.seen if key not in context]:
            del written.seen[key]
            self.refused.pop((path, key), None)
            if key in written.variables:
                del written.variables[key]
                change[key] = None
        for key, value in list(context.items()):
            # The state replaces a value that changes, so one that is the same object needs no second look.
            if key in written.seen and written.seen[key] is value:
                continue
            written.seen[key] = value
            self.refused.pop((path, key), None)
            try:
                change |= self._variable_change(key, value, written)
            except UnstorableError as error:
                self.refused[path, key] = error
        return change

    def _variable_change(self, key: str, value: Any, written: _Written) -> Data:
        after = encode_context({key: value})
        before = {key: written.variables[key]} if key in written.variables else {}
        change = edits.key_edits(before, after, edits.exactly_same)
        size = len(as_json(change))
        if size > self._bytes_left:
            raise UnstorableError(
                f"The context variable {key!r} cannot be stored: it takes its step over {MAX_ENTRY_BYTES >> 20} MiB. "
                "Keep big data in files."
            )
        self._bytes_left -= size
        written.variables |= after
        return change


def _additions(conversation: Conversation, written: _Written) -> Data:
    added = {}
    for name, known in written.lengths.items():
        items = getattr(conversation, name)
        length = len(items)  # taken once, since another thread may be appending
        if length > known:
            added[name] = _list_adapters()[name].dump_python(items[known:length], mode="json", exclude_defaults=True)
            written.lengths[name] = length
    return added


class StoredVariables(Mapping[str, str]):
    """The variables of one conversation, read as JSON text. Format 1 edits that text, and format 2 the data."""

    def __init__(self) -> None:
        self._values: Data = {}
        self._are_texts = False

    def __getitem__(self, key: str) -> str:
        return self._values[key] if self._are_texts else as_json(self._values[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def as_data(self) -> Data:
        if self._are_texts:
            return {key: json.loads(text) for key, text in self._values.items()}
        return dict(self._values)

    def apply(self, change: Data) -> None:
        self._values = edits.apply_key_edits(self.as_data(), change)
        self._are_texts = False

    def apply_format_1(self, change: Data) -> None:
        texts = dict(self)
        for key, edit in change.items():
            if edit is None:
                del texts[key]
            elif "keep" in edit:
                texts[key] = texts[key][: edit["keep"]] + edit["then"]
            else:
                texts[key] = as_json(edit["value"])
        self._values = texts
        self._are_texts = True


class StateBuilder:
    """A state, built up from its entries. `version` is the format of the latest run, and so of every cursor."""

    def __init__(self, chat_id: str) -> None:
        self._state: Data = {"chat_id": chat_id}
        self.version = FORMAT_VERSION
        self.conversations: dict[Path, Data] = {}
        self.variables: dict[Path, StoredVariables] = {}
        self.files = StoredFiles()
        self._validated: dict[tuple[Path, str], int] = {}  # how much of each list holds records, and no longer data
        self._openings: dict[Path, list[Data]] = {}  # the messages that each inner conversation began with, as data
        self._repeats: dict[Path, tuple[Path, int]] = {}  # whose first messages it has, until those are records

    def copy(self) -> StateBuilder:
        twin = copy(self)
        twin._state = dict(self._state)
        twin._validated = dict(self._validated)
        twin._openings = dict(self._openings)
        twin._repeats = dict(self._repeats)
        twin.files = self.files.copy()
        twin.variables = {path: copy(variables) for path, variables in self.variables.items()}
        twin.conversations = {
            path: {name: copy(value) for name, value in stored.items()} for path, stored in self.conversations.items()
        }
        return twin

    def add(self, entry: JournalEntry) -> Data:
        """Apply the next entry, and return its parsed data."""
        try:
            data = self.files.unpack(entry.data)
            if "run" in data or entry.seq == 1:
                check_format(data["run"]["version"], FORMAT_VERSION, f"The chat {self._state['chat_id']!r}")
                self.version = data["run"]["version"]
                self._state["seed"] = data["run"]["seed"]
                self._state["nonce"] = data["run"].get("nonce", "")
                self._state["owner"] = data["run"].get("owner")
                self._state["forked_from"] = data["run"].get("forked_from")
            reason, detail = data.get("stop", (None, ""))
            self._state.update(seconds=data["seconds"], stop_reason=reason, stop_detail=detail)
            for change in data["changes"]:
                self._apply(tuple(change["path"]), change)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise self._damaged(f"step {entry.seq} cannot be read ({error!r})") from None
        return data

    def state(self) -> ChatState:
        if not self.conversations:
            raise StoreError(f"The chat {self._state['chat_id']!r} has not been started yet.")
        try:
            state = ChatState.model_validate({**self._state, "version": self.version, "conversation": self._tree(())})
        except ValidationError as error:
            raise self._damaged(f"{error.errors()[0]['loc']} is not valid") from None
        except ValueError as error:
            raise self._damaged(str(error)) from None
        if self.version == FORMAT_VERSION:  # an upgrade reads the lists as data
            self._share_records(state)
        return state

    def cursor(self, path: Path) -> Data:
        """Return a conversation's current cursor, as JSON data in today's format."""
        return upgrade_cursor(self.conversations[path], self.version)

    def _tree(self, path: Path) -> Data:
        """Return a conversation and its children as JSON data, without the list items that are already validated."""
        stored = self.conversations[path]
        return {
            **stored,
            **{name: stored[name][self._count_known(path, name) :] for name in GROWING},
            "cursor": deepcopy(stored["cursor"]),
            "context": None if stored["context"] is None else self.variables[path].as_data(),
            "children": [self._tree(child) for child in stored["children"]],
        }

    def _share_records(self, state: ChatState) -> None:
        """Keep the state's newly validated records, and put the earlier ones back into its lists.

        Records never change, so each is validated only once, and is shared by every later state.
        """
        conversations = dict(state.conversation.walk())
        for path, stored in self.conversations.items():  # in the order in which they began, so a source comes first
            for name in GROWING:
                stored[name][self._count_known(path, name) :] = getattr(conversations[path], name)
                self._validated[path, name] = len(stored[name])
            if path in self._repeats:
                source, count = self._repeats.pop(path)
                stored["messages"][:count] = self.conversations[source]["messages"][:count]
            for name in GROWING:
                setattr(conversations[path], name, list(stored[name]))

    def _count_known(self, path: Path, name: str) -> int:
        """Count the items at the start of a list that need no validating."""
        if name == "messages" and path in self._repeats and self.version == FORMAT_VERSION:
            return self._repeats[path][1]
        return self._validated.get((path, name), 0)

    def _apply(self, path: Path, change: Data) -> None:
        if "new" in change:
            self._begin(path, change)
        conversation = self.conversations[path]
        for name, items in change.get("add", {}).items():
            conversation[name] += items
        if moved := change.get("cursor"):
            if self.version == 1:
                moved = {name: None if value is None else {"value": value} for name, value in moved.items()}
            conversation["cursor"] = edits.apply_key_edits(conversation["cursor"], moved)
        if variables := change.get("context"):
            if self.version == 1:
                self.variables[path].apply_format_1(variables)
            else:
                self.variables[path].apply(variables)

    def _begin(self, path: Path, change: Data) -> None:
        """Add a conversation, and write the messages that it repeats into `change`, for whoever reads the entry."""
        new = dict(change["new"])
        if repeated := new.pop("messages_of", None):
            source, count = self._repeats[path] = tuple(repeated[0]), repeated[1]
            added = change.setdefault("add", {})
            added["messages"] = self._openings[source][:count] + added.get("messages", [])
        if path:
            self._openings[path] = change.get("add", {}).get("messages", [])[: new["opening"]]
        owner = new.pop("context_of", None)
        lists: Data = {name: [] for name in GROWING}
        self.conversations[path] = {**new, **lists, "cursor": {}, "children": []}  # children are listed by path
        self.variables[path] = StoredVariables() if owner is None else copy(self.variables[tuple(owner)])
        if path:
            self.conversations[path[:-1]]["children"].append(path)

    def _damaged(self, detail: str) -> StoreError:
        return StoreError(f"The stored chat {self._state['chat_id']!r} is damaged: {detail}. Restore it from a backup.")


def builder_from(chat_id: str, entries: list[JournalEntry]) -> StateBuilder:
    builder = StateBuilder(chat_id)
    for entry in entries:
        builder.add(entry)
    return builder


def state_from(chat_id: str, entries: list[JournalEntry]) -> ChatState:
    return builder_from(chat_id, entries).state()


def status_of(state: ChatState) -> str:
    """Return the status to store for a state.

    An interrupted chat is stored as running. The store lists it as interrupted once nobody holds it.
    """
    if state.stop_reason is None or state.stop_detail == WAS_INTERRUPTED:
        return RUNNING
    if state.stop_reason == "awaiting_input" and state.conversation.cursor.holder:
        return AWAITING_STAFF
    return FAILED if state.stop_reason == "error" else state.stop_reason
