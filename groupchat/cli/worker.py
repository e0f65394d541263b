"""`groupchat worker`."""

from __future__ import annotations

import asyncio
import signal

import click

from groupchat.api.options import RunOptions
from groupchat.cli.loader import deps_option, load, load_pattern
from groupchat.engine.plan import Plan
from groupchat.providers.gateway import ModelGateway
from groupchat.runtime.budget import Budget
from groupchat.stores import open_store
from groupchat.workers.client import DEFAULT_QUEUE, connect_to
from groupchat.workers.worker import running_worker


@click.command()
@click.argument("chat", metavar="FILE.py:NAME")
@click.option("--temporal", required=True, metavar="ADDRESS", help="Such as localhost:7233.")
@click.option("--store", required=True, metavar="URL", envvar="GROUPCHAT_STORE", help="The store that all share.")
@click.option("--queue", default=DEFAULT_QUEUE, show_default=True, help="One task queue for each pattern.")
@click.option("--namespace", default="default", show_default=True)
@click.option("--max-chats", type=click.IntRange(1), default=200, show_default=True, help="Chats at a time.")
@click.option("--max-tokens", type=click.IntRange(1), help="A budget for each chat.")
@deps_option
@click.option("--deps-for", metavar="FILE.py:NAME", help="A function from a chat's owner to the deps of its run.")
def command(
    chat: str,
    temporal: str,
    store: str,
    queue: str,
    namespace: str,
    max_chats: int,
    max_tokens: int | None,
    deps: str | None,
    deps_for: str | None,
) -> None:
    """Run the chats of a Temporal task queue. On SIGTERM it gives them 20 s, and leaves the rest to others."""
    if deps and deps_for:
        raise click.UsageError("Give --deps or --deps-for, not both.")
    find_deps = load(deps_for) if deps_for else None
    if deps_for and not callable(find_deps):
        raise click.UsageError("--deps-for names a function of a chat's owner.")
    pattern = load_pattern(chat)
    opened = open_store(store)
    options = RunOptions(deps=deps and load(deps), budget=Budget(tokens=max_tokens) if max_tokens else None)

    async def main() -> None:
        for config, owner in Plan(pattern, bool(deps or deps_for)).unchecked.values():
            await ModelGateway().check(config, owner)
        stopping = asyncio.Event()
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(stopping.set))
        client = await connect_to(temporal, namespace)
        async with running_worker(client, pattern, opened, queue, max_chats, options, find_deps):
            click.echo(f"Working on the queue {queue!r} (Ctrl-C to stop)")
            await stopping.wait()

    asyncio.run(main())
