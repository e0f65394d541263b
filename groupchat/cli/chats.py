"""`groupchat chats`: work with a store from the shell."""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from groupchat._util.text import dollars, printable, shortened
from groupchat.api.replay import find_resume_problems, replay_chat
from groupchat.api.stored_chats import fork_chat
from groupchat.cli.approvals import approve, refuse
from groupchat.cli.filters import filter_options
from groupchat.cli.loader import deps_option, load, load_pattern, users_lines
from groupchat.cli.main import Failure, write_file
from groupchat.cli.owners import erase, export
from groupchat.engine.plan import Plan
from groupchat.errors import ChatBusyError, GroupChatError
from groupchat.evals.from_chat import case_of_chat
from groupchat.messages.message import attachments_of, text_of
from groupchat.state.commands import Say
from groupchat.stats.chat_stats import chat_stats
from groupchat.stores import ChatInfo, Store, UnknownChatError, open_store
from groupchat.stores.base import QUEUED, RUNNING
from groupchat.stores.entries import StateBuilder
from groupchat.stores.inbox import commands_for, read_posts

store_argument = click.argument("store")
id_argument = click.argument("chat_id")


@click.group()
def command() -> None:
    """Work with the chats in a store. STORE is a SQLite file or a Postgres URL."""


for other in (approve, refuse, export, erase):
    command.add_command(other)


@command.command("list")
@store_argument
@filter_options
@click.option("--limit", type=click.IntRange(1), help="Only the latest N.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def list_chats(store: str, as_json: bool, **filters: Any) -> None:
    """List the chats, last updated first, with their cost, owner and metadata."""
    with open_store(store, create=False) as opened:
        chats = opened.chats(**filters)
    width = max((len(chat.id) for chat in chats), default=0)
    for chat in chats:
        if as_json:
            click.echo(json.dumps(asdict(chat), default=datetime.isoformat))
        else:
            _say(_line(chat, width))
    if not chats:
        click.echo("No chats.", err=True)


@command.command("try")
@click.argument("pattern", metavar="FILE.py:NAME")
@store_argument
@filter_options
def try_program(pattern: str, store: str, **filters: Any) -> None:
    """List the chats that this program could not resume, and why. It changes nothing, and exits with 1 if any."""
    plan = Plan(load_pattern(pattern))
    stranded = 0
    with open_store(store, create=False) as opened:
        chats = [chat for chat in opened.chats(**filters) if chat.steps]
        for chat in chats:
            if reasons := find_resume_problems(plan, opened, chat.id):
                stranded += 1
                _say(f"{chat.id}  {chat.status}  {' '.join(reasons)}")
    _say(f"{len(chats) - stranded} of {len(chats)} chats would resume.")
    sys.exit(1 if stranded else 0)


@command.command()
@store_argument
@id_argument
def show(store: str, chat_id: str) -> None:
    """Show each message of a chat, with the step that stored it."""
    with open_store(store, create=False) as opened:
        posts = read_posts(opened, chat_id)
        entries = opened.entries(chat_id)
    builder = StateBuilder(chat_id)
    for entry in entries:
        for change in builder.add(entry)["changes"]:
            for message in change.get("add", {}).get("messages", ()):
                calls = [f"{call['name']}({call.get('arguments', '')})" for call in message.get("tool_calls", ())]
                content = message.get("content", "")
                parts = [text_of(content), *("[file]" for _ in attachments_of(content)), *calls]
                for result in message.get("results", ()):
                    parts += [result["content"], *("[file]" for _ in result.get("attachments", ()))]
                speaker = "=" if "results" in message else f"{message.get('name', message['role'])}:"
                _say(f"{entry.seq:5}  {'| ' * len(change['path'])}{speaker} {shortened(' '.join(parts).strip(), 300)}")
    state = builder.state()
    _say(f"{state.stop_reason}: {state.stop_detail}" if state.stop_reason else "It is running, or was interrupted.")
    for said in commands_for(state, posts):
        if isinstance(said, Say):
            _say(f"Unread, from {said.speaker or 'the user'}: {shortened(text_of(said.content), 300)}")
    for question in state.pending:
        _say(f"Waiting for {question.id}: {question.prompt}")


@command.command()
@click.argument("pattern", metavar="FILE.py:NAME")
@store_argument
@id_argument
@deps_option
def replay(pattern: str, store: str, chat_id: str, deps: str | None) -> None:
    """Rerun a chat with today's agents, with no model or tool. Exits with 1 at the first difference."""
    loaded, given = load_pattern(pattern), deps and load(deps)
    try:
        outcome = replay_chat(loaded, store, chat_id, deps=given)
    except GroupChatError:
        raise
    except Exception as error:  # conditions and hooks do run
        advice = "" if deps else " If it needs deps, pass --deps FILE.py:NAME."
        raise Failure(f"The program's own code failed in the replay.{advice}\n{users_lines(error)}") from None
    _say(str(outcome))
    sys.exit(0 if outcome else 1)


@command.command()
@store_argument
@id_argument
def case(store: str, chat_id: str) -> None:
    """Print a chat as one line for `groupchat eval`. It expects what happened, so correct what went wrong."""
    with open_store(store, create=False) as opened:
        entries = opened.entries(chat_id)
    # As ASCII, so that the line is the same JSON in any terminal, and in a file of any encoding that it is added to.
    click.echo(json.dumps(case_of_chat(chat_id, entries)))


@command.command()
@store_argument
@filter_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Write one HTML file, with plots.")
@click.option("--pattern", metavar="FILE.py:NAME", help="With --html, draw the traffic on this pattern's whole graph.")
def stats(store: str, as_json: bool, html: Path | None, pattern: str | None, **filters: Any) -> None:
    """Add up the chats' outcomes, tokens, cost and time, by day, agent, model and tool, and their commonest paths."""
    if pattern and not html:
        raise click.UsageError("--pattern goes with --html.")
    found = chat_stats(store, **filters)
    if html:
        write_file(html, found.to_html(load_pattern(pattern) if pattern else None))
    if as_json or not html:
        click.echo(json.dumps(found.to_dict(), indent=2) if as_json else str(found))


@command.command()
@store_argument
@id_argument
@click.option("--step", type=int, help="Keep the steps up to this one, as `show` numbers them.")
@click.option("--before-message", type=int, help="Keep what came before this message, counted from 0.")
@click.option("--new-id", help="The copy's id.")
def fork(store: str, chat_id: str, step: int | None, before_message: int | None, new_id: str | None) -> None:
    """Copy a chat as it once stood, and print the copy's id."""
    _say(fork_chat(store, chat_id, step=step, before_message=before_message, new_id=new_id))


@command.command()
@store_argument
@click.argument("chat_id", required=False)
@filter_options
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@click.option("--take-over", is_flag=True, help="Delete the chat that is named even if it is running.")
def delete(store: str, chat_id: str | None, dry_run: bool, take_over: bool, **filters: Any) -> None:
    """Remove one chat for good, or all those from --before a date or of one --owner that are not running."""
    is_bulk = filters["before"] is not None or filters["owner"] is not None
    if (chat_id and any(filters.values())) or (not chat_id and (take_over or not is_bulk)):
        raise click.UsageError("Name one chat, or give --before or --owner. --take-over goes with a named chat.")
    with open_store(store, create=False) as opened:
        chats = [opened.info(chat_id)] if chat_id else opened.chats(**filters)
        if dry_run:
            for chat in chats:
                if chat_id or chat.status not in (RUNNING, QUEUED):
                    _say(_line(chat))
        elif chat_id:
            opened.delete(chat_id, take_over=take_over)
        else:
            deleted = sum(_delete_if_idle(opened, chat) for chat in chats)
            _say(f"Deleted {deleted} of {len(chats)} chats." + " The others are in use." * (deleted < len(chats)))


def _delete_if_idle(store: Store, chat: ChatInfo) -> bool:
    """Delete a chat unless it has been taken up again since it was listed, and return whether it was deleted."""
    try:
        if chat.status == QUEUED or store.info(chat.id).updated != chat.updated:
            return False
        store.delete(chat.id)
    except (ChatBusyError, UnknownChatError):
        return False
    return True


def _line(chat: ChatInfo, width: int = 0) -> str:
    cost = "-" if chat.cost is None else dollars(chat.cost, 4)
    labels = [chat.owner or "", *(f"{key}={value}" for key, value in chat.metadata.items())]
    start = f"{chat.id:{width}}  {chat.status:17}  {chat.steps:5} steps  {chat.updated:%Y-%m-%d %H:%M:%S} UTC"
    return f"{start}  {cost:>9}  {shortened(' '.join(labels).strip())}".rstrip()


def _say(text: str) -> None:
    click.echo(printable(text).replace("\n", " "))
