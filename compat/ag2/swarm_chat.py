"""The swarm's entry points. Each builds a `DefaultPattern`, and starts it with the matching native function."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, TypeAlias

import groupchat
from compat.ag2.hand_offs import AfterWorkOption, after_work_target
from compat.ag2.options import manager_options
from compat.notices import warn_deprecated
from groupchat import AsyncRunResponse, ChatResult, ConversableAgent, DefaultPattern, RunResponse

Context: TypeAlias = MutableMapping[str, Any]
Opening: TypeAlias = str | Sequence[Mapping[str, Any] | str]


def initiate_swarm_chat(
    initial_agent: ConversableAgent,
    messages: Opening,
    agents: Sequence[ConversableAgent],
    user_agent: ConversableAgent | None = None,
    swarm_manager_args: Mapping[str, Any] | None = None,
    max_rounds: int = 20,
    context_variables: Context | None = None,
    after_work: Any = AfterWorkOption.TERMINATE,
    exclude_transit_message: bool = True,
    **options: Any,
) -> tuple[ChatResult, Context, ConversableAgent]:
    """Run a swarm. The context is changed in place and returned. `options` are those of `initiate_group_chat`."""
    warn_deprecated("initiate_swarm_chat", "groupchat.initiate_group_chat(pattern=DefaultPattern(...), messages=...)")
    context = {} if context_variables is None else context_variables
    pattern = _pattern(initial_agent, agents, user_agent, swarm_manager_args, context, after_work)
    pattern.exclude_transit_message = exclude_transit_message
    result, final, last_agent = groupchat.initiate_group_chat(pattern, messages, max_rounds, **options)
    return result, context if isinstance(context, Mapping) else final, last_agent


async def a_initiate_swarm_chat(
    initial_agent: ConversableAgent,
    messages: Opening,
    agents: Sequence[ConversableAgent],
    user_agent: ConversableAgent | None = None,
    swarm_manager_args: Mapping[str, Any] | None = None,
    max_rounds: int = 20,
    context_variables: Context | None = None,
    after_work: Any = AfterWorkOption.TERMINATE,
    exclude_transit_message: bool = True,
    **options: Any,
) -> tuple[ChatResult, Context, ConversableAgent]:
    """Run a swarm from async code, as `initiate_swarm_chat` does."""
    warn_deprecated(
        "a_initiate_swarm_chat", "groupchat.a_initiate_group_chat(pattern=DefaultPattern(...), messages=...)"
    )
    context = {} if context_variables is None else context_variables
    pattern = _pattern(initial_agent, agents, user_agent, swarm_manager_args, context, after_work)
    pattern.exclude_transit_message = exclude_transit_message
    result, final, last_agent = await groupchat.a_initiate_group_chat(pattern, messages, max_rounds, **options)
    return result, context if isinstance(context, Mapping) else final, last_agent


def run_swarm(
    initial_agent: ConversableAgent,
    messages: Opening,
    agents: Sequence[ConversableAgent],
    user_agent: ConversableAgent | None = None,
    swarm_manager_args: Mapping[str, Any] | None = None,
    max_rounds: int = 20,
    context_variables: Context | None = None,
    after_work: Any = AfterWorkOption.TERMINATE,
    exclude_transit_message: bool = True,
    **options: Any,
) -> RunResponse:
    """Start a swarm whose events the caller reads."""
    warn_deprecated("run_swarm", "groupchat.stream_group_chat with a DefaultPattern")
    pattern = _pattern(initial_agent, agents, user_agent, swarm_manager_args, context_variables, after_work)
    pattern.exclude_transit_message = exclude_transit_message
    return groupchat.run_group_chat(pattern, messages, max_rounds, **options)


async def a_run_swarm(
    initial_agent: ConversableAgent,
    messages: Opening,
    agents: Sequence[ConversableAgent],
    user_agent: ConversableAgent | None = None,
    swarm_manager_args: Mapping[str, Any] | None = None,
    max_rounds: int = 20,
    context_variables: Context | None = None,
    after_work: Any = AfterWorkOption.TERMINATE,
    exclude_transit_message: bool = True,
    **options: Any,
) -> AsyncRunResponse:
    """Start a swarm from async code, as `run_swarm` does."""
    warn_deprecated("a_run_swarm", "groupchat.stream_group_chat with a DefaultPattern")
    pattern = _pattern(initial_agent, agents, user_agent, swarm_manager_args, context_variables, after_work)
    pattern.exclude_transit_message = exclude_transit_message
    return await groupchat.a_run_group_chat(pattern, messages, max_rounds, **options)


def _pattern(
    initial_agent: ConversableAgent,
    agents: Sequence[ConversableAgent],
    user_agent: ConversableAgent | None,
    manager: Mapping[str, Any] | None,
    context: Context | None,
    after_work: object,
) -> DefaultPattern:
    target = None if after_work is None else after_work_target(after_work)
    return DefaultPattern(initial_agent, agents, user_agent, manager_options(manager or {}), context, target)
