"""`initiate_group_chat` and `resume_group_chat`, sync and async."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from groupchat._util.generics import NeededDeps
from groupchat.api import launch
from groupchat.api.launch import StateLike
from groupchat.api.options import ResumeOptions, StartOptions
from groupchat.api.result import ChatResult
from groupchat.messages.message import Opening
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.threads import run_blocking

if TYPE_CHECKING:
    from groupchat.api.agents import ConversableAgent

Outcome: TypeAlias = "tuple[ChatResult, Any, ConversableAgent]"
"""What a chat gives: its result, its context in the class that it was given, and the last speaker."""

# Lets a call in the style of AG2's swarms, with no pattern, reach the error that shows the new one.
_MISSING: Any = None


def initiate_group_chat(
    pattern: Pattern[NeededDeps] = _MISSING,
    messages: Opening = (),
    max_rounds: int = 20,
    **options: Unpack[StartOptions[NeededDeps]],
) -> Outcome:
    """Run a chat until it ends, needs a person who is not there, or reaches a limit.

    The chat changes no agent, so any number can run at once on one pattern, each with its own `context_variables=`.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: Any of those below.
        context_variables: The values that the agents share: a dict, a `ContextVariables`, a pydantic model or a
            dataclass. Without it, the chat changes the pattern's own in place.
        human: How a person is asked: "console", a function from a prompt to their answer, or "pause" to return.
        silent: Print nothing.
        store: Where each step is saved: the path of a SQLite file, a postgresql:// URL, or a `Store`.
        chat_id: The chat's id. By default a random one.
        deps: What tools get as `run.deps`, such as a connection. It is never stored.
        budget: The most tokens, dollars and seconds that the chat may spend.
        on_event: A function, or a list of them, that gets each of the chat's `events`.
        stream: Ask the models for their text as it is written, which `on_event` gets as `TextDelta`s.
        on_tool_error: `function(error, call)`. It returns the text that the model is told, or raises to stop the chat.
        seed: Makes the chat's random choices repeatable.
        owner: Whose chat it is. A store can find it by that, and tools read it as `run.owner`.
        metadata: JSON data by which a store can find the chat.
        start_with: Who speaks first, in place of the pattern's initial agent.

    Returns:
        The `ChatResult`, the context as it now stands, and the last speaker.

    Raises:
        DefinitionError: The pattern or an option has a mistake. Most are found before any model is called.
        ModelError: A model failed, after every retry and fallback. The error's `state` resumes the chat.
        RoutingError: The chat was sent where it cannot go.
        ExpressionError: A condition or a template does not fit the context.
        StoreError: The store cannot be used, or already has a chat with this id.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, initiate_group_chat
        >>> from groupchat.testing import ScriptedModel
        >>> desk = ConversableAgent("desk", llm_config=ScriptedModel(["We open at nine."]))
        >>> result, context, last_agent = initiate_group_chat(DefaultPattern(desk, [desk]), "When?", silent=True)
        >>> result.summary, result.stop_reason, last_agent.name
        ('We open at nine.', 'terminated', 'desk')
    """
    return run_blocking(launch.start, pattern, messages, max_rounds, options)


async def a_initiate_group_chat(
    pattern: Pattern[NeededDeps] = _MISSING,
    messages: Opening = (),
    max_rounds: int = 20,
    **options: Unpack[StartOptions[NeededDeps]],
) -> Outcome:
    """Run a chat as `initiate_group_chat` does, from async code. Sync tools and hooks run on a pool of threads.

    Args:
        pattern: The agents, and the rule for who speaks when no handoff applies.
        messages: The opening: text, what `with_files` gives, or a list of messages in OpenAI's format.
        max_rounds: The most rounds of this run. The opening, each reply and each batch of tool results count as one.
        **options: The keywords of `initiate_group_chat`, such as `store=`, `deps=` and `context_variables=`.

    Returns:
        The `ChatResult`, the context as it now stands, and the last speaker.

    Raises:
        GroupChatError: As for `initiate_group_chat`.
    """
    return await launch.start(pattern, messages, max_rounds, options)


def resume_group_chat(
    pattern: Pattern[NeededDeps], state: StateLike | None = None, **options: Unpack[ResumeOptions[NeededDeps]]
) -> Outcome:
    """Go on with a chat that has stopped, from its `state` or from `store=` and `chat_id=`.

    Args:
        pattern: The pattern that the chat began with, or a later version of it.
        state: The chat's `result.state`, or its JSON. Leave it out to read the chat from `store=`.
        **options: Those of `initiate_group_chat` from `context_variables`, which here has values to set, to
            `on_tool_error`. None of them is remembered from an earlier run. And those below.
        reply: What the user says next: text, or what `with_files` gives.
        approve: The answer to each waiting tool call, or a dict of answers by the ids in `result.pending`.
        reason: Why a call is refused. The model is told.
        by: Who decided, for `result.approvals`.
        max_rounds: The most rounds of this run. By default 20.
        take_over: Take the chat from a run that holds it and is frozen.

    Returns:
        The `ChatResult` of the whole chat, the context as it now stands, and the last speaker.

    Raises:
        ResumeError: The chat waits for another kind of answer, or does not fit this pattern.
        ChatBusyError: Another run is advancing the chat.
        GroupChatError: As for `initiate_group_chat`.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, initiate_group_chat, resume_group_chat
        >>> from groupchat.testing import ScriptedModel
        >>> desk = ConversableAgent("desk", llm_config=ScriptedModel(["Which city?", "Sunny."]))
        >>> pattern = DefaultPattern(desk, [desk])
        >>> first, _, _ = initiate_group_chat(pattern, "The weather?", silent=True)
        >>> resume_group_chat(pattern, first.state, reply="Lisbon", silent=True)[0].summary
        'Sunny.'
    """
    return run_blocking(launch.resume, pattern, state, options)


async def a_resume_group_chat(
    pattern: Pattern[NeededDeps], state: StateLike | None = None, **options: Unpack[ResumeOptions[NeededDeps]]
) -> Outcome:
    """Go on with a chat as `resume_group_chat` does, from async code.

    Args:
        pattern: The pattern that the chat began with, or a later version of it.
        state: The chat's `result.state`, or its JSON. Leave it out to read the chat from `store=`.
        **options: The keywords of `resume_group_chat`, such as `reply=` and `approve=`.

    Returns:
        The `ChatResult` of the whole chat, the context as it now stands, and the last speaker.

    Raises:
        GroupChatError: As for `resume_group_chat`.
    """
    return await launch.resume(pattern, state, options)
