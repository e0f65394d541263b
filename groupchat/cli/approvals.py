"""`groupchat chats approve` and `refuse`."""

from __future__ import annotations

import asyncio
import getpass
import shlex
from collections.abc import Callable
from typing import Any

import click

from groupchat._util.text import listing, printable
from groupchat.agents.redactor import Redactor
from groupchat.api.chats import resume_group_chat
from groupchat.api.post import store_submission
from groupchat.api.stored_chats import load_chat
from groupchat.cli.loader import load, load_pattern
from groupchat.engine.submission import Submission
from groupchat.errors import ResumeError
from groupchat.state.records import Question
from groupchat.workers.client import DEFAULT_QUEUE, WorkerClient

_OPTIONS = (
    click.argument("names", metavar="[FILE.py:NAME] STORE CHAT_ID", nargs=-1, required=True),
    click.option("--by", metavar="NAME", help="Who decides. By default, your login name."),
    click.option("--call", "calls", multiple=True, metavar="ID", help="Only this call, as `show` names it."),
    click.option("--deps", metavar="FILE.py:NAME", help="The object that tools get as deps."),
    click.option("--temporal", metavar="ADDRESS", help="Have a worker go on with the chat."),
    click.option("--queue", default=DEFAULT_QUEUE, show_default=True, help="Temporal's task queue."),
    click.option("--namespace", default="default", show_default=True, help="Temporal's namespace."),
)


def _make_command(function: Callable[..., None]) -> click.Command:
    for option in reversed(_OPTIONS):
        function = option(function)
    return click.command()(function)


@_make_command
def approve(**options: Any) -> None:
    """Approve the calls that a chat waits for.

    With FILE.py:NAME, the chat goes on here. Without it, the decision is stored, and the chat's next run acts on it.
    """
    _decide(True, None, **options)


@_make_command
@click.option("--reason", help="What the model is told.")
def refuse(reason: str | None, **options: Any) -> None:
    """Refuse the calls that a chat waits for.

    With FILE.py:NAME, the chat goes on here. Without it, the decision is stored, and the chat's next run acts on it.
    """
    _decide(False, reason, **options)


def _decide(
    verdict: bool,
    reason: str | None,
    names: tuple[str, ...],
    by: str | None,
    calls: tuple[str, ...],
    deps: str | None,
    temporal: str | None,
    **where: str,
) -> None:
    if len(names) not in (2, 3):
        raise click.UsageError("Give STORE and CHAT_ID, and before them FILE.py:NAME to run the chat here.")
    *program, store, chat_id = names
    if deps and (temporal or not program):
        raise click.UsageError("--deps is for a chat that runs here: give FILE.py:NAME, and no --temporal.")
    pattern = load_pattern(program[0]) if program else None
    questions = _find_questions(store, chat_id, calls)
    if verdict and not calls and (doubtful := [one for one in questions if one.may_have_run]):
        raise ResumeError(
            f"{doubtful[0].tool}({doubtful[0].arguments}) was interrupted, and may have run. To run it again, add "
            f"--call {shlex.quote(doubtful[0].id)}. Otherwise refuse it, and say with --reason what happened."
        )
    answers: Any = {"approve": {one.id: verdict for one in questions}, "reason": reason, "by": by or _login()}
    outcome = "The chat goes on at its next run."
    if temporal:
        asyncio.run(
            _hand_to_worker(
                temporal, store, chat_id, answers, guardrails=pattern.guardrails if pattern else (), **where
            )
        )
        outcome = "A worker goes on with the chat."
    elif pattern:
        answers |= {"store": store, "chat_id": chat_id, "deps": deps and load(deps), "human": "pause", "silent": True}
        result, _, _ = resume_group_chat(pattern, **answers)
        outcome = f"{result.stop_reason}: {result.summary}"
    else:
        advice = "Give its program too, as FILE.py:NAME."
        asyncio.run(store_submission(store, chat_id, Submission(**answers), Redactor(()), how_to_redact=advice))
    done = [f"{'Approved' if verdict else 'Refused'} {one.tool}({one.arguments})." for one in questions]
    for line in (*done, outcome):
        click.echo(printable(line).replace("\n", " "))


def _find_questions(store: str, chat_id: str, calls: tuple[str, ...]) -> list[Question]:
    waiting = {one.id: one for one in load_chat(store, chat_id).pending if one.kind == "approval"}
    if not waiting:
        raise ResumeError(f"The chat {chat_id!r} is not waiting for an approval.")
    if unknown := [call for call in calls if call not in waiting]:
        raise ResumeError(f"No call {unknown[0]!r} awaits approval. Those that do: {listing(waiting)}.")
    return [waiting[call] for call in calls or waiting]


async def _hand_to_worker(address: str, store: str, chat_id: str, answers: Any, **where: Any) -> None:
    client = await WorkerClient.connect(address, store, **where)
    await client.answer(chat_id, **answers)


def _login() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise click.UsageError("Say who decides, with --by NAME.") from None
