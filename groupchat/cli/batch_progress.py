"""Shows a batch's progress, cost and time left on standard error: as a bar in a terminal, and as lines in a log."""

from __future__ import annotations

import sys
from collections import Counter
from datetime import timedelta
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column
from rich.text import Text

from groupchat._util.text import dollars, printable, shortened
from groupchat.api.usage import calls_of
from groupchat.batch.result import BatchResult
from groupchat.providers.prices import cost_of

_SECONDS_BETWEEN_LINES = 10
_MOST_FAILURES_SHOWN = 10
_WORDS = {
    "error": "failed",
    "budget": "stopped by the budget",
    "cancelled": "cancelled",
    "max_rounds": "out of rounds",
    "routing_loop": "in a routing loop",
    None: "running",
}


class BatchProgress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._outcomes: Counter[str] = Counter()
        self._from_store = 0
        self._cost = 0.0
        self._unpriced_calls = 0
        self._began = self._last_line = monotonic()
        self._console = Console(stderr=True, highlight=False)
        columns = BarColumn(bar_width=20), TextColumn("{task.description}", table_column=Column(ratio=1))
        self._bar = Progress(*columns, console=self._console, transient=True, expand=True)
        self._task = self._bar.add_task(f"0 of {total:,} chats", total=total)

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if sys.stderr.isatty():
            self._bar.stop()

    @property
    def is_all_finished(self) -> bool:
        """Tell whether every chat has ended well. Some patterns, such as a round robin, always end out of rounds."""
        return self._outcomes["finished"] + self._outcomes[_WORDS["max_rounds"]] == self._total

    def add(self, result: BatchResult) -> None:
        is_paused = (result.stop_reason or "").startswith("awaiting")
        self._outcomes["paused" if is_paused else _WORDS.get(result.stop_reason, "finished")] += 1
        self._from_store += result.from_store
        costs = [cost_of(call.use) if call.use else None for call in calls_of(result.state)]
        self._cost += sum(filter(None, costs))
        self._unpriced_calls += costs.count(None)
        if result.stop_reason == "error" and self._outcomes["failed"] <= _MOST_FAILURES_SHOWN:
            problem = printable(shortened(f"{result.chat_id} failed: {result.stop_detail}", 300))
            self._console.print(Text(problem, "red"), soft_wrap=True)
        line = f"{self.totals()} {self._time_left()}".rstrip()
        self._bar.update(self._task, completed=self._outcomes.total(), description=line)
        if not sys.stderr.isatty() and monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self._last_line = monotonic()
            self._console.print(Text(line), soft_wrap=True)

    def totals(self) -> str:
        counts = [f"{count:,} {word}" for word, count in self._outcomes.most_common()]
        counts += [f"{self._from_store:,} from the store"] * bool(self._from_store)
        cost = dollars(self._cost, 2)
        if self._unpriced_calls:
            cost = f"at least {cost}" if self._cost else "unknown"
        ended = f"{self._outcomes.total():,} of {self._total:,} chats"
        return f"{ended} ({', '.join(counts) or 'none has ended'}). Cost: {cost}."

    def _time_left(self) -> str:
        ran = self._outcomes.total() - self._from_store  # those from the store took no time
        left = self._total - self._outcomes.total()
        return f"{timedelta(seconds=round(left * (monotonic() - self._began) / ran))} left." if ran and left else ""
