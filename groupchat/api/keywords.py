"""The keywords that an agent's methods pass on, for type checkers. A chat never imports this module."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypedDict

from groupchat._util.generics import NeededDeps
from groupchat.agents.agent import StateUpdate
from groupchat.agents.history import HistoryPolicy
from groupchat.agents.hooks import Routine
from groupchat.agents.memory import Memory
from groupchat.api.options import StartOptions
from groupchat.callbacks.hints import ToolFunction
from groupchat.handoffs.handoffs import Handoffs, OnCondition, OnContextCondition
from groupchat.handoffs.nested import SummaryMethod
from groupchat.messages.message import Audience, MessageDict
from groupchat.tools.tool import ToolLike, ToolSource


class AgentOptions(TypedDict, Generic[NeededDeps], total=False):
    """The keywords of `ConversableAgent` that `UserProxyAgent` passes on."""

    chat_messages: None
    silent: bool | None
    context_variables: Mapping[str, Any] | None
    functions: Iterable[ToolFunction[NeededDeps] | ToolSource] | ToolLike | None
    update_agent_state_before_reply: Iterable[StateUpdate] | StateUpdate | None
    handoffs: Handoffs | Iterable[OnCondition | OnContextCondition] | None
    history: HistoryPolicy | None
    routine: Routine | None
    memory: Memory | None
    parallel_tools: bool
    former_names: Iterable[str]
    audience: Audience | None


class AssistantOptions(AgentOptions[NeededDeps], total=False):
    """The keywords of `ConversableAgent` that `AssistantAgent` passes on."""

    function_map: Mapping[str, Callable[..., Any]] | None
    code_execution_config: Mapping[str, Any] | Literal[False] | None
    default_auto_reply: str | MessageDict | None


class DialogueOptions(StartOptions, total=False):
    """The keywords of `ConversableAgent.initiate_chat`."""

    message: str | Mapping[str, Any] | Callable[..., Any] | None
    max_turns: int | None
    summary_method: SummaryMethod
    summary_args: Mapping[str, Any] | None
    carryover: str | Sequence[str] | None
    cache: None


class AgentRunOptions(DialogueOptions, total=False):
    """The keywords of `ConversableAgent.run`."""

    clear_history: bool
    tools: Iterable[ToolLike] | ToolLike | None
    user_input: bool
    msg_to: Literal["agent", "user"]
    executor_kwargs: Mapping[str, Any] | None
