"""Old swarm programs, on the groupchat engine. MIGRATION.md is the guide."""

from typing import Any

from compat import names as _names
from compat import shadowing as _shadowing
from compat.importer import install
from compat.placeholders import unsupported_message as _unsupported_message

_shadowing.import_ours()

__all__ = ["install", *_names.ag2_names()]


def __getattr__(name: str) -> Any:
    found = _names.find_swarm(name) or _names.find_ag2(name)
    if found is None:
        raise AttributeError(_unsupported_message(name))
    return found
