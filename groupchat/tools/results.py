"""What a tool returns."""

from __future__ import annotations

import json
from collections.abc import Generator, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any

from pydantic_core import to_jsonable_python

from groupchat._util.frozen import NO_ITEMS
from groupchat._util.overrides import builtin
from groupchat._util.text import encodable, encodable_json, is_name
from groupchat.callbacks.active_chat import Agent
from groupchat.context.typed import ContextLike, class_of, variables_in
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TargetLike, TransitionTarget, as_target
from groupchat.messages.attachments import MAX_MESSAGE_BYTES, Attachment, MessageWithFiles, with_files
from groupchat.messages.message import attachments_of, text_of, with_attachments

MAX_RESULT_BYTES = 16 * 2**20  # a larger one could not be stored, and its tool would run again
MAX_YIELDS = 1_000_000
LEFT_OUT = f"[The rest is left out: a tool's result has at most {MAX_RESULT_BYTES >> 20} MiB.]"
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


@builtin
class ReplyResult:
    """A tool's answer for the model, with the next speaker and changes to the context if it has any.

    Args:
        message: What the model is told. A value that is not text is sent as JSON. It may be a `Deferred`.
        target: Where the chat goes next. With None, the agent that called the tool goes on.
        context_variables: Values to set in the chat's context.

    Raises:
        DefinitionError: `target` is no target, or `context_variables` is no mapping.

    Example:
        >>> from groupchat import ReplyResult
        >>> def sign_in(code: str) -> ReplyResult:
        ...     return ReplyResult("Signed in.", target="billing", context_variables={"signed_in": True})
        >>> print(sign_in("4711").target)
        Transfer to billing
    """

    def __init__(
        self,
        message: Any = "",
        target: TargetLike | None = None,
        context_variables: ContextLike | None = None,
    ) -> None:
        if context_variables is not None and class_of(context_variables):
            context_variables = variables_in(context_variables)
        if context_variables is not None and not isinstance(context_variables, Mapping):
            raise DefinitionError(
                f"context_variables of ReplyResult is a mapping, not {type(context_variables).__name__}."
            )
        self._deferred = message if isinstance(message, Deferred) else None
        if self._deferred:
            message = str(message)
        if isinstance(message, Attachment):
            message = with_files("", message)
        has_files = isinstance(message, MessageWithFiles)
        self.message = as_text(text_of(message["content"]) if has_files else message)
        self._attachments = encodable_json(attachments_of(message["content"])) if has_files else NO_ITEMS
        self.target = None if target is None else as_target(target, "The target of ReplyResult")
        self.context_variables = context_variables

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"{type(self).__name__}(message={self.message!r}, target={self.target!r})"

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, ReplyResult) else NotImplemented


def as_reply(value: object) -> ReplyResult:
    if isinstance(value, ReplyResult):
        return value
    if isinstance(value, TransitionTarget | Agent):
        target = as_target(value, "A tool's result")
        return ReplyResult(str(target), target)
    if isinstance(value, list | tuple) and _has_files(value):
        return as_reply(join_results(list(value)))
    return ReplyResult(value)


def _has_files(items: Sequence[object]) -> bool:
    return any(isinstance(item, Attachment | MessageWithFiles) for item in items)


def as_text(value: object) -> str:
    """Turn what a tool has returned into the text that a model reads."""
    return encodable(_serialize(value))


def _serialize(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        value = _read_iterators(value)
    except RecursionError:
        return str(value)
    try:
        plain = to_jsonable_python(value, fallback=_plain)
    except ValueError:  # a cycle, or bytes that are not text
        plain = str(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _read_iterators(value: object) -> object:
    """Put a list in place of each iterator, such as a `map` or a cursor, which pydantic would read without limit."""
    if isinstance(value, str | int | float):
        return value
    if type(value) is dict:
        return {key: _read_iterators(item) for key, item in value.items()}
    if type(value) is list or type(value) is tuple:
        return type(value)([_read_iterators(item) for item in value])
    return read_items(value) if isinstance(value, Iterator) else value


def _plain(value: object) -> object:
    """Convert a value that pydantic cannot serialize.

    Arrays and tables are converted whole, since their `str` leaves out the middle.
    """
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("to_csv", "tolist"):  # pandas; NumPy and its kin
        if callable(convert := getattr(value, method, None)) and not isinstance(value, type):
            return convert()
    return str(value)


def join_results(items: list[Any]) -> object:
    """Combine what a generator has yielded into one result. A last `ReplyResult` or target still routes the chat."""
    if _has_files(items) or (items and isinstance(items[-1], ReplyResult | Deferred | TransitionTarget | Agent)):
        replies = [*map(ReplyResult, items[:-1]), as_reply(items[-1])]
        files = [part for reply in replies for part in reply._attachments]
        message = MessageWithFiles(content=with_attachments("\n".join(reply.message for reply in replies), files))
        joined = ReplyResult(message, replies[-1].target, replies[-1].context_variables)
        joined._deferred = replies[-1]._deferred
        return joined
    return "\n".join(items) if all(isinstance(item, str) for item in items) else items


class Yielded:
    """The items of a generator, as far as they fit in one result."""

    def __init__(self) -> None:
        self.items: list[Any] = []
        self._text_size = 0
        self._files_size = 0

    def add(self, item: Any) -> bool:
        """Take an item, and say whether there is room for more."""
        if len(self.items) == MAX_YIELDS:
            raise ValueError(f"the tool has yielded {MAX_YIELDS:,} items, and has not ended")
        item = _read_iterators(item)
        if isinstance(item, str | int | float):
            self._text_size += len(str(item))
        else:
            reply = as_reply(item)
            self._text_size += len(reply.message)
            self._files_size += len(str(reply._attachments)) if reply._attachments else 0
        if self._files_size <= MAX_MESSAGE_BYTES:
            self.items.append(item)
            if self._text_size <= MAX_RESULT_BYTES:
                return True
        self.items.append(LEFT_OUT)
        return False


def read_items(iterator: Iterator[Any]) -> list[Any]:
    """Read an iterator until it ends or fills a result."""
    yielded = Yielded()
    try:
        for item in iterator:
            if not yielded.add(item):
                break
    finally:
        if isinstance(iterator, Generator):
            iterator.close()
    return yielded.items
