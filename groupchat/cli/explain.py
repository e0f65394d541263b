"""`groupchat explain`."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

import click

from groupchat.analysis.explain import explain
from groupchat.api.stored_chats import load_chat
from groupchat.cli.loader import load_pattern
from groupchat.cli.main import write_file
from groupchat.stores import open_store


@click.command()
@click.argument("chat", metavar="[FILE.py:NAME]", required=False)
@click.option("--store", metavar="PATH|URL", help="The store that holds the chat.")
@click.option("--chat-id", help="Which chat. The latest, if left out.")
@click.option("--state", type=click.File("rb"), help="A file of result.state.model_dump_json(), in place of a store.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one HTML file, with the graph.")
def command(
    chat: str | None, store: str | None, chat_id: str | None, state: BinaryIO | None, html: Path | None
) -> None:
    """Show why each turn of a chat happened. With FILE.py:NAME, the HTML also draws the handoffs not taken."""
    if bool(store) == bool(state) or (state and chat_id):
        raise click.UsageError("Name the chat with --store and --chat-id, or with --state.")
    if store and not chat_id:
        with open_store(store, create=False) as opened:
            chat_id = next((latest.id for latest in opened.chats(limit=1)), None)
        if chat_id is None:
            raise click.UsageError("That store holds no chat.")
    recorded = state.read() if state else load_chat(str(store), str(chat_id))
    text = explain(recorded, load_pattern(chat) if chat else None, "html" if html else "text")
    if html:
        write_file(html, text)
    else:
        click.echo(text)
