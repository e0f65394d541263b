"""Prices and context windows. What is not known is None, never 0."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from groupchat.models.calls import Model, TokenUse
from groupchat.models.catalog import facts_about
from groupchat.models.config import LLMConfig
from groupchat.models.settings import ModelSettings
from groupchat.providers.model_names import label_of

_ON_OWN_MACHINE = ("ollama/", "lm_studio/", "llamafile/")
_PROMPT = "input_cost_per_token"
_CACHE_WRITE = "cache_creation_input_token_cost"


class _Rates(NamedTuple):
    """Dollars for one token of each kind."""

    prompt: float
    completion: float
    cache_read: float
    cache_write: float
    long_cache_write: float

    def total(self, use: TokenUse) -> float:
        fresh = use.prompt_tokens - use.cached_prompt_tokens - use.cache_write_tokens
        return (
            fresh * self.prompt
            + use.completion_tokens * self.completion
            + use.cached_prompt_tokens * self.cache_read
            + (use.cache_write_tokens - use.long_cache_write_tokens) * self.cache_write
            + use.long_cache_write_tokens * self.long_cache_write
        )


def cost_of(use: TokenUse) -> float | None:
    """Return what one call cost, in dollars, or None if that is not known."""
    if use.from_cache:
        return 0.0
    if use.cost is not None:
        return use.cost
    rates = _rates(use) if use.reported else None
    return None if rates is None else rates.total(use)


def cost_at(price: Sequence[float], use: TokenUse) -> float | None:
    """Return what one call cost at a config's `price`, which is per 1,000 tokens."""
    if not use.reported and any(price):
        return None
    cache_read = price[2] if len(price) > 2 else price[0]
    cache_write = price[3] if len(price) > 3 else price[0]
    return _Rates(price[0], price[1], cache_read, cache_write, cache_write).total(use) / 1000


def unpriced_models(config: LLMConfig) -> list[str]:
    """List the models of `config` that have no known price. A `Model` reports its own cost, and is never listed."""
    remote = [entry for entry in _entries(config) if "price" not in entry and not isinstance(entry["model"], Model)]
    return [label for label in dict.fromkeys(map(label_of, remote)) if _rates(TokenUse(label)) is None]


def context_window(config: LLMConfig) -> int | None:
    """Return the smallest known window among the models of `config`, in tokens."""
    return min(filter(None, map(_window, _entries(config))), default=None)


def _entries(config: LLMConfig) -> list[ModelSettings]:
    return [{key: value for key, value in entry.items() if value is not None} for entry in config.resolved()]


def _window(entry: ModelSettings) -> int | None:
    window = entry.get("context_window") or entry.get("num_ctx")
    if not window and not isinstance(entry["model"], Model):
        window = facts_about(label_of(entry)).get("max_input_tokens")
    return int(window) if isinstance(window, int | float) else None


def _rates(use: TokenUse) -> _Rates | None:
    row = facts_about(use.model)
    for step in row.get("tiered_pricing") or ():
        if "range" in step and (use.prompt_tokens > step["range"][0] or step["range"][0] == 0):
            row = {**row, **step}
    size = _size_suffix(row, use.prompt_tokens)
    tier = f"_{use.service_tier}" if use.service_tier else ""

    def rate(column: str) -> Any:
        """Look up a rate, preferring the column for this prompt's size and service tier."""
        names = (column + size + tier, column + size, column + tier, column)
        return next((row[name] for name in names if row.get(name) is not None), None)

    prompt = rate(_PROMPT)
    completion = rate("output_cost_per_token")
    if prompt is None or completion is None:
        return None
    # The table also has 0 for models that are paid for in some other way.
    if not prompt and not completion and not use.model.startswith(_ON_OWN_MACHINE):
        return None
    read = rate("cache_read_input_token_cost")
    write = rate(_CACHE_WRITE) or prompt
    long_write = rate(f"{_CACHE_WRITE}_above_1hr") or rate(f"{_CACHE_WRITE}_above_12hr") or write
    rates = _Rates(prompt, completion, prompt if read is None else read, write, long_write)
    return _apply_surcharges(rates, row, use.service_tier) if use.service_tier else rates


def _apply_surcharges(rates: _Rates, row: Mapping[str, Any], tiers: str) -> _Rates:
    """Multiply every rate by the factor of each of Anthropic's tiers, such as "fast+us"."""
    factors = row.get("provider_specific_entry") or {}
    factor = math.prod(factors.get(tier, 1) for tier in tiers.split("+"))
    return _Rates(*(rate * factor for rate in rates))


def _size_suffix(row: Mapping[str, Any], prompt_tokens: int) -> str:
    """Return the ending of the price columns for a prompt of this size, such as "_above_200k_tokens"."""
    sizes = [column.removeprefix(f"{_PROMPT}_above_").removesuffix("k_tokens") for column in row]
    passed = [int(size) for size in sizes if size.isdigit() and prompt_tokens > int(size) * 1000]
    return f"_above_{max(passed)}k_tokens" if passed else ""
