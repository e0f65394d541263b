"""Why one attempt at a model call failed, and whether another could succeed."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from groupchat._util.regexes import late_regex
from groupchat._util.text import printable
from groupchat.models.settings import MASK

_TOO_LONG = late_regex(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|exceeds the maximum number of tokens|reduce the length of|exceeds the available context"
    r"|range of input length|(input|prompt) (length|tokens?|token count).{0,40}(exceed|too (long|large))"
    r"|exceed(s|ed)? (the )?(model.{0,3})?(max(imum)? )?(token limit|length|sequence length|input length)"
    r"|too many (input )?tokens|inputs`? (tokens|must have less than)|max_seq_len|max_model_len|max_prompt_tokens",
    re.IGNORECASE,
)
_NEVER_FITS = late_regex(r"insufficient_quota|Request too large")  # OpenAI gives these the status 429 too
_KEY_LIKE = late_regex(r"\b(sk-|AIza|gsk_)[\w*-]{8,}|(?<=[?&]key=)[^&\s'\"]+|(?<=Bearer )[\w.~+/=-]{8,}")
_GARBLED_CALL = late_regex(r"tool_use_failed|output_parse_failed")  # the model's slip, which Groq reports as a 400
_RETRY_DELAY = late_regex(r"retryDelay\W{1,8}(\d{1,9}(?:\.\d+)?)s")  # Google puts the wait in the body
_LONGEST_DETAIL = 600
# An error inside a response has no status of its own. These are the types and codes of Anthropic and OpenAI.
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "invalid_prompt": 400,
    "data_residency_mismatch": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}

_VERDICT = late_regex(r"policy|image|content_filter")  # in a code, these judge the request, so a retry cannot help

_T = TypeVar("_T")


class AttemptError(Exception):
    """One failed attempt. It never leaves this package: the gateway makes a `ModelError` of the last ones."""

    def __init__(
        self,
        detail: str,
        *,
        status: int | None = None,
        transient: bool = True,
        too_long: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.transient = transient
        self.too_long = too_long
        self.retry_after = retry_after


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> AttemptError:
    """Make the failure that an HTTP error stands for, with whether and when to try again."""
    headers = headers or {}
    too_long = status == 413 or (status in (400, 422, 500) and bool(_TOO_LONG.search(detail)))
    if too_long or _NEVER_FITS.search(detail):
        transient = False
    elif headers.get("x-should-retry") in ("true", "false"):
        transient = headers["x-should-retry"] == "true"
    else:
        transient = is_transient(status) or bool(_GARBLED_CALL.search(detail))
    wait = _retry_after(headers)
    if wait is None and (delay := _RETRY_DELAY.search(detail)):
        wait = float(delay[1])
    return AttemptError(
        f"HTTP {status}: {detail}",
        status=400 if status == 422 else status,  # both mean a request of a shape that the server does not take
        transient=transient,
        too_long=too_long,
        retry_after=wait,
    )


def cannot_take(problem: str) -> AttemptError:
    """Make the failure for a setting that the model is known to refuse, so that no call is needed."""
    return AttemptError(problem, status=400, transient=False)


def timed_out(seconds: float) -> AttemptError:
    return AttemptError(f"timed out after {seconds:g} s")


def cut_short() -> AttemptError:
    return AttemptError("the stream ended before the reply did")


def read_with(read: Callable[..., _T], *arguments: Any) -> _T:
    """Call one of a dialect's readers. They take a reply's shape for granted, and so raise when it has another."""
    try:
        return read(*arguments)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise AttemptError(f"the reply is not in the format of its protocol ({error!r})") from None


def raise_reported_error(body: Mapping[str, Any]) -> None:
    """Raise the error in a body, if it has one. Some servers report errors with status 200, as all must in a stream."""
    error = body.get("error")
    if not error:
        return
    status = 500
    if isinstance(error, dict):
        code = error.get("code")
        if isinstance(code, int) and 400 <= code < 600:
            status = code
        elif _VERDICT.search(str(code)):
            status = 400
        else:
            status = _STATUS_OF_KIND.get(str(code)) or _STATUS_OF_KIND.get(str(error.get("type")), 500)
    raise refusal(status, extract_detail(body))


def extract_detail(body: Any) -> str:
    """Extract the message from an error's body, in any of the shapes that servers give it."""
    if isinstance(body, list) and body:
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error)
    detail = str(error.get("message") or error.get("detail") or error)
    code = error.get("code") or error.get("type")
    if isinstance(code, str):
        detail += f" ({code})"
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # what the provider behind a router said
        detail += f": {metadata['raw']}"
    if error.get("details"):
        detail += f" {json.dumps(error['details'])}"
    return detail


def is_transient(status: int) -> bool:
    return status in (408, 409, 425, 429) or (status >= 500 and status != 501)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    from email.utils import mktime_tz, parsedate_tz

    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return max(0.0, mktime_tz(date) - time.time())
    return None


def redact_detail(detail: str, secrets: Iterable[str]) -> str:
    """Shorten a server's or a library's words to one line, and mask any key in it."""
    for secret in sorted(secrets, key=len, reverse=True):
        # Placeholders such as "key" or "ollama" are no secrets, and masking them would garble the sentence.
        if len(secret) >= 8 or (len(secret) >= 4 and not secret.isalpha()):
            detail = detail.replace(secret, MASK)
    line = printable(" ".join(_KEY_LIKE.sub(MASK, detail[: 20 * _LONGEST_DETAIL]).split()))
    return line if len(line) <= _LONGEST_DETAIL else line[:_LONGEST_DETAIL] + "..."
