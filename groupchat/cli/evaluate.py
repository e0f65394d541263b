"""`groupchat eval`."""

from __future__ import annotations

import sys
from pathlib import Path

import click
from rich import box
from rich.console import Console
from rich.table import Table

from groupchat.cli.loader import deps_option, load, load_pattern
from groupchat.cli.main import Failure
from groupchat.cli.progress import progress_bar
from groupchat.evals.compare import compare_reports, print_comparison
from groupchat.evals.evaluate import EvalOptions, evaluate
from groupchat.evals.report import EvalReport
from groupchat.evals.terminal import print_heading, print_report
from groupchat.evals.thresholds import ThresholdSuggestion, suggest_thresholds


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.argument("cases")
@click.option("-n", "repeats", type=click.IntRange(1), default=1, show_default=True, help="Runs of each case.")
@click.option("--concurrency", type=click.IntRange(1), default=8, show_default=True, help="Runs at a time.")
@click.option("--run-tools", is_flag=True, help="Really run the tools that the model calls.")
@click.option("--min-accuracy", type=click.FloatRange(0, 100), metavar="PERCENT", help="Exit with 1 below this.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Save the results as JSON.")
@click.option("--compare", "earlier", metavar="REPORT.json", help="Show what got better and worse since this report.")
@deps_option
@click.option("--suggest-thresholds", "suggests", is_flag=True, help="Tune SemanticConditions, with no model call.")
def command(
    chat: str,
    cases: str,
    repeats: int,
    concurrency: int,
    run_tools: bool,
    min_accuracy: float | None,
    output: Path | None,
    earlier: str | None,
    deps: str | None,
    suggests: bool,
) -> None:
    """Measure how often a chat calls the expected tools, reaches the expected agent and says the expected facts."""
    if min_accuracy is not None and 0 < min_accuracy < 1:
        raise click.UsageError(f"--min-accuracy is in percent. For {min_accuracy:.0%}, write {100 * min_accuracy:g}.")
    if suggests and (output or earlier or min_accuracy is not None):
        raise click.UsageError(
            "--suggest-thresholds runs no case, so it takes no --output, --compare or --min-accuracy."
        )
    pattern = load_pattern(chat)
    console = Console(highlight=False)
    if suggests:
        _print_suggestions(suggest_thresholds(pattern, cases), console)
        return
    before = EvalReport.load(earlier) if earlier else None
    options = EvalOptions(n=repeats, concurrency=concurrency, run_tools=run_tools, deps=deps and load(deps))
    with progress_bar("Evaluating") as shown:
        report = evaluate(pattern, cases, **options | {"on_progress": shown})
    print_report(report, console)
    if before:
        print_comparison(compare_reports(before, report), console)
    if output:
        try:
            report.save(output)
        except OSError as error:
            raise Failure(f"The results cannot be saved as {output}: {error.strerror}.") from None
    if all(run.error for run in report.runs):
        raise Failure("Every run raised an error, so nothing was measured.")
    sys.exit(1 if min_accuracy is not None and report.accuracy < min_accuracy else 0)


def _print_suggestions(suggestions: list[ThresholdSuggestion], console: Console) -> None:
    for one in suggestions:
        print_heading(
            f"{one.agent}: {one.in_scope} cases for its semantic routes, {one.out_of_scope} for none", console
        )
        table = Table("", "threshold", "margin", "routed", "right when routed", "others routed", box=box.SIMPLE_HEAD)
        for label, tried in (("now", one.current), ("suggested", one.suggested)):
            if tried is not None:
                numbers = ["mixed" if value is None else f"{value:.2f}" for value in (tried.threshold, tried.margin)]
                shares = [
                    "-" if share is None else f"{share:.1f}%" for share in (tried.routed, tried.right, tried.strays)
                ]
                table.add_row(label, *numbers, *shares)
        console.print(table)
        if one.suggested is None:
            console.print("No setting is that accurate on these cases. Add examples like the cases that go wrong.")
        if not one.out_of_scope:
            console.print('With no case that should stay ("agent": null), the threshold is not lowered.')
    console.print("These figures are fitted to your cases. Confirm them on others.")
