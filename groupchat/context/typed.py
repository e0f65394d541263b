"""A context that the program declares as a pydantic model or a dataclass. Each field is one variable."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping
from functools import cache, lru_cache
from types import new_class
from typing import Any, ClassVar, Protocol, TypeAlias, get_type_hints

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from groupchat.context import classes
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.errors import DefinitionError


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


ContextLike: TypeAlias = Mapping[str, Any] | BaseModel | _Dataclass
"""A chat's context: a mapping, or an instance of a pydantic model or a dataclass."""
_VARIABLES = "__groupchat_variables__"


def is_context_class(cls: type) -> bool:
    return classes.kind_of(cls) in ("model", "dataclass") and not issubclass(cls, Mapping)


def class_of(context: object) -> type | None:
    return context.__class__ if is_context_class(context.__class__) else None


def variables_in(context: ContextLike) -> Mapping[str, Any]:
    """Return a context's variables: a mapping as it is, or a copy of the fields of a model or a dataclass."""
    if isinstance(context, Mapping):
        return context
    if isinstance(context, type) and is_context_class(context):
        raise DefinitionError(f"context_variables= is the class {context.__name__}. Call it: {context.__name__}(...).")
    if class_of(context) is None:
        raise DefinitionError(
            "context_variables= must be a dict or ContextVariables, a pydantic model or a dataclass, "
            f"not {type(context).__name__}."
        )
    values: dict[str, Any] = snapshot(classes.attributes_of(context))
    return values


def instance_of(cls: type, variables: Mapping[str, Any]) -> Any:
    """Build an instance of `cls` that shares its values with `variables`.

    Raise `ValueError` if they lack a field that has no default.
    """
    values = dict(variables.items())
    if issubclass(cls, BaseModel):
        return classes.build_model(cls, values, [])
    return classes.build_dataclass(cls, values)


def validate_values(cls: type | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert each value that a caller has given to the type of its field in `cls`, or raise `DefinitionError`."""
    values = dict(given)
    for name in values.keys() & set(field_names(cls) if cls else ()):
        assert cls
        try:
            adapter = _adapter(cls, name)
            values[name] = adapter.validate_python(values[name]) if adapter else values[name]
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise DefinitionError(f"The context variable {name!r} does not fit {cls.__name__}: {problem}.") from None
    return values


def field_names(cls: Any) -> Collection[str]:
    return cls.model_fields if issubclass(cls, BaseModel) else [field.name for field in dataclasses.fields(cls)]


def live_view(cls: type, context: ContextVariables) -> Any:
    """Return an instance of `cls` whose fields read and write the context's variables directly."""
    view: Any = object.__new__(_view_class(cls))
    object.__setattr__(view, _VARIABLES, context.data)
    return view


@lru_cache(maxsize=1024)
def _adapter(cls: type, name: str) -> TypeAdapter[Any] | None:
    """Return a validator for one field, or None if pydantic cannot check the field's type."""
    try:
        if issubclass(cls, BaseModel):
            return TypeAdapter(cls.model_fields[name].rebuild_annotation())
        return TypeAdapter(get_type_hints(cls, include_extras=True)[name])
    except (PydanticUserError, NameError):
        return None


@cache
def _view_class(cls: type) -> type:
    """Build the subclass of `cls` whose fields read and write a chat's variables, for `live_view`."""
    fields = frozenset(field_names(cls))

    def variables_of(view: object) -> dict[str, Any]:
        variables: dict[str, Any] = object.__getattribute__(view, _VARIABLES)
        return variables

    def plain(view: object) -> Any:
        return instance_of(cls, variables_of(view))

    def get(view: object, name: str) -> Any:
        if name in fields and name in variables_of(view):
            return variables_of(view)[name]
        if name == "__class__":
            return cls
        if name in fields or name == "__dict__" or not hasattr(type(view), name) or name.startswith("__pydantic_"):
            return getattr(plain(view), name)
        return object.__getattribute__(view, name)  # so that methods and properties work on the view

    def put(view: object, name: str, value: Any) -> None:
        """Set a field on a plain instance first, since its class may validate the value or be frozen."""
        instance = plain(view)
        before = classes.attributes_of(instance)
        setattr(instance, name, value)
        for key, item in classes.attributes_of(instance).items():
            if key == name or key not in before or before[key] is not item:
                variables_of(view)[key] = item

    members: dict[str, Callable[..., Any]] = {
        "__getattribute__": get,
        "__setattr__": put,
        "__copy__": plain,
        "__deepcopy__": lambda view, memo=None: snapshot(plain(view)),
    }
    view_class = new_class(f"Live{cls.__name__}", (cls,), {}, lambda names: names.update(__module__=cls.__module__))
    for name, member in members.items():
        setattr(view_class, name, member)
    return view_class
