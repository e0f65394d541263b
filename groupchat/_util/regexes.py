"""Regular expressions that are compiled on first use. Most are for rare cases, and together they slow the start."""

from __future__ import annotations

import re
from typing import Any, AnyStr, cast


class _LateRegex:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(re.compile(self.pattern, self._flags), name)
        return found


def late_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a stand-in for `re.compile(pattern, flags)`. It has the same methods, but `re`'s functions refuse it."""
    return cast("re.Pattern[AnyStr]", _LateRegex(pattern, flags))
