"""Views: the one log of a conversation, as each agent's model is shown it.

The problem. A provider knows two parties, the user and the assistant, and a group chat has many. Each model must see
its own turns as the assistant's, and everyone else's as the user's. Some messages are not for it: private notes,
handoffs that the pattern hides, and what its guardrails have stopped. And since the whole history is sent with every
call, rendering it anew each time would make a chat's cost grow with the square of its length.

The invariant. A `View` turns each message into at most one prompt `Entry`, once, and keeps it. The log only grows, so a
view only grows, and the start of an agent's prompt stays the same from call to call. That also lets a provider's cache
hold it. A view is rebuilt only when its `Viewer` changes, as when a guardrail withholds another message. Every call in
a view is followed by its result, since providers refuse one without the other.

An example. The same log, for two agents:

    the log                      shown to triage             shown to billing
    customer: My bill is off.    user: My bill is off.       user: My bill is off.
    triage: Which month?         assistant: Which month?     user: triage: Which month?
    customer: May.               user: May.                  user: May.
    billing: It is mended.       user: billing: It is ...    assistant: It is mended.

Most viewers are shown another agent's message alike, so `LogIndex` keeps those entries once for all of them.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection
from itertools import filterfalse
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from groupchat._util.text import wire_name
from groupchat.agents.history import tokens_in_text
from groupchat.messages.attachments import data_url, text_in
from groupchat.messages.message import (
    Content,
    Message,
    MessageDict,
    ToolCall,
    ToolResult,
    is_late,
    text_of,
    with_attachments,
)
from groupchat.models.prompt import (
    GO_ON,
    Call,
    ContentPart,
    Entries,
    Entry,
    EntryPart,
    Origin,
    Reasoning,
    Result,
    content_parts,
)

WITHHELD = "[A guardrail withheld this message.]"
NOTHING: frozenset[int] = frozenset()
_call_id_of = attrgetter("call_id")
_FILE_LEFT_OUT = "[An image or a file is attached here.]"
_LATE = "[The earlier call has now been answered. It was not run again.]"
# Some providers refuse a history that begins or ends with the model's own turn, or has two of them in a row.
_LEAD_IN = Entry.from_content("user", "The conversation begins.", "filler")


class Group(Protocol):
    """What a view needs to know about the group whose log it shows."""

    @property
    def hides_handoffs(self) -> bool: ...

    def can_call(self, name: str | None) -> bool: ...

    def is_obvious(self, speaker: str | None) -> bool: ...


class Viewer(NamedTuple):
    """Who is shown the log, and what is kept from them. A viewer with no name, such as the manager, has no turns."""

    name: str | None
    withheld: frozenset[int] = NOTHING
    longest_result: float | None = None  # in tokens
    reads_files: bool = True


class Views:
    """The views of one log."""

    def __init__(self, group: Group, log: list[Message]) -> None:
        self._index = LogIndex(group, log)
        self._latest: dict[str | None, View] = {}

    def of(self, viewer: Viewer) -> View:
        view = self._latest.get(viewer.name)
        if view is None or view.viewer != viewer:
            view = self._latest[viewer.name] = View(self._index, viewer)
        return view


class LogIndex:
    """What all the views of one log have in common. Each message is looked at once, for all of them."""

    def __init__(self, group: Group, log: list[Message]) -> None:
        self.group = group
        self.log = log
        self.shared_entries: dict[int, Entry | None] = {}  # most viewers are shown another's message alike
        self.hidden: set[int] = set()  # the messages that only hand off, where the group hides those
        self.latest_of_user = -1
        self.scanned = 0
        self.hides_handoffs = group.hides_handoffs
        self._places_of_user: list[int] = []
        self._places_of_system: list[int] = []
        self._places_of_speaker: defaultdict[str | None, list[int]] = defaultdict(list)
        self._sorted_by_speaker = 0  # how much of the log is in there. A chat with no follow-up never needs it.

    def system_messages_before(self, end: int) -> list[int]:
        self.scan()
        return [index for index in self._places_of_system if index < end]

    def user_spoke_before(self, name: str, start: int) -> bool:
        """Tell whether, from `start` on, the user has spoken before this agent has."""
        if self.latest_of_user < start:
            return False
        for index in range(self._sorted_by_speaker, self.latest_of_user + 1):
            self._places_of_speaker[self.log[index].name].append(index)
        self._sorted_by_speaker = self.latest_of_user + 1
        users = self._places_of_user
        own = self._places_of_speaker[name]
        return not own or own[-1] < start or users[bisect_left(users, start)] < own[bisect_left(own, start)]

    def scan(self) -> None:
        """Sort the messages that are new since the last time."""
        log = self.log
        for index in range(self.scanned, len(log)):
            message = log[index]
            if message.role == "user":
                if message.audience is None and message.content:
                    self._places_of_user.append(index)
                    self.latest_of_user = index
            elif message.role == "system":
                self._places_of_system.append(index)
            if self.hides_handoffs and _only_hands_off(message, log[index - 1] if index else None):
                self.hidden.add(index)
        self.scanned = len(log)


def _only_hands_off(message: Message, before: Message | None) -> bool:
    """Tell whether a message is only part of a handoff: its note, its call with no text, or that call's result."""
    calls = before.tool_calls if message.results and before else message.tool_calls
    if len(calls) != 1 or not calls[0].handoff:
        return message.transit
    if message.results:
        return len(message.results) == 1 and message.results[0].call_id == calls[0].id
    return message.transit or not message.content


class View:
    """The log as prompt entries for one viewer.

    The viewer's own messages keep their roles. Those of other agents become user messages with the name in the text,
    because providers ignore a message's `name` field.
    """

    def __init__(self, index: LogIndex, viewer: Viewer) -> None:
        self.viewer = viewer
        self._index = index
        self._log = index.log
        self._is_ordinary = viewer.longest_result is None and viewer.reads_files
        self._can_call = index.group.can_call(viewer.name)
        self._entries: dict[int, Entry | None] = {}
        self._shown: list[Entry] = []
        self._shown_span = range(0)
        self._encoded: dict[object, Any] = {}

    def entry(self, index: int) -> Entry | None:
        if index >= self._index.scanned:
            self._index.scan()
        if self.viewer.withheld and self._is_withheld(index):
            return Entry.from_content("user", WITHHELD)
        return None if index in self._index.hidden else self._visible_entry(index)

    def _visible_entry(self, index: int) -> Entry | None:
        message = self._log[index]
        is_others = message.name != self.viewer.name
        if is_others and (message.tool_calls or message.results) and self._shows_as_call(index - bool(message.results)):
            if index not in self._entries:
                self._entries[index] = self._own_results(index) if message.results else self._others_calls(index)
            return self._entries[index]
        if not self._can_call and message.results and is_late(message.results[0].call_id):
            return self._entries.setdefault(index, self._late_result_as_note(index))
        is_alike_for_all = is_others and self._is_ordinary and message.name is not None and not message.audience
        known = self._index.shared_entries if is_alike_for_all else self._entries
        if index in known:
            return known[index]
        entry = self._render(index, message)
        if not message.tool_calls or index + 1 < len(self._log):  # or its results are yet to come
            known[index] = entry
        return entry

    def entries_from(self, start: int, note: str = "") -> list[Entry]:
        """Return the entries from `start` on, after the earlier system messages and a note on what is left out."""
        if start != self._shown_span.start:
            self._shown = []
            self._shown_span = range(start, start)
        shown = self._shown
        for entry in filter(None, self._entries_after(self._shown_span.stop)):
            if entry.role == "assistant" and shown and shown[-1].role == "assistant":
                shown.append(GO_ON)  # as it stood when that reply was asked for
            shown.append(entry)
        self._shown_span = range(start, len(self._log))
        entries = Entries(shown)
        entries.earlier = self._encoded
        if start or note:
            earlier = [self.entry(index) for index in self._index.system_messages_before(start)]
            entries[:0] = [*filter(None, earlier), *([Entry.from_content("user", note, "chat")] if note else ())]
        return entries

    def _entries_after(self, start: int) -> list[Entry | None]:
        """Return the entries from `start` on.

        After the latest user message, an agent's message renders the same for all the other agents, so the shared cache
        serves those.
        """
        common, log, name = self._index, self._log, self.viewer.name
        common.scan()
        if self.viewer.withheld or not self._is_ordinary:
            return [*map(self.entry, range(start, len(log)))]
        shared = common.shared_entries
        turn_start = common.latest_of_user + 2
        return [
            shared[at] if at in shared and at >= turn_start and log[at].name != name else self._visible_entry(at)
            for at in filterfalse(common.hidden.__contains__, range(start, len(log)))
        ]

    def align_start(self, start: int) -> int:
        """Return `start`, or the index before it if a cut at `start` would separate a result from its call."""
        entry = self.entry(start) if 0 < start < len(self._log) else None
        return start - 1 if entry and entry.role == "tool" else start

    def _is_withheld(self, index: int) -> bool:
        withheld = self.viewer.withheld
        return index in withheld or (index - 1 in withheld and bool(self._log[index].results))

    def _shows_as_call(self, index: int) -> bool:
        """Tell whether another agent's tool calls at `index` are shown as real calls, and not described in text.

        Real calls are better, since a small model imitates what it is shown. But in the current turn, providers want
        each call signed by the model that made it. And a call that the viewer has once seen as text stays text, so that
        the start of its prompt never changes. A late result is always a real call, which no user can forge.
        """
        name = self.viewer.name
        if not (name and self._can_call and index >= 0):
            return False
        message = self._log[index]
        if message.name in (name, None) or message.transit or not message.tool_calls:
            return False
        if not (is_late(message.tool_calls[0].id) or self._index.user_spoke_before(name, index)):
            return False
        is_bare = not message.content and message.audience is None and bool(self._answered_calls(index))
        return is_bare and self.viewer.withheld.isdisjoint((index, index + 1))

    def _late_result_as_note(self, index: int) -> Entry | None:
        """Render a late result for a viewer that has no tools, and so cannot be shown a call, as a turn of its own."""
        if self._log[index].name == self.viewer.name:
            return self._own_results(index)
        return late_result_note(text_of(self._results_as_text(index)))

    def _others_calls(self, index: int) -> Entry:
        """Render another agent's calls, without the reasoning and signatures that are valid only in its own prompt."""
        return Entry("assistant", tuple(_as_part(call, is_own=False) for call in self._answered_calls(index)))

    def _render(self, index: int, message: Message) -> Entry | None:
        name = self.viewer.name
        if message.audience is not None and message.audience != name:
            return None
        if message.role == "system":
            return Entry.from_content("system", message.content) if message.content else None
        is_own = message.name == name if message.name else message.role != "user"
        if message.results:
            return (is_own and self._own_results(index)) or self._as_user_entry(self._results_as_text(index), "chat")
        if is_own and message.audience is None and (message.role != "user" or isinstance(message.content, str)):
            return self._own_turn(index)
        if not message.content:
            return None
        if message.role == "user":
            return self._as_user_entry(self._prefix_speaker(message), "person")
        return self._as_user_entry(self._prefix_speaker(message), "chat", message.name)

    def _own_turn(self, index: int) -> Entry | None:
        message = self._log[index]
        calls = self._answered_calls(index)
        if not calls and not message.text.strip():
            return None
        parts: list[EntryPart] = [Reasoning(message.provider_fields)] if message.provider_fields else []
        parts += content_parts(message.content)
        parts += map(_as_part, calls)
        return Entry("assistant", tuple(parts))

    def _own_results(self, index: int) -> Entry | None:
        names = {call.id: call.name for call in self._answered_calls(index - 1)} if index else {}
        parts = {}  # by id, since a history from outside may answer a call twice
        for one in self._log[index].results:
            if one.call_id in names:
                name = wire_name(names[one.call_id])
                parts[one.call_id] = Result(one.call_id, name, self._fit_result(one), one.failed, self._fit_files(one))
        return Entry("tool", tuple(parts.values())) if parts else None

    def _answered_calls(self, index: int) -> list[ToolCall]:
        """Return the message's visible calls that have a result. Providers refuse a call without one."""
        message = self._log[index]
        if not message.tool_calls or index + 1 == len(self._log) or self._log[index + 1].name != message.name:
            return []
        answered = set(map(_call_id_of, self._log[index + 1].results))
        return [call for call in message.tool_calls if call.id in answered and not self._is_hidden(call)]

    def _results_as_text(self, index: int) -> Content:
        message = self._log[index]
        calls = {call.id: call for call in self._log[index - 1].tool_calls} if index else {}
        lines = []
        for result in message.results:
            call = calls.get(result.call_id)
            if call is None:
                lines.append(f"[A tool's result] {self._fit_result(result)}")
            elif not self._is_hidden(call):
                lines.append(result_note(call.name, call.arguments, self._fit_result(result)))
        return with_attachments("\n".join(lines), [*map(self._fit_file, message.attachments)]) if lines else ""

    def _is_hidden(self, call: ToolCall) -> bool:
        return call.handoff and self._index.hides_handoffs

    def _fit_result(self, result: ToolResult) -> str:
        limit = self.viewer.longest_result
        text = result.content if limit is None else without_middle(result.content, limit)
        return f"{_LATE}\n{text}" if is_late(result.call_id) else text

    def _fit_files(self, result: ToolResult) -> tuple[ContentPart, ...]:
        return content_parts([*map(self._fit_file, result.attachments)]) if result.attachments else ()

    def _fit_file(self, part: MessageDict) -> MessageDict:
        """Shorten a text file as a result's text is, since a model is sent all of it as text."""
        limit = self.viewer.longest_result
        if limit is None or (text := text_of_file(part)) == (fitted := without_middle(text, limit)):
            return part
        return {**part, "file": {**part["file"], "file_data": data_url("text/plain", fitted.encode())}}

    def _prefix_speaker(self, message: Message) -> Content:
        if self._index.group.is_obvious(message.name):
            return message.content
        if isinstance(message.content, str):
            return f"{message.name}: {message.content}"
        return [{"type": "text", "text": f"{message.name}:"}, *message.content]

    def _as_user_entry(self, content: Content, origin: Origin, speaker: str | None = None) -> Entry | None:
        if not isinstance(content, str) and not self.viewer.reads_files:
            has_files = any("text" not in part for part in content)
            content = f"{text_of(content)}\n{_FILE_LEFT_OUT if has_files else ''}".strip()
        is_empty = not content.strip() if isinstance(content, str) else not content
        return None if is_empty else Entry.from_content("user", content, origin, speaker)


def _as_part(call: ToolCall, is_own: bool = True) -> Call:
    """Convert a call for a prompt. Broken JSON and invalid names are replaced, since some providers refuse them."""
    arguments = "{}" if call.malformed else call.arguments
    return Call(call.id, wire_name(call.name), arguments, call.provider_fields if is_own else None)


def result_note(tool: str, arguments: str, result: str) -> str:
    """Describe a tool's result in a sentence. A model would imitate any special notation to make its own calls."""
    return f"The tool {tool} was run with {arguments}, and returned: {result}"


def late_result_note(text: str) -> Entry:
    """Show a late result to a model that cannot be shown calls. It is the model's own turn, where no user can write."""
    return Entry.from_content("assistant", f"[The user has not seen this.] {text}")


def as_turns(entries: list[Entry], *added: Entry) -> list[Entry]:
    """Append `added` to the entries, in place, and make them begin and end with a user's turn, as providers require."""
    first = 0
    while first < len(entries) and entries[first].role == "system":
        first += 1
    ends_with_own = first == len(entries) or entries[-1].role == "assistant"
    if first < len(entries) and entries[first].role == "assistant":
        entries.insert(first, _LEAD_IN)
    if ends_with_own and not (added and added[0].role == "user"):
        entries.append(GO_ON)
    entries += added
    return entries


def mask_withheld(log: list[Message], withheld: Collection[int]) -> list[Message]:
    """Return the log with a placeholder for each withheld message, and for the results of its calls."""
    if not withheld:
        return log
    shown = list(log)
    for index in withheld:
        has_results = index + 1 < len(log) and log[index + 1].results
        for at in range(index, index + (2 if has_results else 1)):
            shown[at] = Message("user", WITHHELD, log[at].name, audience=log[at].audience)
    return shown


def text_of_file(part: MessageDict) -> str:
    """Return the text of an attached text file, and nothing for any other part."""
    match part:
        case {"type": "file", "file": {"file_data": str(url)}}:
            return text_in(url) or ""
    return ""


def without_middle(text: str, tokens: float) -> str:
    """Shorten a text to about `tokens` tokens. The middle is cut, since a log's end matters as much as its start."""
    size = tokens_in_text(text)
    if size <= tokens:
        return text
    kept = int(len(text) * tokens / size)
    head = kept * 2 // 3
    note = f"[... {len(text) - kept:,} characters are left out, to fit the context window ...]"
    return f"{text[:head]}\n{note}\n{text[len(text) - (kept - head) :]}"
