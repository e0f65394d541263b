"""Whether a call needs a person's approval, and on what terms."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from groupchat._util.text import suggest
from groupchat.callbacks.run_context import RunContext, injections
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError

_LONGEST_APPROVAL = 10**9  # seconds


def check_terms(is_required: bool, approver: str, seconds: float | None, where: str) -> None:
    if approver not in ("staff", "customer"):
        raise DefinitionError(f"approver= {where} is 'staff' or 'customer', not {approver!r}.")
    if seconds is not None and not (type(seconds) in (int, float) and 0 < seconds <= _LONGEST_APPROVAL):
        raise DefinitionError(f"approval_timeout= {where} must be seconds, above 0 and up to 1e9, not {seconds!r}.")
    if (seconds or approver != "staff") and not is_required:
        raise DefinitionError(f"approver= and approval_timeout= {where} need requires_approval=.")


class ApprovalRule:
    """A user's function that decides whether a call needs approval, or that previews the call for its approver.

    It takes some of the tool's arguments by name, or else all of them as one dict.
    """

    def __init__(self, function: Callable[..., Any], tool_name: str, known: Collection[str], option: str) -> None:
        self.function = function
        self._injections = injections(function)
        wanted = [one for one in inspect.signature(function).parameters.values() if one.name not in self._injections]
        takes_any = any(one.kind is one.VAR_KEYWORD for one in wanted)
        unknown = [one.name for one in wanted if one.name not in known and one.default is one.empty]
        self._takes_dict = bool(unknown) and not takes_any
        self._names = list(known) if takes_any else [one.name for one in wanted if one.name in known]
        if self._takes_dict and len(wanted) > 1:
            raise DefinitionError(
                f"{option}= on the tool {tool_name!r} takes {unknown[0]!r}, which the tool does not have."
                f"{suggest(unknown[0], [*known, 'context_variables', 'deps'])}"
            )

    @property
    def reads_state(self) -> bool:
        """Return whether the rule's answer may depend on what other calls have done."""
        return bool(self._injections)

    def bind(
        self, arguments: Mapping[str, Any], run: RunContext[Any, Any], context: ContextVariables
    ) -> tuple[list[Any], dict[str, Any]]:
        supplied = {name: injection.value(run, context) for name, injection in self._injections.items()}
        if self._takes_dict:
            names = inspect.signature(self.function).parameters
            return [supplied.get(name, dict(arguments)) for name in names], {}
        return [], {name: arguments.get(name) for name in self._names} | supplied
