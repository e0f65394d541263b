"""`ChatState`: all that changes in a chat. It holds names and data, never agents, functions or keys."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import field
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, model_validator

from groupchat._util.structs import Struct
from groupchat.context.variables import snapshot
from groupchat.messages.message import Message, text_of
from groupchat.state.commands import Say
from groupchat.state.cursor import Cursor
from groupchat.state.phases import Nested
from groupchat.state.records import (
    Approval,
    ContextChange,
    Decision,
    HistoryCut,
    ModelCall,
    PanelRound,
    Question,
    Retry,
    StopReason,
)
from groupchat.state.upgrade import FORMAT_VERSION, upgrade_state

WAS_INTERRUPTED = "the chat was interrupted"  # by Ctrl-C or a cancelled task, where nobody meant to end it
GROWING = (
    "messages",
    "decisions",
    "model_calls",
    "context_changes",
    "human_inputs",
    "panel_rounds",
    "history_cuts",
    "approvals",
    "retries",
)
Path: TypeAlias = tuple[int, ...]


def _encode_context(values: dict[str, Any]) -> dict[str, Any]:
    from groupchat.context.codec import encode_context

    return encode_context(values)


def _decode_context(data: Any) -> Any:
    from groupchat.context.codec import decode_context

    return decode_context(data) if isinstance(data, dict) else data


Context: TypeAlias = Annotated[dict[str, Any], BeforeValidator(_decode_context), PlainSerializer(_encode_context)]


class Conversation(Struct):
    """One log, with the chats nested in it. Its lists only grow."""

    label: str = ""
    at: int = 0  # how many messages its parent held when it began
    opening: int = 0  # how many messages it began with
    context: Context | None = None  # None where it shares its parent's
    messages: list[Message] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    context_changes: list[ContextChange] = field(default_factory=list)
    human_inputs: list[str] = field(default_factory=list)
    panel_rounds: list[PanelRound] = field(default_factory=list)
    history_cuts: list[HistoryCut] = field(default_factory=list)
    approvals: list[Approval] = field(default_factory=list)
    retries: list[Retry] = field(default_factory=list)
    children: list[Conversation] = field(default_factory=list)
    cursor: Cursor = field(default_factory=Cursor)

    def copy(self) -> Conversation:
        """Return an independent copy. The entries of the lists never change, so they are shared."""
        lists: dict[str, Any] = {name: list(getattr(self, name)) for name in GROWING}
        children = [child.copy() for child in self.children]
        return replace(self, context=snapshot(self.context), cursor=deepcopy(self.cursor), children=children, **lists)

    def with_branches(self) -> Iterator[Conversation]:
        """Yield this conversation, and the branches inside it whose copies of its context are yet to be merged."""
        if self.context is not None:
            yield self
        phase = self.cursor.phase
        if isinstance(phase, Nested) and phase.first_child is not None:
            for child in self.children[phase.first_child :]:
                if child.cursor.is_branch or child.context is None:
                    yield from child.with_branches()

    @property
    def own_model_calls(self) -> list[ModelCall]:
        """Return the model calls, leaving out those that a fork has inherited from the original chat."""
        return self.model_calls[self.cursor.inherited_calls :]

    def output_of(self, agent: str) -> Any:
        """Parse an agent's latest reply in a `response_format`, here or in a nested chat, or return None."""
        state = self.cursor.agents.get(agent)
        own = state.output if state else None
        for child in reversed(self.children):
            if own and child.at <= own.at:
                break
            if (found := child.output_of(agent)) is not None:
                return found
        return own.parsed(self.messages) if own else None

    def _has_message(self, message_id: str, text: str) -> bool:
        cursor = self.cursor
        draft = getattr(cursor.phase, "draft", None)
        messages = [*self.messages, draft.message] if draft else self.messages
        texts = [one.text for one in messages if one.message_id == message_id]
        texts += [one.text for one in cursor.answers.values() if one.message_id == message_id]
        posted = [one for one in (*cursor.inbox, *cursor.timers) if isinstance(one, Say)]
        texts += [text_of(one.content) for one in posted if one.message_id == message_id]
        return bool(texts) and (text in texts or text in self.human_inputs)  # a hook may have edited the message

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, Conversation]]:
        """Yield this conversation and all those inside it, each with its path, parents first."""
        yield path, self
        for position, child in enumerate(self.children):
            yield from child.walk((*path, position))


class ChatState(BaseModel):
    """The whole state of a chat. It round-trips through JSON, and `resume_group_chat` goes on from it.

    Attributes:
        version: The number of its format.
        chat_id: The chat's id.
        nonce: Tells apart chats that have had the same id. Those of format 1 have none.
        owner: What it was started with as `owner=`.
        forked_from: For a copy that `fork_chat` made, the id of the original.
        seed: The seed of its random choices.
        conversation: Its log and where it stands. Those fields are private: read them through `ChatResult(state)`.
        stop_reason: Why its latest run stopped, if it has.
        stop_detail: The same in words.
        seconds: Its running time, without the waits for a person.
    """

    model_config = ConfigDict(defer_build=True, extra="forbid")

    version: int = FORMAT_VERSION
    chat_id: str
    nonce: str = ""
    owner: str | None = None
    forked_from: str | None = None
    seed: int
    conversation: Conversation
    stop_reason: StopReason | Literal["error"] | None = None
    stop_detail: str = ""
    seconds: float = 0.0

    @property
    def key(self) -> str:
        """Return an id for this chat that, unlike `chat_id`, no later chat can have."""
        return f"{self.chat_id}:{self.nonce}" if self.nonce else self.chat_id

    @property
    def context(self) -> dict[str, Any]:
        """Return the context variables as they were after the last finished step."""
        return self.conversation.context or {}

    @property
    def pending(self) -> list[Question]:
        """Return the questions that the chat is waiting on."""
        return [question for _, inner in self.conversation.walk() for question in inner.cursor.pending]

    def _has_message(self, message_id: str | None, text: str) -> bool:
        """Return whether the chat already has this message.

        The text is compared as well as the id, since some clients give all their messages one id.
        """
        if message_id is None:
            return False
        return any(inner._has_message(message_id, text) for _, inner in self.conversation.walk())

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: Any) -> Any:
        return upgrade_state(data) if isinstance(data, dict) else data
