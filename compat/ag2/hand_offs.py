"""The swarm's routing values, each mapped onto a target or a handoff."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import wraps
from typing import Any, TypeAlias

import groupchat
from compat.notices import warn_deprecated, warn_once
from groupchat import (
    ContextExpression,
    DefinitionError,
    GroupManagerTarget,
    NestedChatTarget,
    ReplyResult,
    RevertToUserTarget,
    SelectorTarget,
    StayTarget,
    TerminateTarget,
    TransitionTarget,
)
from groupchat._util.overrides import builtin

ReplySource: TypeAlias = groupchat.ConversableAgent | str | TransitionTarget


class AfterWorkOption(Enum):
    """Where a swarm goes, other than to a named agent."""

    TERMINATE = "TERMINATE"
    REVERT_TO_USER = "REVERT_TO_USER"
    STAY = "STAY"
    SWARM_MANAGER = "SWARM_MANAGER"


class AfterWork:
    """What follows a text reply: an agent, an option, or `function(last_agent, messages, groupchat)` giving either."""

    def __init__(
        self, agent: AfterWorkOption | ReplySource | Callable[..., Any], next_agent_selection_msg: Any = None
    ) -> None:
        warn_deprecated(
            _old_name(self), "agent.handoffs.set_after_work(target), or a pattern's group_after_work=target"
        )
        self.agent = AfterWorkOption.__members__.get(agent.upper(), agent) if isinstance(agent, str) else agent
        self.next_agent_selection_msg = next_agent_selection_msg
        if next_agent_selection_msg and not callable(agent) and self.agent is not AfterWorkOption.SWARM_MANAGER:
            warn_once("next_agent_selection_msg has no effect without AfterWorkOption.SWARM_MANAGER.")
        after_work_target(self)  # a bad value is refused on the line that wrote it

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.agent!r})"


class AFTER_WORK(AfterWork):
    """The name of `AfterWork` before 0.7.4."""


class OnCondition(groupchat.OnCondition):
    """An `OnCondition` whose target may also be an agent or a nested chat's dict, as in the swarm."""

    def __init__(
        self, target: Any, condition: Any, available: Any = None, llm_function_name: str | None = None
    ) -> None:
        if not isinstance(target, TransitionTarget) or isinstance(self, ON_CONDITION):
            warn_deprecated(_old_name(self), "groupchat.OnCondition(target, text) with agent.handoffs.add")
        super().__init__(to_target(target), condition, _lenient(available), llm_function_name)


class ON_CONDITION(OnCondition):
    """The name of `OnCondition` before 0.7.4. In 0.4, its target was called `agent`."""

    def __init__(self, target: Any = None, condition: Any = "", available: Any = None, *, agent: Any = None) -> None:
        super().__init__(agent if target is None else target, condition, available)


class OnContextCondition(groupchat.OnContextCondition):
    """An `OnContextCondition` whose target may also be an agent or a nested chat's dict, as in the swarm."""

    def __init__(self, target: Any, condition: Any = None, available: Any = None) -> None:
        if not isinstance(target, TransitionTarget):
            warn_deprecated(_old_name(self), "groupchat.OnContextCondition with agent.handoffs.add")
        super().__init__(to_target(target), _lenient(condition), _lenient(available))


@builtin
class SwarmResult(ReplyResult):
    """A `ReplyResult` whose message is called `values`, and whose target `agent`."""

    def __init__(
        self,
        values: Any = "",
        agent: AfterWorkOption | ReplySource | None = None,
        context_variables: Mapping[str, Any] | None = None,
        **unknown: Any,
    ) -> None:
        warn_deprecated("SwarmResult", "groupchat.ReplyResult(message, target, context_variables)")
        values = unknown.pop("value", values)  # OpenAI Swarm's spelling, which AG2's own docs slip into
        for keyword in unknown:
            warn_once(f"SwarmResult has no field {keyword!r}, and ignores it. It has values, agent, context_variables.")
        super().__init__(values, None, {} if context_variables is None else context_variables)
        self.agent = agent

    @property
    def values(self) -> str:
        return self.message

    @values.setter
    def values(self, values: Any) -> None:
        self.message = ReplyResult(values).message

    @property
    def agent(self) -> AfterWorkOption | ReplySource | None:
        return self._agent

    @agent.setter
    def agent(self, agent: AfterWorkOption | ReplySource | None) -> None:
        self._agent = agent
        self.target = None if agent is None else to_target(agent)


HandOff: TypeAlias = groupchat.OnCondition | groupchat.OnContextCondition | AfterWork


def register_hand_off(agent: groupchat.ConversableAgent, hand_to: HandOff | Iterable[HandOff]) -> None:
    """Add one rule, or a list of them, to `agent.handoffs`."""
    warn_deprecated("register_hand_off", "agent.handoffs.add(rule) and agent.handoffs.set_after_work(target)")
    if not isinstance(agent, groupchat.ConversableAgent):
        raise DefinitionError(f"register_hand_off takes an agent first, not {type(agent).__name__}.")
    rules = list(hand_to) if isinstance(hand_to, Iterable) and not isinstance(hand_to, str) else [hand_to]
    for rule in rules:
        if not isinstance(rule, HandOff):
            raise DefinitionError(
                f"hand_to for {agent.name!r} holds a value of type {type(rule).__name__}. "
                "Wrap it in OnCondition, OnContextCondition or AfterWork."
            )
    # The swarm offered nested chats after the other conditions.
    rules.sort(key=lambda rule: isinstance(rule, groupchat.OnCondition) and isinstance(rule.target, NestedChatTarget))
    for rule in rules:
        if isinstance(rule, AfterWork):
            agent.handoffs.set_after_work(after_work_target(rule))
        elif isinstance(rule, groupchat.OnCondition | groupchat.OnContextCondition):
            agent.handoffs.add(rule)


def after_work_target(value: object, selection_message: Any = None) -> TransitionTarget:
    """Convert any value that a swarm takes as an after-work to a target."""
    if isinstance(value, AfterWork):
        return after_work_target(value.agent, value.next_agent_selection_msg)
    if isinstance(value, type) or not callable(value):
        return to_target(value, selection_message)
    return SelectorTarget(_returning_target(value, selection_message))


def to_target(value: object, selection_message: Any = None) -> TransitionTarget:
    match value:
        case TransitionTarget():
            return value
        case groupchat.ConversableAgent() | str():
            return groupchat.AgentTarget(value)
        case AfterWork():
            return after_work_target(value)
        case AfterWorkOption():
            return _option_target(value, selection_message)
        case Mapping():
            return NestedChatTarget(dict(value))
    raise DefinitionError(
        "A swarm can go to an agent, an agent's name, an AfterWorkOption or a nested chat's dict, "
        f"not to a value of type {type(value).__name__}."
    )


def _option_target(option: AfterWorkOption, selection_message: Any) -> TransitionTarget:
    match option:
        case AfterWorkOption.TERMINATE:
            return TerminateTarget()
        case AfterWorkOption.REVERT_TO_USER:
            return RevertToUserTarget(or_terminate=True)
        case AfterWorkOption.STAY:
            return StayTarget()
        case AfterWorkOption.SWARM_MANAGER:
            return GroupManagerTarget(selection_message)


def _returning_target(choose: Callable[..., Any], selection_message: Any) -> Callable[..., Any]:
    def target_for(choice: object) -> TransitionTarget | None:
        return None if choice is None else to_target(choice, selection_message)

    def select(*chat: Any) -> TransitionTarget | None:
        return target_for(choose(*chat))

    async def a_select(*chat: Any) -> TransitionTarget | None:
        return target_for(await choose(*chat))

    return wraps(choose)(a_select if inspect.iscoroutinefunction(choose) else select)


def _lenient(value: Any) -> Any:
    """Make a bare `ContextExpression` read a missing variable as False.

    Only the swarm accepted an expression without a condition around it, and that is how the swarm read it.
    """
    is_plain = type(value) is ContextExpression and value == ContextExpression(value.expression)
    return ContextExpression(value.expression, missing=False) if is_plain else value


def _old_name(value: object) -> str:
    """Return the name of the value's class in this module, even if the value is of a program's subclass."""
    return next(kind.__name__ for kind in type(value).__mro__ if kind in globals().values())
