"""What all teams share: their runs, their conditions and their states."""

from __future__ import annotations

import asyncio
import sys
from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from typing import Any, ClassVar, Self
from uuid import uuid4

from pydantic import BaseModel

from compat.agentchat.agents import BaseChatAgent, state_of
from compat.agentchat.chats import SteppedAgent, TeamChat, TeamPattern, content_of
from compat.agentchat.clients import text_listener
from compat.agentchat.components import ComponentBase
from compat.agentchat.conditions import TerminationCondition
from compat.agentchat.copies import Memo, PerChat
from compat.agentchat.core import CancellationToken, Emit, last_of, stream_from
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    BaseMessage,
    MessageFactory,
    Response,
    SelectSpeakerEvent,
    Task,
    TaskResult,
    is_kept,
    read_task,
)
from compat.placeholders import unsupported
from groupchat import (
    ChatResult,
    DefinitionError,
    ResumeError,
    StoreError,
    a_initiate_group_chat,
    a_resume_group_chat,
    load_chat,
)
from groupchat.api.host import stop_as
from groupchat.api.stepped import SteppedChat

_NO_TASK = "Continue."  # a native run begins with a message. No agent is shown this one.
_CONVERSATION = ("_participants", "_termination_condition", "_thread", "_buffers", "_position", "_model_context")
_OF_A_NEW_CHAT = ("owner", "metadata", "seed", "start_with")


class BaseGroupChat(TeamPattern, PerChat, ComponentBase[BaseModel]):
    """A team. It is a native pattern too, whose chats each get their own copy of it.

    Attributes:
        last_result: The `ChatResult` of the latest `run`, with its `chat_id`, `usage` and `pending` approvals.
    """

    component_type = "team"
    _original_module = "autogen_agentchat.teams"
    _manager_name: ClassVar[str]
    _manager_state: ClassVar[str]
    _thread: list[AnyMessage]
    _buffers: dict[str, list[BaseChatMessage]]  # what each participant has yet to be given
    _chat_id: str | None  # of the stored chat that the next run with a store goes on with
    last_result: ChatResult | None

    def __init__(
        self,
        participants: Sequence[BaseChatAgent | BaseGroupChat],
        *,
        name: str | None = None,
        description: str | None = None,
        termination_condition: TerminationCondition | None = None,
        max_turns: int | None = None,
        runtime: object = None,
        custom_message_types: Sequence[type[BaseMessage]] | None = None,
        emit_team_events: bool = False,
    ) -> None:
        of_subclass = dict(vars(self))
        self._participants: list[Any] = list(participants)
        self._participant_names: list[str] = [one.name for one in self._participants]
        if not self._participants:
            raise ValueError("At least one participant is required.")
        if len(set(self._participant_names)) < len(self._participants):
            raise ValueError("The participant names must be unique.")
        if max_turns is not None and max_turns <= 0:
            raise ValueError("max_turns must be greater than 0.")
        if runtime is not None:
            raise unsupported("runtime= of a team")
        self._name = name or type(self).__name__
        self._description = description or "A team of agents."
        self._termination_condition = termination_condition
        self._max_turns = max_turns
        self._emit_team_events = emit_team_events
        produced = [kind for one in self._participants for kind in getattr(one, "produced_message_types", None) or ()]
        self._message_factory = MessageFactory(filter(_is_message_class, [*produced, *(custom_message_types or ())]))
        self._is_running = False
        self._forget()
        super().__init__(self)
        # A subclass may have set a name that a pattern uses too, such as `agents`. `run` reads none of those.
        vars(self).update({name: value for name, value in of_subclass.items() if not name.startswith("_")})

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._description

    async def run(self, **options: Any) -> TaskResult:
        """Run the team until it stops. It takes the keywords of `run_stream`."""
        result: TaskResult = await last_of(self.run_stream(**options))
        return result

    async def run_stream(
        self,
        *,
        task: Task = None,
        cancellation_token: CancellationToken | None = None,
        output_task_messages: bool = True,
        **options: Any,
    ) -> AsyncGenerator[AnyMessage | TaskResult]:
        """Yield each message and event of a run, and then its result.

        `options` are a native chat's, such as `store=`, `chat_id=` and `budget=`. If the store has that chat, the team
        takes up its state and goes on with it, and `approve=` answers what it waits for.
        """
        given = read_task(task)
        if options.get("store") is None:
            self._check_task(given)
        if options.get("human") == "pause" and options.get("store") is None:
            raise DefinitionError("A team pauses only in a store. Pass store= too.")
        self._require_idle()
        self._is_running = True

        async def work(emit: Emit) -> ChatResult:
            for message in given * output_task_messages:
                await emit(message)
            try:
                return await self._run_chat(TeamChat(self, task=given, emit=emit, token=token), options)
            except (DefinitionError, ResumeError, StoreError):
                raise
            except Exception as error:
                raise RuntimeError(f"{type(error).__name__}: {error}") from error  # as programs expect of a team

        token = cancellation_token or CancellationToken()
        kept: list[AnyMessage] = []
        try:
            async with aclosing(stream_from(work, token)) as stream:
                async for item in stream:
                    if isinstance(item, ChatResult):
                        self.last_result = item
                    else:
                        kept += [item] * is_kept(item)
                        yield item
        finally:
            self._is_running = False
        assert self.last_result
        yield TaskResult(messages=kept, stop_reason=self.last_result.stop_detail)

    async def _run_chat(self, chat: TeamChat, given: Mapping[str, Any]) -> ChatResult:
        store = given.get("store")
        chat.is_own, chat.is_resumable, chat.asks_natively = True, store is not None, "human" in given
        listeners = given.get("on_event") or []
        listeners = [text_listener(chat.show_text), *(listeners if isinstance(listeners, Sequence) else [listeners])]
        options: Any = {"silent": True, "max_rounds": sys.maxsize, **given, "on_event": listeners}
        pattern = TeamPattern(self, chat)
        said = [{"role": "user", "content": content_of(one)} for one in chat.task or ()]
        stored = None
        if store is not None:
            options["chat_id"] = given.get("chat_id") or self._chat_id or uuid4().hex
            stored = await asyncio.to_thread(_find_chat, store, options["chat_id"])
            if stored and "owner" in given and stored.state.owner != given["owner"]:
                raise ResumeError(f"The chat {options['chat_id']!r} has another owner. Give this one its own chat_id.")
            if self._chat_id:  # what it needs of the same chat is in the store
                await self._leave_chat()
            self._chat_id = options["chat_id"]
        if stored is None:
            return (await a_initiate_group_chat(pattern, said or _NO_TASK, **options))[0]
        has_ended = stored.stop_reason == "terminated"
        if stored.stop_reason == "awaiting_input" or not (said or has_ended):
            chat.task = None  # the chat is in the middle of a run, and a task is the answer that it waits for
        if said or has_ended:
            options["reply"] = said[-1] if said else _NO_TASK
        options = {key: value for key, value in options.items() if key not in _OF_A_NEW_CHAT}
        return (await a_resume_group_chat(pattern, **options))[0]

    async def reset(self) -> None:
        self._require_idle()
        if self._chat_id:
            await self._leave_chat()
            return
        for one in self._participants:
            await (one.reset() if isinstance(one, BaseGroupChat) else one.on_reset(CancellationToken()))
        await self._clear()

    async def _leave_chat(self) -> None:
        """Forget one stored chat before another. Unlike `reset`, this reaches the agents behind tools too."""
        for one in self._participants:
            await one._leave_chat()
        await self._clear()

    async def _clear(self) -> None:
        await self._retry_conditions([])
        self._forget()

    async def pause(self) -> None:
        for one in self._participants:
            await (one.pause() if isinstance(one, BaseGroupChat) else one.on_pause(CancellationToken()))

    async def resume(self) -> None:
        for one in self._participants:
            await (one.resume() if isinstance(one, BaseGroupChat) else one.on_resume(CancellationToken()))

    async def save_state(self) -> Mapping[str, Any]:
        states = {}
        for one in self._participants:
            unread = [message.dump() for message in self._buffers[one.name]]
            own = await one.save_state()
            states[one.name] = state_of("ChatAgentContainerState", agent_state=own, message_buffer=unread)
        thread = [message.dump() for message in self._thread]
        states[self._manager_name] = state_of(
            self._manager_state, message_thread=thread, current_turn=self._current_turn, **self._position
        )
        return state_of("TeamState", agent_states=states)

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._require_idle()
        if self._chat_id:
            await self._leave_chat()
        await self._load(state)

    async def _load(self, state: Mapping[str, Any]) -> None:
        if not isinstance(state, Mapping):
            raise ValueError(f"A team's state is the dict that save_state gave, not {type(state).__name__}.")
        # Before 0.4.9, each key ended in the id of the team.
        states = {key.partition("/")[0]: value for key, value in state.get("agent_states", {}).items()}
        states.setdefault(self._manager_name, states.get("group_chat_manager"))
        for name in (*self._participant_names, self._manager_name):
            if states.get(name) is None:
                raise ValueError(f"Agent state for {name} not found in the saved state.")
        read = self._message_factory.create
        manager = states[self._manager_name]
        buffers = {name: list(map(read, states[name].get("message_buffer", ()))) for name in self._participant_names}
        thread = list(map(read, manager.get("message_thread", ())))
        for one in self._participants:
            await one.load_state(states[one.name].get("agent_state", {}))
        self._buffers, self._thread = buffers, thread
        self._current_turn = manager.get("current_turn", 0)
        self._position = {key: manager.get(key, first) for key, first in self._first_position().items()}

    def _forget(self) -> None:
        self._thread = []
        self._buffers = {name: [] for name in self._participant_names}
        self._current_turn = 0
        self._position = self._first_position()
        self._chat_id = None
        self.last_result = None

    def _require_idle(self) -> None:
        if self._is_running:
            raise _BusyError("The team is already running. Wait until it has stopped.")

    def __deepcopy__(self, memo: Memo) -> Self:
        twin = super().__deepcopy__(memo)
        twin._is_running = False
        return twin

    def _config(self) -> dict[str, Any]:
        return {**super()._config(), "name": self._name, "description": self._description}

    def _attributes_to_copy(self) -> list[str]:
        return [name for name in vars(self) if name in _CONVERSATION]

    # What a kind of team decides

    @abstractmethod
    def _first_position(self) -> dict[str, Any]:
        """Return the fields of the saved state that say whose turn it is, as they are before the first run."""

    @abstractmethod
    async def _select_speaker(self, team_chat: TeamChat, chat: SteppedChat) -> str: ...

    def _position_after(self, speaker: str) -> dict[str, Any]:
        """Return those fields as they are once this participant has been given the turn."""
        return dict.fromkeys(self._position, speaker)

    def _check_task(self, task: Sequence[BaseChatMessage]) -> None:
        """Raise if the team cannot begin a run with this task."""

    # What its chat calls

    def _followers(self) -> Mapping[str, Sequence[str]]:
        return {}

    def _steps_through(self, agent: object) -> bool:
        return isinstance(agent, SteppedAgent) and agent._is_stepped()

    def _address(self, task: list[BaseChatMessage]) -> list[BaseChatMessage]:
        """Return a served user's messages as the team's task."""
        return task

    async def _publish(self, messages: Sequence[AnyMessage], said: Sequence[BaseChatMessage], by: str | None) -> None:
        self._thread += messages
        for name, unread in self._buffers.items():
            unread[:] = [] if name == by else [*unread, *said]

    async def _reason_to_stop(self, messages: Sequence[AnyMessage], is_turn: bool) -> str | None:
        condition = self._termination_condition
        stop = await condition(messages) if condition else None
        self._current_turn += is_turn
        if stop is None and (self._max_turns is None or self._current_turn < self._max_turns):
            return None
        self._current_turn = 0
        await self._retry_conditions([])
        return stop.content if stop else f"Maximum number of turns {self._max_turns} reached."

    async def _retry_conditions(self, batches: Sequence[Sequence[AnyMessage]]) -> None:
        """Reset the conditions, and show them these messages again, since they have no state that could be saved."""
        if condition := self._termination_condition:
            await condition.reset()
            for batch in batches:
                if await condition(batch):
                    await condition.reset()

    async def _next_speaker(self, team_chat: TeamChat, chat: SteppedChat, wanted: str | None) -> str:
        name = wanted or await self._select_speaker(team_chat, chat)
        self._position = self._position_after(name) if wanted else self._position
        if self._emit_team_events:
            await team_chat.emit(SelectSpeakerEvent(content=[name], source=self._manager_name))
        return name


Team = BaseGroupChat


class _BusyError(ValueError, RuntimeError):
    """The original raises the first from `run`, and the second from `reset` and `load_state`."""


def _is_message_class(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseMessage)


def _find_chat(store: Any, chat_id: str) -> ChatResult | None:
    try:
        return load_chat(store, chat_id)
    except StoreError:  # if the cause is another, starting the chat reports it
        return None


class _Alone(BaseGroupChat):
    """The team in which an assistant takes one turn by itself."""

    def _first_position(self) -> dict[str, Any]:
        return {}

    def _steps_through(self, agent: object) -> bool:
        return True

    async def _select_speaker(self, team_chat: TeamChat, chat: SteppedChat) -> str:
        return self._participant_names[0]


def answer_alone(
    agent: BaseChatAgent, messages: Sequence[BaseChatMessage], token: CancellationToken
) -> AsyncGenerator[AnyMessage | Response]:
    """Yield the events of an assistant's turn outside a team, and then its response."""

    async def work(emit: Emit) -> Response:
        async def emit_events(item: object) -> None:
            if chat.turn:  # the message that ends the turn comes in the response
                await emit(item)

        team = _Alone([agent], max_turns=1)
        chat = TeamChat(team, task=list(messages), emit=emit_events, token=token)
        result = await team._run_chat(chat, {})
        if chat.response is None:
            raise stop_as(result)
        return chat.response

    return stream_from(work, token)
