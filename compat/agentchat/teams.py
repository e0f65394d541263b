"""The three teams, which differ only in who speaks next."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from compat.agentchat.agents import BaseChatAgent
from compat.agentchat.base_team import BaseGroupChat
from compat.agentchat.chats import TeamChat
from compat.agentchat.clients import Call, ChatCompletionClient, ModelFamily
from compat.agentchat.contexts import ChatCompletionContext, UnboundedChatCompletionContext
from compat.agentchat.core import call
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    HandoffMessage,
    SelectorEvent,
    TextMessage,
    add_to_context,
)
from compat.agentchat.model_messages import AssistantMessage, LLMMessage, SystemMessage, UserMessage
from groupchat import ChatView
from groupchat.api.stepped import SteppedChat
from groupchat.types import TargetLike

_SELECTOR_PROMPT = (
    "You run a conversation, and pick who speaks next. The participants are:\n{roles}\n\n"
    "The conversation so far:\n\n{history}\n\n"
    "Who should speak next? Pick one of {participants}, and give the name alone."
)


class RoundRobinGroupChat(BaseGroupChat):
    _manager_name = "RoundRobinGroupChatManager"
    _manager_state = "RoundRobinManagerState"

    def _first_position(self) -> dict[str, Any]:
        return {"next_speaker_index": 0}

    def _position_after(self, speaker: str) -> dict[str, Any]:
        return {"next_speaker_index": (self._participant_names.index(speaker) + 1) % len(self._participants)}

    def _followers(self) -> Mapping[str, Sequence[str]]:
        names = self._participant_names
        return {name: [names[(at + 1) % len(names)]] for at, name in enumerate(names)}

    async def _select_speaker(self, team_chat: TeamChat, chat: SteppedChat) -> str:
        index: int = self._position["next_speaker_index"] % len(self._participants)
        self._position = self._position_after(self._participant_names[index])
        return self._participant_names[index]


class Swarm(BaseGroupChat):
    """A team in which the target of the latest handoff speaks."""

    _manager_name = "SwarmGroupChatManager"
    _manager_state = "SwarmManagerState"

    def _first_position(self) -> dict[str, Any]:
        return {"current_speaker": self._participant_names[0]}

    def _followers(self) -> Mapping[str, Sequence[str]]:
        names = self._participant_names
        return {
            agent.name: [agent.name, *(one.target for one in agent._handoffs.values() if one.target in names)]
            for agent in self._participants
            if self._steps_through(agent)
        }

    def _check_task(self, task: Sequence[BaseChatMessage]) -> None:
        handoff = _latest_handoff(task) or _latest_handoff(self._thread)
        if handoff and handoff.target not in self._participant_names:
            raise ValueError(
                f"The handoff target {handoff.target} is not one of the participants {self._participant_names}. "
                "Stop there with a HandoffTermination, and go on with a HandoffMessage to a participant as the task."
            )

    def _address(self, task: list[BaseChatMessage]) -> list[BaseChatMessage]:
        """Hand the turn back to the agent that handed it to the user."""
        handoff = _latest_handoff(self._thread)
        if handoff is None or handoff.target in self._participant_names:
            return task
        text = task.pop().to_text() if isinstance(task[-1], TextMessage) else "See above."
        return [*task, HandoffMessage(content=text, source="user", target=handoff.source)]

    async def _select_speaker(self, team_chat: TeamChat, chat: SteppedChat) -> str:
        self._check_task([])
        if handoff := _latest_handoff(self._thread):
            self._position["current_speaker"] = handoff.target
        return str(self._position["current_speaker"])


def _latest_handoff(messages: Sequence[AnyMessage]) -> HandoffMessage | None:
    return next((one for one in reversed(messages) if isinstance(one, HandoffMessage)), None)


class SelectorGroupChat(BaseGroupChat):
    """A team in which a function, or else a model, picks each speaker."""

    _manager_name = "SelectorGroupChatManager"
    _manager_state = "SelectorManagerState"

    def __init__(
        self,
        participants: Sequence[BaseChatAgent | BaseGroupChat],
        model_client: ChatCompletionClient,
        *,
        selector_prompt: str = _SELECTOR_PROMPT,
        allow_repeated_speaker: bool = False,
        max_selector_attempts: int = 3,
        selector_func: Callable[[Sequence[AnyMessage]], Any] | None = None,
        candidate_func: Callable[[Sequence[AnyMessage]], Any] | None = None,
        model_client_streaming: bool = False,
        model_context: ChatCompletionContext | None = None,
        **options: Any,
    ) -> None:
        super().__init__(participants, **options)
        if len(self._participants) < 2:
            raise ValueError("At least two participants are required for SelectorGroupChat.")
        self._model_client = model_client
        self._selector_prompt = selector_prompt
        self._allow_repeated_speaker = allow_repeated_speaker
        self._max_selector_attempts = max_selector_attempts
        self._selector_func = selector_func
        self._candidate_func = candidate_func
        self._model_client_streaming = model_client_streaming
        self._model_context = model_context or UnboundedChatCompletionContext()

    def first_speaker(self, chat: ChatView) -> TargetLike | None:
        return self.group_after_work

    async def _clear(self) -> None:
        await super()._clear()
        await self._model_context.clear()

    async def _load(self, state: Mapping[str, Any]) -> None:
        await super()._load(state)
        await self._model_context.clear()
        await add_to_context(self._model_context, self._thread)

    async def _publish(self, messages: Sequence[AnyMessage], said: Sequence[BaseChatMessage], by: str | None) -> None:
        await super()._publish(messages, said, by)
        await add_to_context(self._model_context, messages)

    def _first_position(self) -> dict[str, Any]:
        return {"previous_speaker": None}

    async def _select_speaker(self, team_chat: TeamChat, chat: SteppedChat) -> str:
        if self._selector_func and (name := await call(self._selector_func, self._thread)) is not None:
            return self._participants_among([name], "selector_func")[0]
        # As in the original, a speaker that `selector_func` chose does not count as the previous one.
        barred = None if self._allow_repeated_speaker else self._position["previous_speaker"]
        names = [name for name in self._participant_names if name != barred]
        if self._candidate_func:
            names = self._participants_among(await call(self._candidate_func, self._thread), "candidate_func")
        picked = await self._ask_model(team_chat, chat, names, barred) if len(names) > 1 else names[0]
        self._position["previous_speaker"] = picked = picked or self._position["previous_speaker"] or names[0]
        return picked

    def _participants_among(self, names: Sequence[str], function: str) -> list[str]:
        if not names or any(name not in self._participant_names for name in names):
            raise ValueError(f"{function} returned {names!r}. The participants are {self._participant_names}.")
        return list(names)

    async def _ask_model(
        self, team_chat: TeamChat, chat: SteppedChat, names: list[str], barred: str | None
    ) -> str | None:
        messages = [await self._question(names)]
        streams = self._model_client_streaming
        for _ in range(self._max_selector_attempts):
            asking = Call(self._model_client, list(messages), self._manager_name, streams=streams, purpose="selection")
            answer = (await team_chat.call_model(chat, asking)).content
            if streams and self._emit_team_events:
                await team_chat.emit(SelectorEvent(content=answer, source=self._manager_name))
            named = [name for name in self._participant_names if _is_mentioned(name, answer)]
            if len(named) == 1 and named != [barred]:
                return named[0]
            problem = f"{barred} has just spoken." if named == [barred] else "That does not name one participant."
            messages.append(AssistantMessage(content=answer, source="selector"))
            messages.append(UserMessage(content=f"{problem} Pick one of {names}.", source="user"))
        return None

    async def _question(self, names: list[str]) -> LLMMessage:
        roles = "\n".join(" ".join(f"{one.name}: {one.description}".split()) for one in self._participants)
        shown = await self._model_context.get_messages()
        said = [f"{one.source}: {one.content}" for one in shown if isinstance(one, UserMessage | AssistantMessage)]
        history = "\n".join(f"{line.rstrip()}\n\n" for line in said)
        text = self._selector_prompt.format(roles=roles, participants=str(names), history=history)
        if ModelFamily.is_openai(str(self._model_client.model_info.get("family"))):
            return SystemMessage(content=text)
        return UserMessage(content=text, source="user")  # other providers want a user's message


def _is_mentioned(name: str, text: str) -> bool:
    spelling = r"(?:_| |\\_)".join(map(re.escape, name.split("_")))  # Markdown escapes an underscore
    return re.search(rf"(?<!\w){spelling}(?!\w)", text) is not None
