"""Stand-ins for the parts of an old library that we lack.

Programs import more than they use. So importing a missing part does no harm, and using it raises an error.
"""

from __future__ import annotations

from functools import cache
from typing import Any, NoReturn


class UnsupportedError(ImportError, NotImplementedError):
    """A program has used a part of its library that is missing here."""


def unsupported_message(name: str) -> str:
    return f"{name} is not part of groupchat's compat package. See 'What is not supported' in MIGRATION.md."


def unsupported(name: str) -> UnsupportedError:
    return UnsupportedError(unsupported_message(name))


class _Placeholder(type):
    """A class that can be subclassed and named in annotations, and nothing else."""

    _path: str

    def __call__(cls, *args: object, **options: object) -> NoReturn:
        raise unsupported(cls._path)

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):  # as `typing`, `inspect` and pydantic look for
            raise AttributeError(name)
        raise unsupported(cls._path)

    def __getitem__(cls, parameters: object) -> Any:
        return cls


@cache
def placeholder(path: str) -> type:
    """Return the stand-in for the missing name with this dotted path."""
    return _Placeholder(path.rpartition(".")[2], (), {"_path": path})
