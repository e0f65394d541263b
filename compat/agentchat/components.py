"""`dump_component` and `load_component`: an agent, a team or a part of one as JSON data.

A component's config is the arguments that it was built with, so each object notes those. Loading imports nothing and
runs no code from the config: a provider is one of our classes, or one that the program has already defined.
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from pydantic import BaseModel, SecretStr, TypeAdapter

from compat.agentchat.copies import Shared
from compat.notices import warn_once
from compat.placeholders import unsupported

T = TypeVar("T")

_MASK = str(SecretStr("any"))


class ComponentModel(BaseModel):
    provider: str
    component_type: str | None = None
    version: int | None = None
    component_version: int | None = None
    description: str | None = None
    label: str | None = None
    config: dict[str, Any]


class Component(Generic[T]):
    """Marks a program's class as having a `_to_config`, a `_from_config` and a `component_config_schema`."""


@dataclass(repr=False)  # they may hold a key
class _Arguments(Shared):
    positional: tuple[Any, ...]
    named: dict[str, Any]


class ComponentBase(Generic[T]):
    component_type: ClassVar[str | None] = None
    component_version: ClassVar[int] = 1
    component_label: ClassVar[str | None] = None
    component_description: ClassVar[str | None] = None
    component_provider_override: ClassVar[str | None] = None
    _original_module: ClassVar[str | None] = None  # where the original has the class. None if it has no config here.
    _config_types: ClassVar[Mapping[str, Any]] = {}  # the arguments that are neither plain data nor components
    _built_with: _Arguments

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_built_with"] = _Arguments(positional, named)
        return made

    def dump_component(self) -> ComponentModel:
        """Return the config that builds this object anew. It has no history, and as JSON no key."""
        kind: Any = type(self)
        if (provider := _provider_of(kind)) is None:
            raise unsupported(f"{kind.__name__}.dump_component")
        if hasattr(kind, "_to_config"):
            config = kind._to_config(self).model_dump(exclude_none=True)
        else:
            config = {key: _write(value, key) for key, value in self._config().items()}
        return ComponentModel(
            provider=provider,
            component_type=self.component_type,
            version=self.component_version,
            component_version=self.component_version,
            description=self.component_description,
            label=self.component_label or kind.__name__,
            config={key: value for key, value in config.items() if value is not None or key == "system_message"},
        )

    @classmethod
    def load_component(cls, model: ComponentModel | Mapping[str, Any], expected: type | None = None) -> Any:
        """Build what a config describes, be it ours or the original's."""
        given = ComponentModel.model_validate(model)
        kind = _class_of(given.provider)
        if not issubclass(kind, expected or cls):
            raise TypeError(f"The config is that of a {kind.__name__}, not of a {(expected or cls).__name__}.")
        if hasattr(kind, "_from_config"):
            return kind._from_config(kind.component_config_schema.model_validate(given.config))
        config = {key: _read(value, key) for key, value in given.config.items()}
        for key in config.keys() & kind._config_types.keys():
            config[key] = TypeAdapter(kind._config_types[key] | None).validate_python(config[key])
        return kind._build(config)

    def _config(self) -> dict[str, Any]:
        """Return the constructor's arguments by name, with their defaults."""
        signature = inspect.signature(type(self).__init__)
        bound = signature.bind(self, *self._built_with.positional, **self._built_with.named)
        bound.apply_defaults()
        config: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            config |= value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return config

    @classmethod
    def _build(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def _provider_of(kind: type[ComponentBase[Any]]) -> str | None:
    if kind.__module__.startswith("compat."):
        return kind._original_module and f"{kind._original_module}.{kind.__name__}"
    return kind.component_provider_override or f"{kind.__module__}.{kind.__qualname__}"


def _class_of(provider: str) -> Any:
    named = {_provider_of(kind): kind for kind in _subclasses(ComponentBase)}
    if provider in named:
        return named[provider]
    # The original takes short names too, such as "openai_chat_completion_client", and paths of private modules.
    short = provider.rpartition(".")[2].replace("_", "").lower()
    if provider.startswith("autogen_") or "." not in provider:
        for name, kind in named.items():
            if name and name.startswith("autogen_") and kind.__name__.lower() == short:
                return kind
        raise unsupported(f"load_component for {provider}")
    raise ValueError(f"No component is called {provider!r}. Import its module before you load the config.")


def _subclasses(kind: Any) -> Iterator[Any]:
    for one in kind.__subclasses__():
        yield one
        yield from _subclasses(one)


def _write(value: Any, key: str) -> Any:
    match value:
        case ComponentBase():
            return value.dump_component().model_dump(exclude_none=True)
        case BaseModel():
            return value.model_dump(mode="json")
        case str() if key.endswith(("api_key", "_token", "headers")):
            return SecretStr(value)
        case Mapping():
            return {name: _write(item, key if key.endswith("headers") else name) for name, item in value.items()}
        case list() | tuple():
            return [_write(item, key) for item in value]
        case None | str() | int() | float() | SecretStr():
            return value
    warn_once(f"dump_component leaves out {key}, which is no JSON data. Give it again to what you load.")
    return None


def _read(value: Any, key: str) -> Any:
    match value:
        case {"provider": str(), "config": dict()} | ComponentModel():
            return ComponentBase.load_component(value)
        case dict():
            return {name: _read(item, name) for name, item in value.items()}
        case list():
            return [_read(item, key) for item in value]
        case SecretStr():
            return value.get_secret_value()
    if value == _MASK:
        warn_once(f"The config's {key} is masked, as JSON never holds a key. Put the real one in, or take it out.")
    return value
