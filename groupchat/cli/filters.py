"""The options by which the `chats` commands find chats. They are the keywords of `Store.chats`."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, get_args

import click

from groupchat.state.records import StopReason
from groupchat.stores.base import AWAITING_STAFF, FAILED, NEW, UNFINISHED

# A misspelt value would find nothing, and `chats try` would then pass.
_STATUSES = click.Choice([*get_args(StopReason), NEW, *UNFINISHED, FAILED, AWAITING_STAFF], case_sensitive=False)


def filter_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options: list[Callable[..., Any]] = [
        click.option("--status", type=_STATUSES, metavar="STATUS", help="Such as awaiting_approval."),
        click.option("--owner", help="Only this owner's chats."),
        metadata_option,
        click.option("--since", callback=_moment, metavar="DATE", help="Last updated on or after this, in UTC."),
        click.option("--before", callback=_moment, metavar="DATE", help="Last updated before this, in UTC."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def metadata_option(command: Callable[..., Any]) -> Callable[..., Any]:
    option = click.option("--metadata", multiple=True, callback=_pairs, metavar="KEY=VALUE", help="May be repeated.")
    return option(command)


def _pairs(context: object, option: object, given: tuple[str, ...]) -> dict[str, str]:
    pairs = {key: value for key, mark, value in (one.partition("=") for one in given) if mark}
    if len(pairs) < len(given):
        raise click.BadParameter("write each as KEY=VALUE, and each key once.")
    return pairs


def _moment(context: object, option: object, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter("write the year first, as in 2026-01-31 or 2026-01-31T12:00+01:00.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
