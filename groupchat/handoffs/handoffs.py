"""An agent's routing rules."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self, TypeVar

from groupchat.callbacks.active_chat import Agent, refuse_inside_chat
from groupchat.errors import DefinitionError
from groupchat.handoffs.conditions import (
    AvailableLike,
    ContextConditionLike,
    LLMConditionLike,
    as_available,
    as_context_condition,
    as_llm_condition,
)
from groupchat.handoffs.targets import TargetLike, TransitionTarget, as_target


class OnCondition:
    """A handoff that the agent's model is offered as a tool, and takes when it sees fit.

    Args:
        target: Where the chat goes: an agent, an agent's name, or a target.
        condition: When to take it: text, a `ContextStr`, `function(agent, messages)` or a `SemanticCondition`.
        available: A gate: a variable's name, an expression, or `function(agent, messages)`. While it is closed, the
            handoff is hidden and cannot be taken.
        llm_function_name: The tool's name. By default it begins with "transfer_to_" and the target's name.

    Raises:
        DefinitionError: An argument is of the wrong kind.
        ExpressionSyntaxError: The gate is no valid expression.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, OnCondition, initiate_group_chat
        >>> from groupchat.testing import ScriptedModel, handoff
        >>> model = ScriptedModel([handoff("billing"), "You owe nothing."])
        >>> triage = ConversableAgent("triage", llm_config=model)
        >>> billing = ConversableAgent("billing", llm_config=model)
        >>> _ = triage.handoffs.add(OnCondition(billing, "Bills"))
        >>> initiate_group_chat(DefaultPattern(triage, [triage, billing]), "What do I owe?", silent=True)[2]
        ConversableAgent('billing')
    """

    def __init__(
        self,
        target: TargetLike,
        condition: LLMConditionLike,
        available: AvailableLike | None = None,
        llm_function_name: str | None = None,
    ) -> None:
        self.target = as_target(target, "The target of OnCondition")
        self.condition = as_llm_condition(condition)
        self.available = as_available(available)
        self.llm_function_name = llm_function_name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.target!r}, {self.condition!r}, available={self.available!r})"


class OnContextCondition:
    """A handoff that is taken, with no model call, when a test of the context holds.

    Args:
        target: Where the chat goes: an agent, an agent's name, or a target.
        condition: A variable's name, an expression such as "${spent} > 1000", or `function(context)`. Without one, it
            always holds.
        available: A gate: a variable's name, an expression, or `function(agent, messages)`. While it is closed, the
            handoff is hidden and cannot be taken.

    Raises:
        DefinitionError: An argument is of the wrong kind.
        ExpressionSyntaxError: The condition or the gate is no valid expression.

    Example:
        >>> from groupchat import OnContextCondition
        >>> rule = OnContextCondition("lounge", "${spent} > 1000")
        >>> rule.condition.evaluate({"spent": 1200})
        True
    """

    def __init__(
        self,
        target: TargetLike,
        condition: ContextConditionLike | None = None,
        available: AvailableLike | None = None,
    ) -> None:
        self.target = as_target(target, "The target of OnContextCondition")
        self.condition = as_context_condition(condition)
        self.available = as_available(available)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.target!r}, {self.condition!r}, available={self.available!r})"


_Kind = TypeVar("_Kind", OnCondition, OnContextCondition)


class Handoffs:
    """An agent's routing rules, as `agent.handoffs`. Each method that changes them returns them, so calls chain.

    Args:
        context_conditions: Tried in order before the agent's model is called.
        llm_conditions: Offered to its model.
        after_works: Tried in order after its text reply.

    Raises:
        DefinitionError: Here and in each method, a rule is of the wrong class, or they are changed inside a chat.
    """

    def __init__(
        self,
        context_conditions: Iterable[OnContextCondition] = (),
        llm_conditions: Iterable[OnCondition] = (),
        after_works: Iterable[OnContextCondition] = (),
    ) -> None:
        self._owner: Agent | None = None
        self.context_conditions: list[OnContextCondition] = []
        self.llm_conditions: list[OnCondition] = []
        self.after_works: list[OnContextCondition] = []
        self.add_context_conditions(context_conditions).add_llm_conditions(llm_conditions).add_after_works(after_works)

    def add_context_condition(self, condition: OnContextCondition) -> Self:
        """Add a rule that is tried before the model is called.

        Args:
            condition: The rule.
        """
        return self.add_context_conditions([condition])

    def add_context_conditions(self, conditions: Iterable[OnContextCondition]) -> Self:
        """Add rules that are tried before the model is called.

        Args:
            conditions: The rules, in order.
        """
        self.context_conditions += self._validate_rules(conditions, OnContextCondition, "add_context_condition")
        return self

    def add_llm_condition(self, condition: OnCondition) -> Self:
        """Add a rule that the model is offered.

        Args:
            condition: The rule.
        """
        return self.add_llm_conditions([condition])

    def add_llm_conditions(self, conditions: Iterable[OnCondition]) -> Self:
        """Add rules that the model is offered.

        Args:
            conditions: The rules, in order.
        """
        self.llm_conditions += self._validate_rules(conditions, OnCondition, "add_llm_condition")
        return self

    def add(self, condition: OnCondition | OnContextCondition) -> Self:
        """Add an `OnCondition` for the model, or an `OnContextCondition` that is tried before it.

        Args:
            condition: The rule.
        """
        if isinstance(condition, OnContextCondition):
            return self.add_context_condition(condition)
        if isinstance(condition, OnCondition):
            return self.add_llm_condition(condition)
        raise self._wrong_rule(condition, "handoffs.add", "an OnCondition or an OnContextCondition")

    def add_many(self, conditions: Iterable[OnCondition | OnContextCondition]) -> Self:
        """Add several rules, as `add` does.

        Args:
            conditions: The rules, in order.
        """
        for condition in conditions:
            self.add(condition)
        return self

    def add_after_work(self, condition: OnContextCondition) -> Self:
        """Add a rule that is tried after the agent's text reply.

        Args:
            condition: The rule.
        """
        return self.add_after_works([condition])

    def add_after_works(self, conditions: Iterable[OnContextCondition]) -> Self:
        """Add rules that are tried after the agent's text reply.

        Args:
            conditions: Conditional ones are tried in order. The latest one with no condition comes last, as the
                fallback.
        """
        rules = [*self.after_works, *self._validate_rules(conditions, OnContextCondition, "add_after_work")]
        plain = [rule for rule in rules if rule.condition is None and rule.available is None]
        self.after_works = [rule for rule in rules if rule not in plain] + plain[-1:]
        return self

    def set_after_work(self, target: TargetLike | None = None, *, after_work: TargetLike | None = None) -> Self:
        """Say where the chat goes after the agent's text reply. It replaces every earlier after-work.

        Args:
            target: Where the chat goes: an agent, an agent's name, or a target.
            after_work: Another name for `target`.
        """
        refuse_inside_chat(self._owner, "handoffs")
        self.after_works = [OnContextCondition(as_target(target or after_work, "The target of set_after_work"))]
        return self

    def clear(self) -> Self:
        """Remove every rule."""
        refuse_inside_chat(self._owner, "handoffs")
        self.context_conditions = []
        self.llm_conditions = []
        self.after_works = []
        return self

    def get_llm_conditions_by_target_type(self, target_type: type[TransitionTarget]) -> list[OnCondition]:
        """Return the `OnCondition` rules that lead to one kind of target.

        Args:
            target_type: The class of target, such as `AgentTarget`.
        """
        return [rule for rule in self.llm_conditions if isinstance(rule.target, target_type)]

    def get_context_conditions_by_target_type(self, target_type: type[TransitionTarget]) -> list[OnContextCondition]:
        """Return the `OnContextCondition` rules that lead to one kind of target.

        Args:
            target_type: The class of target, such as `AgentTarget`.
        """
        return [rule for rule in self.context_conditions if isinstance(rule.target, target_type)]

    def _validate_rules(self, rules: Iterable[_Kind], kind: type[_Kind], method: str) -> list[_Kind]:
        refuse_inside_chat(self._owner, "handoffs")
        listed = list(rules) if isinstance(rules, Iterable) else [rules]
        for rule in listed:
            if not isinstance(rule, kind):
                raise self._wrong_rule(rule, method, f"an {kind.__name__}")
        return listed

    def _wrong_rule(self, rule: object, method: str, expected: str) -> DefinitionError:
        owner = f" on {self._owner.name!r}" if self._owner else ""
        hint = ""
        if isinstance(rule, tuple | Agent | TransitionTarget):
            hint = " For a plain target, use set_after_work."
        elif isinstance(rule, list):
            hint = " Add one rule at a time."
        return DefinitionError(f"{method}{owner} takes {expected}, not {type(rule).__name__}.{hint}")
