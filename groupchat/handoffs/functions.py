"""Targets that run a function of yours to decide."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from groupchat._util.overrides import builtin
from groupchat.callbacks.active_chat import Agent
from groupchat.callbacks.run_context import check_fits
from groupchat.errors import DefinitionError
from groupchat.handoffs.part import name_of
from groupchat.handoffs.targets import TargetLike, TransitionTarget, as_target

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions


@dataclass
class FunctionTargetMessage:
    """A message of a `FunctionTargetResult` that only one agent is shown.

    Args:
        content: What it says.
        msg_target: The agent, or its name.
    """

    content: str
    msg_target: Agent | str


@builtin
@dataclass(kw_only=True)
class FunctionTargetResult:
    """What a `FunctionTarget`'s function returns.

    Args:
        target: Where the chat goes next.
        messages: Text for the next speaker alone, or messages for other agents.
        context_variables: Values to set in the chat's context.
    """

    target: TargetLike
    messages: str | Sequence[FunctionTargetMessage] | None = None
    context_variables: Mapping[str, Any] | None = None


class ComputedTarget(TransitionTarget):
    """The base of targets that run a function.

    `targets` declares where the function can lead, for checks and for resuming in another process.
    """

    fn: Callable[..., Any]
    targets: list[TransitionTarget] | None = None

    def __init__(self, fn: Callable[..., Any], targets: Iterable[TargetLike] | None, **fields: Any) -> None:
        declared = None if targets is None else [as_target(target, "Each of targets=") for target in targets]
        super().__init__(fn=fn, targets=declared, **fields)

    def display_name(self) -> str:
        return name_of(self.fn)

    def _require(self, usage: str, *args: Any, **kwargs: Any) -> None:
        try:
            check_fits(self.fn, *args, **kwargs)
        except TypeError as error:
            problem = f"{type(self).__name__} calls {name_of(self.fn)}({usage}), which does not fit: {error}."
            raise DefinitionError(problem) from None


class FunctionTarget(ComputedTarget):
    """A target at which a function of yours reads the last message, and decides where the chat goes.

    Args:
        incoming_fn: `function(text, context_variables)`, sync or async. It returns a `FunctionTargetResult`.
        extra_args: More keywords for the function.
        targets: Where the function can lead, for `check`, `graph` and a resume in another process.

    Raises:
        DefinitionError: The function cannot be called in that way.

    Example:
        >>> from groupchat import ConversableAgent, FunctionTarget, FunctionTargetResult, TerminateTarget
        >>> def review(text, context_variables):
        ...     if len(text) > 280:
        ...         return FunctionTargetResult(target="writer", messages="Make it shorter.")
        ...     return FunctionTargetResult(target=TerminateTarget())
        >>> handoffs = ConversableAgent("writer").handoffs.set_after_work(FunctionTarget(review))
    """

    extra_args: dict[str, Any]

    def __init__(
        self,
        incoming_fn: Callable[..., FunctionTargetResult | Awaitable[FunctionTargetResult]],
        *,
        extra_args: Mapping[str, Any] | None = None,
        targets: Iterable[TargetLike] | None = None,
        **fields: Unpack[NoOptions],
    ) -> None:
        super().__init__(incoming_fn, targets, extra_args=dict(extra_args or {}), **fields)
        self._require(", ".join(["output", "context_variables", *self.extra_args]), "", {}, **self.extra_args)


class SelectorTarget(ComputedTarget):
    """A target at which a function of yours picks the next speaker from the whole chat.

    Args:
        function: `function(last_agent, messages, chat)`, sync or async. It returns a target, an agent, a name, or None
            to end the chat.
        targets: Where the function can lead, for `check`, `graph` and a resume in another process.

    Raises:
        DefinitionError: The function cannot be called in that way.
    """

    def __init__(
        self, function: Callable[..., Any], *, targets: Iterable[TargetLike] | None = None, **fields: Unpack[NoOptions]
    ) -> None:
        super().__init__(function, targets, **fields)
        self._require("last_agent, messages, groupchat", None, [], None)
