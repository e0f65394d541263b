"""One agent on its own: a `DialoguePattern` with no second speaker."""

from __future__ import annotations

from typing import Unpack

from groupchat._util.generics import NeededDeps
from groupchat.api.agents import ConversableAgent
from groupchat.api.chats import a_initiate_group_chat, initiate_group_chat
from groupchat.api.options import StartOptions
from groupchat.api.result import ChatResult
from groupchat.api.streams import ChatStream, stream_group_chat
from groupchat.messages.message import Opening
from groupchat.patterns.dialogue import DialoguePattern


def ask(
    agent: ConversableAgent[NeededDeps],
    task: Opening,
    max_rounds: int = 200,
    **options: Unpack[StartOptions[NeededDeps]],
) -> ChatResult:
    """Have one agent work, with its tools and its routine, until it has an answer. It prints nothing.

    Args:
        agent: Who answers. Its handoffs are not used.
        task: What it is asked: text, what `with_files` gives, or a list of messages.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Returns:
        The result, whose `summary` is the answer.

    Raises:
        GroupChatError: As for `initiate_group_chat`.

    Example:
        >>> from groupchat import ConversableAgent, ask
        >>> from groupchat.testing import ScriptedModel
        >>> ask(ConversableAgent("clerk", llm_config=ScriptedModel(["Twelve euros."])), "A bike for a day?").summary
        'Twelve euros.'
    """
    options.setdefault("silent", True)
    return initiate_group_chat(DialoguePattern(agent), task, max_rounds, **options)[0]


async def a_ask(
    agent: ConversableAgent[NeededDeps],
    task: Opening,
    max_rounds: int = 200,
    **options: Unpack[StartOptions[NeededDeps]],
) -> ChatResult:
    """Have one agent work until it has an answer, as `ask` does, from async code.

    Args:
        agent: Who answers. Its handoffs are not used.
        task: What it is asked: text, what `with_files` gives, or a list of messages.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        GroupChatError: As for `initiate_group_chat`.
    """
    options.setdefault("silent", True)
    return (await a_initiate_group_chat(DialoguePattern(agent), task, max_rounds, **options))[0]


def stream_answer(
    agent: ConversableAgent[NeededDeps],
    task: Opening,
    max_rounds: int = 200,
    **options: Unpack[StartOptions[NeededDeps]],
) -> ChatStream:
    """Have one agent work as `ask` does, and stream the events, for `for` or `async for`.

    Args:
        agent: Who answers. Its handoffs are not used.
        task: What it is asked: text, what `with_files` gives, or a list of messages.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Raises:
        GroupChatError: As for `initiate_group_chat`, while the stream is read.
    """
    return stream_group_chat(DialoguePattern(agent), task, max_rounds, **options)
