"""A report, laid out for the terminal. All that comes from users or models goes in as `Text`, never as markup."""

from __future__ import annotations

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from groupchat._util.text import printable
from groupchat.evals.report import CaseResult, EvalReport

MOST_LISTED = 50
_MOST_COLUMNS = 12


def print_report(report: EvalReport, console: Console) -> None:
    """Print a report. The totals come last, where they stay in view."""
    _print_failures(report, console)
    print_heading("Confusion (rows are expected, columns are actual)", console)
    console.print(_confusion(report.confusion, console.width))
    if report.uncovered:
        print_heading(f"Handoffs that no case covers ({len(report.uncovered)})", console)
        for handoff in report.uncovered:
            console.print(
                as_line(f"  {handoff.agent} -> {handoff.target}: {_short(handoff.condition)}"), soft_wrap=True
            )
    _print_totals(report, console)


def as_text(report: EvalReport) -> str:
    console = Console(color_system=None, force_jupyter=False)
    with console.capture() as captured:
        print_report(report, console)
    return captured.get().strip()


def _print_totals(report: EvalReport, console: Console) -> None:
    runs = report.runs
    low, high = report.interval
    right = sum(run.correct for run in runs)
    errors = sum(run.error is not None for run in runs)
    counts = f"{right} of {_count(len(runs), 'run')} right, over {_what_was_tried(report)}"
    accuracy = Text(f"\nAccuracy: {report.accuracy:.1f}%", "bold")
    console.print(Text.assemble(accuracy, f" (95% interval {low:.1f}% to {high:.1f}%), {counts}"), soft_wrap=True)
    if errors:
        console.print(Text(f"Errors: {_count(errors, 'run')} raised, and counted as wrong", "red"))
    if unasked := Counter(name for run in runs for name in run.unasked):
        listed = ", ".join(f"{name} ({times})" for name, times in unasked.most_common(MOST_LISTED))
        console.print(as_line(f"Calls that their turn did not expect: {listed}", "yellow"), soft_wrap=True)
    cost = _dollars(report.cost)
    calls = _count(sum(run.model_calls for run in runs), "model call")
    console.print(Text(f"Cost: {cost}, for {report.tokens:,} tokens in {calls}"), soft_wrap=True)


def _what_was_tried(report: EvalReport) -> str:
    turns = [result.case for result in report.results if result.case.turn]
    parts = []
    if len(turns) < len(report.results):
        parts.append(_count(len(report.results) - len(turns), "case"))
    if turns:
        parts.append(f"{_count(len(turns), 'turn')} of {_count(len({turn.origin for turn in turns}), 'conversation')}")
    return " and ".join(parts)


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.6f}" if cost < 0.01 else f"${cost:.4f}"


def _print_failures(report: EvalReport, console: Console) -> None:
    failed = report.failed
    if not failed:
        return
    print_heading(f"Failed cases ({len(failed)})", console)
    for result in failed[:MOST_LISTED]:
        _print_failure(result, console)
    if len(failed) > MOST_LISTED:
        console.print(Text(f"  and {len(failed) - MOST_LISTED} more, which --output saves"))


def name_case(result: CaseResult) -> Text:
    case = result.case
    name = f" [{_short(case.name)}]" if case.name else ""
    return as_line(f"  {case.position}{name}: {_short(case.text)}")


def _print_failure(result: CaseResult, console: Console) -> None:
    console.print(name_case(result), soft_wrap=True)
    wrong = [run for run in result.runs if not run.correct]
    for problem, times in Counter(run.problem or "" for run in wrong).most_common():
        share = f"{times} of {len(result.runs)}: " if len(result.runs) > 1 else ""
        console.print(as_line(f"    {share}{_short(problem, 400)}", "red"), soft_wrap=True)
    if reply := next((run.reply for run in wrong if run.reply), None):
        console.print(as_line(f"    said: {_short(reply)}", "dim"), soft_wrap=True)


def _confusion(counts: dict[str, dict[str, int]], width: int) -> Table:
    labels = list(dict.fromkeys([*counts, *(actual for row in counts.values() for actual in row)]))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    table.add_column("expected", overflow="fold")
    if len(labels) > _MOST_COLUMNS:  # a grid would not fit, so list only its filled cells
        table.add_column("actual", overflow="fold")
        table.add_column("runs", justify="right")
        for expected, row in counts.items():
            for actual, count in Counter(row).most_common():
                table.add_row(as_line(expected), as_line(actual), _cell(count, actual == expected))
        return table
    # Columns are numbered when their names do not fit. The rows then serve as the key.
    numbered = max(map(len, labels)) + sum(len(label) + 3 for label in labels) + 10 > width
    for number, label in enumerate(labels, start=1):
        table.add_column(as_line(f"({number})" if numbered else label), justify="right", no_wrap=True)
    for number, expected in enumerate(labels if numbered else counts, start=1):
        cells = [_cell(counts.get(expected, {}).get(actual, 0), actual == expected) for actual in labels]
        table.add_row(as_line(f"({number}) {expected}" if numbered else expected), *cells)
    return table


def _cell(count: int, as_expected: bool) -> Text:
    return Text(str(count), "green" if as_expected else "red") if count else Text(".", "dim")


def print_heading(text: str, console: Console) -> None:
    console.print()
    console.print(as_line(text, "bold"), soft_wrap=True)


def as_line(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\n", " "), style)


def _short(text: str, most: int = 160) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
