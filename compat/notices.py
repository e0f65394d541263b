"""Warnings that are given once, at the line of the user's program that caused them."""

from __future__ import annotations

import sys
import warnings
from types import FrameType

_given: set[str] = set()


def warn_deprecated(old: str, new: str) -> None:
    """Say what replaces an old name."""
    warn_once(f"{old} is deprecated: use {new}. See MIGRATION.md.", DeprecationWarning)


def warn_once(message: str, category: type[Warning] = UserWarning) -> None:
    if message in _given:
        return
    _given.add(message)
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).partition(".")[0] in ("compat", "groupchat"):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_ignored(option: str) -> None:
    warn_once(f"{option} has no effect in groupchat, and is ignored. See MIGRATION.md.")
