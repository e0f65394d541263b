"""A history as one piece of text, with the message that is to be answered set apart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from groupchat._util.structs import struct
from groupchat.engine.views import result_note
from groupchat.models.prompt import Call, Entry, Result, Text

_OWN = "You: "


@struct
class Focus:
    earlier: list[str]
    latest: str
    since: list[str]

    @classmethod
    def on(cls, entries: Sequence[Entry]) -> Focus:
        asked = [at for at, entry in enumerate(entries) if entry.origin == "person" and entry.role == "user"]
        if not asked:
            return cls(list(_lines(entries)), "", [])
        at = asked[-1]
        return cls(list(_lines(entries[:at])), entries[at].text, list(_lines(entries[at + 1 :])))

    @property
    def this_turn(self) -> str:
        """With no user in the chat, that is all of it."""
        return "\n".join([self.latest, *self.since] if self.latest else self.earlier)

    @property
    def last_exchange(self) -> str:
        before = [f"Agent: {line.removeprefix(_OWN)}" for line in self.earlier[-1:]]
        return "\n".join([*before, f"User: {self.latest}"])

    def __str__(self) -> str:
        sections = {
            "Earlier in the conversation": "\n".join(self.earlier),
            "The user's new message": self.latest,
            "Done since then": "\n".join(self.since),
        }
        return "\n\n".join(f"{title}:\n{text}" for title, text in sections.items() if text)


def in_one_voice(entries: Sequence[Entry]) -> list[Entry]:
    """Each reply that the user answered, as the model's own. It learns from them to write plain words with no name."""
    voiced = list(entries)
    for at in range(1, len(entries) - 1):
        before, entry, after = entries[at - 1 : at + 2]
        is_answered = after.role == "user" and after.origin == "person"
        is_text = all(isinstance(part, Text) for part in entry.parts)
        if entry.speaker and is_answered and is_text and before.role in ("user", "tool"):
            voiced[at] = Entry.from_content("assistant", entry.text.removeprefix(f"{entry.speaker}: "))
    return voiced


def without_calls(entries: Sequence[Entry]) -> list[Entry]:
    """The history for a reply in words. A model that is shown calls writes one, even with no tool on offer."""
    plain = []
    for position, entry in enumerate(entries):
        if entry.role == "tool":
            plain.append(Entry.from_content("user", "\n".join(_results(entries[position - 1], entry))))
        elif not any(isinstance(part, Call) for part in entry.parts):
            plain.append(entry)
    return plain


def _lines(entries: Sequence[Entry]) -> Iterator[str]:
    for position, entry in enumerate(entries):
        if entry.role == "tool":
            yield from _results(entries[position - 1], entry)
        elif entry.role == "assistant" and entry.text:
            yield _OWN + entry.text
        elif entry.role == "user" and entry.origin != "filler":
            has_files = not all(isinstance(part, Text) for part in entry.parts)
            text = f"{entry.text} (with a file attached)" if has_files else entry.text
            yield f"User: {text}" if entry.origin == "person" else text


def _results(calls: Entry, results: Entry) -> Iterator[str]:
    arguments = {part.id: part.arguments for part in calls.parts if isinstance(part, Call)}
    for part in results.parts:
        if isinstance(part, Result):
            yield result_note(part.name, arguments.get(part.call_id, "{}"), part.text)
