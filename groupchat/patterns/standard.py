"""Patterns that pick the next speaker when an agent has no rule of its own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from groupchat._util.generics import NeededDeps
from groupchat._util.overrides import builtin
from groupchat.agents.agent import AgentBase
from groupchat.callbacks.chat_view import ChatView
from groupchat.context.typed import ContextLike
from groupchat.errors import DefinitionError
from groupchat.handoffs.nested import SummaryMethod
from groupchat.handoffs.selection import SelectionMessageLike
from groupchat.handoffs.targets import AskUserTarget, GroupManagerTarget, RandomAgentTarget, TargetLike
from groupchat.patterns.pattern import Pattern, PatternOptions


@builtin
class RoundRobinPattern(Pattern[NeededDeps]):
    """A group that speaks in turn: the initial agent, the others in order, then the user, and round again.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: Keywords for the manager, such as its "llm_config".
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        group_after_work: Has no effect: this pattern always has a next speaker.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        summary_args: A "summary_prompt" for the reflection, or what the function is given.
        guardrails: What is redacted throughout the chat.
        upgrade_context: Functions that upgrade a stored chat's variables, oldest first, like a database's migrations.
            When a chat resumes, only those that were added since it last ran are called.
        stop_when: An expression over the context, or `function(run)` of the `RunContext`. It is tried after each turn,
            and the chat ends when it holds.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def next_speaker(self, chat: ChatView) -> TargetLike | None:
        order = [self.initial_agent, *(agent for agent in chat.agents if agent is not self.initial_agent)]
        position = order.index(chat.last_speaker) if chat.last_speaker else -1
        return order[(position + 1) % len(order)]

    def next_speaker_after_user(self, chat: ChatView) -> TargetLike | None:
        return self.next_speaker(chat)


@builtin
class RandomPattern(Pattern[NeededDeps]):
    """A group in which anyone but the last speaker may be next, the user included.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: Keywords for the manager, such as its "llm_config".
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        group_after_work: Has no effect: this pattern always has a next speaker.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        seed: Makes every chat draw the same.
        **options: `summary_args`, `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        initial_agent: AgentBase[NeededDeps],
        agents: Iterable[AgentBase[NeededDeps]],
        user_agent: AgentBase | None = None,
        group_manager_args: Mapping[str, Any] | None = None,
        context_variables: ContextLike | None = None,
        group_after_work: TargetLike | None = None,
        exclude_transit_message: bool = True,
        summary_method: SummaryMethod = "last_msg",
        *,
        seed: int | None = None,
        **options: Unpack[PatternOptions],
    ) -> None:
        super().__init__(
            initial_agent,
            agents,
            user_agent,
            group_manager_args,
            context_variables,
            group_after_work,
            exclude_transit_message,
            summary_method,
            **options,
        )
        self.seed = seed

    def next_speaker(self, chat: ChatView) -> TargetLike | None:
        return RandomAgentTarget(chat.agents)

    def next_speaker_after_user(self, chat: ChatView) -> TargetLike | None:
        return self.next_speaker(chat)


class _ChooserPattern(Pattern[NeededDeps]):
    def __init__(
        self,
        initial_agent: AgentBase[NeededDeps],
        agents: Iterable[AgentBase[NeededDeps]],
        user_agent: AgentBase | None = None,
        group_manager_args: Mapping[str, Any] | None = None,
        context_variables: ContextLike | None = None,
        exclude_transit_message: bool = True,
        summary_method: SummaryMethod = "last_msg",
        **options: Unpack[PatternOptions],
    ) -> None:
        if "group_after_work" in options:
            raise DefinitionError(
                f"{type(self).__name__} has its own group_after_work. To set one, use DefaultPattern."
            )
        super().__init__(
            initial_agent,
            agents,
            user_agent,
            group_manager_args,
            context_variables,
            AskUserTarget(),
            exclude_transit_message,
            summary_method,
            **options,
        )


class ManualPattern(_ChooserPattern[NeededDeps]):
    """A group in which a person picks each next speaker.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: Keywords for the manager, such as its "llm_config".
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        **options: `summary_args`, `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """


class AutoPattern(_ChooserPattern[NeededDeps]):
    """A group in which a model picks each next speaker, by the agents' descriptions.

    It is the manager's model, or else that of the first agent that has one.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: Keywords for the manager, such as its "llm_config".
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        selection_message: What that model is told: text, a `ContextStr`, or `function(agent, messages)`.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        **options: `summary_args`, `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        initial_agent: AgentBase[NeededDeps],
        agents: Iterable[AgentBase[NeededDeps]],
        user_agent: AgentBase | None = None,
        group_manager_args: Mapping[str, Any] | None = None,
        context_variables: ContextLike | None = None,
        selection_message: SelectionMessageLike | None = None,
        exclude_transit_message: bool = True,
        summary_method: SummaryMethod = "last_msg",
        **options: Unpack[PatternOptions],
    ) -> None:
        super().__init__(
            initial_agent,
            agents,
            user_agent,
            group_manager_args,
            context_variables,
            exclude_transit_message,
            summary_method,
            **options,
        )
        self.group_after_work = GroupManagerTarget(selection_message)
