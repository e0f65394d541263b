"""Reads a provider's rate-limit headers."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from groupchat.providers.quota.pace import MINUTE, Allowance

_OPENAI = "x-ratelimit-{field}-{unit}"
_ANTHROPIC = "anthropic-ratelimit-{unit}-{field}"
_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h)")  # as in "1m30.5s"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_LARGEST = 1e15


def read_allowance(headers: Mapping[str, str], unit: str) -> Allowance | None:
    """Return what is left of "requests" or "tokens", or None if the headers do not say that sensibly."""
    for form in (_OPENAI, _ANTHROPIC):
        with suppress(KeyError, ValueError):
            limit, remaining = (float(headers[form.format(field=one, unit=unit)]) for one in ("limit", "remaining"))
            if 0 <= remaining <= limit and 0 < limit < _LARGEST:
                until_full = _seconds_in(headers.get(form.format(field="reset", unit=unit), str(MINUTE)))
                return Allowance(limit, remaining, max(until_full, 0)) if until_full < _LARGEST else None
    return None


def _seconds_in(reset: str) -> float:
    """Read a number of seconds, a time as Anthropic writes it, or a duration as OpenAI does."""
    with suppress(ValueError):
        return float(reset)
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(reset).timestamp() - time.time()
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(reset[:100]))
