"""`groupchat run`."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click

from groupchat._util.text import printable, wire_name
from groupchat.batch.batch import Batch
from groupchat.batch.inputs import Columns, Inputs, read_inputs
from groupchat.batch.outputs import summarize, write_results
from groupchat.batch.run_many import DEFAULT_CONCURRENCY, results_of
from groupchat.batch.runners import LocalRunner, Runner
from groupchat.cli.batch_progress import BatchProgress
from groupchat.cli.filters import metadata_option
from groupchat.cli.loader import deps_option, load, load_pattern
from groupchat.cli.main import Failure
from groupchat.messages.attachments import with_files
from groupchat.runtime.budget import Budget
from groupchat.stores import open_store

_FILE = click.Path(dir_okay=False, path_type=Path)
_INTERRUPTED = 130


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.argument("source", metavar="INPUTS", type=_FILE)
@click.option("--output", "-o", type=_FILE, help="A .csv or .jsonl file for the results. By default beside INPUTS.")
@click.option("--store", metavar="PATH|URL", envvar="GROUPCHAT_STORE", help="By default a SQLite file beside INPUTS.")
@click.option("--concurrency", type=click.IntRange(1), default=DEFAULT_CONCURRENCY, show_default=True)
@click.option("--max-rounds", type=click.IntRange(1), default=20, show_default=True, help="For each chat.")
@click.option("--max-dollars", type=click.FloatRange(0, min_open=True), help="A budget for the whole batch.")
@click.option("--max-tokens", type=click.IntRange(1), help="A budget for the whole batch.")
@click.option("--message-column", metavar="NAME", help="The column that opens each chat. By default 'message'.")
@click.option("--id-column", metavar="NAME", help="The column of the chats' ids. By default 'id', if there is one.")
@click.option("--file-column", metavar="NAME", help="A column of paths, from the folder of INPUTS, to attach.")
@deps_option
@click.option("--owner", help="Whose chats they are.")
@metadata_option
@click.option("--temporal", metavar="ADDRESS", help="Run the chats on the workers of this Temporal server.")
@click.option("--queue", default="groupchat", show_default=True, help="The workers' task queue.")
@click.option("--namespace", default="default", show_default=True)
def command(chat: str, source: Path, output: Path | None, store: str | None, **options: Any) -> None:
    """Run a chat for each row of a CSV or JSON Lines file, and write the results in the same order.

    Run it again to finish a batch that was interrupted. It exits with 1 if any chat has failed, paused or not run.
    """
    if options["temporal"] and (options["deps"] or not store):
        raise click.UsageError("With --temporal, give the workers' --store, and give --deps to the workers.")
    output = _choose_output(source, output)
    pattern = load_pattern(chat)
    columns = Columns(options["message_column"], options["id_column"], options["file_column"])
    inputs = read_inputs(source, columns, pattern._default_context)
    opened = open_store(store or source.with_suffix(f".{wire_name(chat.rpartition(':')[2])}.db"))
    labels = {"owner": options["owner"], "metadata": options["metadata"] or None}
    runner: Runner
    if options["temporal"]:
        from groupchat.workers.batch import WorkerRunner

        connection = {"address": options["temporal"], "queue": options["queue"], "namespace": options["namespace"]}
        runner = WorkerRunner(pattern, opened, connection, labels)
    else:
        deps = options["deps"] and load(options["deps"])
        runner = LocalRunner(pattern, {"store": opened, "deps": deps, "human": "pause", "silent": True, **labels})
    has_budget = options["max_tokens"] or options["max_dollars"]
    batch = Batch(
        pattern,
        _Openings(inputs),
        runner,
        store=opened,
        concurrency=options["concurrency"],
        budget=Budget(tokens=options["max_tokens"], dollars=options["max_dollars"]) if has_budget else None,
        max_rounds=options["max_rounds"],
        owner=options["owner"],
    )
    with opened:
        sys.exit(_run(batch, inputs, output, getattr(opened, "name", "the store")))


def _run(batch: Batch, inputs: Inputs, output: Path, store_name: str) -> int:
    """Run a batch, write whatever results there are by the time that it stops, and return the exit status."""
    summaries = {}
    was_interrupted = False
    handlers = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    progress = BatchProgress(len(inputs.rows))
    try:
        with progress, closing(results_of(batch)) as results:
            for result in results:
                summaries[result.chat_id] = summarize(result)
                progress.add(result)
    except KeyboardInterrupt:
        was_interrupted = True
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    try:
        write_results(output, inputs, summaries)
    except OSError as error:
        raise Failure(f"{output} cannot be written: {error.strerror}. Run this again, which repeats no chat.") from None
    click.echo(printable(f"{progress.totals()}\nWrote {output}. The chats are in {store_name}."), err=True)
    if not progress.is_all_finished:
        click.echo("Run the same command again to go on with the rest.", err=True)
    return _INTERRUPTED if was_interrupted else int(not progress.is_all_finished)


def _interrupt(number: int, frame: object) -> None:
    os.write(2, b"\nStopping. The calls that are under way get a few seconds to finish.\n")  # safe in a handler
    raise KeyboardInterrupt


def _choose_output(source: Path, given: Path | None) -> Path:
    is_json = source.suffix.lower() in (".jsonl", ".ndjson", ".json")
    output = given or source.with_suffix(".results.jsonl" if is_json else ".results.csv")
    if output.suffix.lower() not in (".csv", ".jsonl", ".ndjson"):
        raise click.UsageError("--output names a .csv or a .jsonl file.")
    if output.resolve() == source.resolve():
        raise click.UsageError("--output would replace the inputs. Name another file.")
    if not os.access(output.parent, os.W_OK):
        raise Failure(f"The folder {output.parent} is missing, or cannot be written.")
    return output


class _Openings:
    """The rows as the inputs of a batch. A row's file is read only when its chat starts."""

    def __init__(self, inputs: Inputs) -> None:
        self._rows = inputs.rows

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[tuple[str, Any, dict[str, Any]]]:
        for row in self._rows:
            opening = partial(with_files, row.message, row.file) if row.file else row.message
            yield row.chat_id, opening, row.variables
