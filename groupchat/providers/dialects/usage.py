"""Token counts, as OpenAI's two protocols and Anthropic's report them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from groupchat.models.calls import TokenUse

_NUMBER = (int, float)
_CACHE_KEYS = (
    "prompt_tokens_details",
    "input_tokens_details",
    "prompt_cache_hit_tokens",
    "cache_creation_input_tokens",
)
_STANDARD_TIERS = ("default", "standard", "auto", "on_demand", "global", "not_available")


def openai_use(model: str, usage: Any, service_tier: Any = None) -> TokenUse:
    if not isinstance(usage, dict):
        return TokenUse(model, reported=False)
    prompt = _count(usage.get("prompt_tokens") or usage.get("input_tokens"))
    completion = _count(usage.get("completion_tokens") or usage.get("output_tokens"))
    if not prompt and not completion:
        return TokenUse(model, reported=False)
    # Some servers count reasoning tokens, which are paid for as output, only in the total.
    completion = max(completion, _count(usage.get("total_tokens")) - prompt)
    use = TokenUse(model, prompt, completion)
    if not usage.keys().isdisjoint(_CACHE_KEYS):
        _read_cache_use(use, usage)
    cost = usage.get("cost")
    if isinstance(cost, _NUMBER) and 0 < cost < math.inf:
        use.cost = float(cost)
    use.service_tier = _tier(service_tier)
    return use


def _read_cache_use(use: TokenUse, usage: Mapping[str, Any]) -> None:
    details = _object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    read = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    use.cached_prompt_tokens = min(_count(read), use.prompt_tokens)
    if written := details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"):
        use.cache_write_tokens = min(_count(written), use.prompt_tokens - use.cached_prompt_tokens)
        by_lifetime = _object(details.get("cache_write_tokens_details") or details.get("cache_creation_token_details"))
        long = by_lifetime.get("ttl_12h_tokens") or by_lifetime.get("ephemeral_1h_input_tokens")
        use.long_cache_write_tokens = min(_count(long), use.cache_write_tokens)


def anthropic_use(model: str, usage: Any) -> TokenUse:
    usage = _object(usage)
    read = _count(usage.get("cache_read_input_tokens"))
    written = _count(usage.get("cache_creation_input_tokens"))
    prompt = _count(usage.get("input_tokens")) + read + written  # it counts the three apart
    completion = _count(usage.get("output_tokens"))
    use = TokenUse(model, prompt, completion, read, reported=bool(prompt or completion), cache_write_tokens=written)
    if written:
        long = _object(usage.get("cache_creation")).get("ephemeral_1h_input_tokens")
        use.long_cache_write_tokens = min(_count(long), written)
    # Its fast mode and its choice of region have prices of their own.
    tiers = [_tier(usage.get(key)) for key in ("service_tier", "speed", "inference_geo")]
    use.service_tier = "+".join(filter(None, tiers)) or None
    return use


def read_model_name(body: Mapping[str, Any]) -> str | None:
    """Return the name of the model that answered, which a router or an alias may have picked."""
    name = body.get("model")
    return name[:200] if name and isinstance(name, str) else None


def _tier(name: Any) -> str | None:
    return name if isinstance(name, str) and name not in _STANDARD_TIERS else None


def _count(value: Any) -> int:
    return int(value) if isinstance(value, _NUMBER) and 0 < value < 1e12 else 0


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
