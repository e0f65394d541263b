"""The agents that programs make. AG2 starts chats from their methods, which is why they stand in this layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from groupchat._util.generics import NeededDeps
from groupchat._util.overrides import builtin
from groupchat.agents.agent import AgentBase, HumanInputMode, Reply
from groupchat.api import agent_chats
from groupchat.api.result import ChatResult
from groupchat.callbacks.active_chat import Agent
from groupchat.messages.message import MessageDict, Opening
from groupchat.models.config import LLMConfigLike
from groupchat.runtime.threads import run_blocking

if TYPE_CHECKING:
    from groupchat.api.ag2.responses import AsyncRunResponse, Begin, RunResponse
    from groupchat.api.keywords import AgentOptions, AgentRunOptions, AssistantOptions, DialogueOptions


@builtin
class ConversableAgent(AgentBase[NeededDeps]):
    """A speaker: a model with instructions, tools and handoffs, or a person. Any number of chats can share one.

    `ConversableAgent[Shop]` is one whose tools need a `Shop` as `deps=`.

    Args:
        name: What handoffs and messages call it. It is unique in a chat.
        system_message: Its instructions, or a function that writes them before each turn.
        is_termination_msg: A test of each message that reaches it. By default, whether the text is exactly "TERMINATE".
            When it holds, the agent stops, or asks its person.
        max_consecutive_auto_reply: The most replies in a row without a person's word. It then stops, or asks its
            person.
        human_input_mode: When a person answers for it: at each turn ("ALWAYS"), when it would otherwise stop
            ("TERMINATE"), or "NEVER".
        function_map: Functions, by name, that it runs when another agent's model calls them.
        code_execution_config: Must be False. To run code, put a `Sandbox` in `functions`.
        llm_config: Its model: a name, a dict, a list of those, an `LLMConfig` or a `Model`. False is none. None is that
            of the `with config:` block around it, if any.
        default_auto_reply: What it says when neither a model nor a person answers.
        description: What it is for. A manager reads this to pick a speaker. By default, its instructions.
        chat_messages: Must be None. Pass an earlier conversation as a chat's `messages`.
        silent: Keep its messages off the console.
        context_variables: Values for the variables that a chat's context lacks.
        functions: Its tools: functions, `Tool`s, `MCPTools` or a `Sandbox`.
        update_agent_state_before_reply: What runs before each of its turns: `UpdateSystemMessage`s, or functions of
            `(agent, messages)`.
        handoffs: Its routing rules. They can also be added later, to `agent.handoffs`.
        history: How much of a long chat its model is shown. By default, all.
        routine: Keeps it at work for several replies, as `Loops` and `Autonomous` do.
        memory: What it keeps from chat to chat.
        parallel_tools: Run the tool calls of one reply at the same time.
        former_names: What it was called in chats that are still stored.
        audience: With "staff", a server keeps all that it says from the customer. With "customer", its answer is shown
            even where it is a delegate, a branch or a nested chat.

    Raises:
        DefinitionError: An option is unknown or not valid.

    Example:
        >>> from groupchat import ConversableAgent, ask
        >>> from groupchat.testing import ScriptedModel, call
        >>> def price(days: int) -> int:
        ...     return 12 * days
        >>> model = ScriptedModel([call(price, days=3), "That is 36 euros."])
        >>> clerk = ConversableAgent("clerk", "You rent out bikes.", llm_config=model, functions=[price])
        >>> ask(clerk, "A bike for three days?").chat_history[2]["content"]
        '36'
    """

    @overload
    def initiate_chat(
        self, recipient: ConversableAgent, clear_history: bool = True, **options: Unpack[DialogueOptions]
    ) -> ChatResult: ...
    @overload
    def initiate_chat(
        self, recipient: ConversableAgent, clear_history: bool = True, *, message: Callable[..., Any], **options: Any
    ) -> ChatResult: ...
    def initiate_chat(self, recipient: ConversableAgent, clear_history: bool = True, **options: Any) -> ChatResult:
        """Talk with one other agent, in turns. Handoffs are not used.

        Args:
            recipient: Who answers first.
            clear_history: False goes on from this agent's latest chat with the same recipient.
            **options: The keywords of `initiate_group_chat`, and those below.
            message: The opening, or `function(sender, recipient, keywords)` that writes it. Without it, a person is
                asked.
            max_turns: The most replies of the recipient.
            summary_method: "last_msg", "reflection_with_llm", a function, or None.
            summary_args: A "summary_prompt" for the reflection, or what the function is given.
            carryover: Text that is added to the opening.

        Raises:
            GroupChatError: As for `initiate_group_chat`.
        """
        return run_blocking(agent_chats.initiate_chat, self, recipient, clear_history, options)

    @overload
    async def a_initiate_chat(
        self, recipient: ConversableAgent, clear_history: bool = True, **options: Unpack[DialogueOptions]
    ) -> ChatResult: ...
    @overload
    async def a_initiate_chat(
        self, recipient: ConversableAgent, clear_history: bool = True, *, message: Callable[..., Any], **options: Any
    ) -> ChatResult: ...
    async def a_initiate_chat(
        self, recipient: ConversableAgent, clear_history: bool = True, **options: Any
    ) -> ChatResult:
        """Talk with one other agent as `initiate_chat` does, from async code.

        Args:
            recipient: Who answers first.
            clear_history: False goes on from this agent's latest chat with the same recipient.
            **options: The keywords of `initiate_chat`, such as `message=` and `max_turns=`.

        Raises:
            GroupChatError: As for `initiate_group_chat`.
        """
        return await agent_chats.initiate_chat(self, recipient, clear_history, options)

    @overload
    def run(self, recipient: ConversableAgent | None = None, **options: Unpack[AgentRunOptions]) -> RunResponse: ...
    @overload
    def run(
        self, recipient: ConversableAgent | None = None, *, message: Callable[..., Any], **options: Any
    ) -> RunResponse: ...
    def run(self, recipient: ConversableAgent | None = None, **options: Any) -> RunResponse:
        """Prepare a chat as `initiate_chat` does, and return a `RunResponse`. Reading its events runs the chat.

        Args:
            recipient: Who answers first. With None, this agent answers a user of its own.
            **options: The keywords of `initiate_chat`, and those below.
            tools: More tools for this agent, in this chat alone.
            user_input: With no recipient, whether a person answers for the user.
            msg_to: With no recipient, who gets the opening: the "agent" or the "user".
            executor_kwargs: With no recipient, keywords of `ConversableAgent` for that user.
        """
        from groupchat.api.ag2 import responses  # its event classes are slow to define

        return responses.RunResponse(self._prepare_run(recipient, options, is_async=False))

    @overload
    async def a_run(
        self, recipient: ConversableAgent | None = None, **options: Unpack[AgentRunOptions]
    ) -> AsyncRunResponse: ...
    @overload
    async def a_run(
        self, recipient: ConversableAgent | None = None, *, message: Callable[..., Any], **options: Any
    ) -> AsyncRunResponse: ...
    async def a_run(self, recipient: ConversableAgent | None = None, **options: Any) -> AsyncRunResponse:
        """Prepare a chat as `run` does, from async code.

        Args:
            recipient: Who answers first. With None, this agent answers a user of its own.
            **options: The keywords of `run`.
        """
        from groupchat.api.ag2 import responses

        return responses.AsyncRunResponse(self._prepare_run(recipient, options, is_async=True))

    def _prepare_run(self, recipient: ConversableAgent | None, options: dict[str, Any], is_async: bool) -> Begin:
        """Return the function that starts the chat of `run`, which the response calls when it is first read."""
        from groupchat.api.ag2.run import dialogue

        return dialogue(self, recipient, **options)

    def generate_reply(self, messages: Opening | None = None, sender: Agent | None = None) -> Reply:
        """Return this agent's next message. Tool calls come back in a dict, unrun. A subclass can override this.

        Args:
            messages: What it answers. By default, its running or latest chat.
            sender: Whom it answers, for the triggers of its reply functions.

        Raises:
            GroupChatError: As for `initiate_group_chat`.
        """
        return run_blocking(agent_chats.generate_reply, self, messages, sender)

    async def a_generate_reply(self, messages: Opening | None = None, sender: Agent | None = None) -> Reply:
        """Return this agent's next message as `generate_reply` does, from async code.

        Args:
            messages: What it answers. By default, its running or latest chat.
            sender: Whom it answers, for the triggers of its reply functions.

        Raises:
            GroupChatError: As for `initiate_group_chat`.
        """
        return await agent_chats.generate_reply(self, messages, sender)


class AssistantAgent(ConversableAgent[NeededDeps]):
    """An agent that by default asks no person, and is told to work through its task.

    Args:
        name: What handoffs and messages call it. It is unique in a chat.
        system_message: Its instructions, or a function that writes them before each turn.
        llm_config: Its model: a name, a dict, a list of those, an `LLMConfig` or a `Model`. False is none. None is that
            of the `with config:` block around it, if any.
        is_termination_msg: A test of each message that reaches it. By default, whether the text is exactly "TERMINATE".
            When it holds, the agent stops, or asks its person.
        max_consecutive_auto_reply: The most replies in a row without a person's word. It then stops, or asks its
            person.
        human_input_mode: When a person answers for it: at each turn ("ALWAYS"), when it would otherwise stop
            ("TERMINATE"), or "NEVER".
        description: What it is for. A manager reads this to pick a speaker. By default, its instructions.
        **options: The other keywords of `ConversableAgent`, such as `functions=`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    DEFAULT_SYSTEM_MESSAGE = (
        "You are a capable assistant. Work through the task, with your tools where they help, and check your answer. "
        'When nothing is left to do, end your reply with "TERMINATE".'
    )
    DEFAULT_DESCRIPTION = "A general assistant that works through a task."

    def __init__(
        self,
        name: str,
        system_message: str | Callable[..., Any] | None = DEFAULT_SYSTEM_MESSAGE,
        llm_config: LLMConfigLike | Literal[False] | None = None,
        is_termination_msg: Callable[[MessageDict], Any] | None = None,
        max_consecutive_auto_reply: int | None = None,
        human_input_mode: HumanInputMode = "NEVER",
        description: str | None = None,
        **options: Unpack[AssistantOptions[NeededDeps]],
    ) -> None:
        if description is None and system_message == AssistantAgent.DEFAULT_SYSTEM_MESSAGE:
            description = self.DEFAULT_DESCRIPTION
        super().__init__(
            name,
            system_message,
            is_termination_msg,
            max_consecutive_auto_reply,
            human_input_mode,
            llm_config=llm_config,
            description=description,
            **options,
        )


class UserProxyAgent(ConversableAgent[NeededDeps]):
    """An agent that stands for a person. Give it to a pattern as `user_agent`; `human=` says how they are asked.

    Args:
        name: What handoffs and messages call it. It is unique in a chat.
        is_termination_msg: A test of each message that reaches it. By default, whether the text is exactly "TERMINATE".
            When it holds, the agent stops, or asks its person.
        max_consecutive_auto_reply: The most replies in a row without a person's word. It then stops, or asks its
            person.
        human_input_mode: When a person answers for it: at each turn ("ALWAYS"), when it would otherwise stop
            ("TERMINATE"), or "NEVER".
        function_map: Functions, by name, that it runs when another agent's model calls them.
        code_execution_config: Must be False. To run code, put a `Sandbox` in `functions`.
        default_auto_reply: What it says when neither a model nor a person answers.
        llm_config: A model that answers when the person does not. By default there is none.
        system_message: That model's instructions.
        description: What a manager reads to pick a speaker.
        **options: The other keywords of `ConversableAgent`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        name: str,
        is_termination_msg: Callable[[MessageDict], Any] | None = None,
        max_consecutive_auto_reply: int | None = None,
        human_input_mode: HumanInputMode = "ALWAYS",
        function_map: Mapping[str, Callable[..., Any]] | None = None,
        code_execution_config: Mapping[str, Any] | Literal[False] | None = False,
        default_auto_reply: str | MessageDict | None = "",
        llm_config: LLMConfigLike | Literal[False] | None = False,
        system_message: str | None = "",
        description: str | None = None,
        **options: Unpack[AgentOptions[NeededDeps]],
    ) -> None:
        if description is None:
            description = "The person whom the chat is for. Pick them when their answer or decision is needed."
        super().__init__(
            name,
            system_message,
            is_termination_msg,
            max_consecutive_auto_reply,
            human_input_mode,
            function_map,
            code_execution_config,
            llm_config,
            default_auto_reply,
            description,
            **options,
        )
