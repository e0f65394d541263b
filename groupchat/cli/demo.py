"""`groupchat demo`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import click

from groupchat import ChatResult, Pattern, events, initiate_group_chat, resume_group_chat
from groupchat._util.text import printable
from groupchat.demo import build_pattern
from groupchat.demo.intents import SUGGESTIONS
from groupchat.runtime.console import ConsoleView
from groupchat.runtime.human_input import read_console

CHAT_ID = "demo"
_ROUNDS = 10_000


@click.command()
@click.option("--model", metavar="NAME", help="A real model, such as gpt-4o-mini or anthropic/claude-sonnet-4-5.")
@click.option("--base-url", metavar="URL", help="Where that model is served, such as http://localhost:8080/v1.")
@click.option("--database", default="bike_rental.db", show_default=True, help="The shop's SQLite file.")
@click.option("--store", metavar="PATH|URL", help="Keep the chat here, and carry on where it was.")
@click.option("--web", is_flag=True, help="Open it in a browser. Needs the server extra.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="For --web.")
def command(model: str | None, base_url: str | None, database: str, store: str | None, web: bool, port: int) -> None:
    """Chat with a bike rental desk of four agents. Type 'exit' to leave."""
    if base_url and not model:
        raise click.UsageError("--base-url needs --model NAME.")
    pattern = build_pattern({"model": model, "base_url": base_url} if model else None, database)
    if model:
        _say(f"The agents run on {model}.")
    else:
        _say("No model is called: a rule-based stand-in answers. For a real one, add --model NAME (and --base-url).")
    _say(f"The shop's data is in {database}. Try 'What bikes do you have?' or 'Cancel reservation 1234'.")
    if web:
        from groupchat.cli.serve import serve

        page: dict[str, Any] = {"debug": True, "title": "Bike rental", "suggestions": SUGGESTIONS}
        serve(pattern, "127.0.0.1", port, opens=True, store=store or "chats.db", **page)
        return
    try:
        _chat(pattern, store)
    except KeyboardInterrupt:
        _say("\nThe chat is stored. Run the same command to carry on." if store else "")
        sys.exit(130)


def _chat(pattern: Pattern, store: str | None) -> None:
    options: dict[str, Any] = {"store": store, "chat_id": CHAT_ID, "stream": True, "max_rounds": _ROUNDS}
    earlier = _earlier(store) if store else None
    if earlier:
        _say(f"Carrying on from {len(earlier.chat_history)} stored messages. The last was: {earlier.summary}")
        if earlier.stop_reason != "terminated":
            resume_group_chat(pattern, **options)
            return
    while not (text := read_console("You: ").strip()):
        pass
    if text.lower() == "exit":
        return
    if earlier:
        resume_group_chat(pattern, reply=text, **options)
    else:
        initiate_group_chat(pattern, text, silent=True, on_event=_view_after_opening(), **options)


def _view_after_opening() -> Callable[[events.Event], None]:
    """Return a listener that prints the chat without its opening message, which has just been typed."""
    view = ConsoleView(shows_typed=False)
    return lambda event: None if isinstance(event, events.MessageAdded) and event.index == 0 else view(event)


def _earlier(store: str) -> ChatResult | None:
    from groupchat import load_chat, open_store
    from groupchat.stores import UnknownChatError

    try:
        return load_chat(open_store(store), CHAT_ID)
    except UnknownChatError:
        return None


def _say(text: str) -> None:
    click.echo(printable(text))
