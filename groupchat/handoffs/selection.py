"""What the manager is told when it picks the next speaker."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from groupchat._util.overrides import builtin
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.callbacks.run_context import TakesRun
from groupchat.context.template import ContextStr
from groupchat.errors import DefinitionError
from groupchat.handoffs.part import Callback, Part

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions

AGENT_LIST = "{agentlist}"


class GroupManagerSelectionMessage(Part):
    """What a manager is told when it picks the next speaker. Subclass it and define `get_message`."""

    def get_message(self, agent: AnyAgent) -> str:
        """Return the instruction. `{agentlist}` in it is replaced by the candidates' names.

        Args:
            agent: An agent of the chat, through which to read `context_variables`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define get_message(agent).")


@builtin
class GroupManagerSelectionMessageString(GroupManagerSelectionMessage):
    """A fixed instruction for a manager. As `selection_message=`, plain text stands for it.

    Args:
        message: The instruction. `{agentlist}` in it becomes the candidates' names.
    """

    message: str

    def __init__(self, message: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(message=message, **fields)

    def get_message(self, agent: AnyAgent) -> str:
        return self.message


@builtin
class GroupManagerSelectionMessageContextStr(GroupManagerSelectionMessage):
    """An instruction for a manager that is filled from the context. A `ContextStr` stands for it.

    Args:
        context_str_template: The template. `{agentlist}` in it becomes the candidates' names.
    """

    context_str_template: str

    def __init__(self, context_str_template: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(context_str_template=context_str_template, **fields)

    def get_message(self, agent: AnyAgent) -> str:
        return ContextStr(self.context_str_template).format({**agent.context_variables, "agentlist": AGENT_LIST})


class CallableSelectionMessage(Callback, GroupManagerSelectionMessage):
    """An instruction for a manager that `function(agent, messages)` writes."""


SelectionMessageLike: TypeAlias = (
    GroupManagerSelectionMessage
    | ContextStr
    | str
    | Callable[[Any, list[dict[str, Any]]], str | Awaitable[str]]
    | TakesRun[str | Awaitable[str]]
)
"""A manager's instruction: text, a template, `function(agent, messages)` or an object that writes it."""


def as_selection_message(value: SelectionMessageLike | None) -> GroupManagerSelectionMessage | None:
    if value is None or isinstance(value, GroupManagerSelectionMessage):
        return value
    if isinstance(value, str):
        return GroupManagerSelectionMessageString(value)
    if isinstance(value, ContextStr):
        return GroupManagerSelectionMessageContextStr(value.template)
    if callable(value):
        return CallableSelectionMessage(function=value)
    raise DefinitionError(f"selection_message takes text, a ContextStr or a function, not {type(value).__name__}.")
