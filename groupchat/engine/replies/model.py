"""The reply source that asks the agent's model, checks its reply, and tries again where that helps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from itertools import cycle
from pkgutil import resolve_name
from typing import Any

from msgspec import field

from groupchat import events
from groupchat._util.structs import Struct
from groupchat._util.text import encodable
from groupchat.engine.effects import RequestFingerprint, Step, TextFilter
from groupchat.engine.frame import Frame
from groupchat.engine.history import window
from groupchat.engine.replies import repair
from groupchat.engine.replies.repair import Fault
from groupchat.engine.replies.source import Again, ReplyContext, ReplyOutcome, ReplySource
from groupchat.engine.requests import ask_model
from groupchat.engine.views import as_turns
from groupchat.errors import ContextLengthError, ModelError
from groupchat.messages.message import Message, Role, read_messages
from groupchat.models.calls import ModelReply, request_for
from groupchat.models.catalog import facts_about, is_small
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Entry, Prompt, ToolOffer
from groupchat.state.outputs import Output

MAX_CORRECTIONS = 2
MAX_OVERFLOWS = 16
_GUIDED_STEP = "groupchat.engine.replies.guided.steps:next_step"
_ROLES_OF_CORRECTIONS: tuple[Role, Role] = ("assistant", "user")


class Progress(Struct):
    """What the model's reply keeps between its steps."""

    corrections: list[str] = field(default_factory=list)  # each reply that could not stand, and then what was wrong
    has_summarized: bool = False
    overflows: int = 0  # requests that were too long
    must_shrink: bool = False  # the history is to be cut before the next call
    has_shrunk: bool = False
    steering: dict[str, Any] = field(default_factory=dict)  # the guided steps' own

    def again(self) -> Again:
        return Again(asdict(self))


class PromptParts(Struct):
    """What a request for this reply is made of."""

    config: LLMConfig
    instructions: str
    shown: window.Shown
    tools: list[ToolOffer]
    handoffs: list[ToolOffer]

    @property
    def offers(self) -> list[ToolOffer]:
        return self.tools + self.handoffs

    @property
    def fingerprint(self) -> RequestFingerprint:
        return RequestFingerprint(self.instructions, self.offers, self.shown.fingerprint)


class ModelSource(ReplySource):
    name = "model"

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        config = turn.agent.llm_config
        if not config:
            return None
        progress = Progress(**turn.progress)
        if (progress.must_shrink or turn.agent._native_history) and (yield from _shrink_history(turn, progress)):
            return progress.again()
        parts = yield from _gather(turn, config, progress)
        try:
            if not _is_guided(turn, parts):
                return (yield from write_freely(turn, parts, progress))
            # By name, since the guided steps stand on this module, and most programs never need them.
            outcome: ReplyOutcome = yield from resolve_name(_GUIDED_STEP)(turn, parts, progress)
            return outcome
        except ContextLengthError:
            if not _can_shrink_history(turn, progress):
                turn.progress.clear()  # so that a resumed chat has its tries again
                raise
            progress.overflows += 1
            return progress.again()


def _is_guided(turn: ReplyContext, parts: PromptParts) -> bool:
    """Whether the reply is guided: by its `steering` setting, or else because its model is small or has slipped."""
    config = parts.config
    if not parts.offers:
        return False
    if config._mentions("steering") and (config._has("steering", "guided") or config._has("steering", "default")):
        is_guided = config._has("steering", "guided")
    elif isinstance(model := config._lookup("model"), str) and turn.frame.has_default_checks:
        is_guided = is_small(model) or (_has_slipped(turn) and not facts_about(model))  # listed models are strong
    else:
        is_guided = False
    return is_guided and "none" not in tool_choices(config)


def _has_slipped(turn: ReplyContext) -> bool:
    """Whether the agent's model has slipped in this chat. A reply that is being corrected goes on in the usual way."""
    is_correcting = turn.progress.get("corrections") and not turn.progress.get("steering")
    return turn.frame.cursor.of(turn.agent.name).has_slipped and not is_correcting


def write_freely(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    entries = as_turns(parts.shown.entries, *corrections_of(progress))
    prompt = Prompt(parts.instructions, entries, parts.offers)
    overrides = {"tool_choice": None} if _is_done_forcing(turn.frame, parts.config) else None
    request = request_for(turn.agent.name, parts.config, prompt, "reply", overrides)
    reply = yield from ask_model(turn.frame, request, parts.fingerprint, text_filter(turn, parts))
    return _check_reply(turn, parts, progress, reply)


def _check_reply(turn: ReplyContext, parts: PromptParts, progress: Progress, reply: ModelReply) -> ReplyOutcome:
    """Return the reply as a draft, or send it back to the model with what is wrong with it."""
    mended = _mended(turn, parts, reply)
    if isinstance(mended, ModelReply):
        draft = turn.draft(encodable(mended.content), mended.tool_calls, mended.provider_fields)
        if not mended.tool_calls and repair.wants_json(wanted := parts.config.response_format):
            draft.output = Output.of(wanted, encodable(repair.unfenced(reply.content)), mended.content)
        return draft
    return request_retry(turn, progress, reply, mended)


def request_retry(turn: ReplyContext, progress: Progress, reply: ModelReply, fault: Fault) -> Again:
    """Have the model try again, unless it has had its tries."""
    tries = len(progress.corrections) // 2 + 1
    if fault.correction is None or tries > MAX_CORRECTIONS:
        turn.progress.clear()
        raise ModelError(f"{turn.agent.name!r} {fault.problem}" + (f" It had {tries} tries." if tries > 1 else ""))
    progress.corrections += [encodable(reply.content), fault.correction]
    take_back(turn, fault.problem, reply.use.model if reply.use else "")
    return progress.again()


def take_back(turn: ReplyContext, problem: str, model: str) -> None:
    """Record that the last reply does not stand, and tell those who have seen it streamed."""
    reason = f"{turn.agent.name} {problem.rstrip('.')}"
    turn.frame.note_retry(turn.agent.name, reason, call=len(turn.frame.conversation.model_calls) - 1)
    if turn.may_stream:
        turn.frame.emit(events.ModelRetried, reason, 0.0, model)


def corrections_of(progress: Progress) -> list[Entry]:
    if not progress.corrections:
        return []
    said = zip(cycle(_ROLES_OF_CORRECTIONS), progress.corrections, strict=False)
    return [Entry.from_content(role, text) for role, text in said if text.strip()]


def text_filter(turn: ReplyContext, parts: PromptParts) -> Callable[[], TextFilter] | None:
    if turn.frame.run.outbox is None or not turn.may_stream:
        return None
    if not _mends(turn):
        return repair.AsWritten
    return lambda: repair.UnlessACall(
        [one.name for one in parts.offers], repair.wants_json(parts.config.response_format)
    )


def _mends(turn: ReplyContext) -> bool:
    return turn.agent._repairs_replies and turn.frame.run.repairs_replies


def _mended(turn: ReplyContext, parts: PromptParts, reply: ModelReply) -> ModelReply | Fault:
    offered = [offer.name for offer in parts.offers]
    if reply.tool_calls and _mends(turn):
        return repair.unfinished(reply) or repair.repair_calls(reply, offered)
    wanted = parts.config.response_format
    if _mends(turn):
        if fault := repair.empty(reply):
            return fault
        prompt = Prompt(parts.instructions, parts.shown.entries, parts.offers)
        read = repair.with_written_calls(reply, offered, repair.wants_json(wanted), prompt)
        if isinstance(read, Fault):
            turn.frame.cursor.of(turn.agent.name).has_slipped = True
            return read
        reply = read
    return repair.unfinished(reply) or repair.in_format(reply, wanted)


def _shrink_history(turn: ReplyContext, progress: Progress) -> Step[bool]:
    """Cut or summarize the history if that is due, and say whether it was."""
    if progress.must_shrink:
        if turn.given is None:
            yield from window.cut_after_overflow(turn.frame)
        progress.must_shrink = False
        progress.has_shrunk = True
        return True
    if turn.agent._native_history and not progress.has_summarized and not progress.overflows:
        progress.has_summarized = yield from window.summarize_if_due(turn.frame)
        return progress.has_summarized
    return False


def _can_shrink_history(turn: ReplyContext, progress: Progress) -> bool:
    """Make room after an overflow, if that is possible: shorten one large result, or cut, or shorten smaller ones."""
    if progress.overflows >= MAX_OVERFLOWS:
        return False
    if window.shorten_results(turn.frame, must_dominate=True):
        return True
    progress.must_shrink = not progress.has_shrunk and window.can_cut(turn.frame)
    return progress.must_shrink or window.shorten_results(turn.frame, must_dominate=False)


def _gather(turn: ReplyContext, config: LLMConfig, progress: Progress) -> Step[PromptParts]:
    frame = turn.frame
    member = turn.member
    if turn.given is not None:
        shown = window.select_from_messages(frame, turn.given, progress.has_shrunk)
    else:
        _prompt_routine(frame)
        shown = (yield from _shown_through_hooks(turn)) if turn.has_hooks else window.select_from_log(frame)
    handoffs = yield from turn.handoffs()
    return PromptParts(config, frame.instructions, shown, member.tool_offers, handoffs)


def _shown_through_hooks(turn: ReplyContext) -> Step[window.Shown]:
    messages = yield from turn.messages()
    return window.select_from_messages(
        turn.frame, read_messages(messages, f"What the hooks of {turn.agent.name!r} returned")
    )


def _prompt_routine(frame: Frame) -> None:
    agent = frame.member.agent
    routine = agent._native_routine
    if routine and len(frame.log) == frame.cursor.turn_start and (prompt := routine.next_prompt([])):
        frame.append(Message("user", prompt, audience=agent.name))


def _is_done_forcing(frame: Frame, config: LLMConfig) -> bool:
    """Whether to lift a forced `tool_choice`. It holds for one call only, or the agent could never answer."""
    return bool(tool_choices(config) - {"none"}) and frame.run.repairs_replies and has_called_this_turn(frame)


def tool_choices(config: LLMConfig) -> set[str]:
    """Return each `tool_choice` of the config that does not leave the choice to the model."""
    found: set[str] = set()
    if not config._mentions("tool_choice", "extra_body", "litellm_params"):
        return found
    for settings in config.resolved():
        for place in (settings, settings.get("extra_body") or {}, settings.get("litellm_params") or {}):
            if place.get("tool_choice") not in (None, "auto"):
                found.add(str(place["tool_choice"]))
    return found


def has_called_this_turn(frame: Frame) -> bool:
    """Whether the speaker's tools have answered since anyone else last said something."""
    name = frame.member.name
    for message in reversed(frame.log):
        if message.name == name and message.results:
            return True
        if message.name != name and message.audience is None:
            return False
    return False
