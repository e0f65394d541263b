"""Types that only guide a type checker. A chat never imports this module."""

from collections.abc import Callable
from typing import Any, Concatenate, TypeAlias, TypedDict

from groupchat._util.generics import NeededDeps
from groupchat.callbacks.run_context import RunContext


class NoOptions(TypedDict):
    """For a `**` parameter that exists to answer a misspelt keyword with "did you mean". It admits none."""


_Run: TypeAlias = RunContext[NeededDeps, Any]

ToolFunction: TypeAlias = (
    Callable[Concatenate[_Run[NeededDeps], ...], Any]
    | Callable[Concatenate[Any, _Run[NeededDeps], ...], Any]
    | Callable[Concatenate[Any, Any, _Run[NeededDeps], ...], Any]
    | Callable[Concatenate[Any, Any, Any, _Run[NeededDeps], ...], Any]
    | Callable[..., Any]
)
"""Any function. One that has a `RunContext[Shop]` among its first four parameters says that it needs a `Shop`."""
