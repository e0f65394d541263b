"""`run_group_chat`, its `_iter` and async forms, and what `agent.run` does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any, Unpack

from groupchat._util.generics import NeededDeps
from groupchat.agents.agent import AgentBase
from groupchat.api import agent_chats, launch
from groupchat.api.ag2.responses import AsyncRunResponse, Begin, RunIterResponse, RunResponse
from groupchat.api.options import StartOptions, check_start
from groupchat.errors import DefinitionError
from groupchat.messages.message import Opening
from groupchat.patterns.pattern import Pattern


def run_group_chat(
    pattern: Pattern[NeededDeps], messages: Opening, max_rounds: int = 20, **options: Unpack[StartOptions[NeededDeps]]
) -> RunResponse:
    """Start a chat that reports the events which AG2's programs read. For new code, use `stream_group_chat`.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        DefinitionError: An option is unknown. The chat's own errors are raised while the response is read.
    """
    return RunResponse(_group(pattern, messages, max_rounds, options))


async def a_run_group_chat(
    pattern: Pattern[NeededDeps], messages: Opening, max_rounds: int = 20, **options: Unpack[StartOptions[NeededDeps]]
) -> AsyncRunResponse:
    """Start a chat as `run_group_chat` does, from async code.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        DefinitionError: An option is unknown. The chat's own errors are raised while the response is read.
    """
    return AsyncRunResponse(_group(pattern, messages, max_rounds, options))


def run_group_chat_iter(
    pattern: Pattern[NeededDeps],
    messages: Opening,
    max_rounds: int = 20,
    *,
    yield_on: Sequence[type] | None = None,
    **options: Unpack[StartOptions[NeededDeps]],
) -> RunIterResponse:
    """Step through a chat, with `for` or `async for`, by the events which AG2's programs read.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        yield_on: The classes of event to give. Requests for input are always given.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        DefinitionError: An option is unknown. The chat's own errors are raised in the loop.
    """
    return RunIterResponse(_group(pattern, messages, max_rounds, options), yield_on)


a_run_group_chat_iter = run_group_chat_iter


def _group(pattern: Pattern, messages: Opening, max_rounds: int, options: StartOptions) -> Begin:
    check_start(pattern, options)
    return partial(launch.start, pattern, messages, max_rounds, {"silent": True, **options})


def dialogue(
    agent: AgentBase,
    recipient: AgentBase | None,
    *,
    clear_history: bool = True,
    tools: Any = None,
    user_input: bool = False,
    msg_to: str = "agent",
    executor_kwargs: Mapping[str, Any] | None = None,
    **options: Any,
) -> Begin:
    """Prepare the chat of `agent.run`. With no recipient, make a user, who speaks only if `user_input` is set."""
    options["silent"] = True
    if tools:
        agent = agent._twin(agent.name)
        agent.add_tools(*tools if isinstance(tools, Iterable) else [tools])
    if recipient is not None:
        return partial(agent_chats.converse, agent, recipient, clear_history, options)
    if msg_to not in ("agent", "user"):
        raise DefinitionError(f"msg_to= is 'agent' or 'user', not {msg_to!r}.")
    user_options: dict[str, Any] = {
        "human_input_mode": "ALWAYS" if user_input else "NEVER",
        "llm_config": False,
        "is_termination_msg": lambda message: "TERMINATE" in str(message.get("content")),
    }
    user = resolve_name(agent._manager_class)("user", **user_options | dict(executor_kwargs or {}))
    if user.human_input_mode == "NEVER" and not user.llm_config:
        options["max_turns"] = 1  # nobody is there to say more
    sender, receiver = (user, agent) if msg_to == "agent" else (agent, user)
    return partial(agent_chats.converse, sender, receiver, clear_history, options)
