"""A team's state, as context variables of its chat.

At each step the engine copies and stores every variable that has changed, and a team's histories only grow. As one
variable they would cost more with each turn. So each long list is cut into pages, and each page is a variable. Only the
last page of a history changes, and the others are only compared.
"""

from __future__ import annotations

from typing import Any

from groupchat import ContextVariables
from groupchat.api.stepped import RESERVED_PREFIX

_ROOT = f"{RESERVED_PREFIX}team"
_PAGE_SIZE = 16
_PAGES = f"{RESERVED_PREFIX}pages"  # the only key of the dict that stands for a long list


def write_state(context: ContextVariables, state: dict[str, Any]) -> None:
    variables: dict[str, Any] = {}
    variables[_ROOT] = _cut(_without_stamps(state), variables, _ROOT)
    for name in [name for name in context if str(name).startswith(_ROOT) and name not in variables]:
        del context[name]
    context.update(variables)


def read_state(context: ContextVariables) -> Any:
    """Return the state that was last written, or None."""
    return _join(context.get(_ROOT), context)


def _cut(value: Any, variables: dict[str, Any], path: str) -> Any:
    """Move the long lists of a value into `variables`, and return the rest."""
    if isinstance(value, dict):
        return {key: _cut(item, variables, f"{path}/{at}") for at, (key, item) in enumerate(value.items())}
    if not isinstance(value, list) or len(value) <= _PAGE_SIZE:
        return value
    pages = {f"{path}/{at}": value[at : at + _PAGE_SIZE] for at in range(0, len(value), _PAGE_SIZE)}
    variables |= pages
    return {_PAGES: list(pages)}


def _join(value: Any, context: ContextVariables) -> Any:
    if not isinstance(value, dict):
        return value
    if _PAGES in value:
        return [item for name in value[_PAGES] for item in context[name]]
    return {key: _join(item, context) for key, item in value.items()}


def _without_stamps(value: Any) -> Any:
    """Drop the random id and the time of each dumped message, which would make every replay differ."""
    if isinstance(value, list):
        return list(map(_without_stamps, value))
    if not isinstance(value, dict):
        return value
    if {"id", "created_at", "source", "models_usage"} <= value.keys():
        return {key: item for key, item in value.items() if key not in ("id", "created_at")}
    return {key: _without_stamps(item) for key, item in value.items()}
