"""`groupchat graph`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from groupchat.analysis.graph import FORMATS, graph
from groupchat.cli.loader import load_pattern
from groupchat.cli.main import write_file


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.option("--format", "-f", "kind", type=click.Choice(list(FORMATS), case_sensitive=False))
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
def command(chat: str, kind: Any, output: Path | None) -> None:
    """Draw a chat's agents and handoffs: as Mermaid, unless --format or the output's name says otherwise."""
    by_suffix = {".svg": "svg", ".dot": "dot", ".gv": "dot"}.get(output.suffix.lower()) if output else None
    text = graph(load_pattern(chat), kind or by_suffix or "mermaid")  # type: ignore[arg-type]
    if output:
        write_file(output, text)
    else:
        click.echo(text, nl=False)
