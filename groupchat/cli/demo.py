"""`groupchat demo`."""

from __future__ import annotations

import os
import select
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from groupchat import ChatResult, Pattern, events, initiate_group_chat, load_chat, open_store, resume_group_chat
from groupchat._util.text import printable
from groupchat.demo import SUGGESTIONS, build_pattern
from groupchat.runtime.console import ConsoleView
from groupchat.runtime.human_input import read_console, verdict_in
from groupchat.stores import Store, UnknownChatError
from groupchat.stores.due import look_at

CHAT_ID = "demo"
_ROUNDS = 10_000
_LOOK_SECONDS = 0.25
_MODELS_BY_KEY = {
    "OPENAI_API_KEY": "gpt-4o-mini",
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-4-5",
    "GEMINI_API_KEY": "gemini/gemini-2.5-flash",
}


@click.command()
@click.option("--model", metavar="NAME", help="A real model, such as gpt-4o-mini or anthropic/claude-sonnet-4-5.")
@click.option("--base-url", metavar="URL", help="Where that model is served, such as http://localhost:8080/v1.")
@click.option("--database", metavar="PATH", help="Keep the shop's SQLite file here. With --store, bike_rental.db.")
@click.option("--store", metavar="PATH|URL", help="Keep the chat here, and carry on where it was.")
@click.option("--web", is_flag=True, help="Open it in a browser. Needs the server extra.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="For --web.")
def command(
    model: str | None, base_url: str | None, database: str | None, store: str | None, web: bool, port: int
) -> None:
    """Chat with a bike rental desk of five agents. Type 'exit' to leave. It keeps no file unless you name one."""
    if base_url and not model:
        raise click.UsageError("--base-url needs --model NAME.")
    model = model or _offer_model()
    database = database or ("bike_rental.db" if store else ":memory:")
    with (
        TemporaryDirectory(prefix="groupchat-demo-", ignore_cleanup_errors=True) as folder,
        open_store(store or Path(folder, "chats.db")) as chats,
    ):
        pattern = build_pattern({"model": model, "base_url": base_url} if model else None, database, chats, buttons=web)
        if web:
            from groupchat.cli.serve import serve

            title = "Bike rental" if model else "No model: pick from the bike rental's choices"
            serve(pattern, "127.0.0.1", port, opens=True, store=chats, debug=True, title=title, suggestions=SUGGESTIONS)
            return
        try:
            _chat(pattern, chats, has_model=bool(model))
        except KeyboardInterrupt:
            _say("\nThe chat is stored. Run the same command to carry on." if store else "")
            sys.exit(130)


def _offer_model() -> str | None:
    """Offer a model whose key is in the environment. It is used only with a yes, since its calls cost money."""
    key = next((name for name in _MODELS_BY_KEY if os.environ.get(name)), None)
    if (
        key
        and sys.stdin.isatty()
        and click.confirm(f"{key} is set. Run the agents on {_MODELS_BY_KEY[key]}, at its price?")
    ):
        return _MODELS_BY_KEY[key]
    advice = (
        f"{key} is set, so for a real one add --model {_MODELS_BY_KEY[key]}"
        if key
        else "For a real one, add --model NAME"
    )
    _say(f"No model is called: a stand-in leads you by choices. {advice}.")
    return None


def _chat(pattern: Pattern, store: Store, has_model: bool) -> None:
    options: dict[str, Any] = {"store": store, "chat_id": CHAT_ID, "stream": True, "max_rounds": _ROUNDS}
    options |= {"human": "pause", "silent": True, "on_event": _view()}
    try:
        result = load_chat(store, CHAT_ID)
        _say(f"Carrying on from {len(result.chat_history)} stored messages. The last was: {result.summary}")
    except UnknownChatError:
        if (text := _first_message(has_model)) is None:
            return
        result = initiate_group_chat(pattern, text, **options)[0]
    else:
        if result.stop_reason == "terminated" and (text := _first_message(has_model)) is None:
            return
        result = resume_group_chat(pattern, reply=text if result.stop_reason == "terminated" else None, **options)[0]
    while result.pending:
        result = resume_group_chat(pattern, **_next_answer(result, store), **options)[0]


def _first_message(has_model: bool) -> str | None:
    _say("What can I do for you?")
    for number, label in enumerate(SUGGESTIONS, 1):
        _say(f"  {'-' if has_model else f'{number}.'} {label}")
    while not (text := read_console("You: ").strip()):
        pass
    return None if text.lower() == "exit" else text


def _next_answer(result: ChatResult, store: Store) -> dict[str, Any]:
    """Ask what the chat waits for. If a result or a follow-up comes due first, answer nothing, so that it is read."""
    question = result.pending[0]
    if question.kind == "approval":
        verdict = verdict_in(read_console(question.prompt))
        return {"approve": {question.id: verdict.approved}, "reason": verdict.text or None}
    if sys.stdin.isatty() and sys.platform != "win32":
        click.echo(question.prompt, nl=False)
        while not select.select([sys.stdin], [], [], _LOOK_SECONDS)[0]:
            if look_at(store, CHAT_ID).is_due:
                click.echo()
                return {}
        text = read_console("")
    elif result.deferred:  # this input cannot be watched, so the result is awaited first
        while not look_at(store, CHAT_ID).is_due:
            time.sleep(_LOOK_SECONDS)
        return {}
    else:
        text = read_console(question.prompt)
    return {"reply": text} if text.strip() else {}


def _view() -> Callable[[events.Event], None]:
    """Return a listener that prints the chat, without what the customer has just typed or the pauses for them."""
    view = ConsoleView(shows_typed=False)

    def show(event: events.Event) -> None:
        is_opening = isinstance(event, events.MessageAdded) and event.index == 0
        is_pause = isinstance(event, events.ChatEnded) and event.stop_reason.startswith("awaiting")
        if not (is_opening or is_pause):
            view(event)

    return show


def _say(text: str) -> None:
    click.echo(printable(text))
