"""What is known of each model: prices, sizes and abilities, from the table that ships with LiteLLM.

The file is read without importing LiteLLM, which takes seconds. It is no public part of that package, so it is checked.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from groupchat._util.regexes import late_regex
from groupchat.errors import GroupChatError

_FILE = "model_prices_and_context_window_backup.json"
# A table in which no row has one of these has changed its layout, and would give wrong answers in silence.
_COLUMNS: dict[str, type | tuple[type, ...]] = {
    "litellm_provider": str,
    "input_cost_per_token": (int, float),
    "output_cost_per_token": (int, float),
    "cache_read_input_token_cost": (int, float),
    "cache_creation_input_token_cost": (int, float),
    "input_cost_per_token_priority": (int, float),
    "max_input_tokens": int,
    "max_output_tokens": int,
    "supports_vision": bool,
    "supports_adaptive_thinking": bool,
}
_SMALL_BILLIONS = 10
_SMALL_FAMILIES = late_regex(r"smollm|tinyllama|phi-?[34](\.5)?-mini|(^|/)(llama3\.2|phi3(\.5)?)(:latest)?$")
_LARGE_FAMILIES = late_regex(r"gpt-?[45]|claude")  # a deployment's own name may end in something like "-2b"


@lru_cache(maxsize=1024)
def is_small(model: str) -> bool:
    """Whether a model's name gives it fewer than ten billion parameters, as "qwen3:4b" and "SmolLM2-135M" do."""
    name = model.lower()
    if _LARGE_FAMILIES.match(name.rpartition("/")[2].removeprefix("ft:")):
        return False
    size = re.search(r"(?<![a-z\d.])e?(\d+(?:\.\d+)?)b(?![a-z\d])|(?<![a-z\d.])\d{2,3}m(?![a-z\d])", name)
    if size is None:
        return bool(_SMALL_FAMILIES.search(name))
    return size[1] is None or float(size[1]) < _SMALL_BILLIONS


@lru_cache(maxsize=1024)
def facts_about(model: str) -> Mapping[str, Any]:
    """The row of a model such as "gpt-4o" or "anthropic/claude-haiku-4-5". It is empty for an unknown one."""
    table = _load_rows()
    model = model.replace("/responses/", "/", 1)  # which names a protocol
    if model.startswith("ft:"):
        model = ":".join(model.split(":")[:2])  # the rest names the owner and the job
    row: dict[str, Any] = json.loads(table.get(model, "{}"))
    if "litellm_provider" in row:
        return row
    provider, _, name = model.partition("/")
    row = json.loads(table.get(name, "{}"))
    # A bare name's row holds its maker's price, which is not what another provider charges.
    return row if str(row.get("litellm_provider")).startswith(provider) else {}


@cache
def _load_rows() -> dict[str, bytes]:
    """Read the table once, and keep each row as JSON text, which takes a fifth of the memory of its objects."""
    return {name: to_json(row) for name, row in _read_table().items()}


def _read_table() -> dict[str, Any]:
    spec = find_spec("litellm")
    if spec is None or spec.origin is None:
        raise _unusable("LiteLLM is not installed")
    path = Path(spec.origin).with_name(_FILE)
    try:
        table = from_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise _unusable(f"{path} cannot be read ({error})") from None
    if not isinstance(table, dict) or not all(isinstance(row, dict) for row in table.values()):
        raise _unusable(f"{path} is not an object with a row for each model")
    for column, kind in _COLUMNS.items():
        if not any(isinstance(row.get(column), kind) for row in table.values()):
            raise _unusable(f"{path} has no column {column!r}")
    return table


def _unusable(cause: str) -> GroupChatError:
    return GroupChatError(
        f"Prices and sizes of models come from LiteLLM's table, but {cause}. "
        "Install groupchat again, so that it gets a version of LiteLLM that it was made for."
    )
