"""Config lists in files and environment variables."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from groupchat._util.text import encoding_of
from groupchat.errors import DefinitionError
from groupchat.models.settings import ConfigEntry, canonical

MAX_CONFIG_BYTES = 10_000_000

_Entry = TypeVar("_Entry", bound=Mapping[str, Any])
_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_STRING + r"|(?://|#)[^\n]*")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*+[\]}])")


class _ConfigNotFoundError(DefinitionError, FileNotFoundError):
    """AG2 raises FileNotFoundError here, and programs catch it."""


def config_list_from_json(
    env_or_file: str | os.PathLike[str],
    file_location: str | os.PathLike[str] | None = "",
    filter_dict: Mapping[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """Read a list of models' settings from JSON, which may have comments.

    Args:
        env_or_file: The name of a variable that holds the JSON or a path, or else the name of a file.
        file_location: The folder that the file is in.
        filter_dict: For each key, a value or a list of values. An entry matches when it shares one.

    Raises:
        DefinitionError: It is not a valid list. Where there is no such variable or file, that error is also a
            `FileNotFoundError`.
    """
    name = os.fspath(env_or_file)
    value = os.environ.get(name, "").strip()
    if value and not os.path.isfile(value):
        source = f"The variable {name}"
        if not value.lstrip("\ufeff").startswith(("[", "{", "//", "#")):
            raise _ConfigNotFoundError(f"{source} holds neither a JSON list nor the path of a file that exists.")
        entries = _parse(value.encode(errors="replace"), source)
    else:
        path = Path(value) if value else Path(file_location or "", Path(name).expanduser())
        entries = _parse(_read(path, name), str(path))
    return filter_config(entries, filter_dict)


def filter_config(
    config_list: Iterable[_Entry], filter_dict: Mapping[str, Any] | None, exclude: bool = False
) -> list[_Entry]:
    """Return the entries of a config list that match every key of a filter.

    Args:
        config_list: The entries.
        filter_dict: For each key, a value or a list of values. An entry matches when it shares one.
        exclude: Give those that match no key instead.
    """
    wanted = (filter_dict or {}).items()
    return [entry for entry in config_list if all(_matches(entry, key, value) != exclude for key, value in wanted)]


def _matches(entry: Mapping[str, Any], key: str, wanted: object) -> bool:
    key = canonical(key)
    found = next((value for written, value in entry.items() if canonical(written) == key), None)
    if found is None and key == "api_type" and "openai" in _several(wanted):
        return True
    return any(value in _several(wanted) for value in _several(found))


def _several(value: object) -> list[object]:
    return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]


def _read(path: Path, name: str) -> bytes:
    if name.lstrip().startswith(("[", "{")) and not os.path.exists(path):
        raise _ConfigNotFoundError("Pass the name of a file or variable, not JSON text. For text, use json.loads.")
    try:
        with path.open("rb") as file:
            return file.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        problem = f"There is no environment variable {name!r} and no file {str(path.absolute())!r}. Create either."
        raise _ConfigNotFoundError(problem) from None
    except OSError as error:
        raise DefinitionError(f"The config list {str(path)!r} cannot be read: {error.strerror}.") from None


def _parse(data: bytes, source: str) -> list[dict[str, Any]]:
    if len(data) > MAX_CONFIG_BYTES:
        raise DefinitionError(f"{source} is over {MAX_CONFIG_BYTES:,} bytes, too large for a config list.")
    # The errors are raised outside the handlers, because the decoder's own hold the whole text, keys included.
    try:
        return _entries(json.loads(_without_extras(data.decode(encoding_of(data)))), source)
    except UnicodeDecodeError:
        problem = "is not text. Save it as UTF-8"
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        problem = f"is not valid JSON: {error.msg} ({where})" if error.doc.strip() else "is empty"
    except RecursionError:
        problem = "is nested too deeply for a config list"
    raise DefinitionError(f"{source} {problem}.")


def _without_extras(text: str) -> str:
    """Blank out comments, which AG2's sample file has, and trailing commas. Every position stays as it was."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = extra.sub(lambda found: found[1] or " " * len(found[0]), text)
    return text


def _entries(document: object, source: str) -> list[dict[str, Any]]:
    shared: dict[str, Any] = {}
    if isinstance(document, dict) and "config_list" in document:
        shared = document
        document = shared.pop("config_list")
    entries = [document] if isinstance(document, dict) else document
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise DefinitionError(f'{source} must hold a list of objects, such as [{{"model": "gpt-4o-mini"}}].')
    return [ConfigEntry({**shared, **entry}) for entry in entries if entry]
