"""`ChatResult`: a chat's state, in the forms that programs read."""

from __future__ import annotations

from functools import cached_property
from typing import Any, TypeAlias

from groupchat._util.text import shortened
from groupchat.api.contexts import context_of
from groupchat.api.usage import Usage, calls_of, cost_summary
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.messages.message import MessageDict
from groupchat.state.chat import ChatState
from groupchat.state.last_message import last_said
from groupchat.state.phases import Done
from groupchat.state.records import Approval, Decision, DeferredCall, PanelRound, Question

RunOutcome: TypeAlias = "tuple[ChatResult, Any, AnyAgent]"  # `Outcome`, for the modules below the agents


class ChatResult:
    """What a chat has come to. `ChatResult(error.state)` reads one that failed.

    Args:
        state: The chat. It is kept as `state`, which `resume_group_chat` takes.

    Attributes:
        chat_id: The chat's id.
        stop_reason: "terminated", "awaiting_input", "awaiting_approval", "max_rounds", "budget", "routing_loop",
            "cancelled" or "error". None while the chat runs.
        stop_detail: The same in words.
    """

    def __init__(self, state: ChatState) -> None:
        self.state = state
        self.chat_id = state.chat_id
        self.stop_reason = state.stop_reason
        self.stop_detail = state.stop_detail

    def __repr__(self) -> str:
        return (
            f"ChatResult(chat_id={self.chat_id!r}, stop_reason={self.stop_reason!r}, "
            f"messages={len(self.chat_history)}, summary={shortened(self.summary)!r})"
        )

    @cached_property
    def chat_history(self) -> list[MessageDict]:
        """The messages that everyone in the chat could see."""
        return [message.to_dict() for message in self.state.conversation.messages if message.audience is None]

    @cached_property
    def summary(self) -> str:
        """By the pattern's `summary_method`. For a chat that is paused or cut short, the last thing said."""
        conversation = self.state.conversation
        is_done = isinstance(conversation.cursor.phase, Done)
        return conversation.cursor.summary if is_done else last_said(conversation.messages)

    @cached_property
    def output(self) -> Any:
        """The latest reply in a `response_format` since a person last spoke, parsed. None if there is none.

        It is an instance of the format's pydantic class, or JSON data where the format is a schema.

        Raises:
            StoreError: That class is not defined in this process.
            ModelError: The reply does not fit it, as after a hook has edited the reply.
        """
        conversation = self.state.conversation
        output = conversation.cursor.output
        return output.parsed(conversation.messages) if output else None

    def output_of(self, agent: AnyAgent | str) -> Any:
        """Return an agent's latest reply in a `response_format`, parsed, or None if it has given none.

        Args:
            agent: The agent, or its name. Its replies in nested chats count too.

        Raises:
            StoreError: The format's class is not defined in this process.
            ModelError: The reply does not fit it, as after a hook has edited the reply.
        """
        return self.state.conversation.output_of(agent if isinstance(agent, str) else agent.name)

    @cached_property
    def context(self) -> Any:
        """A copy of the context, as the model or dataclass that the chat has, or else as `ContextVariables`.

        Raises:
            StoreError: That class is not defined in this process, or now needs a field that the chat lacks.
        """
        return context_of(self.state)

    @cached_property
    def usage(self) -> Usage:
        """Every model call of the chat: replies, speaker selection, summaries, guardrails and nested chats."""
        return Usage(calls_of(self.state))

    @cached_property
    def cost(self) -> dict[str, Any]:
        """Tokens and dollars by model, as plain dicts. An unknown cost is None.

        "usage_including_cached_inference" prices replies from the `cache_seed` cache as if they had been paid for, and
        "usage_excluding_cached_inference" leaves them out. Each has a "total_cost" and an entry for each model.
        """
        return cost_summary(calls_of(self.state))

    @property
    def decisions(self) -> list[Decision]:
        """Who was chosen to speak at each point of the main chat, by which rule, and why."""
        return list(self.state.conversation.decisions)

    @property
    def pending(self) -> list[Question]:
        """What a paused chat is waiting for."""
        return self.state.pending

    @property
    def deferred(self) -> list[DeferredCall]:
        """The tool calls whose results are yet to be delivered, without those that have timed out."""
        return [call for call in self.state.conversation.cursor.deferred if not call.has_timed_out]

    @property
    def approvals(self) -> list[Approval]:
        """Each decision on a tool call, with who made it and when, oldest first. Nested chats count too."""
        found = [one for _, conversation in self.state.conversation.walk() for one in conversation.approvals]
        return sorted(found, key=lambda approval: approval.time)

    @property
    def human_input(self) -> list[str]:
        """What people have answered, in order."""
        return list(self.state.conversation.human_inputs)

    @property
    def rounds(self) -> list[PanelRound]:
        """Each round of each panel in the chat: the members' views, and how far they agreed."""
        return [one for _, conversation in self.state.conversation.walk() for one in conversation.panel_rounds]
