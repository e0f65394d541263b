"""The hooks through which a program steps into an agent's turn."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, get_args

from groupchat._util.overrides import builtin
from groupchat._util.structs import FrozenStruct
from groupchat.callbacks.active_chat import Agent, AnyAgent
from groupchat.callbacks.run_context import TakesRun, check_fits
from groupchat.context.template import ContextStr
from groupchat.errors import DefinitionError
from groupchat.handoffs.nested import GroupChatTarget, NestedChatTarget
from groupchat.messages.message import MessageDict

HookName: TypeAlias = Literal[
    "update_agent_state",
    "process_last_received_message",
    "process_all_messages_before_reply",
    "process_message_before_send",
]
"""The points of a turn at which `register_hook` can call a function."""
HOOKS: tuple[str, ...] = get_args(HookName)


@builtin
class UpdateSystemMessage:
    """Rewrites an agent's instructions before each turn. Pass it as `update_agent_state_before_reply=`.

    Args:
        content_updater: A template such as "Help {customer}.", which is filled from the context, or `function(agent,
            messages)` that gives the text.

    Raises:
        DefinitionError: It is neither a template nor such a function.
    """

    def __init__(
        self, content_updater: str | ContextStr | Callable[[Any, list[MessageDict]], Any] | TakesRun[Any]
    ) -> None:
        self.content_updater = content_updater
        self._source = ContextStr(content_updater) if isinstance(content_updater, str) else content_updater
        self._write: Callable[..., Any] = self._fill if isinstance(self._source, ContextStr) else self._source
        if isinstance(self._source, ContextStr):
            return
        try:
            check_fits(self._source, None, [])
        except TypeError:
            raise DefinitionError("UpdateSystemMessage takes a template, or a function of (agent, messages).") from None

    def _fill(self, agent: AnyAgent, messages: list[MessageDict]) -> str | None:
        assert isinstance(self._source, ContextStr)
        return self._source.format(agent.context_variables)


class Routine(ABC):
    """Keeps an agent at work for several replies before the chat moves on."""

    @abstractmethod
    def next_prompt(self, replies: list[str]) -> str | None:
        """Return what to tell the agent next.

        Args:
            replies: Its text replies in this turn so far.

        Returns:
            The prompt. None before the first reply adds nothing, and None after a reply ends the turn.
        """


class ReplyRegistration(FrozenStruct, frozen=True):
    """Something that may reply in the model's place, when `trigger` matches the sender."""

    trigger: Any
    reply: Callable[..., Any] | NestedChatTarget | GroupChatTarget
    config: Any = None


def is_triggered(trigger: Any, sender: Agent | None) -> bool:
    if isinstance(trigger, list | tuple):
        return any(is_triggered(one, sender) for one in trigger)
    if trigger is None or isinstance(trigger, Agent):
        return trigger is sender
    if isinstance(trigger, str):
        return sender is not None and sender.name == trigger
    return isinstance(sender, trigger) if isinstance(trigger, type) else bool(trigger(sender))


def says_terminate(message: MessageDict) -> bool:
    return message.get("content") == "TERMINATE"
