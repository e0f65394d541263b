"""`groupchat check`."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict

import click

from groupchat.analysis.check import check
from groupchat.cli.loader import load_pattern


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.option("--json", "as_json", is_flag=True, help="Print the findings and notes as JSON.")
def command(chat: str, as_json: bool) -> None:
    """Find routing mistakes. Exits with 0 if there is none, 1 if there are, and 2 if the chat cannot be loaded."""
    report = check(load_pattern(chat))
    click.echo(json.dumps({"ok": bool(report), **asdict(report)}, indent=2, default=repr) if as_json else str(report))
    sys.exit(0 if report else 1)
