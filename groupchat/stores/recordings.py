"""A stored chat, read as the runs that a replay goes through."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from groupchat.state.chat import ChatState, Path
from groupchat.stores.base import JournalEntry
from groupchat.stores.entries import Data, StateBuilder


@dataclass
class Recording:
    """One stored run: where it began and ended, and each conversation's effects between."""

    version: int
    start: ChatState
    end: ChatState
    last_step: int
    texts: dict[str, Any]  # the instructions and tools behind each hash
    effects: dict[Path, deque[Data]] = field(default_factory=lambda: defaultdict(deque))
    steps: dict[tuple[Path, str, int], int] = field(default_factory=dict)  # where each message and decision was added


def recordings_in(chat_id: str, entries: list[JournalEntry]) -> Iterator[Recording]:
    builder = StateBuilder(chat_id)
    texts: dict[str, Any] = {}
    recording = None
    for entry in entries:
        if recording and "run" in entry.data:
            recording.end = builder.state()
            yield recording
        data = builder.add(entry)
        if "run" in data:
            start = builder.state()
            recording = Recording(builder.version, start, start, entry.seq, texts)
        assert recording
        _add(recording, builder, entry.seq, data)
    assert recording
    recording.end = builder.state()
    yield recording


def _add(recording: Recording, builder: StateBuilder, step: int, data: Data) -> None:
    recording.last_step = step
    for change in data["changes"]:
        path = tuple(change["path"])
        for name, added in change.get("add", {}).items():
            total = len(builder.conversations[path][name])
            recording.steps.update({(path, name, index): step for index in range(total - len(added), total)})
    for record in data.get("effects", ()):
        path = tuple(record["path"])
        recording.texts.update(record.get("texts", {}))
        if "run" in data:  # a branch's call ended while posts were being taken, so the recording begins after it
            continue
        side_effects = _side_effects(builder, data["changes"], path) if record["asked"]["kind"] == "tool" else {}
        recording.effects[path].append({**record, **side_effects, "step": step})


def _side_effects(builder: StateBuilder, changes: list[Data], path: Path) -> Data:
    """Return the changes that a tool made to the context and to system messages.

    The entry that holds a tool's outcome is written before other user code runs, so its changes are the tool's.
    """
    outwards = (path[:length] for length in range(len(path), -1, -1))
    owner = next(one for one in outwards if builder.conversations[one]["context"] is not None)
    changed = next((change.get("context", ()) for change in changes if tuple(change["path"]) == owner), ())
    agents = builder.cursor(path).get("agents", {})
    return {
        "owner": owner,
        "context": {key: builder.variables[owner].get(key) for key in changed},
        "system_messages": {name: one["system_message"] for name, one in agents.items() if "system_message" in one},
    }
