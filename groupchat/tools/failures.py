"""What a model is told when a tool raises.

The text goes to the provider, into the chat's state and to every listener, so it must hold no secret. An exception
that the program raised itself, with a `raise` or an `assert`, was written for the model, and its text is kept. One
that a library or the interpreter raised was not, and may quote anything, so only its class is named. Either way,
connection strings, passwords and keys are masked.
"""

from __future__ import annotations

import dis
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from types import TracebackType
from typing import Any

from pydantic import ValidationError

from groupchat.models.settings import MASK

_OUR_PACKAGES = ("groupchat", "compat")
_QUOTE_NO_DATA = (ZeroDivisionError, IndexError, OverflowError)  # as the interpreter raises them
_SHORTEST_QUOTE = 12  # a shorter text, such as a KeyError's key, may be in the author's sentence by chance
_LONGEST_CHAIN = 20

_SECRET_NAME = r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credentials?|signature|authorization|[a-z_-]key)"
_URL = re.compile(r"(?<![\w+.-])(?P<scheme>[A-Za-z][\w+.:-]{0,40}://)(?P<rest>[^\s<>\"]*[^\s<>\"'.,;:)\]])")
_URL_FIELD = re.compile(r"(?<=[?&;#])(?P<name>[\w.%\[\]-]{1,80})=(?P<value>[^\s&#'\"]+)")
_SECRET_FIELD = re.compile(r"key|token|secret|pass|pwd|auth|sig|code|session|cred|appid", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[a-z_+-]{1,15}|[\d-]{1,10}")
_RANDOM_SEGMENT = re.compile(r"(?<=/)(?=[\w:-]*\d)(?=[\w:-]*[^\W_]{16})[\w:-]+")
_NAMED_SECRET = re.compile(
    rf"""(?P<name>{_SECRET_NAME}(?:["']?[ ]?=[ ]?|["']:[ ]?|:?[ ](?=[^\s\d]{{0,200}}\d)(?=\S{{6}})))"""
    r"""(?:"[^"]{0,999}"|'[^']{0,999}'|\{[^}]{0,999}\}|[^\s;&]+)""",
    re.IGNORECASE,
)
# A value of letters alone counts only where nothing follows it, since "password: must be longer" is a sentence.
_LABELLED_SECRET = re.compile(rf"(?P<name>{_SECRET_NAME}:[ ]?)[^\s,;)]{{4,999}}(?=[,;)\r\n]|\Z)", re.IGNORECASE)
_LOGIN = re.compile(r"(?<![\w.:/-])(?!mailto:)[\w.-]{1,80}:[^\s@/]{1,200}@(?:(?:tcp|unix)\(|[\w.-]{1,253}[:/]\w)\S*")
_CONNECTION_FIELD = r"(?:host|hostaddr|port|dbname|user|server|data source|database|initial catalog|user id|uid)"
_CONNECTION_FIELDS = re.compile(rf"\b{_CONNECTION_FIELD}=[^\s;=]++(?:[; ]+\w[\w ]{{0,30}}=[^\s;]+)+", re.IGNORECASE)
_KEY = re.compile(
    r"\b(?:[sr]k[-_]|AIza|AKIA|gsk_|gh[pousr]_|github_pat_|xox[abps]-|eyJ)[\w.*-]{8,}"
    r"|(?:(?<=Bearer )|(?<=Basic ))(?![a-z]+\b)[\w.~+/=-]{8,}"
)
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)\Z")


def describe_failure(error: BaseException, function: Callable[..., Any] | None, *, trusts_libraries: bool) -> str:
    """Return the text for the model. `function` is the tool's, whose package counts as the program's own."""
    package = _package_of(function)
    if isinstance(error, BaseExceptionGroup) and not trusts_libraries:
        return "; ".join(describe_failure(one, function, trusts_libraries=False) for one in error.exceptions[:10])
    name = type(error).__name__
    if isinstance(error, ValidationError) and not trusts_libraries:  # say which rules, but not the input
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in error.errors()[:10]
        ]
        return mask_secrets(f"{error.title} is not valid. {'; '.join(faults)}")
    if not (trusts_libraries or _is_authored(error, package)):
        return f"the tool failed with {name}. The details are in the operator's log."
    text = str(error) or name
    for cause in () if trusts_libraries else _causes_of(error):
        if len(quoted := str(cause)) >= _SHORTEST_QUOTE and not _is_authored(cause, package):
            text = text.replace(repr(cause), type(cause).__name__)
            if not isinstance(cause, KeyError):  # whose text is only the key, which the author may name too
                text = text.replace(quoted, type(cause).__name__)
    return mask_secrets(text)


def mask_secrets(text: str) -> str:
    for name, value in list(os.environ.items()):
        if len(value) >= 8 and _SECRET_VARIABLE.search(name):
            text = text.replace(value, MASK)
    text = _URL.sub(_mask_url, text)
    text = _URL_FIELD.sub(_mask_field, text)
    text = _KEY.sub(MASK, text)
    text = _NAMED_SECRET.sub(rf"\g<name>{MASK}", text)
    text = _LABELLED_SECRET.sub(rf"\g<name>{MASK}", text)
    text = _LOGIN.sub("[connection string]", text)
    return _CONNECTION_FIELDS.sub("[connection string]", text)


def _mask_url(found: re.Match[str]) -> str:
    """Keep a web address, which may be a link for the user, without its password and any key in its path."""
    scheme, rest = found.group("scheme", "rest")
    if not scheme.lower().endswith(("http://", "https://")):
        return "[connection string]"
    if re.match(r"[^/?#]*@|[^/?#:]*:(?!\d+(?:[/?#]|$)).*@", rest):  # a password may hold a slash
        rest = rest.rpartition("@")[2]
    return scheme + _RANDOM_SEGMENT.sub(MASK, rest)


def _mask_field(found: re.Match[str]) -> str:
    is_plain = _PLAIN_VALUE.fullmatch(found["value"].rstrip(".,;:)")) and not _SECRET_FIELD.search(found["name"])
    return found[0] if is_plain else f"{found['name']}={MASK}"


def _is_authored(error: BaseException, package: str | None) -> bool:
    origin = _origin_of(error)
    if origin is None:
        return False
    frame = origin.tb_frame
    if dis.opname[frame.f_code.co_code[origin.tb_lasti]] != "RAISE_VARARGS":  # so compiled code raised it
        return type(error) in _QUOTE_NO_DATA
    raiser = str(frame.f_globals.get("__name__")).partition(".")[0]
    if raiser in _OUR_PACKAGES:
        return True
    path = PurePath(frame.f_code.co_filename)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return raiser == package
    is_standard = path.is_relative_to(PurePath(os.__file__).parent) or path.name.startswith("<frozen")
    return not (is_standard and raiser in sys.stdlib_module_names)


def _origin_of(error: BaseException) -> TracebackType | None:
    """Return the innermost entry of the traceback, which raising the error again does not change."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _causes_of(error: BaseException) -> Iterator[BaseException]:
    for _ in range(_LONGEST_CHAIN):
        cause = error.__cause__ or error.__context__
        if cause is None:
            return
        yield (error := cause)


def _package_of(function: Callable[..., Any] | None) -> str | None:
    while isinstance(function, partial):
        function = function.func
    module = getattr(function and inspect.unwrap(function), "__module__", None)
    return module.partition(".")[0] if isinstance(module, str) else None
