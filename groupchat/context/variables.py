"""`ContextVariables`: the values that a chat's agents share."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, MutableMapping
from copy import copy
from dataclasses import fields, is_dataclass
from typing import Any, Self

from pydantic import BaseModel
from pydantic_core import core_schema

from groupchat._util.structs import set_field
from groupchat._util.text import suggest
from groupchat.errors import DefinitionError, MissingVariableError

RESERVED_PREFIX = "_groupchat/"  # begins the names of the variables in which a pattern keeps its own state


class ContextVariables(MutableMapping[str, Any]):
    """The values that a chat's agents share: a mutable mapping that tools write and conditions read.

    A chat changes it in place, so give each chat its own. Reading a missing key raises `MissingVariableError`.

    Args:
        data: The variables.
        **values: More of them.

    Raises:
        DefinitionError: `data` is no mapping.

    Example:
        >>> from groupchat import ContextVariables
        >>> template = ContextVariables(cart=[])
        >>> mine = template.copy()
        >>> mine["cart"].append("helmet")
        >>> template["cart"], mine["cart"]
        ([], ['helmet'])
    """

    def __init__(self, data: Mapping[str, Any] | None = None, **values: Any) -> None:
        if data is not None and not isinstance(data, Mapping):
            raise DefinitionError(f"ContextVariables takes a dict of names and values, not {type(data).__name__}.")
        self.data: dict[str, Any] = {**(data or {}), **values}

    def __getitem__(self, key: str) -> Any:
        try:
            return self.data[key]
        except KeyError:
            raise MissingVariableError(f"The context has no variable {key!r}.{suggest(key, self.data)}") from None

    def __setitem__(self, key: str, value: Any) -> None:
        self.data[key] = value

    def __delitem__(self, key: str) -> None:
        del self.data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __contains__(self, key: object) -> bool:
        return key in self.data

    def __repr__(self) -> str:
        return f"{type(self).__name__}(data={self.data!r})"

    def __copy__(self) -> Self:
        return type(self)(self.data)

    def get(self, key: str, default: Any = None) -> Any:
        """Return a variable's value.

        Args:
            key: The variable's name.
            default: What to give if it is not there.
        """
        return self.data.get(key, default)

    def set(self, key: str, value: Any) -> None:
        """Set a variable, as `context[key] = value` does.

        Args:
            key: The variable's name.
            value: Its new value.
        """
        self.data[key] = value

    def remove(self, key: str) -> bool:
        """Remove a variable, and say whether it was there.

        Args:
            key: The variable's name.
        """
        found = key in self.data
        self.data.pop(key, None)
        return found

    def contains(self, key: str) -> bool:
        """Return whether a variable is set, as `key in context` does.

        Args:
            key: The variable's name.
        """
        return key in self.data

    def copy(self) -> Self:
        """Return a copy that shares no list, dict or set with this context. Other objects are shared."""
        return type(self)(snapshot(self.data))

    def to_dict(self) -> dict[str, Any]:
        """Return the variables as a new dict, which shares their values."""
        return dict(self.data)

    def model_dump(self) -> dict[str, Any]:
        """Return a copy of the variables, under the key "data"."""
        return {"data": snapshot(self.data)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Make a context from a dict, as `ContextVariables(data)` does.

        Args:
            data: The variables.
        """
        return cls(data)

    @staticmethod
    def over(values: Mapping[str, Any]) -> ContextVariables:
        """Wrap a mapping as a context. Changes reach the mapping itself if it is a plain dict or already a context.

        Args:
            values: The mapping.
        """
        if isinstance(values, ContextVariables):
            return values
        context = ContextVariables(values)
        if type(values) is dict:
            context.data = values
        return context

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_wrap_validator_function(
            lambda value, as_dict: value if isinstance(value, cls) else cls(as_dict(value)),
            core_schema.dict_schema(core_schema.str_schema()),
            serialization=core_schema.plain_serializer_function_ser_schema(cls.to_dict),
        )


def snapshot(value: Any) -> Any:
    """Return a deep copy of the data in a value. Live objects, such as connections and locks, are shared."""
    try:
        return _copy(value, {})
    except RecursionError:
        pass
    raise DefinitionError(f"{_deepest(value)} is nested too deeply to be copied. Keep flatter data in the context.")


def _deepest(value: Any) -> str:
    for key, item in value.items() if isinstance(value, Mapping) else ():
        try:
            _copy(item, {})
        except RecursionError:
            return f"The value under {key!r}"
    return "A value"


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is tuple:
        return tuple(_copy(item, copies) for item in value)
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_copy(item, copies) for item in value)
    is_record = is_dataclass(value) and not isinstance(value, type)
    if not is_record and not isinstance(value, dict | ContextVariables | list | set | deque | BaseModel):
        return value
    twin = copies[id(value)] = copy(value)
    if isinstance(value, dict | ContextVariables):
        for key, item in value.items():
            twin[key] = _copy(item, copies)
    elif isinstance(value, list | deque):
        twin.clear()
        twin.extend(_copy(item, copies) for item in value)
    elif not isinstance(value, set):
        for name in list(vars(value)) if hasattr(value, "__dict__") else [field.name for field in fields(value)]:
            set_field(twin, name, _copy(getattr(value, name, None), copies))
        if isinstance(value, BaseModel):
            object.__setattr__(twin, "__pydantic_extra__", _copy(value.__pydantic_extra__, copies))
    return twin
