"""A `GroupChat` as a native pattern, for a group whose agents have handoffs, guardrails or other native features."""

from __future__ import annotations

from typing import Any

from compat.ag2.classic.selecting import METHODS, allowed_speakers
from compat.ag2.errors import NoEligibleSpeakerError
from compat.ag2.group import GroupChat
from groupchat import (
    AskUserTarget,
    ChatView,
    ConversableAgent,
    GroupManagerTarget,
    Pattern,
    RandomAgentTarget,
    RoutingError,
    TransitionTarget,
)


class GroupChatPattern(Pattern):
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

    def _by_model(self, candidates: list[ConversableAgent]) -> TransitionTarget:
        return GroupManagerTarget(self._group._own_instruction(candidates), among=candidates)
