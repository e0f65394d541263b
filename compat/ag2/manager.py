"""`GroupChatManager`, which stands for a whole `GroupChat`, and the pattern that runs such a group as a native chat."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from compat.ag2.agents import ConversableAgent
from compat.ag2.classic import group_chat
from compat.ag2.classic.histories import claim_messages
from compat.ag2.classic.replies import Messages, make_reply_methods
from compat.ag2.classic.speaker_selection import METHODS, allowed_speakers
from compat.ag2.errors import NoEligibleSpeakerError
from compat.ag2.group import GroupChat
from compat.ag2.missing import explains_missing
from groupchat import (
    Agent,
    AskUserTarget,
    ChatResult,
    ChatView,
    DefinitionError,
    GroupChatConfig,
    GroupChatTarget,
    GroupManagerTarget,
    Pattern,
    RandomAgentTarget,
    RoutingError,
    TransitionTarget,
)
from groupchat._util.overrides import builtin
from groupchat.agents import hooks
from groupchat.api.host import is_in_native_chat


@builtin
@explains_missing
class GroupChatManager(ConversableAgent):
    """An agent whose reply to a message is to run its group's chat."""

    run_chat, a_run_chat = make_reply_methods("run_chat", group_chat.run_group)

    def __init__(
        self,
        groupchat: GroupChat,
        name: str = "chat_manager",
        max_consecutive_auto_reply: int | None = sys.maxsize,
        human_input_mode: str = "NEVER",
        system_message: str | None = "",
        silent: bool = False,
        **options: Any,
    ) -> None:
        options["llm_config"] = groupchat.select_speaker_auto_llm_config or options.get("llm_config")
        options |= {"max_consecutive_auto_reply": max_consecutive_auto_reply, "human_input_mode": human_input_mode}
        super().__init__(name, system_message, silent=silent, **options)
        self.groupchat = self._groupchat = groupchat
        self._note_speaker(None)
        self._as_target: tuple[list[Any], GroupChatTarget] | None = None
        groupchat._manager = self  # type: ignore[attr-defined]
        if clients := groupchat.select_speaker_auto_model_client_cls:
            for client in clients if isinstance(clients, list) else [clients]:
                self.register_model_client(client)
        self.register_reply(Agent, GroupChatManager.run_chat)
        self.register_reply(Agent, GroupChatManager.a_run_chat, ignore_async_in_sync_chat=True)

    def chat_messages_for_summary(self, agent: Any = None) -> Messages:
        return super().chat_messages_for_summary(agent) if is_in_native_chat(self) else self.groupchat.messages

    def reset(self) -> None:
        super().reset()
        self.groupchat.reset()

    def resume(
        self,
        messages: Messages | str,
        remove_termination_string: str | Callable[[str], str] | None = None,
        silent: bool = False,
    ) -> tuple[Any, dict[str, Any]]:
        """Restore the histories from earlier messages.

        Return the last speaker and the last message, to pass to `initiate_chat` with `clear_history=False`.
        """
        given = self.messages_from_string(messages) if isinstance(messages, str) else deepcopy(messages)
        if not given:
            raise DefinitionError("There are no messages to resume from. Start with initiate_chat.")
        speakers = [self._speaker_of(message) for message in given]
        *earlier, last = given
        if remove := remove_termination_string:
            last["content"] = remove(last["content"]) if callable(remove) else last["content"].replace(remove, "")
        members = [agent for agent in self.groupchat.agents if hasattr(agent, "_histories")]
        for agent in (self, *members):
            agent.clear_history()
        self.groupchat.reset()
        self.groupchat.send_introductions = False
        for message, speaker in zip(earlier, speakers, strict=False):
            self.groupchat.append(message, speaker)
            for agent in members:
                agent._append_oai_message(message, self, "assistant" if agent is speaker else "user")
                self._append_oai_message(message, agent, "user" if agent is speaker else "assistant")
        return speakers[-1], last

    async def a_resume(self, *args: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
        return self.resume(*args, **options)

    def messages_from_string(self, message_string: str) -> Any:
        return json.loads(message_string)

    def messages_to_string(self, messages: Messages) -> str:
        return json.dumps(messages)

    def _speaker_of(self, message: Mapping[str, Any]) -> Any:
        name = message.get("name", self.name)
        speaker = self.groupchat.agent_by_name(name)
        if speaker is None and name not in (self.name, self.groupchat.admin_name):
            raise DefinitionError(f"A message is from {name!r}, who is not in the GroupChat.")
        return speaker or self

    def _prepare_chat(
        self, recipient: Any, clear_history: bool, prepare_recipient: bool = True, reply_at_receive: bool = True
    ) -> None:
        super()._prepare_chat(recipient, clear_history, prepare_recipient, reply_at_receive)
        claim_messages(self.groupchat, clear_history)
        for agent in self.groupchat.agents:
            agent._prepare_chat(self, clear_history, False, reply_at_receive)
            if clear_history:
                self.clear_history(agent)

    def _note_speaker(self, speaker: Any) -> None:
        self.last_speaker = self._last_speaker = speaker

    # In native chats

    @property
    def _reply_functions(self) -> list[Any]:
        """Add the reply that a manager gives as a member of a native chat: the outcome of its own group's chat."""
        group = self.groupchat
        if self._as_target is None or self._as_target[0] != group.agents:
            inner = GroupChatConfig(GroupChatPattern(group, self), max_rounds=group.max_round)
            self._as_target = (list(group.agents), GroupChatTarget(inner))
        return [*super()._reply_functions, hooks.ReplyRegistration(Agent, self._as_target[1])]

    @_reply_functions.setter
    def _reply_functions(self, repliers: list[Any]) -> None:
        ConversableAgent._reply_functions.fset(self, repliers)  # type: ignore[attr-defined]

    def _open_group_chat(
        self, sender: Any, opening: dict[str, Any], clear_history: bool, summary: Mapping[str, Any]
    ) -> tuple[Pattern, Messages, int]:
        group = self.groupchat
        earlier = [] if clear_history else list(group.messages)
        if group.send_introductions and not earlier:
            earlier = [{"role": "system", "content": group.introductions_msg()}]
        return GroupChatPattern(group, self, sender, **summary), [*earlier, opening], group.max_round

    def _close_group_chat(self, result: ChatResult, last_speaker: Any) -> None:
        self.groupchat.messages[:] = [message for message in result.chat_history if message["role"] != "system"]
        self.last_speaker = last_speaker


class GroupChatPattern(Pattern):
    """A `GroupChat` as a native pattern, for a group whose agents have handoffs, guardrails or the like."""

    def __init__(self, group: GroupChat, manager: ConversableAgent, sender: Any = None, **options: Any) -> None:
        super().__init__(group.agents[0], group.agents, **options)
        self.manager = manager
        self._group = group
        self._sender = sender
        method = group.speaker_selection_method
        if not callable(method) and method.lower() == "auto" and len(group.agents) > 1:
            self.group_after_work = GroupManagerTarget()  # so that a missing model is found at the start

    def first_speaker(self, chat: ChatView) -> Any:
        return self.next_speaker(chat)

    def next_speaker(self, chat: ChatView) -> Any:
        group = self._group
        last = chat.last_speaker
        choice = group.speaker_selection_method
        if callable(choice):
            choice = choice(last or self._sender or self.manager, group)
        if not isinstance(choice, str):
            return choice
        try:
            candidates = allowed_speakers(group, last)
        except NoEligibleSpeakerError:
            return None
        if len(candidates) < 2:
            return next(iter(candidates), None)
        match choice.lower():
            case "round_robin":
                return group.next_agent(last, candidates)
            case "random":
                return RandomAgentTarget([chat.random.choice(candidates)])
            case "manual":
                return AskUserTarget(among=candidates)
            case "auto":
                return self._by_model(candidates)
        raise RoutingError(f"speaker_selection_method returned {choice!r}. Return an agent, None or one of {METHODS}.")

    def _by_model(self, candidates: list[Any]) -> TransitionTarget:
        return GroupManagerTarget(self._group._own_instruction(candidates), among=candidates)
