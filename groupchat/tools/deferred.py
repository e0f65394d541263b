"""`Deferred`: a tool's word that its result will come later."""

from __future__ import annotations

from datetime import timedelta

from groupchat._util.text import is_name
from groupchat.errors import DefinitionError

_LONGEST_WAIT = 10**9  # seconds
_UNDER_WAY = (
    "This is under way. Its result will come later, as a result of this tool and never in a message. "
    "Do not call it again or guess the result. Tell the user that you will be in touch."
)


class Deferred:
    """What a tool returns when it has started work that ends elsewhere. `deliver_result` completes it.

    The chat goes on meanwhile, and the model is told that the work is under way.

    Args:
        key: What `deliver_result` names this call by. Give each call its own, such as the other system's id for the
            job, or the tool's `idempotency_key`.
        timeout: A `timedelta` or seconds, after which the model is told that no result has come.
        message: What the model is told now, besides that the result will follow.

    Raises:
        DefinitionError: The key is not one line of text, or the timeout is not a time above 0.

    Example:
        >>> from datetime import timedelta
        >>> from groupchat import Deferred
        >>> def ask_garage(claim: str) -> Deferred:
        ...     return Deferred(f"quote-{claim}", timeout=timedelta(days=2))
        >>> ask_garage("17").key
        'quote-17'
    """

    def __init__(self, key: str, timeout: timedelta | float | None = None, *, message: str = "") -> None:
        self.key = check_key(key)
        self.timeout = None if timeout is None else as_duration(timeout, "timeout= of Deferred")
        if self.timeout == timedelta(0):
            raise DefinitionError("timeout= of Deferred must be above 0. For no limit, leave it out.")
        self.message = str(message)

    def __repr__(self) -> str:
        return f"Deferred({self.key!r}, timeout={self.timeout!r})"

    def __str__(self) -> str:
        return f"{self.message}\n{_UNDER_WAY}".lstrip()


def check_key(key: str) -> str:
    if not is_name(key):
        raise DefinitionError(f"A deferred call's key is text of 1 to 256 printable characters, not {key!r:.60}.")
    return key


def as_duration(given: timedelta | float, name: str) -> timedelta:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if type(seconds) not in (int, float) or not 0 <= seconds <= _LONGEST_WAIT:
        raise DefinitionError(f"{name} is a timedelta or seconds, from 0 up to 30 years, not {given!r:.60}.")
    return timedelta(seconds=seconds)
