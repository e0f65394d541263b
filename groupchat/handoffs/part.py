"""The base of targets and conditions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, ValidationError

from groupchat._util.text import suggest
from groupchat.errors import DefinitionError

if TYPE_CHECKING:
    # Seen as a pydantic model, each subclass would be given an `__init__` that takes its own fields alone.
    class _Model:
        __pydantic_fields__: dict[str, Any]

        def __init__(self, /, **fields: Any) -> None: ...
else:
    _Model = BaseModel


class Part(_Model):
    """The base of targets and conditions.

    A subclass declares pydantic fields, or sets attributes in its own `__init__`.
    """

    model_config = ConfigDict(defer_build=True, arbitrary_types_allowed=True, extra="forbid")

    def __init__(self, /, *values: Any, **fields: Any) -> None:
        kind = type(self).__name__
        names = type(self).__pydantic_fields__
        if len(values) > len(names):
            raise DefinitionError(f"{kind} takes {len(names)} values, and was given {len(values)}.")
        try:
            super().__init__(**dict(zip(names, values, strict=False)), **fields)
        except ValidationError as error:
            first = error.errors()[0]
            field = str(first["loc"][0]) if first["loc"] else "value"
            if first["type"] == "extra_forbidden":
                raise DefinitionError(f"{kind} has no option {field!r}.{suggest(field, names)}") from None
            raise DefinitionError(f"{kind} has a bad {field!r}: {first['msg']}.") from None

    if not TYPE_CHECKING:
        __setattr__ = object.__setattr__


class Callback(Part):
    """A target or condition that wraps a plain function, which the engine calls directly."""

    function: Callable[..., Any]

    def __str__(self) -> str:
        return f"{name_of(self.function)}()"


def name_of(function: object) -> str:
    function = getattr(function, "func", function)  # a partial
    return getattr(function, "__name__", type(function).__name__)
