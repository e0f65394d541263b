"""The three kinds of condition: one that a model judges, one over the context, and whether a handoff is on offer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeGuard, Unpack

from groupchat._util.overrides import builtin
from groupchat._util.structs import Struct
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.callbacks.run_context import TakesRun
from groupchat.context.template import ContextStr
from groupchat.context.variables import ContextVariables
from groupchat.errors import DefinitionError
from groupchat.expressions import ContextExpression
from groupchat.handoffs.part import Callback, Part
from groupchat.messages.message import MessageDict

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions


class LLMCondition(Part):
    """Tells the model when to take a handoff. Subclass it and define `get_prompt`."""

    def get_prompt(self, agent: AnyAgent, messages: list[MessageDict]) -> str:
        """Return the text that the model reads as the handoff's description. It is asked for before each call.

        Args:
            agent: The agent whose handoff it is.
            messages: The chat so far, in OpenAI's format.
        """
        raise NotImplementedError(f"{type(self).__name__} must define get_prompt(agent, messages).")


@builtin
class StringLLMCondition(LLMCondition):
    """Fixed text that tells the model when to hand off. In an `OnCondition`, plain text stands for it.

    Args:
        prompt: The text, such as "The customer asks about a bill."
    """

    prompt: str

    def __init__(self, prompt: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(prompt=prompt, **fields)

    def get_prompt(self, agent: AnyAgent, messages: list[MessageDict]) -> str:
        return self.prompt


@builtin
class ContextStrLLMCondition(LLMCondition):
    """Text for the model that is filled from the context. In an `OnCondition`, a `ContextStr` stands for it.

    Args:
        context_str: The template, such as "The customer asks about order {order}."
    """

    context_str: ContextStr

    def __init__(self, context_str: ContextStr | str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(context_str=ContextStr(context_str) if isinstance(context_str, str) else context_str, **fields)

    def get_prompt(self, agent: AnyAgent, messages: list[MessageDict]) -> str:
        return self.context_str.format(agent.context_variables)


class CallableLLMCondition(Callback, LLMCondition):
    """A condition for the model whose text `function(agent, messages)` writes."""


class LocalChoice(Struct):
    """The condition that is clearly best, if one is, and a score for each."""

    index: int | None
    scores: list[float]


class LocalCondition(LLMCondition):
    """A condition that is first tried on the user's latest message with no model call, then offered as usual."""

    @classmethod
    def validate_together(cls, conditions: Sequence[Self]) -> None:
        """Raise a `DefinitionError` if one agent cannot have all of these.

        Args:
            conditions: The agent's conditions of this class.
        """

    @classmethod
    def choose(
        cls, conditions: Sequence[Self], available: Sequence[bool], text: str, *, targets: Sequence[str] | None = None
    ) -> LocalChoice:
        """Score a message against each condition, and name the one that is clearly best, if any is.

        Args:
            conditions: One agent's conditions of this class.
            available: For each, whether its gate is open.
            text: The user's message.
            targets: A label for each. Conditions with the same one lead to the same place, and so do not compete.
        """
        raise NotImplementedError


class ContextCondition(Part):
    """A test of the context. Subclass it and define `evaluate`."""

    def evaluate(self, context_variables: ContextVariables) -> bool:
        """Return whether the handoff is to be taken.

        Args:
            context_variables: The chat's context.
        """
        raise NotImplementedError(f"{type(self).__name__} must define evaluate(context_variables).")


@builtin
class StringContextCondition(ContextCondition):
    """Holds when a variable is set and true. In an `OnContextCondition`, its name stands for it.

    Args:
        variable_name: The variable.
    """

    variable_name: str

    def __init__(self, variable_name: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(variable_name=variable_name, **fields)

    def evaluate(self, context_variables: ContextVariables) -> bool:
        return bool(context_variables.get(self.variable_name))


@builtin
class ExpressionContextCondition(ContextCondition):
    """Holds when an expression does. In an `OnContextCondition`, the expression stands for it.

    Args:
        expression: Such as "${amount} > 100".

    Raises:
        ExpressionSyntaxError: The text is no expression.
    """

    expression: ContextExpression

    def __init__(self, expression: ContextExpression | str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(expression=_parse(expression), **fields)

    def evaluate(self, context_variables: ContextVariables) -> bool:
        return self.expression.evaluate(context_variables)


class CallableContextCondition(Callback, ContextCondition):
    """A condition that holds when `function(context_variables)` is true."""


class AvailableCondition(Part):
    """A test of whether a handoff is on offer at all. Subclass it and define `is_available`."""

    def is_available(self, agent: AnyAgent, messages: list[MessageDict]) -> bool:
        """Return whether the handoff is on offer.

        Args:
            agent: The agent whose handoff it is.
            messages: The chat so far, in OpenAI's format.
        """
        raise NotImplementedError(f"{type(self).__name__} must define is_available(agent, messages).")


@builtin
class StringAvailableCondition(AvailableCondition):
    """Offers a handoff while a variable is set and true. As `available=`, the variable's name stands for it.

    Args:
        context_variable: The variable.
    """

    context_variable: str

    def __init__(self, context_variable: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(context_variable=context_variable, **fields)

    def is_available(self, agent: AnyAgent, messages: list[MessageDict]) -> bool:
        return bool(agent.context_variables.get(self.context_variable))


@builtin
class ExpressionAvailableCondition(AvailableCondition):
    """Offers a handoff while an expression holds. As `available=`, the expression stands for it.

    Args:
        expression: Such as "${tier} == 'gold'".

    Raises:
        ExpressionSyntaxError: The text is no expression.
    """

    expression: ContextExpression

    def __init__(self, expression: ContextExpression | str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(expression=_parse(expression), **fields)

    def is_available(self, agent: AnyAgent, messages: list[MessageDict]) -> bool:
        return self.expression.evaluate(agent.context_variables)


class CallableAvailableCondition(Callback, AvailableCondition):
    """Offers a handoff while `function(agent, messages)` is true."""


LLMConditionLike: TypeAlias = (
    LLMCondition
    | ContextStr
    | str
    | Callable[[Any, list[MessageDict]], str | Awaitable[str]]
    | TakesRun[str | Awaitable[str]]
)
"""When a model should take a handoff: text, a template, `function(agent, messages)` or a condition."""
ContextConditionLike: TypeAlias = (
    ContextCondition | ContextExpression | str | Callable[[ContextVariables], object] | TakesRun[object]
)
"""A test of the context: a variable's name, an expression, `function(context)` or a condition."""
AvailableLike: TypeAlias = (
    AvailableCondition | ContextExpression | str | Callable[[Any, list[MessageDict]], object] | TakesRun[object]
)
"""A handoff's gate: a variable's name, an expression, `function(agent, messages)` or a condition."""


def as_llm_condition(value: object) -> LLMCondition:
    if isinstance(value, LLMCondition):
        return value
    if isinstance(value, str):
        return StringLLMCondition(value)
    if isinstance(value, ContextStr):
        return ContextStrLLMCondition(value)
    if _is_function(value):
        return CallableLLMCondition(function=value)
    raise DefinitionError(
        f"OnCondition takes text for the model, a ContextStr or a function, not {type(value).__name__}. "
        "For a test of the context, use OnContextCondition."
    )


def as_context_condition(value: object) -> ContextCondition | None:
    if value is None or isinstance(value, ContextCondition):
        return value
    if _is_expression(value):
        return ExpressionContextCondition(value)
    if isinstance(value, str):
        return StringContextCondition(value)
    if _is_function(value):
        return CallableContextCondition(function=value)
    raise DefinitionError(
        f"OnContextCondition takes a variable's name, a ContextExpression or a function, not {type(value).__name__}. "
        "For a condition that the model judges, use OnCondition."
    )


def as_available(value: object) -> AvailableCondition | None:
    if value is None or isinstance(value, AvailableCondition):
        return value
    if _is_expression(value):
        return ExpressionAvailableCondition(value)
    if isinstance(value, str):
        return StringAvailableCondition(value)
    if _is_function(value):
        return CallableAvailableCondition(function=value)
    raise DefinitionError(
        f"available= takes a variable's name, a ContextExpression or a function, not {type(value).__name__}."
    )


def describe(condition: Part | None) -> tuple[str, tuple[str, ...]]:
    """Return a condition in words for people, and the variables that it is known to read."""
    match condition:
        case None:
            return "always", ()
        case ExpressionContextCondition(expression=expression) | ExpressionAvailableCondition(expression=expression):
            return expression.expression, expression.variables
        case StringContextCondition(variable_name=name) | StringAvailableCondition(context_variable=name):
            return f"${{{name}}}", (name,)
        case ContextStrLLMCondition(context_str=template):
            return template.template, template.variables
        case Callback():
            return str(condition), ()
    prompt = getattr(condition, "prompt", None)
    return prompt if isinstance(prompt, str) else type(condition).__name__, ()


def _parse(expression: ContextExpression | str) -> ContextExpression:
    return ContextExpression(expression) if isinstance(expression, str) else expression


def _is_expression(value: object) -> TypeGuard[ContextExpression | str]:
    return isinstance(value, ContextExpression) or (isinstance(value, str) and "${" in value)


def _is_function(value: object) -> bool:
    return callable(value) and not isinstance(value, type)
