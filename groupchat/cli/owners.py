"""The `chats` commands for all of one user's data."""

from __future__ import annotations

import json
from pathlib import Path

import click

from groupchat._util.text import printable
from groupchat.api.stored_chats import load_chat
from groupchat.cli.loader import load_pattern
from groupchat.owners.erase import erase_owner
from groupchat.owners.export import export_owner
from groupchat.owners.holdings import OwnerData

_pattern_option = click.option("--pattern", metavar="FILE.py:NAME", help="Finds memories that are kept elsewhere.")


@click.command()
@click.argument("store")
@click.argument("chat_id", required=False)
@click.option("--owner", help="Export all of this user's chats, files, timers and memories.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The ZIP file for --owner.")
@_pattern_option
def export(store: str, chat_id: str | None, owner: str | None, output: Path | None, pattern: str | None) -> None:
    """Print a chat's state as JSON, which resume_group_chat and explain take, or write all that one --owner has."""
    if chat_id and not (owner or output or pattern):
        click.echo(json.dumps(load_chat(store, chat_id).state.model_dump(mode="json"), indent=2))
    elif owner and output and not chat_id:
        found = export_owner(store, owner, output, pattern=load_pattern(pattern) if pattern else None)
        _report(f"Wrote {output}, with", found)
    else:
        raise click.UsageError("Name one chat, or give --owner and --output FILE.zip.")


@click.command()
@click.argument("store")
@click.option("--owner", required=True, help="Whose data it is.")
@_pattern_option
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
def erase(store: str, owner: str, pattern: str | None, dry_run: bool) -> None:
    """Delete one user's chats for good, with their files, timers, forks and memories, even while they run."""
    found = erase_owner(store, owner, pattern=load_pattern(pattern) if pattern else None, dry_run=dry_run)
    _report("This would erase" if dry_run else "Erased", found)


def _report(start: str, found: OwnerData) -> None:
    chats = f"{len(found.chats)} chat{'s' * (len(found.chats) != 1)}"
    click.echo(printable(f"{start} {chats} and {found.memories} {'memory' if found.memories == 1 else 'memories'}."))
    if found.shared_memories:
        click.echo(
            f"Memories that their chats wrote to, and that others share, were left alone: {found.shared_memories}."
        )
