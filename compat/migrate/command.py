"""The `groupchat migrate` command."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from compat.migrate import files
from compat.migrate.report import Unreadable
from groupchat._util.text import printable
from groupchat.cli.progress import progress_bar

if TYPE_CHECKING:
    from compat.migrate.project import File

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, readable=False, path_type=Path))
@click.option("--write", is_flag=True, help="Apply the changes instead of printing them.")
@click.option(
    "--check",
    is_flag=True,
    help="Change nothing, and also list what compat lacks or does differently. Exit with 1 if a file would change, "
    "or needs what is lacking.",
)
@click.option("--exclude", multiple=True, metavar="GLOB", help="Skip files and folders that match. Repeatable.")
@click.option("--jobs", type=click.IntRange(1), metavar="N", help="The most processes. By default, one for each core.")
def migrate(paths: tuple[Path, ...], write: bool, check: bool, exclude: tuple[str, ...], jobs: int | None) -> None:
    """Rewrite swarm and AG2 code for groupchat.

    PATHS are Python files, notebooks or folders. Give a program's files together, so that what one needs of another
    is kept. The diff goes to standard output. What stays on compat is listed, with what to do about it.
    """
    if write and check:
        raise click.UsageError("--check changes nothing, so it cannot be used with --write.")
    if "" in exclude:
        raise click.UsageError("--exclude needs a pattern, such as 'vendor' or '*_pb2.py'.")
    from concurrent.futures import BrokenExecutor

    from compat.migrate.project import plan

    try:
        with progress_bar("Migrating") as on_progress:
            planned = plan(files.find(paths, exclude), on_progress, checks=check, jobs=jobs)
    except BrokenExecutor:
        raise click.ClickException(
            "A process died, perhaps for lack of memory. Nothing was changed. Try --jobs 1."
        ) from None
    for file in planned:
        if file.is_changed and write:
            _write(file)
        elif file.is_changed and not check:
            _print_diff(file)
    changed = [file for file in planned if file.is_changed and not file.problem]
    for file in changed if write or check else ():
        _say(f"{'Rewrote' if write else 'Would rewrite'} {file.path}")
    notes = sum(_print_notes(file, is_written=write and not file.problem) for file in planned)
    failed = sum(bool(file.problem) for file in planned)
    _say(_summary(len(planned), len(changed), notes, failed, write))
    sys.exit(1 if failed or (check and (changed or any(file.needs_missing for file in planned))) else 0)


def _write(file: File) -> None:
    try:
        if file.source:
            files.replace(file.path, file.data, file.source.encode(file.sections))
    except OSError as error:
        file.problem = Unreadable(f"It cannot be written: {error.strerror}.")


def _print_diff(file: File) -> None:
    is_inside = file.path.absolute().is_relative_to(Path.cwd())
    name = Path(os.path.relpath(file.path) if is_inside else file.path).as_posix()
    for section in file.sections:
        if sys.stdout.isatty():
            for line in section.diff(name):
                click.secho(printable(line), fg=_COLOURS.get(line[0]), nl=False)
        elif file.source:
            # A pipe gets the file's own bytes, so that the diff applies.
            click.echo(file.source.encode_diff(section, name), nl=False)


def _print_notes(file: File, is_written: bool) -> int:
    if file.problem:
        line = f":{file.source.locate(file.problem.line)}" if file.source and file.problem.line else ""
        _say(f"{file.path}{line}: error: {file.problem} The file is left as it was.")
    count = 0
    for section in file.sections:
        for note in section.notes_after() if is_written else section.notes:
            _say(f"{file.path}:{f'cell {section.cell}:' if section.cell else ''}{note.line}: {note.advice}")
            count += 1
    return count


def _summary(read: int, changed: int, notes: int, failed: int, is_written: bool) -> str:
    parts = [f"{changed} of {_counted(read, 'file')} {'rewritten' if is_written else 'would change'}"]
    parts += [f"{_counted(notes, 'place')} left to you"] * bool(notes) + [f"{failed} failed"] * bool(failed)
    return f"{', '.join(parts)}.{' Add --write to apply.' if changed and not is_written else ''}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
