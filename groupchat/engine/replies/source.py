"""The interface of a reply source, and the context that a source is given when it is asked for a reply."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from functools import lru_cache
from typing import Any, TypeAlias

from groupchat._util.frozen import NO_ITEMS
from groupchat._util.structs import Struct
from groupchat._util.text import encodable
from groupchat.agents.transcript import seen_by
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.requests import check_available, with_messages
from groupchat.errors import DefinitionError
from groupchat.handoffs.conditions import StringLLMCondition
from groupchat.messages.message import Content, Message, MessageDict, Role, ToolCall, read_message, without_handoffs
from groupchat.models.prompt import ToolOffer
from groupchat.state.phases import Draft
from groupchat.state.records import Check, Route

_fixed_offer = lru_cache(maxsize=4096)(ToolOffer.of)


@lru_cache(maxsize=4096)
def _fixed_check(tool: str, condition: str, target: str) -> Check:
    """Return the check for a handoff with no `available` condition. It never varies, so it is cached."""
    return Check("handoff", condition, target, tool=tool)


def _handed_to_and_fro(frame: Frame) -> str | None:
    """Return the speaker's handoff, if the last four replies were that handoff and the way back, twice over."""
    log = frame.log
    if len(log) < 8 or not log[-4].name == log[-8].name == frame.cursor.speaker or not frame.has_default_checks:
        return None
    calls = [message.tool_calls for message in log[-8::2]]
    if not all(len(one) == 1 and one[0].handoff for one in calls) or log[-2].name != log[-6].name:
        return None
    return calls[0][0].name if calls[0][0].name == calls[2][0].name else None


class ReplyContext:
    __slots__ = ("_handoffs", "agent", "frame", "given", "is_final", "member", "progress")

    def __init__(
        self, frame: Frame, progress: dict[str, Any], given: list[Message] | None = None, is_final: bool = True
    ) -> None:
        self.frame = frame
        self.progress = progress  # from the source's last `Again`
        self.given = given  # messages that stand in for the log
        self.is_final = is_final  # False where the reply goes to the program's own code, and not to the chat
        self.member = frame.member
        self.agent = frame.member.agent
        self._handoffs: list[ToolOffer] | None = None

    @property
    def may_stream(self) -> bool:
        """Tell whether the reply may be streamed, which it may unless a hook or a guardrail needs all of it first."""
        from groupchat.engine.guards.stream_filters import stopping_patterns  # most chats stream nothing

        agent = self.agent
        is_edited = bool(agent.hook_lists["process_message_before_send"])
        return self.is_final and not is_edited and (not agent.output_guardrails or stopping_patterns(agent) is not None)

    @property
    def has_hooks(self) -> bool:
        hooks = self.agent.hook_lists
        return bool(hooks["process_all_messages_before_reply"] or hooks["process_last_received_message"])

    def unstreamed(self) -> ReplyContext:
        """Return this context for a reply that is to be checked before anyone sees it."""
        twin = copy(self)
        twin.is_final = False
        return twin

    def handoffs(self) -> Step[list[ToolOffer]]:
        """Return the offers of the handoffs that are available. Their conditions are evaluated once in a step."""
        if self._handoffs is None:
            self._handoffs = yield from self._open_handoffs()
        return self._handoffs

    def messages(self, part: list[Message] | None = None) -> Step[list[MessageDict]]:
        """Return the log, or `part` of it, after the agent's message hooks have run. The log itself is unchanged."""
        hooks = self.agent.hook_lists
        messages = self._readable_messages() if part is None else seen_by(self.agent.name, part)
        last = messages[-1] if messages else {}
        if last.get("role") in ("user", "assistant") and "tool_calls" not in last:
            for hook in hooks["process_last_received_message"]:
                last["content"] = yield RunCode(hook, (last["content"],))
        for hook in hooks["process_all_messages_before_reply"]:
            messages = yield RunCode(hook, (messages,))
            if not isinstance(messages, list):
                raise DefinitionError(
                    f"A process_all_messages_before_reply hook of {self.agent.name!r} must return the list."
                )
        return messages

    def draft(
        self, content: Content, calls: list[ToolCall] | None = None, provider_fields: Mapping[str, Any] | None = None
    ) -> Draft:
        is_users = self.agent is self.frame.group.user and not calls
        fields = dict(provider_fields) if provider_fields else None
        role: Role = "user" if is_users else "assistant"
        return Draft(Message(role, content, self.agent.name, calls or NO_ITEMS, provider_fields=fields))

    def draft_of(self, value: object) -> Draft | Route:
        """Turn the value that a user's function returned into a draft. None becomes a route that ends the chat."""
        if value is None:
            return Route("end", "no_reply", f"{self.agent.name} gave no reply")
        message = read_message(value, f"The reply of {self.agent.name!r}", "assistant")
        return self.draft(message.content, message.tool_calls, message.provider_fields)

    def _open_handoffs(self) -> Step[list[ToolOffer]]:
        frame = self.frame
        offers = []
        checks = []
        worn_out = _handed_to_and_fro(frame)
        for name, rule in self.member.handoffs.items():
            if name == worn_out:
                gate = "this message has gone there and back twice"
                checks.append(Check("handoff", name, rule.target.display_name(), False, gate=gate, tool=name))
                continue
            if rule.available is None and type(rule.condition) is StringLLMCondition:
                prompt = frame.run.redacted(rule.condition.prompt)
                offers.append(_fixed_offer(name, prompt))
                checks.append(_fixed_check(name, prompt, rule.target.display_name()))
                continue
            fields = yield from check_available(frame, rule, "handoff")
            if fields["available"]:
                prompt = yield from with_messages(frame, rule.condition, "get_prompt")
                fields["condition"] = frame.run.redacted(encodable(str(prompt)))
                offers.append(ToolOffer.of(name, fields["condition"]))
            checks.append(Check(**fields, tool=name))
        earlier = frame.cursor.checks
        frame.cursor.checks = [one for one in earlier if one.kind != "handoff"] + checks if earlier else checks
        return offers

    def _readable_messages(self) -> list[MessageDict]:
        frame = self.frame
        kept = frame.log_of(self.agent)
        if cut := frame.cursor.of(self.agent.name).cut:
            earlier = [message for message in kept[: cut.start] if message.role == "system"]
            kept = [Message("user", cut.note), *earlier, *kept[cut.start :]]
        if frame.group.pattern.exclude_transit_message:
            kept = list(without_handoffs(kept))
        return seen_by(self.agent.name, kept)


class Again(Struct):
    """Asks for another step for the same source. `progress` is JSON data, and comes back as `turn.progress`."""

    progress: dict[str, Any]


# A source returns a reply, a route to follow without a reply, a request for another step, or None to pass.
ReplyOutcome: TypeAlias = Draft | Route | Again | None


class ReplySource(ABC):
    """One way to get an agent's reply. An agent's sources are asked in order, until one does not return None."""

    name: str  # stored while a reply is under way, so it never changes

    def would_pass(self, turn: ReplyContext) -> bool:
        """Tell whether it is certain, with no effect, that this source has no reply. It then costs no step."""
        return False

    @abstractmethod
    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        """Take one step towards a reply. Make at most one recorded call in it, so that a crash repeats no other."""
