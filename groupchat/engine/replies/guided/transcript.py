"""The conversation as a guided model is shown it: plain turns, with no calls in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from groupchat.engine.views import late_result_note, result_note
from groupchat.messages.message import is_late
from groupchat.models.prompt import Call, Entry, Result, Text

_PASS_IT_ON = Entry.from_content("user", "Tell me that result.", "filler")


def in_one_voice(entries: Sequence[Entry]) -> list[Entry]:
    """Show colleagues' answers as the model's own, so that it does not learn to begin its reply with a name."""
    voiced = list(entries)
    for at in range(1, len(entries) - 1):
        before, entry, after = entries[at - 1 : at + 2]
        is_answered = after.role == "user" and after.origin == "person"
        is_text = all(isinstance(part, Text) for part in entry.parts)
        if entry.speaker and is_answered and is_text and before.role in ("user", "tool"):
            voiced[at] = Entry.from_content("assistant", entry.text.removeprefix(f"{entry.speaker}: "))
    return voiced


def without_calls(entries: Sequence[Entry]) -> list[Entry]:
    """Turn tool calls into notes of their results. A model that is shown calls writes one, even with no tools."""
    plain = []
    for position, entry in enumerate(entries):
        if entry.role == "tool":
            text = "\n".join(_results(entries[position - 1], entry))
            if any(isinstance(part, Result) and is_late(part.call_id) for part in entry.parts):
                plain += [late_result_note(text), _PASS_IT_ON]
            else:
                plain.append(Entry.from_content("user", text, "chat"))
        elif not any(isinstance(part, Call) for part in entry.parts):
            plain.append(entry)
    return plain


def _results(calls: Entry, results: Entry) -> Iterator[str]:
    arguments = {part.id: part.arguments for part in calls.parts if isinstance(part, Call)}
    for part in results.parts:
        if isinstance(part, Result):
            yield result_note(part.name, arguments.get(part.call_id, "{}"), part.text)
