"""A chat of two agents, or of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from groupchat._util.generics import NeededDeps
from groupchat._util.overrides import builtin
from groupchat._util.text import refuse_unknown, require_count
from groupchat.agents.agent import AgentBase
from groupchat.callbacks.chat_view import ChatView
from groupchat.context.typed import ContextLike
from groupchat.errors import DefinitionError
from groupchat.handoffs.nested import SummaryMethod
from groupchat.handoffs.targets import TargetLike
from groupchat.messages.message import MessageDict
from groupchat.patterns.pattern import Pattern, WholeChatOptions

_TURNS_WITHOUT_LIMIT = 100


@builtin
class DialoguePattern(Pattern[NeededDeps]):
    """A chat of two agents who take turns, or of one. Their handoffs are not used.

    Args:
        recipient: Who answers the opening. Alone, it answers once.
        sender: Who talks with it.
        max_turns: The most replies of the recipient. The chat never ends between a tool call and the answer that uses
            it.
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        summary_args: A "summary_prompt" for the reflection, or what the function is given.
        **options: `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        recipient: AgentBase[NeededDeps],
        sender: AgentBase | None = None,
        max_turns: int | None = None,
        *,
        context_variables: ContextLike | None = None,
        summary_method: SummaryMethod = "last_msg",
        summary_args: Mapping[str, Any] | None = None,
        **options: Unpack[WholeChatOptions],
    ) -> None:
        refuse_unknown(options, WholeChatOptions.__annotations__, type(self).__name__)
        if max_turns is not None:
            require_count(max_turns, "max_turns")
        if sender is not None and sender is recipient:
            raise DefinitionError(f"{sender.name!r} cannot talk with itself. Leave out the sender.")
        super().__init__(
            recipient,
            [recipient],
            sender,
            {"llm_config": False},
            context_variables,
            summary_method=summary_method,
            summary_args=summary_args,
            **options,
        )
        self.max_turns = max_turns

    @property
    def max_rounds(self) -> int:
        """Return a limit on rounds that covers the dialogue's turns and their tool calls."""
        return 2 * (_TURNS_WITHOUT_LIMIT + (self.max_turns or 0))

    @property
    def termination_test(self) -> Callable[[MessageDict], Any] | None:
        # With two agents, each applies its own termination test to the messages that it receives.
        return None if self.user_agent else self.initial_agent.is_termination_msg

    def next_speaker(self, chat: ChatView) -> TargetLike | None:
        limit = self.max_turns or (None if self.user_agent else 1)
        if limit and chat.turns_taken(self.initial_agent) >= limit:
            return None
        return self.user_agent or self.initial_agent

    def next_speaker_after_user(self, chat: ChatView) -> TargetLike | None:
        return self.initial_agent
