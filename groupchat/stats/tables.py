"""The tables of a report on many chats, and their layout for a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from groupchat._util.structs import Struct
from groupchat._util.text import dollars, printable
from groupchat.stats.totals import MOST_LISTED, StatsData, Totals

_MOST_DAYS = 31
_MOST_ROWS = 50


class Table(Struct):
    title: str
    headings: list[str]
    rows: list[list[str]]
    sizes: list[float]  # for each row, the length of its bar in a plot


def show_cost(totals: Totals) -> str:
    if totals.unpriced_calls and totals.unpriced_calls == totals.model_calls:
        return "unknown"
    return dollars(totals.cost, 2) + "+" * bool(totals.unpriced_calls)


def show_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.2f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


COLUMNS: dict[str, Callable[[Totals], str]] = {
    "chats": lambda totals: f"{totals.chats:,}",
    "failures": lambda totals: f"{totals.failures:,}",
    "model calls": lambda totals: f"{totals.model_calls:,}",
    "tokens": lambda totals: f"{totals.tokens:,}",
    "cached": lambda totals: f"{totals.cached_share:.0%}",
    "cost": show_cost,
    "tool calls": lambda totals: f"{totals.tool_calls:,}",
    "failed": lambda totals: f"{totals.failed_tool_calls:,}",
    "time": lambda totals: show_time(totals.seconds),
}
HEADLINE = ("chats", "failures", "model calls", "tokens", "cached", "cost", "time")


def note_on_cost(totals: Totals) -> str:
    return f"The cost leaves out {totals.unpriced_calls:,} of the calls, whose price is unknown." * bool(
        totals.unpriced_calls
    )


def tables_of(stats: StatsData) -> Iterator[Table]:
    """Yield the report's tables that have any rows."""
    days = dict(list(stats.by_day.items())[-_MOST_DAYS:])
    spending = HEADLINE[2:]
    paths = {" → ".join(path): count for path, count in stats.paths.most_common(MOST_LISTED // 2)}
    tables = [
        _counts("Outcomes", "status", "chats", dict(stats.outcomes.most_common())),
        _counts(
            "Failures, with those since resumed", "cause", "runs", dict(stats.failures.most_common(MOST_LISTED // 2))
        ),
        _totals("By day" if len(days) == len(stats.by_day) else f"The last {len(days)} days", "day", days, HEADLINE),
        _totals("By agent", "agent", stats.by_agent, ("failures", *spending)),
        _totals("By model", "model", stats.by_model, spending),
        _totals("By tool", "tool", stats.by_tool, ("tool calls", "failed", "time")),
        _counts("The commonest paths", "agents", "chats", paths),
    ]
    return (table for table in tables if table.rows)


def _counts(title: str, name: str, unit: str, counts: Mapping[str, int]) -> Table:
    return Table(title, [name, unit], [[key, f"{count:,}"] for key, count in counts.items()], list(counts.values()))


def _totals(title: str, name: str, group: Mapping[str, Totals], columns: tuple[str, ...]) -> Table:
    shown = list(group.items())[:_MOST_ROWS]
    rows = [[key, *(COLUMNS[column](totals) for column in columns)] for key, totals in shown]
    measures = ("cost", "tokens", "tool_calls") if "cost" in columns else ("tool_calls",)
    measure = next((one for one in measures if any(getattr(totals, one) for _, totals in shown)), "chats")
    sizes = [getattr(totals, measure) for _, totals in shown]
    more = f" (the first {len(shown)} of {len(group):,})" * (len(shown) < len(group))
    return Table(title + more, [name, *columns], rows, sizes)


def as_text(stats: StatsData) -> str:
    console = Console(color_system=None, force_jupyter=False, highlight=False)
    with console.capture() as captured:
        console.print(Text(", ".join(f"{name}: {COLUMNS[name](stats.total)}" for name in HEADLINE)), soft_wrap=True)
        if note := note_on_cost(stats.total):
            console.print(note)
        for table in tables_of(stats):
            laid_out = RichTable(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
            for position, heading in enumerate(table.headings):
                laid_out.add_column(heading, justify="right" if position else "left", overflow="fold")
            for row in table.rows:
                laid_out.add_row(*(Text(printable(cell).replace("\n", " ")) for cell in row))
            console.print(f"\n{table.title}", laid_out, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().strip().splitlines())
