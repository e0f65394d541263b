"""`ParallelTarget`: a handoff to several agents or groups at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from groupchat._util.text import listing, require_count
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.message import Audience, check_audience

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions

MergeRule: TypeAlias = Literal["add", "first", "last"] | Callable[[Any, list[Any]], Any]
"""What becomes of a variable that several branches change. `ParallelTarget` explains each rule."""
MAX_BRANCHES = 1000
_RULES = ("add", "first", "last")


class ParallelTarget(TransitionTarget):
    """Each branch is shown the chat so far, and answers. The answers become one message, and the turn goes back.

    Each works on its own copy of the context, and what it changes is taken over when all have ended.

    Args:
        branches: Agents, each of which answers alone with its tools, and patterns. They need not be in the chat.
        merge: What becomes of a variable that several branches change: one rule, or a dict of rules by variable.
            "add" keeps what each has added to a number, list, set or dict. "first" and "last" go by the order of
            `branches`. A function gets the value from before and a list of the new ones, and returns the result.
            With no rule, branches that leave different values are a `DefinitionError`.
        max_rounds: The most messages in one branch.
        max_concurrency: The most branches that run at a time. None runs them all.
        audience: With "customer", a server shows the customer the branches' answers. By default only "staff" see
            them. An agent's own `audience` counts first.

    Raises:
        DefinitionError: There is no branch or over 1,000, or a rule or a number is not valid.
    """

    branches: list[Any]
    merge: Any = None
    max_rounds: int = 20
    max_concurrency: int | None = None
    audience: Any = "staff"

    def __init__(
        self,
        branches: Iterable[Any],
        *,
        merge: MergeRule | Mapping[str, MergeRule] | None = None,
        max_rounds: int = 20,
        max_concurrency: int | None = None,
        audience: Audience = "staff",
        **fields: Unpack[NoOptions],
    ) -> None:
        listed = list(branches) if isinstance(branches, Iterable) and not isinstance(branches, str) else []
        if not 0 < len(listed) <= MAX_BRANCHES:
            raise DefinitionError(f"ParallelTarget takes a list of 1 to {MAX_BRANCHES} agents or patterns.")
        for rule in merge.values() if isinstance(merge, Mapping) else [merge]:
            if rule is not None and not callable(rule) and rule not in _RULES:
                raise DefinitionError(f"A merge rule is {listing(_RULES)} or function(before, values), not {rule!r}.")
        require_count(max_rounds, "max_rounds of ParallelTarget")
        if max_concurrency is not None:
            require_count(max_concurrency, "max_concurrency of ParallelTarget")
        check_audience(audience, "of ParallelTarget")
        limits = {"max_rounds": max_rounds, "max_concurrency": max_concurrency}
        super().__init__(branches=listed, merge=merge, audience=audience, **limits, **fields)

    def display_name(self) -> str:
        return "parallel work"

    def normalized_name(self) -> str:
        return "parallel_work"

    def _rule_for(self, key: str) -> MergeRule | None:
        rule: MergeRule | None = self.merge.get(key) if isinstance(self.merge, Mapping) else self.merge
        return rule
