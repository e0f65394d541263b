"""Replay: reads a stored chat as recordings, and answers a new run from them until the first difference."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from groupchat._util.text import listing, shortened
from groupchat.context.codec import decode_context, encode_context
from groupchat.engine.effects import Effect, Halt, OutOfTime
from groupchat.engine.frame import Frame
from groupchat.messages.message import Message
from groupchat.runtime.journal import Journal
from groupchat.state.chat import ChatState, Conversation, Path
from groupchat.state.records import Decision
from groupchat.stores import outcomes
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


# A run that stopped for another reason was cut short from outside, so a replay may get further than it did.
_OWN_ENDINGS = ("terminated", "max_rounds", "routing_loop", "awaiting_input", "awaiting_approval")


@dataclass(frozen=True)
class Replay:
    """What `replay_chat` found. It is true when today's agents do what the stored ones did.

    Attributes:
        step: The first stored step that differs.
        difference: How it differs.
    """

    step: int | None = None
    difference: str | None = None

    def __bool__(self) -> bool:
        return self.difference is None

    def __str__(self) -> str:
        return "The chat replays as it was stored." if self else f"Step {self.step}: {self.difference}"


class Playback(Journal):
    def __init__(self, recording: Recording, new_names: Mapping[str, str]) -> None:
        self._new_names = new_names
        self._recording = recording
        self._stored = dict(recording.end.conversation.walk())
        self._compared = {
            (path, name): len(getattr(conversation, name))
            for path, conversation in recording.start.conversation.walk()
            for name in ("decisions", "messages")
        }
        self._written_at: dict[tuple[Path, str], int] = {}
        self._unrecorded: Data | None = None
        self._found: Replay | None = None

    async def commit(self, state: ChatState, changed: Mapping[Path, Conversation], final: bool) -> None:
        for path, conversation in changed.items():
            self._compare(path, "decisions", conversation.decisions, _describe_decision)
            self._compare(path, "messages", conversation.messages, _describe_message)
        if self._found is not None and not final:
            raise Halt("cancelled", "the replay differs")

    async def perform(self, frame: Frame, effect: Effect, run: Callable[[], Awaitable[Any]]) -> Any:
        recording = self._recording
        asked, texts = outcomes.fingerprint_effect(effect)
        waiting = recording.effects[frame.path]
        if not waiting:
            self._raise_if_timed_out(frame.path)
            if asked["kind"] != "person" or not str(recording.end.stop_reason).startswith("awaiting"):
                self._unrecorded = asked
            raise Halt("cancelled", "the record ends here")
        record = waiting[0]
        if asked["kind"] == "tool":  # those that ran at once were recorded as they ended
            record = next((one for one in waiting if one["asked"] == asked), record)
        waiting.remove(record)
        today = {key: json.loads(text) for key, text in texts.items()}
        stored = record["asked"]
        if stored["kind"] != "tool":
            stored = {**stored, "name": self._new_names.get(stored["name"], stored["name"])}
        if how := describe_difference(stored, asked, recording.texts | today, recording.version):
            self._differ(record["step"], how)
            raise Halt("cancelled", "the replay differs")
        self._repeat_side_effects(frame, record)
        return outcomes.load_outcome(record)

    async def aclose(self) -> None:
        pass

    def fail(self, error: Exception) -> None:
        if self._recording.end.stop_reason != "error" and self._found is None:
            unused = self._first_unused()
            self._differ(unused["step"] if unused else self._recording.last_step, f"it now fails: {error}")

    def verdict(self, state: ChatState) -> Replay:
        end = self._recording.end
        last_step = self._recording.last_step
        if self._found is not None:
            return self._found
        if unused := self._first_unused():
            ending = f"the chat now stops ({state.stop_detail})"
            return Replay(unused["step"], f"{ending}, where {describe_effect(unused['asked'])} came next")
        if end.stop_reason not in _OWN_ENDINGS:
            return Replay()
        if self._unrecorded:
            return Replay(
                last_step,
                f"{describe_effect(self._unrecorded)} now comes next, where the chat stopped ({end.stop_detail})",
            )
        if state.stop_reason not in (end.stop_reason, "cancelled"):
            return Replay(last_step, f"the chat now stops with {state.stop_reason}, not {end.stop_reason}")
        before = encode_context(end.context)
        now = encode_context(state.context)
        if changed := sorted(key for key in before | now if before.get(key, ...) != now.get(key, ...)):
            return Replay(last_step, f"the context ends with other values for {listing(changed)}")
        return Replay()

    def _raise_if_timed_out(self, path: Path) -> None:
        for length in range(len(path), 0, -1):
            stored = self._stored.get(path[:length])
            if stored and stored.cursor.stop_reason == "cancelled":
                raise OutOfTime(path[:length])

    def _repeat_side_effects(self, frame: Frame, record: Data) -> None:
        """Apply the changes that a recorded tool call made to the context and to system messages.

        Tools that overlapped may be replayed in another order than they ended in, so an older value of a variable never
        overwrites a newer one.
        """
        for key, text in record.get("context", {}).items():
            if record["step"] < self._written_at.get((record["owner"], key), 0):
                continue
            self._written_at[record["owner"], key] = record["step"]
            if text is None:
                frame.context.remove(key)
            else:
                frame.context.update(decode_context({key: json.loads(text)}, frame.context))
        for name, text in record.get("system_messages", {}).items():
            frame.cursor.of(self._new_names.get(name, name)).system_message = text

    def _first_unused(self) -> Data | None:
        firsts = [left[0] for left in self._recording.effects.values() if left]
        return min(firsts, key=lambda record: record["step"], default=None)

    def _differ(self, step: int, how: str) -> None:
        if self._found is None or step < (self._found.step or 0):
            self._found = Replay(step, how)

    def _compare(self, path: Path, name: str, now: list[Any], describe: Callable[[Any], tuple[Any, str]]) -> None:
        stored = getattr(self._stored[path], name) if path in self._stored else []
        for index in range(self._compared.get((path, name), 0), min(len(now), len(stored))):
            stored_essence, was = describe(stored[index])
            todays_essence, today = describe(now[index])
            if stored_essence != todays_essence:
                self._differ(self._recording.steps[path, name, index], f"{today}, where the stored chat has: {was}")
        self._compared[path, name] = len(now)


def _describe_decision(decision: Decision) -> tuple[Any, str]:
    goes = f"the turn goes to {decision.chosen!r}" if decision.chosen else "no agent gets the turn"
    return (decision.at, decision.chosen), f"{goes} ({decision.reason})"


def _describe_message(message: Message) -> tuple[Any, str]:
    calls = [(call.name, call.arguments) for call in message.tool_calls]
    return (message.name, message.text, calls), f"{message.name!r} says {shortened(message.text)!r}"


_DOING = {
    "model": "a model call of",
    "tool": "a call of the tool",
    "preview": "a preview of the tool",
    "person": "a question to a person about",
    "remote": "a call of the remote agent",
    "memory": "a use of the memory of",
}
_LEAD_IN = 40  # characters before the first one that differs


def describe_effect(asked: Data) -> str:
    return f"{_DOING.get(asked['kind'], 'a call of')} {asked['name']!r}"


def describe_difference(stored: Data, today: Data, texts: dict[str, Any], version: int) -> str | None:
    """Describe how today's request differs from the stored one, or return None if it does not.

    `texts` has the instructions and the tools behind the hashes of both.
    """
    name = repr(today["name"])
    if stored == today:
        return None
    if any(stored.get(part) != today.get(part) for part in ("kind", "name", "purpose")):
        return f"{describe_effect(today)} comes next, where the stored chat has {describe_effect(stored)}"
    if today["kind"] == "tool":
        return f"the tool {name} gets other arguments"
    # Format 1 hashed each request as it was sent. Only in a reply can the program's part be told from our wording.
    if version == 1 and today["purpose"] != "reply":
        return None
    was = texts[stored["instructions"]]
    now = texts[today["instructions"]]
    if was != now and not (version == 1 and not now):  # with none, format 1 took the opening's system message for them
        differing = (at for at, (old, new) in enumerate(zip(str(was), now, strict=False)) if old != new)
        start = max(0, next(differing, 0) - _LEAD_IN)
        return f"the instructions of {name} read {shortened(now[start:])!r}, and were {shortened(str(was)[start:])!r}"
    if how := _tools_difference(texts[stored["tools"]], texts[today["tools"]], version):
        return f"{name} is offered other tools ({how})"
    if version > 1 and stored["history"] != today["history"]:
        return f"the model of {name} is shown another history"
    return None


def _tools_difference(stored: list[Data], today: list[Data], version: int) -> str | None:
    was = {tool["function"]["name"]: tool["function"] for tool in stored}
    now = {tool["function"]["name"]: tool["function"] for tool in today}
    groups = {
        "new": [name for name in now if name not in was],
        "gone": [name for name in was if name not in now],
        "changed": [name for name in now if name in was and not _is_same_tool(was[name], now[name], version)],
    }
    details = "; ".join(f"{kind}: {listing(names)}" for kind, names in groups.items() if names)
    return details or (None if list(was) == list(now) else "in another order")


def _is_same_tool(was: Data, now: Data, version: int) -> bool:
    """Compare a recorded tool schema with today's, allowing for what format 1 recorded differently.

    Format 1 offered less of the docstring, and also offered the parameters that are bound or injected.
    """
    if version > 1 or was == now:
        return was == now
    old = was.get("parameters", {}).get("properties", {})
    new = now.get("parameters", {}).get("properties", {})
    dropped = [old[name] for name in old if name not in new]
    keeps_others = all(old.get(name) == schema for name, schema in new.items())
    were_hidden = all("default" in schema or "additionalProperties" in str(schema) for schema in dropped)
    return keeps_others and were_hidden and _is_same_text(was.get("description", ""), now.get("description", ""))


def _is_same_text(was: str, now: str) -> bool:
    added = now.removeprefix(was)
    return now.startswith(was) and (not added or added.startswith("\n"))
