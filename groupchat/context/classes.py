"""The program's own classes in stored values: finding one by name, and rebuilding an instance.

Nothing is imported, and no constructor or validator runs: a value comes back with the attributes that it had.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any
from weakref import WeakValueDictionary

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from groupchat._util.structs import set_field

_SCRIPTS = ("__main__", "__mp_main__")
# Tells apart classes of one name, such as those that a function defines each time that it is called.
_last_stored: WeakValueDictionary[str, type] = WeakValueDictionary()


def kind_of(cls: type) -> str | None:
    """Return which storable kind of class this is ("enum", "model", "namedtuple" or "dataclass"), or None."""
    if issubclass(cls, Enum):
        return "enum"
    if type.__subclasscheck__(BaseModel, cls):  # its metaclass would cache an answer for every class in the process
        return "model"
    if issubclass(cls, tuple):
        return "namedtuple" if _declares(cls, "_fields") else None
    if _declares(cls, "__dataclass_fields__") and cls.__new__ is object.__new__:
        return "dataclass"
    return None


def name_of(cls: type) -> str:
    name = f"{cls.__module__}:{cls.__qualname__}"
    _last_stored[name] = cls
    return name


def find_class(kind: str, name: str, hints: Mapping[str, type]) -> type | None:
    """Find the already defined class that has a stored name.

    `hints` holds classes that may have moved to another module.
    """
    module, _, qualname = name.partition(":")
    for found in (hints.get(name), _in_module(module, qualname), _last_stored.get(name), hints.get(qualname)):
        if isinstance(found, type) and kind_of(found) == kind:
            return found
    same_name = [cls for cls in _all_classes() if cls.__qualname__ == qualname and kind_of(cls) == kind]
    if exact := [cls for cls in same_name if cls.__module__ == module]:
        return exact[-1]
    renamed = [cls for cls in same_name if _may_come_from(cls, module)]
    return renamed[0] if len(renamed) == 1 else None


def _may_come_from(cls: type, module: str) -> bool:
    """Return whether a class may be the one that was stored under another module's name.

    The same file is `__main__` when it is run, `shop` when a command is given its path, and `app.shop` when it is
    imported.
    """
    if cls.__module__ in _SCRIPTS:
        return True
    if cls.__module__.startswith("groupchat.") and module.startswith("groupchat."):  # ours move between releases
        return True
    is_same_file = module.endswith(f".{cls.__module__}") or cls.__module__.endswith(f".{module}")
    return (module in _SCRIPTS or is_same_file) and _is_own(cls)


def classes_in(values: object) -> dict[str, type]:
    """Collect the storable classes that appear in some values, keyed by both full name and bare name."""
    found: dict[str, type] = {}
    waiting = [values]
    seen = {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        cls = type(value)
        if kind := kind_of(cls):
            found[cls.__qualname__] = found[f"{cls.__module__}:{cls.__qualname__}"] = cls
        if kind in ("model", "dataclass"):
            waiting += attributes_of(value).values()
        elif isinstance(value, Mapping):
            waiting += [*value, *value.values()]
        elif isinstance(value, list | tuple | set | frozenset):
            waiting += value
    return found


def attributes_of(value: Any) -> dict[str, Any]:
    """Return the data of a model, a named tuple or a dataclass."""
    if isinstance(value, BaseModel):
        declared = {name: item for name, item in vars(value).items() if name in type(value).model_fields}
        return {**declared, **(value.__pydantic_extra__ or {}), **(value.__pydantic_private__ or {})}
    if isinstance(value, tuple):
        return dict(zip(type(value)._fields, value, strict=True))  # type: ignore[attr-defined]
    names = [field.name for field in dataclasses.fields(value)] + list(getattr(value, "__dict__", ()))
    return {name: getattr(value, name) for name in names if not name.startswith("__") and hasattr(value, name)}


def build_model(cls: type[BaseModel], values: dict[str, Any], unset: list[str]) -> BaseModel:
    fields: dict[str, Any] = {}
    for name, field in cls.model_fields.items():
        if name not in values and field.is_required():
            raise _lacks(cls, name)
        known = name in values
        fields[name] = values[name] if known else field.get_default(call_default_factory=True, validated_data=fields)
    private = {}
    for name, attribute in cls.__private_attributes__.items():
        if name in values or attribute.default is not PydanticUndefined:
            private[name] = values[name] if name in values else attribute.get_default()
        elif attribute.default_factory:
            private[name] = attribute.default_factory()  # type: ignore[call-arg]
    extra = None
    if cls.model_config.get("extra") == "allow":
        extra = {name: item for name, item in values.items() if name not in fields and name not in private}
    model = object.__new__(cls)
    object.__setattr__(model, "__dict__", fields)
    object.__setattr__(model, "__pydantic_fields_set__", {*fields, *(extra or ())} & values.keys() - {*unset})
    if private or not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_private__", private if cls.__private_attributes__ else None)
    if not cls.__pydantic_root_model__:
        object.__setattr__(model, "__pydantic_extra__", extra)
    return model


def build_dataclass(cls: type[Any], values: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in values:
            set_field(instance, field.name, values.pop(field.name))
        elif field.default is not dataclasses.MISSING:
            set_field(instance, field.name, field.default)
        elif field.default_factory is not dataclasses.MISSING:
            set_field(instance, field.name, field.default_factory())
        elif field.init:
            raise _lacks(cls, field.name)
    getattr(instance, "__dict__", {}).update(values)
    return instance


def build_namedtuple(cls: type[Any], values: dict[str, Any]) -> Any:
    values = {**cls._field_defaults, **values}
    for name in cls._fields:
        if name not in values:
            raise _lacks(cls, name)
    return tuple.__new__(cls, [values[name] for name in cls._fields])


def _lacks(cls: type, field: str) -> ValueError:
    return ValueError(f"{cls.__qualname__} now requires {field!r}, which the stored value lacks. Give it a default")


def _declares(cls: type, attribute: str) -> bool:
    return any(attribute in vars(base) for base in cls.__mro__)


def _in_module(module: str, qualname: str) -> object:
    """Look a name up in an imported module. This reads namespaces directly, since `getattr` on a module can import."""
    found: object = sys.modules.get(module)
    for part in qualname.split("."):
        try:
            found = object.__getattribute__(found, "__dict__").get(part)
        except AttributeError:
            return None
    return found


def _is_own(cls: type) -> bool:
    """Return whether a class belongs to the user's program, and not to a library that has a class of the same name."""
    file = _in_module(cls.__module__, "__file__")
    package = cls.__module__.partition(".")[0]
    return package not in (*sys.stdlib_module_names, "groupchat", "compat") and "-packages" not in str(file)


def _all_classes() -> Iterator[type]:
    waiting = [object]
    seen = set()
    for cls in waiting:
        for subclass in type.__subclasses__(cls):
            if id(subclass) not in seen:
                seen.add(id(subclass))
                waiting.append(subclass)
                yield subclass
