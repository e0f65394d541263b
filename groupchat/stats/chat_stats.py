"""`chat_stats`: figures across the chats of a store."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from typing import Any

from groupchat.patterns.pattern import Pattern
from groupchat.stats.totals import MOST_LISTED, StatsData
from groupchat.stores import Store, StoreLike, UnknownChatError, open_store
from groupchat.stores.figures import FigureSums, figures_in

FORMAT_VERSION = 1


class ChatStats(StatsData):
    """What `chat_stats` has found. It prints as the command's report, and draws itself in a notebook.

    Attributes:
        total: The `Totals` of all the chats.
        outcomes: How many chats have each status.
        by_day: `Totals` for each day in UTC, by its ISO date.
        by_agent: `Totals` for each agent.
        by_model: `Totals` for each model.
        by_tool: `Totals` for each tool.
        failures: How many runs ended in each error, also where the chat has since been resumed.
        paths: How many chats went through each sequence of agents. A long one is cut after ten.
        handoffs: How often the turn passed, by `(from, to, rule)`. None stands for the start or the end.
    """

    def __repr__(self) -> str:
        return f"ChatStats(chats={self.total.chats}, tokens={self.total.tokens}, cost={self.total.cost})"

    def __str__(self) -> str:
        from groupchat.stats.tables import as_text

        return as_text(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as the JSON data that `--json` prints. It has the 20 commonest paths and failures."""
        groups = {name: getattr(self, name) for name in ("by_day", "by_agent", "by_model", "by_tool")}
        return {
            "version": FORMAT_VERSION,
            **self.total._as_dict(),
            "outcomes": dict(self.outcomes.most_common()),
            **{name: {key: totals._as_dict() for key, totals in group.items()} for name, group in groups.items()},
            "failure_causes": dict(self.failures.most_common(MOST_LISTED)),
            "paths": [{"agents": list(path), "chats": count} for path, count in self.paths.most_common(MOST_LISTED)],
            "handoffs": [
                {"from": source, "to": target, "rule": rule, "count": count}
                for (source, target, rule), count in self.handoffs.most_common()
            ],
        }

    def to_html(self, pattern: Pattern | None = None) -> str:
        """Return a page with plots, which needs no other file and runs no script.

        Args:
            pattern: With it, the traffic is drawn on the whole graph, where handoffs that were never taken show too.
        """
        from groupchat.stats.page import as_report

        return as_report(self, pattern).page()

    def _repr_html_(self) -> str:
        from groupchat.stats.page import as_report

        return as_report(self, None).fragment()


def chat_stats(
    store: StoreLike,
    *,
    status: str | None = None,
    owner: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    since: date | None = None,
    before: date | None = None,
) -> ChatStats:
    """Add up the outcomes, tokens, cost, time and paths of the stored chats that pass all the given filters.

    Args:
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        status: Such as "failed".
        owner: What the chats were started with as `owner=`.
        metadata: Values that their metadata has under these keys.
        since: Last updated at or after this time. A date stands for its start in UTC.
        before: Last updated before this time.

    Raises:
        StoreError: A filter is not valid, or the store cannot be read.
    """
    filters = {"status": status, "owner": owner, "metadata": metadata, "since": since, "before": before}
    stats = ChatStats()
    sums = FigureSums()
    with open_store(store, create=False) as opened:
        for rows in opened._read_figures(filters):
            stats.outcomes.update(row[1] for row in rows)
            sums.add(row[2] for row in rows)
            sums.add(_read_journals(opened, [row[0] for row in rows if row[2] is None]))
    for key, numbers in sums.items():
        stats._add_figure(key, numbers)
    stats.total.chats = stats.outcomes.total()  # with those that have yet to start
    stats._sort()
    return stats


def _read_journals(store: Store, chat_ids: list[str]) -> Iterator[str]:
    """Work out the figures of chats that have none yet, or are running, and keep them for the next time."""
    found = []
    for chat_id in chat_ids:
        with suppress(UnknownChatError):
            entries = store.entries(chat_id)
            found.append((chat_id, len(entries), text := figures_in(entries)))
            yield text
    store._keep_figures(found)
