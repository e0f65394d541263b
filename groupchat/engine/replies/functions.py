"""Replies that the program's own code writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from groupchat.agents.hooks import ReplyRegistration, is_triggered
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome, ReplySource
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TransitionTarget
from groupchat.state.records import Route


class ReplyFunction(ReplySource):
    """Replies through a function or a nested chat that `register_reply` or `register_nested_chats` has added."""

    def __init__(self, replier: ReplyRegistration, position: int) -> None:
        self.name = f"function {position}"
        self._replier = replier

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        agent = turn.agent
        sender = turn.frame.counterpart
        source = self._replier.reply
        if not (yield RunCode(is_triggered, (self._replier.trigger, sender))):
            return None
        if isinstance(source, TransitionTarget):
            key = turn.frame.group.key_of(source, agent.name)
            return Route("target", "nested_chat", f"{agent.name} replies through a nested chat", key)
        messages = yield from turn.messages()
        outcome = yield RunCode(
            source, (agent,), {"messages": messages, "sender": sender, "config": self._replier.config}
        )
        if not isinstance(outcome, tuple | list) or len(outcome) != 2:
            raise DefinitionError(
                f"A reply function of {agent.name!r} must return (final, reply), such as (False, None)."
            )
        is_final, value = outcome
        return turn.draft_of(value) if is_final else None


class Override(ReplySource):
    """Replies through a subclass's `generate_reply`. Its call of `super()` asks the sources after this one."""

    name = "override"

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        if turn.agent is turn.frame.run.asked_directly:
            return None
        messages = yield from turn.messages()
        return turn.draft_of(
            (yield RunCode(self._function, (), {"messages": messages, "sender": turn.frame.counterpart}))
        )


class DefaultReply(ReplySource):
    """Replies with the agent's `default_auto_reply`, when every other source has passed."""

    name = "default"

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        yield from ()
        return turn.draft_of(turn.agent.default_auto_reply)
