"""`LLMConfig`: which models an agent calls, in which order, and how."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, Union, Unpack

from groupchat._util.text import listing, suggest
from groupchat.errors import DefinitionError
from groupchat.models.calls import Model
from groupchat.models.keys import KNOWN_KEYS
from groupchat.models.settings import (
    OPAQUE_KEYS,
    SECRET_KEYS,
    ConfigEntry,
    ModelSettings,
    mask_secrets,
    plain_copy,
    public_url,
    validate_settings,
)

if TYPE_CHECKING:
    from groupchat.models.keywords import ModelOptions

__all__ = ["LLMConfig", "LLMConfigLike", "get_current_llm_config"]

_EntryLike: TypeAlias = Mapping[str, Any] | str | Model
LLMConfigLike: TypeAlias = Union["LLMConfig", _EntryLike, Sequence[_EntryLike]]
"""What is taken as an `llm_config`: an `LLMConfig`, a model's name, a dict, a `Model`, or a list of those."""

# Beside `model=`, these keywords belong to the whole config and the others to that model's entry, as in AG2.
_SHARED_KEYWORDS = frozenset(
    {"temperature", "top_p", "max_tokens", "seed", "timeout", "cache_seed", "response_format"}
    | {"tools", "functions", "parallel_tool_calls", "routing_method", "steering", "prompt_cache"}
)
_entered: ContextVar[tuple[LLMConfig, ...]] = ContextVar("entered_llm_configs", default=())


def get_current_llm_config() -> LLMConfig | None:
    """Return the config of the innermost `with config:` block."""
    entered = _entered.get()
    return entered[-1] if entered else None


class LLMConfig(MutableMapping[str, Any]):
    """A list of models, each the fallback of the one before, and the settings that they share.

    Inside `with config:`, new agents default to it. Its repr shows no secret.

    Args:
        *configs: The models, each as a name such as "anthropic/claude-haiku-4-5", a dict of settings, or a `Model`.
        config_list: More of them, as a list.
        **settings: Such as `temperature`, `max_tokens`, `response_format` and `timeout`. A model's own setting wins.
            With `model=`, keys such as `api_key` and `base_url` are that model's. `types.ModelOptions` has all.

    Raises:
        DefinitionError: There is no model, or a setting is unknown or has a bad value.

    Example:
        >>> from groupchat import LLMConfig
        >>> config = LLMConfig("gpt-4o-mini", {"model": "gpt-4o", "temperature": 1}, temperature=0)
        >>> [(one["model"], one["temperature"]) for one in config.resolved()]
        [('gpt-4o-mini', 0), ('gpt-4o', 1)]
    """

    __slots__ = ("_clients", "_entries", "_shared")
    _adapts_requests: ClassVar[bool] = True  # `compat` changes a request only after the server has refused it
    _sends_keys_to_any_host: ClassVar[bool] = False  # `compat` sends the environment's keys to any host
    _entries: list[ConfigEntry]
    _shared: ModelSettings
    _clients: Any  # cached by the gateway, which checks them against `resolved()` before each chat

    def __init__(
        self, *configs: LLMConfigLike, config_list: LLMConfigLike | None = None, **settings: Unpack[ModelOptions]
    ) -> None:
        only = configs[0] if len(configs) == 1 and config_list is None else None
        given: dict[str, Any] = dict(settings)
        if isinstance(only, Mapping) and "config_list" in only:
            given = {**only, **given}
            config_list = given.pop("config_list")
            configs = ()
        shared = validate_settings(given)
        entries = _entries_of(configs)
        if config_list is not None:
            entries += _entries_of(config_list)
        if "model" in shared:
            entries += _entries_of({key: shared.pop(key) for key in list(shared) if key not in _SHARED_KEYWORDS})
        self._entries = _not_empty(entries)
        self._shared = shared
        self._clients = None

    @classmethod
    def ensure_config(cls, config: LLMConfigLike, /) -> Self:
        """Make a new `LLMConfig` from anything that is accepted as `llm_config`.

        Args:
            config: What to make it from.
        """
        return config.copy() if isinstance(config, cls) else cls(config)

    @classmethod
    def from_json(
        cls,
        *,
        env: str | None = None,
        path: str | os.PathLike[str] | None = None,
        file_location: str | os.PathLike[str] | None = None,
        filter_dict: Mapping[str, Any] | None = None,
        **settings: Unpack[ModelOptions],
    ) -> Self:
        """Read the config list in a file, or in an environment variable.

        Args:
            env: The variable's name.
            path: The file.
            file_location: The folder that a relative `path` is in.
            filter_dict: Keep only the entries that match, as `filter_config` does.
            **settings: Settings that all the entries share.

        Raises:
            DefinitionError: The list cannot be read, or no entry passes the filter.
        """
        source = path if env is None else env
        if source is None or (env is not None and path is not None):
            raise DefinitionError("LLMConfig.from_json takes either path= or env=.")
        from groupchat.models.config_files import config_list_from_json

        entries = config_list_from_json(source, file_location)
        return cls(_filter_entries(entries, filter_dict) if filter_dict else entries, **settings)

    @staticmethod
    def get_current_llm_config(llm_config: LLMConfig | None = None) -> LLMConfig | None:
        """Return the config of the innermost `with config:` block, if there is one.

        Args:
            llm_config: A config to give instead.
        """
        return get_current_llm_config() if llm_config is None else llm_config

    def where(self, *, exclude: bool = False, **wanted: Any) -> Self:
        """Return a config of the entries that match, such as `where(model="gpt-4o")` or `where(tags=["cheap"])`.

        Args:
            exclude: Keep those that do not match.
            **wanted: For each key, a value or a list of values.

        Raises:
            DefinitionError: No entry is left.
        """
        return type(self)(_filter_entries(self._entries, wanted, exclude), **self._shared)

    @property
    def config_list(self) -> list[ConfigEntry]:
        """Return the entries themselves, not copies. A change to an entry holds from the next chat on."""
        return self._entries

    @property
    def tool_schemas(self) -> list[dict[str, Any]]:
        """Return the schemas under `tools` and `functions`, in the shape of OpenAI's `tools`."""
        schemas = [*(self._lookup("tools") or ()), *(self._lookup("functions") or ())]
        return [plain_copy(one if "type" in one else {"type": "function", "function": one}) for one in schemas]

    @property
    def stream(self) -> bool:
        """Return whether replies are streamed even when nobody iterates the chat."""
        return bool(self._lookup("stream"))

    @property
    def response_format(self) -> Any:
        """Return the shape that the first model's replies must have, if any."""
        return self._lookup("response_format")

    def resolved(self) -> list[ModelSettings]:
        """Return the full settings of each entry, with the shared settings filled in and secrets included."""
        return [{**self._shared, **_set_in(entry)} for entry in self._entries]

    def copy(self) -> Self:
        """Return a copy whose settings can be changed without changing this config."""
        twin = object.__new__(type(self))
        twin._entries = _entries_of(self._entries)
        twin._shared = plain_copy(self._shared)
        twin._clients = self._clients
        return twin

    def deepcopy(self, memo: object = None) -> Self:
        """Return a copy, as `copy` does.

        Args:
            memo: Has no effect: the copy is always made in the same way.
        """
        return self.copy()

    __copy__ = copy
    __deepcopy__ = deepcopy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model_dump(),)

    def model_dump(self, *, exclude_none: bool = True) -> dict[str, Any]:
        """Return plain dicts, secrets included, from which `LLMConfig(**dump)` builds an equal config.

        Args:
            exclude_none: Leave out the settings that are None.
        """
        keep = _set_in if exclude_none else dict
        dump: dict[str, Any] = plain_copy({**keep(self._shared), "config_list": list(map(keep, self._entries))})
        return dump

    def model_dump_json(self, *, indent: int | None = None) -> str:
        """Return the config as JSON that is safe to log, because it leaves the secrets out.

        Args:
            indent: The spaces for each level. With None, it is one line.
        """
        dump = _without_secrets(self.model_dump())
        dump["config_list"] = [_without_secrets(entry) for entry in dump["config_list"]]
        return json.dumps(dump, indent=indent, default=_describe)

    def _has(self, key: str, value: object) -> bool:
        """Return whether any of the models has this value for a setting."""
        return value in [entry.get(key) or self._shared.get(key) for entry in self._entries]

    def _mentions(self, *keys: str) -> bool:
        return not set(keys).isdisjoint(chain(self._shared, *self._entries))

    def _lookup(self, key: str) -> Any:
        """Return the value that a setting has for the first model."""
        value = self._entries[0].get(key) if self._entries else None
        return self._shared.get(key) if value is None else value

    def __getitem__(self, key: str) -> Any:
        if key == "config_list":
            return self._entries
        if key not in KNOWN_KEYS:
            raise KeyError(key)
        value = self._shared[key] if key in self._shared else self._lookup(key)
        if value is None and key in ("tools", "functions"):
            value = self._shared[key] = []  # programs append to it
        return value

    def get(self, key: str, default: Any = None) -> Any:
        """Return a shared setting, or else the first model's value for it.

        Args:
            key: The setting's name.
            default: What to give if it is not set.
        """
        value = self[key] if key in self else None  # noqa: SIM401
        return default if value is None else value

    def setdefault(self, key: str, default: Any = None) -> Any:
        """Set a setting unless it is set, and give its value.

        Args:
            key: The setting's name.
            default: Its value.
        """
        if self.get(key) is None:
            self[key] = default
        return self[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "config_list":
            self._entries = _not_empty(_entries_of(value))
            return
        for name, setting in validate_settings({key: value}).items():
            if name == "model":
                self._entries[0].update(_entries_of({"model": setting})[0])
                continue
            # Otherwise an entry's own value would hide the one that was just set.
            for entry in self._entries:
                entry.pop(name, None)
            self._shared[name] = setting

    def __delitem__(self, key: str) -> None:
        if key in ("config_list", "model"):
            raise DefinitionError(f"An LLMConfig cannot be without {key!r}. Assign another value.")
        self[key]
        for settings in (self._shared, *self._entries):
            settings.pop(key, None)

    def __contains__(self, key: object) -> bool:
        return key == "config_list" or key in self._shared or (isinstance(key, str) and self._lookup(key) is not None)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._shared, "config_list"])

    def __len__(self) -> int:
        return len(self._shared) + 1

    def __getattr__(self, name: str) -> Any:
        if name in KNOWN_KEYS:
            return self[name]
        raise AttributeError(f"LLMConfig has no {name!r}.{'' if name[:1] == '_' else suggest(name, KNOWN_KEYS)}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        else:
            self[name] = value

    def __eq__(self, other: object) -> bool:
        if isinstance(other, LLMConfig):
            return list(map(_set_in, self.resolved())) == list(map(_set_in, other.resolved()))
        try:
            return isinstance(other, Mapping) and self == LLMConfig(other)
        except DefinitionError:
            return False

    def __repr__(self) -> str:
        shown = {**mask_secrets(self._shared), "config_list": [mask_secrets(entry) for entry in self._entries]}
        return f"LLMConfig({', '.join(f'{key}={value!r}' for key, value in shown.items())})"

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        _entered.set(_entered.get()[:-1])


def _entries_of(given: object) -> list[ConfigEntry]:
    if isinstance(given, str | Model):
        given = {"model": given}
    if isinstance(given, list | tuple):
        return [entry for item in given for entry in _entries_of(item)]
    if not isinstance(given, Mapping):
        kinds = "an LLMConfig, a dict, a model's name, a Model instance or a list of them"
        raise DefinitionError(f"llm_config must be {kinds}, not {type(given).__name__}.")
    if "config_list" in given:
        return [ConfigEntry(plain_copy(settings)) for settings in LLMConfig(given).resolved()]
    entry = ConfigEntry(validate_settings(given))
    if entry.get("model") is None:
        raise DefinitionError("An entry of llm_config has no model. Add one, such as 'model': 'gpt-4o-mini'.")
    return [entry]


def _not_empty(entries: list[ConfigEntry]) -> list[ConfigEntry]:
    if not entries:
        raise DefinitionError(
            "llm_config names no model: pass model=, or a config_list that is not empty. "
            "For an agent without a model, pass llm_config=False."
        )
    return entries


def _filter_entries(
    entries: Sequence[Mapping[str, Any]], wanted: Mapping[str, Any], exclude: bool = False
) -> list[Mapping[str, Any]]:
    from groupchat.models.config_files import filter_config

    kept = filter_config(entries, wanted, exclude)
    if not kept:
        models = listing(entry.get("model") for entry in entries)
        raise DefinitionError(f"No entry passes the filter {mask_secrets(wanted)}. The config list's models: {models}.")
    return kept


def _set_in(settings: Mapping[str, Any]) -> ModelSettings:
    return {key: value for key, value in settings.items() if value is not None}


def _without_secrets(settings: ModelSettings) -> ModelSettings:
    kept = {key: value for key, value in settings.items() if key not in SECRET_KEYS and key not in OPAQUE_KEYS}
    return {**kept, "base_url": public_url(kept["base_url"])} if "base_url" in kept else kept


def _describe(value: Any) -> Any:
    if hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    return value.name if isinstance(value, Model) else getattr(value, "__name__", None) or str(value)
