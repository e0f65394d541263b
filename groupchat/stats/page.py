"""A report on many chats as HTML, with its plots. Bars are drawn by CSS, so the page needs no script."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, timedelta

from groupchat._util.text import dollars
from groupchat.analysis.graph import traffic_svg
from groupchat.analysis.html_report import HtmlReport, safe
from groupchat.errors import DefinitionError
from groupchat.patterns.pattern import Pattern
from groupchat.stats.tables import COLUMNS, HEADLINE, Table, note_on_cost, tables_of
from groupchat.stats.totals import StatsData, Totals

_MOST_DAYS = 120
_FEWEST_DAYS = 7
_STYLE = """
.tiles, .plots { display: flex; flex-wrap: wrap; gap: 0 .8rem }
.tiles section { flex: 1 1 5rem; margin-bottom: 0 } .tiles b { display: block; font-size: 1.3rem; white-space: nowrap }
.plots section { flex: 1 1 20rem; margin-bottom: 0 }
.columns { display: flex; align-items: flex-end; gap: 1px; height: 7rem; border-bottom: 1px solid #9ca3af }
.columns div { flex: 1; background: #4f6bd8 } .axis { display: flex; justify-content: space-between; font-size: .8rem }
section { overflow-x: auto } table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th { color: #4b5563; font-weight: normal } th, td { padding: .15rem .5rem; text-align: right; white-space: nowrap }
th:first-child, td:first-child { width: 60%; min-width: 7rem; text-align: left }
td:first-child { white-space: normal; overflow-wrap: anywhere }
td:first-child { background: linear-gradient(to right, #dbe3fb var(--bar), transparent 0) }
@media (max-width: 40rem) { figure svg { max-width: none } }
tr + tr { border-top: 1px solid #eef0f3 }
"""


def as_report(stats: StatsData, pattern: Pattern | None) -> HtmlReport:
    tiles = "".join(f"<section>{name}<b>{COLUMNS[name](stats.total)}</b></section>" for name in HEADLINE)
    parts = [f'<p>{note_on_cost(stats.total)}</p><div class="tiles">{tiles}</div>']
    if stats.by_day:
        plots = [
            _plot("Chats a day", stats, lambda totals: totals.chats, "{:,.0f}".format),
            _plot("Failures a day", stats, lambda totals: totals.failures, "{:,.0f}".format),
            _plot("Tokens a day", stats, lambda totals: totals.tokens, "{:,.0f}".format),
            _plot("Cost a day", stats, lambda totals: totals.cost, lambda cost: dollars(cost, 2)),
        ]
        parts.append(f'<div class="plots">{"".join(plots[:2])}</div><div class="plots">{"".join(plots[2:])}</div>')
    if stats.handoffs:
        parts.append(f'<figure tabindex="0"><h2>Traffic between the agents</h2>{_traffic(stats, pattern)}</figure>')
    parts += map(_table, tables_of(stats))
    return HtmlReport("Figures across chats", "".join(parts), _STYLE)


def _traffic(stats: StatsData, pattern: Pattern | None) -> str:
    try:
        return traffic_svg(pattern, stats.handoffs)
    except DefinitionError as error:  # it is too large to draw
        return f"<p>{safe(str(error))}</p>"


def _plot(title: str, stats: StatsData, measure: Callable[[Totals], float], show: Callable[[float], str]) -> str:
    """Draw a column for each of the latest days, with a gap for a day that had no chats."""
    first, last = date.fromisoformat(min(stats.by_day)), date.fromisoformat(max(stats.by_day))
    count = min(max((last - first).days + 1, _FEWEST_DAYS), _MOST_DAYS)
    days = [(last - timedelta(days=back)).isoformat() for back in reversed(range(count))]
    values = [measure(stats.by_day.get(day) or Totals()) for day in days]
    highest = max(values)
    columns = "".join(
        f'<div style="height:{100 * value / (highest or 1):.1f}%" title="{day}: {show(value)}"></div>'
        for day, value in zip(days, values, strict=True)
    )
    return (
        f'<section><h2>{title}</h2><p>The highest is {show(highest)}.</p><div class="columns" role="img" '
        f'aria-label="{title}">{columns}</div>'
        f'<p class="axis"><span>{days[0]}</span><span>{days[-1]}</span></p></section>'
    )


def _table(table: Table) -> str:
    longest = max(table.sizes) or 1
    head = "".join(f"<th>{heading}</th>" for heading in table.headings)
    rows = "".join(
        f'<tr style="--bar:{100 * size / longest:.1f}%">{"".join(f"<td>{safe(cell)}</td>" for cell in row)}</tr>'
        for row, size in zip(table.rows, table.sizes, strict=True)
    )
    return f'<section tabindex="0"><h2>{table.title}</h2><table><tr>{head}</tr>{rows}</table></section>'
