"""The agent's model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, field
from itertools import cycle
from typing import Any

from groupchat import events
from groupchat._util.structs import struct
from groupchat._util.text import encodable
from groupchat.engine.effects import Basis, Step, TextFilter
from groupchat.engine.frame import Frame
from groupchat.engine.history import window
from groupchat.engine.interfaces import Again, Speaker, Spoken
from groupchat.engine.replies import repair
from groupchat.engine.replies.repair import Fault
from groupchat.engine.replies.source import Cue
from groupchat.engine.requests import ask_model
from groupchat.engine.views import as_turns
from groupchat.errors import ContextLengthError, ModelError
from groupchat.messages.message import Message, Role, read_messages
from groupchat.models.calls import ModelReply, request_for
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Entry, Prompt, ToolOffer
from groupchat.state.outputs import Output

MAX_CORRECTIONS = 2
MAX_OVERFLOWS = 16
_ROLES_OF_CORRECTIONS: tuple[Role, Role] = ("assistant", "user")


@struct
class Progress:
    """What the model's reply keeps between its steps."""

    corrections: list[str] = field(default_factory=list)  # each reply that could not stand, and then what was wrong
    has_summarized: bool = False
    overflows: int = 0  # requests that were too long
    must_shrink: bool = False  # the history is to be cut before the next call
    has_shrunk: bool = False
    steering: dict[str, Any] = field(default_factory=dict)  # a subclass's own

    def again(self) -> Again:
        return Again(asdict(self))


@struct
class Material:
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
    def basis(self) -> Basis:
        return Basis(self.instructions, self.offers, self.shown.basis)


class ModelSpeaker(Speaker):
    name = "model"

    def reply(self, cue: Cue) -> Step[Spoken]:
        config = cue.agent.llm_config
        if not config:
            return None
        progress = Progress(**cue.progress)
        if (yield from _make_room(cue, progress)):
            return progress.again()
        material = yield from _gather(cue, config, progress)
        try:
            return (yield from self.write(cue, material, progress))
        except ContextLengthError:
            if not _can_make_room(cue, progress):
                cue.progress.clear()  # so that a resumed chat has its tries again
                raise
            progress.overflows += 1
            return progress.again()

    def write(self, cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
        """Make one call, and say what has come of it."""
        return write_freely(cue, material, progress)


def write_freely(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    entries = as_turns(material.shown.entries, *corrections_of(progress))
    prompt = Prompt(material.instructions, entries, material.offers)
    overrides = {"tool_choice": None} if _is_done_forcing(cue.frame, material.config) else None
    request = request_for(cue.agent.name, material.config, prompt, "reply", overrides)
    reply = yield from ask_model(cue.frame, request, material.basis, text_filter(cue, material))
    return checked(cue, material, progress, reply)


def checked(cue: Cue, material: Material, progress: Progress, reply: ModelReply) -> Spoken:
    """A reply that cannot stand goes back to the model, with what is wrong with it."""
    mended = _mended(cue, material, reply)
    if isinstance(mended, ModelReply):
        draft = cue.draft(encodable(mended.content), mended.tool_calls, mended.provider_fields)
        if not mended.tool_calls and repair.wants_json(wanted := material.config.response_format):
            draft.output = Output.of(wanted, encodable(repair.unfenced(reply.content)), mended.content)
        return draft
    return sent_back(cue, progress, reply, mended)


def sent_back(cue: Cue, progress: Progress, reply: ModelReply, fault: Fault) -> Again:
    """Have the model try again, unless it has had its tries."""
    tries = len(progress.corrections) // 2 + 1
    if fault.correction is None or tries > MAX_CORRECTIONS:
        cue.progress.clear()
        raise ModelError(f"{cue.agent.name!r} {fault.problem}" + (f" It had {tries} tries." if tries > 1 else ""))
    progress.corrections += [encodable(reply.content), fault.correction]
    take_back(cue, fault.problem, reply.use.model if reply.use else "")
    return progress.again()


def take_back(cue: Cue, problem: str, model: str) -> None:
    """Record that the last reply does not stand, and tell those who have seen it streamed."""
    reason = f"{cue.agent.name} {problem.rstrip('.')}"
    cue.frame.note_retry(cue.agent.name, reason, call=len(cue.frame.conversation.model_calls) - 1)
    if cue.may_stream:
        cue.frame.emit(events.ModelRetried, reason, 0.0, model)


def corrections_of(progress: Progress) -> list[Entry]:
    if not progress.corrections:
        return []
    said = zip(cycle(_ROLES_OF_CORRECTIONS), progress.corrections, strict=False)
    return [Entry.saying(role, text) for role, text in said if text.strip()]


def text_filter(cue: Cue, material: Material) -> Callable[[], TextFilter] | None:
    if cue.frame.run.outbox is None or not cue.may_stream:
        return None
    if not material.offers or not _mends(cue) or repair.wants_json(material.config.response_format):
        return repair.AsWritten
    return lambda: repair.UnlessACall({offer.name for offer in material.offers})


def _mends(cue: Cue) -> bool:
    return cue.agent._mends_replies and cue.frame.run.mends_replies


def _mended(cue: Cue, material: Material, reply: ModelReply) -> ModelReply | Fault:
    wanted = material.config.response_format
    if _mends(cue):
        if fault := repair.empty(reply):
            return fault
        offered = {offer.name for offer in material.offers}
        if reply.tool_calls:
            return repair.unfinished(reply) or repair.with_known_names(reply, offered)
        read = repair.with_written_calls(reply, offered, repair.wants_json(wanted))
        if isinstance(read, Fault):
            return read
        reply = read
    return repair.unfinished(reply) or repair.in_format(reply, wanted)


def _make_room(cue: Cue, progress: Progress) -> Step[bool]:
    """Cut or summarize the history if that is due, and say whether it was."""
    if progress.must_shrink:
        if cue.given is None:
            yield from window.cut_after_overflow(cue.frame)
        progress.must_shrink = False
        progress.has_shrunk = True
        return True
    if cue.agent.history and not progress.has_summarized and not progress.overflows:
        progress.has_summarized = yield from window.summarize_if_due(cue.frame)
        return progress.has_summarized
    return False


def _can_make_room(cue: Cue, progress: Progress) -> bool:
    """One large result is shortened before the history is cut, and smaller ones after that."""
    if progress.overflows >= MAX_OVERFLOWS:
        return False
    if window.shorten_results(cue.frame, must_dominate=True):
        return True
    progress.must_shrink = not progress.has_shrunk and window.can_cut(cue.frame)
    return progress.must_shrink or window.shorten_results(cue.frame, must_dominate=False)


def _gather(cue: Cue, config: LLMConfig, progress: Progress) -> Step[Material]:
    frame = cue.frame
    member = cue.member
    if cue.given is not None:
        shown = window.shown_of(frame, cue.given, progress.has_shrunk)
    else:
        _prompt_routine(frame)
        shown = (yield from _shown_through_hooks(cue)) if cue.has_hooks else window.shown_of_log(frame)
    handoffs = yield from cue.handoffs()
    return Material(config, frame.instructions, shown, member.tool_offers, handoffs)


def _shown_through_hooks(cue: Cue) -> Step[window.Shown]:
    messages = yield from cue.messages()
    return window.shown_of(cue.frame, read_messages(messages, f"What the hooks of {cue.agent.name!r} returned"))


def _prompt_routine(frame: Frame) -> None:
    agent = frame.member.agent
    if agent.routine and len(frame.log) == frame.cursor.turn_start and (prompt := agent.routine.next_prompt([])):
        frame.append(Message("user", prompt, audience=agent.name))


def _is_done_forcing(frame: Frame, config: LLMConfig) -> bool:
    """A forced choice of tool holds until the agent has made a call. It could never answer otherwise."""
    return bool(tool_choices(config) - {"none"}) and frame.run.mends_replies and has_called_this_turn(frame)


def tool_choices(config: LLMConfig) -> set[str]:
    """Each `tool_choice` of the config that does not leave the choice to the model."""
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
