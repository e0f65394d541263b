"""Config lists that are made from keys, key files and `.env` files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from compat.notices import warn_once
from groupchat import DefinitionError, filter_config
from groupchat._util.text import encoding_of

Entries = list[dict[str, Any]]

_DEFAULT_MODELS = ("gpt-4", "gpt-3.5-turbo")
_AZURE_VERSION = "2024-02-01"


def get_config_list(
    api_keys: Sequence[str],
    base_urls: Sequence[str] | None = None,
    api_type: str | None = None,
    api_version: str | None = None,
) -> Entries:
    """Return an entry for each key that is not blank."""
    if base_urls is not None and len(base_urls) != len(api_keys):
        raise DefinitionError(f"There are {len(api_keys)} keys and {len(base_urls)} base URLs. Give one for each key.")
    entries = []
    for key, url in zip(api_keys, base_urls or [""] * len(api_keys), strict=True):
        if key.strip():
            given = {"api_key": key.strip(), "base_url": url.strip(), "api_type": api_type, "api_version": api_version}
            entries.append({name: value for name, value in given.items() if value})
    return entries


def config_list_openai_aoai(
    key_file_path: str | None = ".",
    openai_api_key_file: str | None = "key_openai.txt",
    aoai_api_key_file: str | None = "key_aoai.txt",
    openai_api_base_file: str | None = "base_openai.txt",
    aoai_api_base_file: str | None = "base_aoai.txt",
    exclude: str | None = None,
) -> Entries:
    """Return OpenAI's entries and then Azure's.

    Each line of a key file is one key. If the file is missing, its environment variable is read instead.
    """

    def lines(file: str | None, variable: str) -> list[str]:
        path = Path(key_file_path, file) if key_file_path is not None and file else None
        text = saved_text(path) if path and path.is_file() else os.environ.get(variable, "")
        return [line.strip() for line in text.splitlines() if line.strip()]

    entries = []
    if exclude != "openai" and (keys := lines(openai_api_key_file, "OPENAI_API_KEY")):
        entries += get_config_list(keys, lines(openai_api_base_file, "OPENAI_API_BASE") or None)
    if exclude != "aoai" and (keys := lines(aoai_api_key_file, "AZURE_OPENAI_API_KEY")):
        urls = lines(aoai_api_base_file, "AZURE_OPENAI_API_BASE") or None
        entries += get_config_list(keys, urls, "azure", _AZURE_VERSION)
    return entries


def config_list_from_models(
    key_file_path: str | None = ".",
    openai_api_key_file: str | None = "key_openai.txt",
    aoai_api_key_file: str | None = "key_aoai.txt",
    aoai_api_base_file: str | None = "base_aoai.txt",
    exclude: str | None = None,
    model_list: Sequence[str] | None = None,
) -> Entries:
    entries = config_list_openai_aoai(
        key_file_path, openai_api_key_file, aoai_api_key_file, aoai_api_base_file=aoai_api_base_file, exclude=exclude
    )
    return [{**entry, "model": model} for model in model_list for entry in entries] if model_list else entries


def config_list_gpt4_gpt35(*files: Any, **options: Any) -> Entries:
    return config_list_from_models(*files, **{**options, "model_list": _DEFAULT_MODELS})


def config_list_from_dotenv(
    dotenv_file_path: str | os.PathLike[str] | None = None,
    model_api_key_map: Mapping[str, Any] | None = None,
    filter_dict: Mapping[str, Any] | None = None,
) -> Entries:
    """Load a `.env` file into the environment, and return an entry for each model that has a key.

    `model_api_key_map` gives each model the name of its key's variable, or a dict of settings.
    """
    _load_dotenv(dotenv_file_path)
    models = dict(model_api_key_map or {})
    for model in _DEFAULT_MODELS:
        models.setdefault(model, "OPENAI_API_KEY")
    entries = []
    for model, given in models.items():
        settings = {"api_key_env_var": given} if isinstance(given, str) else dict(given)
        key = _variable(settings.pop("api_key_env_var", "OPENAI_API_KEY"), "").strip()
        if key:
            # A setting may be the name of the variable that holds it.
            filled = {name: _variable(str(value), value) for name, value in settings.items() if value}
            entries.append({"api_key": key, **filled, "model": model})
    return [dict(entry) for entry in filter_config(entries, filter_dict)] if filter_dict else entries


def _load_dotenv(given: str | os.PathLike[str] | None) -> None:
    from io import StringIO

    from dotenv import find_dotenv, load_dotenv

    path = Path(given or find_dotenv(usecwd=True))
    if path.is_file():
        load_dotenv(stream=StringIO(_fit_for_environment(saved_text(path))))
    elif given:
        warn_once(f"There is no file {path}, so only the environment's own variables are read.")


def _fit_for_environment(text: str) -> str:
    """Make text storable in the environment. If the locale cannot encode it, pass its UTF-8 bytes, as a shell would."""
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode().decode("ascii", "surrogateescape")
    return text


def _variable(name: str, default: Any) -> Any:
    """Read an environment variable. Decode it as UTF-8 if it is valid as that, whatever the locale."""
    value = os.environ.get(_fit_for_environment(name))
    if value is None:
        return default
    try:
        return os.fsencode(value).decode()
    except UnicodeDecodeError:
        return value


def saved_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise DefinitionError(f"{path} is not text. Save it as UTF-8.") from None
