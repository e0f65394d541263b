"""A chat's figures, which a SQL store keeps in the chat's row so that statistics need not load any chat.

The figures are worked out from the journal's entries alone. So a run keeps them up to date as it writes, and the same
code finds them for a chat that an earlier release has stored.

They are stored as lines of text. Each line has a key, which is a JSON list, then a tab, and then whole numbers. Lines
of different chats that have the same key can be added up without being parsed one by one.

    ["chat",DAY]                 1, on the day that it began
    ["time",DAY]                 microseconds that it ran
    ["model",DAY,AGENT,MODEL]    calls, prompt tokens, cached ones, completion tokens, nanodollars, calls of unknown
                                 price, microseconds
    ["tool",DAY,AGENT,TOOL]      calls, failed ones, microseconds
    ["failure",DAY,AGENT,CAUSE]  runs that ended in this error
    ["move",FROM,TO,RULE]        turns that passed this way. FROM is null at the start, and TO at the end.
    ["path",AGENT,...]           1, for who had the turn, in order
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from copy import copy
from datetime import datetime
from typing import Any, TypeAlias

from pydantic_core import from_json

from groupchat._util.text import shortened
from groupchat.models.calls import TokenUse
from groupchat.providers.prices import cost_of
from groupchat.stores.base import JournalEntry
from groupchat.stores.entries import Data, as_json

Key: TypeAlias = tuple[Any, ...]
LONGEST_PATH = 10
NANO = 10**9
MICRO = 10**6
_NOT_A_MOVE = ("tool_results", "routine", "nested_chat", "takeover")


class Figures:
    def __init__(self) -> None:
        self._forked_from: str | None = None
        self._seconds = 0.0
        self._holder: str | None = None  # the agent that has the turn in the main conversation
        self._calls: dict[Key, list[Data]] = {}  # the tool calls of each conversation's latest reply
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._counts: dict[Key, tuple[int, ...]] = {}
        self._path: tuple[str, ...] = ()
        self.tokens = 0
        self.cost: float | None = 0.0  # None if the price of any call is unknown

    def copy(self) -> Figures:
        twin = copy(self)
        twin._counts = dict(self._counts)
        twin._calls = dict(self._calls)
        return twin

    def add(self, entry: Data, time: datetime) -> None:
        """Count the next entry of the journal. One that is damaged is left to whoever loads the chat."""
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            self._add(entry, time.date().isoformat())

    def as_text(self) -> str:
        counts = self._counts | ({("path", *self._path): (1,)} if self._path else {})
        return "\n".join([f"{as_json(key)}\t{','.join(map(str, numbers))}" for key, numbers in counts.items()])

    def _add(self, entry: Data, day: str) -> None:
        if "run" in entry and entry["run"].get("forked_from") != self._forked_from:
            self._forked_from = entry["run"].get("forked_from")
            self._start_afresh()  # what came before is the original's
        if not self._counts:
            self._count(("chat", day), 1)
        self._count(("time", day), round(max(entry["seconds"] - self._seconds, 0) * MICRO))
        self._seconds = entry["seconds"]
        for change in entry["changes"]:
            if added := change.get("add"):
                self._add_records(added, tuple(change["path"]), day, is_opening="new" in change)
        reason, detail = entry.get("stop", (None, ""))
        if reason == "error" and "run" not in entry:  # a fork's first entry repeats how the original had stopped
            self._count(("failure", day, self._holder or "", shortened(detail.partition("\n")[0], 160)), 1)

    def _add_records(self, added: Data, path: Key, day: str, is_opening: bool) -> None:
        for call in added.get("model_calls", ()):
            self._add_model_call(call, day)
        for message in () if is_opening else added.get("messages", ()):
            if "tool_calls" in message:
                self._calls[path] = message["tool_calls"]
            elif "results" in message:
                names = {call["id"]: call["name"] for call in self._calls.pop(path, ()) if not call.get("handoff")}
                for result in (one for one in message["results"] if one["call_id"] in names):
                    key = ("tool", day, message.get("name", ""), shortened(names[result["call_id"]], 100))
                    self._count(key, 1, int(result.get("failed", False)), round(result.get("seconds", 0) * MICRO))
        for decision in () if path else added.get("decisions", ()):
            self._add_decision(decision["chosen"], decision["rule"])

    def _add_model_call(self, call: Data, day: str) -> None:
        use = TokenUse(**call["use"]) if call.get("use") else TokenUse("unknown", reported=False)
        cost = cost_of(use)
        self.tokens += use.prompt_tokens + use.completion_tokens
        self.cost = None if cost is None or self.cost is None else self.cost + cost
        tokens = use.prompt_tokens, use.cached_prompt_tokens, use.completion_tokens
        spent = round((cost or 0) * NANO), int(cost is None), round(call.get("seconds", 0) * MICRO)
        self._count(("model", day, call["agent"], use.model), 1, *tokens, *spent)

    def _add_decision(self, chosen: str | None, rule: str) -> None:
        if rule in _NOT_A_MOVE:
            return
        self._count(("move", self._holder, chosen, rule), 1)
        if chosen is not None and self._path[-1:] != (chosen,) and len(self._path) <= LONGEST_PATH:
            self._path += (chosen if len(self._path) < LONGEST_PATH else "…",)
        self._holder = chosen

    def _count(self, key: Key, *numbers: int) -> None:
        known = self._counts.get(key)
        self._counts[key] = tuple(map(int.__add__, known, numbers)) if known else numbers


def figures_in(entries: Iterable[JournalEntry]) -> str:
    figures = Figures()
    for entry in entries:
        with suppress(ValueError):
            figures.add(entry.data, entry.time)
    return figures.as_text()


class FigureSums:
    """The sums of many chats' figures."""

    def __init__(self) -> None:
        self._sums: dict[str, list[int]] = {}

    def add(self, texts: Iterable[str]) -> None:
        lines = Counter("\n".join(filter(None, texts)).split("\n"))  # those of moves and paths mostly repeat
        lines.pop("", None)
        alike = defaultdict(list)
        for line, times in lines.items():
            key, _, numbers = line.partition("\t")
            alike[key, times].append(numbers)
        for (key, times), rows in alike.items():
            flat = from_json(f"[{','.join(rows)}]")
            width = len(flat) // len(rows)
            known = self._sums.get(key) or [0] * width
            self._sums[key] = [known[column] + times * sum(flat[column::width]) for column in range(width)]

    def items(self) -> list[tuple[list[Any], list[int]]]:
        return [(json.loads(key), numbers) for key, numbers in self._sums.items()]
