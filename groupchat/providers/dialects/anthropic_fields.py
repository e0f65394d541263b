"""A config's settings as the fields of a request to Anthropic."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from groupchat.providers.dialects.failures import cannot_take
from groupchat.providers.dialects.schemas import DEFINITIONS, is_of_type

SENDABLE = frozenset(
    {"temperature", "top_p", "top_k", "stop", "max_tokens", "max_completion_tokens", "reasoning_effort", "thinking"}
    | {"tool_choice", "parallel_tool_calls", "response_format", "user"}
)

_UNKNOWN_MODELS_MAX_TOKENS = 16_384
_VERSION = re.compile(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_FIRST_WITHOUT_BUDGETS = (4, 7)
_LEAST_BUDGET = 1024
_LEAST_TOP_P_WHILE_THINKING = 0.95
_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16_384}
_TOOL_CHOICES = {"auto": "auto", "none": "none", "required": "any", "any": "any"}
_SCHEMA_KEYS = ("type", "title", "description", "enum", "const", "required", "$ref")
_STRING_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid")


class _CannotEnforceError(Exception):
    """A schema that Anthropic's structured output has no way to say."""


def output_limit(given: Mapping[str, Any], facts: Mapping[str, Any]) -> int:
    """Return the request's `max_tokens`, which Anthropic requires."""
    limit = given.get("max_completion_tokens") or given.get("max_tokens") or facts.get("max_output_tokens")
    return limit or _UNKNOWN_MODELS_MAX_TOKENS


def refuses_budgets(model: str, facts: Mapping[str, Any]) -> bool:
    """Return whether a model wants an effort in place of a thinking budget. One that the catalog lacks goes by name."""
    if facts:
        return bool(facts.get("supports_adaptive_thinking") and not facts.get("supports_legacy_thinking"))
    version = _VERSION.search(model)
    return version is not None and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITHOUT_BUDGETS


def anthropic_fields(given: Mapping[str, Any], facts: Mapping[str, Any], needs_effort: bool) -> dict[str, Any]:
    """Translate OpenAI's request fields into Anthropic's. `facts` is the model's row in the catalog."""
    fields: dict[str, Any] = {"max_tokens": output_limit(given, facts)}
    for key in ("temperature", "top_p", "top_k"):
        if key in given and facts.get("supports_sampling_params") is False and (key, given[key]) != ("temperature", 1):
            raise cannot_take(f"this model takes no {key}. Remove it from llm_config")
        fields[key] = given.get(key)
    if stop := given.get("stop"):
        fields["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "user" in given:
        fields["metadata"] = {"user_id": given["user"]}
    fields["tool_choice"] = _tool_choice(given, facts)
    fields |= _build_thinking(given, facts, fields["max_tokens"], needs_effort)
    if facts:  # other servers that speak this protocol have rules of their own
        _check_claude_rules(fields)
    return fields


def _check_claude_rules(fields: Mapping[str, Any]) -> None:
    thinking = fields["thinking"] or {}
    if not all(str(one).strip() for one in fields.get("stop_sequences", ())):
        raise cannot_take("this model takes no stop sequence that is all white space. Remove it from llm_config")
    if fields["temperature"] is not None and fields["top_p"] is not None:
        raise cannot_take("this model takes temperature or top_p, but not both. Remove one from llm_config")
    if thinking.get("type") not in ("enabled", "adaptive"):
        return
    is_refused = {
        "temperature but 1": fields["temperature"] not in (None, 1),
        "top_k": fields["top_k"] is not None,
        "top_p under 0.95": fields["top_p"] is not None and fields["top_p"] < _LEAST_TOP_P_WHILE_THINKING,
        "forced tool_choice": thinking["type"] == "enabled" and _is_forced(fields["tool_choice"] or {}),
    }
    for setting, applies in is_refused.items():
        if applies:
            advice = "Remove that from llm_config, or reasoning_effort and thinking_budget"
            raise cannot_take(f"while it thinks, this model takes no {setting}. {advice}")
    if thinking.get("budget_tokens", _LEAST_BUDGET) < _LEAST_BUDGET:
        raise cannot_take(f"the thinking budget must be 0, or at least {_LEAST_BUDGET}")


def _is_forced(tool_choice: Mapping[str, Any]) -> bool:
    return tool_choice.get("type") in ("any", "tool")


def _tool_choice(given: Mapping[str, Any], facts: Mapping[str, Any]) -> dict[str, Any] | None:
    one_at_a_time = given.get("parallel_tool_calls") is False
    choice: dict[str, Any]
    match given.get("tool_choice", "auto" if one_at_a_time else None):
        case None:
            return None
        case str(word) if word in _TOOL_CHOICES:
            choice = {"type": _TOOL_CHOICES[word]}
        case str(name) | {"function": {"name": name}}:
            choice = {"type": "tool", "name": name}
        case in_its_own_shape:
            choice = dict(in_its_own_shape)
    if _is_forced(choice) and facts.get("supports_forced_tool_use") is False:
        raise cannot_take("this model cannot be made to call a tool. Remove tool_choice from llm_config")
    if one_at_a_time and choice.get("type") != "none":
        choice["disable_parallel_tool_use"] = True
    return choice


def _build_thinking(
    given: Mapping[str, Any], facts: Mapping[str, Any], max_tokens: int, needs_effort: bool
) -> dict[str, Any]:
    """Return the fields for thinking. Older models take a budget of tokens, and newer ones an effort."""
    thinking = given.get("thinking")
    effort = given.get("reasoning_effort")
    is_adaptive = needs_effort or facts.get("supports_adaptive_thinking", not facts)
    budget = thinking.get("budget_tokens") if thinking else None
    if budget and needs_effort:
        thinking = None
        effort = effort or next((name for name in ("low", "medium") if budget <= _BUDGETS[name]), "high")
    elif budget and budget >= max_tokens:
        raise cannot_take(f"max_tokens includes thinking, so it must be over the thinking budget of {budget}")
    if effort == "none" or (effort is None and thinking == {"type": "disabled"}):
        return {"thinking": _least_thinking(facts)}
    if effort is None:
        return {"thinking": thinking}
    if effort not in _BUDGETS:
        raise cannot_take(f"reasoning_effort must be 'none' or one of {list(_BUDGETS)}, not {effort!r}")
    if is_adaptive:
        return {
            "thinking": thinking or {"type": "adaptive", "display": "summarized"},
            "output_config": {"effort": "low" if effort == "minimal" else effort},
        }
    if max_tokens <= _LEAST_BUDGET:
        raise cannot_take(f"max_tokens includes thinking, so with reasoning_effort it must be over {_LEAST_BUDGET}")
    leaving_room_to_answer = max(_LEAST_BUDGET, min(_BUDGETS[effort], max_tokens // 2))
    return {"thinking": thinking or {"type": "enabled", "budget_tokens": leaving_room_to_answer}}


def _least_thinking(facts: Mapping[str, Any]) -> dict[str, Any]:
    if facts.get("supports_between_tools_thinking"):
        return {"type": "between_tools"}
    if facts.get("thinking_always_on"):
        raise cannot_take("this model always thinks. For the least of that, set reasoning_effort to 'low'")
    return {"type": "disabled"}


def output_format(schema: Any, facts: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the format for structured output, or None if the model cannot be held to this schema."""
    if facts and not facts.get("supports_native_structured_output"):
        return None
    try:
        return {"type": "json_schema", "schema": _make_enforceable(schema)}
    except _CannotEnforceError:
        return None


def _make_enforceable(schema: Any) -> dict[str, Any]:
    """Rewrite a schema for Anthropic: close its objects, and move bounds and patterns into descriptions."""
    if not isinstance(schema, dict) or not schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"}:
        raise _CannotEnforceError
    kept: dict[str, Any] = {}
    described = {}
    for key, value in schema.items():
        if key in ("properties", *DEFINITIONS):
            kept[key] = {name: _make_enforceable(inner) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf"):
            kept["allOf" if key == "allOf" else "anyOf"] = [_make_enforceable(inner) for inner in value]
        elif key == "items":
            kept[key] = _make_enforceable(value)
        elif key in _SCHEMA_KEYS or (key == "format" and value in _STRING_FORMATS):
            kept[key] = value
        elif key != "additionalProperties":
            described[key] = value
    if "enum" in schema and isinstance(schema.get("type"), list):
        del kept["type"]  # it checks each value against the list as a whole, and finds no match
    if is_of_type(schema, "object"):
        if "properties" not in schema or schema.get("additionalProperties"):
            raise _CannotEnforceError
        kept["additionalProperties"] = False
    if described:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(described)}".strip()
    return kept
