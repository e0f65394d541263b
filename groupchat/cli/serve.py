"""`groupchat serve`."""

from __future__ import annotations

import asyncio
import signal
import socket
import sys
import webbrowser
from threading import Thread
from typing import Any

import click

from groupchat._util.extras import needs
from groupchat.cli.loader import load, load_pattern
from groupchat.cli.main import Failure
from groupchat.patterns.pattern import Pattern
from groupchat.server.access import is_loopback
from groupchat.server.app import DRAIN_SECONDS, ChatServer


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other address needs --token or --auth.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--store", default="chats.db", show_default=True, metavar="PATH|URL", envvar="GROUPCHAT_STORE")
@click.option("--token", envvar="GROUPCHAT_TOKEN", help="A bearer token. Better set as GROUPCHAT_TOKEN.")
@click.option("--auth", metavar="FILE.py:NAME", help="A function from a request to a Caller, or None.")
@click.option("--deps", metavar="FILE.py:NAME", help="The object that tools get as deps.")
@click.option("--deps-for", metavar="FILE.py:NAME", help="A function from a thread's owner to the deps of its run.")
@click.option("--public", "public_context", multiple=True, metavar="KEY", help="A context key that clients may read.")
@click.option("--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A name that Host may give.")
@click.option("--allow-origin", "allowed_origins", multiple=True, metavar="URL", help="Another site that may call.")
@click.option("--debug", is_flag=True, help="Show every caller the reasons, the whole context and the cost.")
@click.option("--title", default="Chat", help="The page's heading.")
@click.option("--suggest", "suggestions", multiple=True, metavar="TEXT", help="A message to offer in a new chat.")
@click.option("--max-rounds", type=click.IntRange(1), default=40, show_default=True, help="For each run.")
@click.option("--a2a", is_flag=True, help="Also offer the chat as an A2A agent, behind the same sign-in.")
@click.option("--temporal", metavar="ADDRESS", help="Hand the chats to workers.")
@click.option("--queue", default="groupchat", show_default=True, help="Temporal's task queue.")
@click.option("--namespace", default="default", show_default=True, help="Temporal's namespace.")
def command(chat: str, host: str, port: int, auth: str | None, deps: str | None, **options: Any) -> None:
    """Serve a chat: a web page at /, and AG-UI at POST /agui."""
    if not (is_loopback(host) or options["token"] or auth):
        raise click.UsageError(f"Others can reach {host}, so give --token or --auth.")
    options["deps_for"] = options["deps_for"] and load(options["deps_for"])
    serve(load_pattern(chat), host, port, authenticate=auth and load(auth), deps=deps and load(deps), **options)


def serve(pattern: Pattern, host: str, port: int, opens: bool = False, **options: Any) -> None:
    with needs("server"):
        import uvicorn
    hosts = [*options.pop("allowed_hosts", ()), *[host] * is_loopback(host)]
    app = ChatServer(pattern, allowed_hosts=hosts, **options)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Failure(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another with --port.") from None
    url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS, proxy_headers=False)

    async def main() -> None:
        await app._check_models()
        click.echo(f"Serving at {url} (Ctrl-C to stop)")
        if opens and sys.stdout.isatty():
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await uvicorn.Server(config).serve([listener])

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: None)  # uvicorn raises the signal again once it has drained
    with listener:
        asyncio.run(main())
