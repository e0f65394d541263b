"""The helpers of Swarm's that programs import."""

from __future__ import annotations

import inspect
from datetime import datetime
from typing import Any, get_origin

from compat.swarm.types import AgentFunction
from groupchat._util.text import printable

_JSON_TYPES = {"int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object"}


def debug_print(debug: bool, *args: object) -> None:
    if debug:
        print(printable(f"[{datetime.now():%Y-%m-%d %H:%M:%S}] {' '.join(map(str, args))}"))


def function_to_json(func: AgentFunction) -> dict[str, Any]:
    """Return a function's schema as Swarm writes it. Any type but the plain JSON ones becomes "string"."""
    parameters = [
        one
        for one in inspect.signature(func).parameters.values()
        if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL) and one.name != "context_variables"
    ]
    schema = {
        "type": "object",
        "properties": {one.name: _schema_of(one.annotation) for one in parameters},
        "required": [one.name for one in parameters if one.default is one.empty],
    }
    named = getattr(func, "func", func)
    name = getattr(func, "__name__", None) or getattr(named, "__name__", type(named).__name__)
    return {"type": "function", "function": {"name": name, "description": named.__doc__ or "", "parameters": schema}}


def _schema_of(annotation: Any) -> dict[str, Any]:
    kind = get_origin(annotation) or annotation
    name = _JSON_TYPES.get(str(getattr(kind, "__name__", kind)).partition("[")[0].lower(), "string")
    return {"type": name, "items": {}} if name == "array" else {"type": name}
