"""Who is calling, and how much anyone may ask for."""

from __future__ import annotations

import logging
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from groupchat._util.text import is_name, require_count
from groupchat.errors import DefinitionError


@dataclass(frozen=True)
class Caller:
    """What an authentication function returns.

    Args:
        id: Owns the caller's threads, and is recorded with each approval that they decide.
        context: Variables that are set at the start of each run in the caller's own threads.
        may_approve: May approve any tool call in their own threads. Without it, only those of a tool with
            `approver="customer"`.
        may_debug: Is shown the reasons for routing, the whole context, the cost, and the text of a tool's error.
        may_review: Is staff, who can read everyone's threads, decide their approvals and take them over.
        deps: What tools get as `deps` in this request's run, in place of the server's. It is never stored.
        name: What customers and agents call a member of staff. By default their `id`.

    Raises:
        DefinitionError: `name` is not one line of text, or `may_review` is not True or False.
    """

    id: str
    context: Mapping[str, Any] = field(default_factory=dict)
    may_approve: bool = False
    may_debug: bool = False
    may_review: bool = False
    deps: Any = field(default=None, repr=False)
    name: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not is_name(self.name):
            raise DefinitionError(f"A caller's name is 1 to 256 printable characters, not {self.name!r:.60}.")
        if not isinstance(self.may_review, bool):
            raise DefinitionError(f"may_review= is True or False, not {self.may_review!r:.60}.")


@dataclass(frozen=True, kw_only=True)
class ServerLimits:
    """How much a `ChatServer` takes. The limits hold for one process.

    Args:
        body_bytes: The largest request, without its files. Beyond it, the status is 413.
        message_characters: The longest message. Beyond it, the status is 413.
        files: The most files in one message. Beyond it, the status is 413.
        file_bytes: The most that a message's files have together. Beyond it, the status is 413.
        concurrent_runs: The most runs at once. Beyond it, the status is 429.
        requests_per_minute: The most for each caller. Beyond it, the status is 429.

    Raises:
        DefinitionError: A limit is not a whole number above 0.
    """

    body_bytes: int = 4 * 2**20
    message_characters: int = 32_000
    files: int = 10
    file_bytes: int = 30 * 2**20
    concurrent_runs: int = 1000
    requests_per_minute: int = 6000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_count(value, name)


class RefusedError(Exception):
    """A request that gets this status, with a message that is safe to show its sender."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


# One to the client, one to the model, and one for a tool or for a client that is being turned away.
_FILES_PER_RUN = 3
_FILES_BESIDES = 64


def raise_file_limit(wanted: int) -> int:
    """Raise the process's limit of open files as far as `wanted` runs need, and return how many runs fit."""
    if sys.platform == "win32":
        return wanted
    import resource

    needed = wanted * _FILES_PER_RUN + _FILES_BESIDES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    fitting = max(1, (soft - _FILES_BESIDES) // _FILES_PER_RUN)
    if fitting < wanted:
        warning = "This process may open %d files, so it runs %d chats at a time and not %d. Raise `ulimit -Hn`."
        logging.getLogger("groupchat").warning(warning, soft, fitting, wanted)
    return fitting
