"""A team as a native pattern: what it does at each step that the engine takes.

The problem. In AgentChat a team *is* its conversation: the agents hold their histories, and the conditions their
counts. A native pattern holds none, so that it can serve many users, and a chat can go on in another process.

So a `TeamChat` stands between the two, for one run of one chat. `team.run()` gives it the team's own objects, since the
program reads them afterwards. Any other chat, such as a server's, gets copies, and the team is never written to.

The invariant. Where a chat may be resumed, each step ends by putting the team's `save_state()` and the turn's progress
into the context (`saved_state.py`), and a resumed run begins by loading it. The log has what was said and called, for
people and for the engine's tools step. Prompts are built from the agents' own histories, never from the log.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from compat.agentchat.agents import UserProxyAgent
from compat.agentchat.clients import Call
from compat.agentchat.copies import Memo, using_copies
from compat.agentchat.core import CancellationToken, Emit, Image
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    MessageFactory,
    ModelClientStreamingChunkEvent,
    MultiModalMessage,
    Response,
    TaskResult,
    TextMessage,
)
from compat.agentchat.model_messages import to_content
from compat.agentchat.saved_state import read_state, write_state
from groupchat import ConversableAgent, ModelReply
from groupchat.api.stepped import Ending, SteppedChat, SteppedPattern
from groupchat.messages.message import Content, Message
from groupchat.types import ToolLike


@dataclass
class Turn:
    """How far an assistant has come in a turn that takes several steps."""

    speaker: str
    inner: list[AnyMessage] = field(default_factory=list)  # its events so far
    batches: int = 0  # of tool results
    calling: Any = None  # the AssistantMessage whose calls are being run


@runtime_checkable
class SteppedAgent(Protocol):
    """An agent whose model calls and tool calls are steps of its team's chat."""

    def _is_stepped(self) -> bool: ...

    def _is_transit(self, message: BaseChatMessage) -> bool: ...

    def _native_tools(self, find_chat: Callable[[], Any]) -> list[ToolLike]: ...

    async def _take_step(self, team_chat: TeamChat, chat: SteppedChat) -> Message | Response: ...

    async def _take_results(self, team_chat: TeamChat, chat: SteppedChat) -> Any: ...

    async def _save_progress(self, turn: Turn | None) -> dict[str, Any]: ...

    async def _load_progress(self, saved: Mapping[str, Any], turn: Turn | None) -> None: ...


class TeamRules(Protocol):
    """A team, as its chat uses it."""

    _participants: list[Any]
    _buffers: dict[str, list[BaseChatMessage]]
    _thread: list[AnyMessage]
    _message_factory: MessageFactory

    def _followers(self) -> Mapping[str, Sequence[str]]: ...

    def _steps_through(self, agent: object) -> bool: ...

    def _address(self, task: list[BaseChatMessage]) -> list[BaseChatMessage]: ...

    async def _publish(
        self, messages: Sequence[AnyMessage], said: Sequence[BaseChatMessage], by: str | None
    ) -> None: ...

    async def _reason_to_stop(self, messages: Sequence[AnyMessage], is_turn: bool) -> str | None: ...

    async def _retry_conditions(self, batches: Sequence[Sequence[AnyMessage]]) -> None: ...

    async def _next_speaker(self, team_chat: TeamChat, chat: SteppedChat, wanted: str | None) -> str: ...

    async def save_state(self) -> Mapping[str, Any]: ...

    async def _load(self, state: Mapping[str, Any]) -> None: ...


async def _ignore(item: object) -> None:
    pass


@dataclass
class TeamChat:
    team: TeamRules
    is_own: bool = False  # whether `team.run()` started it, on the team's own objects
    is_resumable: bool = True
    asks_natively: bool = True  # whether a person is asked through the chat, and not through `input_func`
    task: list[BaseChatMessage] | None = None  # what the newest message of the user in the log stands for
    emit: Emit = _ignore
    token: CancellationToken = field(default_factory=CancellationToken)
    turn: Turn | None = None
    response: Response | None = None  # the latest

    def __post_init__(self) -> None:
        self.copies: Memo | None = None  # of the program's agents, unless it runs on the team's own objects
        self._messages_read = 0
        self._tried: list[tuple[int, int]] = []  # the spans of the thread that the conditions have seen since a stop
        self._untried: tuple[int, int] | None = None  # the span of a turn that has just ended
        self._chunks_of: tuple[str, str | None] | None = None  # the source and the id of the reply being streamed
        self._is_loaded = False
        self._loading = asyncio.Lock()

    def agent(self, name: str) -> Any:
        return next(one for one in self.team._participants if one.name == name)

    async def call_model(self, chat: SteppedChat, call: Call, chunk_id: str | None = None) -> ModelReply:
        self._chunks_of = (call.agent or "", chunk_id) if call.streams else None
        return await call.make(chat)

    async def show_text(self, text: str) -> None:
        if self._chunks_of:
            source, message_id = self._chunks_of
            await self.emit(ModelClientStreamingChunkEvent(content=text, source=source, full_message_id=message_id))

    async def report(self, event: AnyMessage) -> None:
        """Add an event to the assistant's turn, and stream it."""
        assert self.turn
        self.turn.inner.append(event)
        await self.emit(event)

    async def choose_speaker(self, chat: SteppedChat, wanted: str | None) -> str | Ending:
        await self._drop_turn(chat)
        span, self._untried = self._untried, None
        reason = await self._try_conditions(span, is_turn=True) if span else None
        if (task := self._new_task(chat)) is not None:
            start = len(self.team._thread)
            await self.team._publish(task, task, None)
            reason = await self._try_conditions((start, start + len(task)), is_turn=False) if task else None
        return await self.team._next_speaker(self, chat, wanted) if reason is None else Ending(reason)

    async def write_reply(self, chat: SteppedChat, speaker: str) -> Message | None:
        agent = self.agent(speaker)
        outcome: Message | Response | TaskResult
        if self.turn and self.turn.speaker != speaker:
            await self._drop_turn(chat)
        if self.team._steps_through(agent):
            self.turn = self.turn or Turn(speaker)
            outcome = await agent._take_step(self, chat)
            if isinstance(outcome, Message):
                return outcome
            self.turn = None
            await self.emit(outcome.chat_message)
        elif self.asks_natively and _is_person(agent):
            if (content := await chat.ask_person()) is None:
                return None
            answer = _read_content(content, speaker)
            if isinstance(answer, TextMessage):
                answer = agent._answer(answer.content, self.team._buffers[speaker])
            outcome = Response(chat_message=answer)
            await self.emit(answer)
        else:
            outcome = await self._take_whole_turn(chat, agent)
        said = await self._end_turn(speaker, outcome)
        self._messages_read = len(chat.messages) + 1
        if _is_person(agent):
            return Message("user", content_of(said[-1]))
        if said and isinstance(agent, SteppedAgent) and agent._is_transit(said[-1]):
            return Message("assistant", said[-1].to_text(), transit=True)
        return Message("assistant", content_of(said[-1]) if said else "")

    async def _drop_turn(self, chat: SteppedChat) -> None:
        """Close a turn that the user or a native tool's handoff has cut short. The agent keeps its tools' results."""
        if self.turn:
            await self.agent(self.turn.speaker)._take_results(self, chat)
            self.turn = None

    async def _end_turn(self, speaker: str, outcome: Response | TaskResult) -> list[BaseChatMessage]:
        if isinstance(outcome, Response):
            self.response = outcome
            messages, said = [*(outcome.inner_messages or ()), outcome.chat_message], [outcome.chat_message]
        else:
            messages = list(outcome.messages)
            said = [one for one in messages if isinstance(one, BaseChatMessage)]
        start = len(self.team._thread)
        await self.team._publish(messages, said, speaker)
        self._untried = (start, start + len(messages))
        return said

    async def _take_whole_turn(self, chat: SteppedChat, agent: Any) -> Response | TaskResult:
        """Have a program's own agent, or a team within the team, answer in one step."""
        if not self.is_resumable:
            return await self._ask(agent)
        outcomes: list[Response | TaskResult] = []

        async def ask() -> dict[str, Any]:
            outcomes.append(outcome := await self._ask(agent))
            if isinstance(outcome, TaskResult):
                return {"messages": [one.dump() for one in outcome.messages]}
            return {
                "messages": [one.dump() for one in outcome.inner_messages or ()],
                "reply": outcome.chat_message.dump(),
            }

        record = await chat.call_recorded(ask)
        if outcomes:
            return outcomes[0]
        read = self.team._message_factory.create  # in a replay
        messages = list(map(read, record["messages"]))
        if "reply" in record:
            return Response(chat_message=read(record["reply"]), inner_messages=messages)
        return TaskResult(messages=messages)

    async def _ask(self, agent: Any) -> Response | TaskResult:
        new = list(self.team._buffers[agent.name])
        if isinstance(agent, SteppedPattern):
            team: Any = agent
            stream = team.run_stream(task=new or None, cancellation_token=self.token, output_task_messages=False)
        else:
            stream = agent.on_messages_stream(new, self.token)
        outcome = None
        async with aclosing(stream):
            async for item in stream:
                outcome = item if isinstance(item, Response | TaskResult) else outcome
                if not isinstance(item, TaskResult):
                    await self.emit(item.chat_message if isinstance(item, Response) else item)
        if outcome is None:
            raise RuntimeError(f"on_messages_stream of {agent.name!r} must yield a Response last.")
        return outcome

    def _new_task(self, chat: SteppedChat) -> list[BaseChatMessage] | None:
        """Return what has come from outside since the last turn, or None if nothing has."""
        is_opening = not self._messages_read
        unread = chat.messages[self._messages_read :]
        self._messages_read = len(chat.messages)
        given, self.task = self.task, None
        if given is not None:
            return given
        new = [one for one in unread if one.content and (one.role == "user" or is_opening)]
        task = [_read_content(one.content, "user" if one.role == "user" else one.name or one.role) for one in new]
        return self.team._address(task) if task else None

    async def _try_conditions(self, span: tuple[int, int], is_turn: bool) -> str | None:
        reason = await self.team._reason_to_stop(self.team._thread[slice(*span)], is_turn)
        self._tried = [*self._tried, span] if reason is None else []
        return reason

    async def load(self, chat: SteppedChat) -> None:
        """Take up the state that the chat's last run left, once."""
        async with self._loading:  # the tools of one reply run at once
            if self._is_loaded:
                return
            if not self.is_own:
                self.copies = {}
                with using_copies(self.copies):
                    self.team = deepcopy(self.team, self.copies)
                await self.team._retry_conditions([])  # or a timeout would count from the start of the server
            if saved := read_state(chat.context):
                await self._restore(saved)
            self._is_loaded = True

    async def _restore(self, saved: Mapping[str, Any]) -> None:
        team = self.team
        await team._load(saved["state"])
        self._messages_read = saved["messages_read"]
        self._tried = [(start, end) for start, end in saved["tried"]]
        self._untried = tuple(saved["untried"]) if saved["untried"] else None
        await team._retry_conditions([team._thread[start:end] for start, end in self._tried])
        if turn := saved["turn"]:
            self.turn = Turn(turn["speaker"], list(map(team._message_factory.create, turn["inner"])), turn["batches"])
        for agent in self._stepped_agents():
            await agent._load_progress(saved["agents"].get(agent.name, {}), self._turn_of(agent))

    async def save(self, chat: SteppedChat) -> None:
        if not self.is_resumable:
            return
        turn = self.turn
        saved = {
            "state": await self.team.save_state(),
            "messages_read": self._messages_read,
            "tried": list(map(list, self._tried)),
            "untried": self._untried and list(self._untried),
            "turn": turn
            and {"speaker": turn.speaker, "inner": [one.dump() for one in turn.inner], "batches": turn.batches},
            "agents": {one.name: await one._save_progress(self._turn_of(one)) for one in self._stepped_agents()},
        }
        write_state(chat.context, saved)

    def _stepped_agents(self) -> list[Any]:
        return [one for one in self.team._participants if self.team._steps_through(one)]

    def _turn_of(self, agent: Any) -> Turn | None:
        return self.turn if self.turn and self.turn.speaker == agent.name else None


class _Member(ConversableAgent):
    """What the engine knows of a participant: its name, its description and its tools."""

    _repairs_replies = False


class TeamPattern(SteppedPattern):
    """The pattern of a team. With `own`, it serves the one run that `team.run()` has started."""

    def __init__(self, team: TeamRules, own: TeamChat | None = None) -> None:
        self._team_chat = (lambda: own) if own else (lambda: TeamChat(team))
        members = [self._member_for(one, team._steps_through(one), own is not None) for one in team._participants]
        person = next((one for one in members if one.human_input_mode == "ALWAYS"), None)
        super().__init__(members, person, team._followers())

    def _member_for(self, agent: Any, is_stepped: bool, is_own: bool) -> _Member:
        member = _Member(
            agent.name,
            description=str(agent.description),
            llm_config=False,
            human_input_mode="ALWAYS" if _is_person(agent) else "NEVER",
            functions=agent._native_tools(self._chat_of_tool) if is_stepped else (),
            parallel_tools=True,
        )
        # A turn can end in a tool's error, which a server would show to anyone.
        member._shows_library_errors = is_own
        return member

    async def choose_speaker(self, chat: SteppedChat, wanted: str | None) -> str | Ending:
        async with self._step(chat) as team_chat:
            return await team_chat.choose_speaker(chat, wanted)

    async def write_reply(self, chat: SteppedChat, speaker: str) -> Message | None:
        async with self._step(chat) as team_chat:
            return await team_chat.write_reply(chat, speaker)

    async def _chat_of_tool(self) -> TeamChat:
        return await self._loaded(SteppedChat.current())

    async def _loaded(self, chat: SteppedChat) -> TeamChat:
        team_chat = chat.keep_for_run(self._team_chat)
        await team_chat.load(chat)
        return team_chat

    @asynccontextmanager
    async def _step(self, chat: SteppedChat) -> AsyncIterator[TeamChat]:
        team_chat = await self._loaded(chat)
        with using_copies(team_chat.copies):
            yield team_chat
            await team_chat.save(chat)


def _is_person(agent: object) -> bool:
    return isinstance(agent, UserProxyAgent) and type(agent).on_messages_stream is UserProxyAgent.on_messages_stream


def content_of(message: BaseChatMessage) -> Content:
    return to_content(message.content) if isinstance(message, MultiModalMessage) else message.to_text()


def _read_content(content: Content, source: str) -> BaseChatMessage:
    if isinstance(content, str):
        return TextMessage(content=content, source=source)
    return MultiModalMessage(content=list(map(_read_part, content)), source=source)


def _read_part(part: Mapping[str, Any]) -> str | Image:
    match part:
        case {"text": str(text)}:
            return text
        case {"image_url": {"url": str(url)}} if url.startswith("data:"):
            return Image.from_uri(url)
    return "[A file is left out: this team reads only text and attached images.]"
