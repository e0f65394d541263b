"""The steps of a guided reply: route the message, choose an action, confirm a doubtful one, and write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.guards.grounding import invented, occurs, scalars
from groupchat.engine.interfaces import Spoken
from groupchat.engine.replies.guided import choice
from groupchat.engine.replies.guided.focus import Focus, in_one_voice, without_calls
from groupchat.engine.replies.guided.identifiers import identifiers, words_of
from groupchat.engine.replies.guided.reminder import reminder
from groupchat.engine.replies.guided.teams import Teams
from groupchat.engine.replies.model import (
    Material,
    Progress,
    has_called_this_turn,
    sent_back,
    take_back,
    tool_choices,
    write_freely,
)
from groupchat.engine.replies.repair import Fault, with_written_calls
from groupchat.engine.replies.source import Cue
from groupchat.engine.requests import ask_model, in_json, object_of
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply, request_for
from groupchat.models.prompt import Entry, Prompt, ToolOffer
from groupchat.state.phases import Draft

_ASK_FOR = "(You can do this once you know the {names}. Ask the user for it.)"
_NOT_DONE = "(No action has been taken.)"
_JUDGE = "You read a conversation, and say whether the user asks for an action. Answer in JSON."
# Told "Don't cancel order 12", a small model chooses to cancel it.
_HOLDING_BACK = re.compile(
    r"\b(don['’]?t|do not|not to|never(?! mind)|no need|not (yet|now)|hold off|might|maybe|(what|happens) if|how do)\b",
    re.IGNORECASE,
)
_NO_CALL = Fault("made a call where it was to answer in words.", "Nothing was run. Answer in words.")
_VERDICT = object_of(user_asks_for_action={"type": "boolean"})


def next_step(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    """`progress.steering` says which step is next.

    It holds "is_routed" once the message is known to stay, "doubtful" for calls to confirm, "note" once the reply is to
    be in words, "reminder" for results that it overlooked, or "is_free" where the schema was of no use.
    """
    steering = progress.steering
    if "note" in steering:
        words = yield from write_freely(cue, _for_words(material, steering["note"]), progress)
        return _only_words(cue, material, progress, words)
    if "doubtful" in steering:
        return (yield from _confirm(cue, material, progress))
    if not (steering.get("is_free") or has_called_this_turn(cue.frame) or tool_choices(material.config)):
        step = _route if _needs_routing(cue.frame, material) and not steering.get("is_routed") else _choose
        return (yield from step(cue, material, progress))
    return (yield from _write(cue, material, progress))


def _write(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    entries = in_one_voice(material.shown.entries)
    if reminded := progress.steering.get("reminder"):
        entries.append(Entry.saying("user", reminded))
    spoken = yield from write_freely(cue, _showing(material, entries), progress)
    if not isinstance(spoken, Draft):
        return spoken
    if spoken.message.tool_calls:
        return _vetted(cue, material, progress, spoken)
    if spoken.output is None and (note := reminder(entries, spoken.message.text)):
        use = cue.frame.conversation.model_calls[-1].use
        take_back(cue, "left out what its tool returned", use.model if use else "")
        progress.steering = {"reminder": note}
        return progress.again()
    return spoken


def _needs_routing(frame: Frame, material: Material) -> bool:
    """A message that another agent has just passed on has had its routing."""
    last = frame.last_public()
    return bool(material.tools and material.handoffs and last and last.role == "user")


def _route(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    teams = Teams.around(cue.frame.member, material.tools, material.handoffs)
    question = Focus.on(material.shown.entries).last_exchange
    answer = yield from _ask(cue, material, _instructions(material, teams.instructions), question, teams.schema)
    if handoff := teams.handoff_in(answer):
        return cue.draft("", [ToolCall("", handoff.name)])
    progress.steering = {"is_routed": True}
    return progress.again()


def _choose(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    handoffs = [offer for offer in material.handoffs if not _leads_back(cue.frame, offer)]
    offers = material.tools + handoffs
    instructions = _instructions(material, choice.instructions_for(material.tools, handoffs))
    question = str(Focus.on(material.shown.entries))
    answer = yield from _ask(cue, material, instructions, question, choice.schema_for(offers))
    call = choice.read(answer, offers)
    if call is None:  # it was cut off, or the server ignores schemas
        progress.steering = {"is_free": True}
        return progress.again()
    if call.name == choice.IN_WORDS:
        return _in_words(progress)
    return _vetted(cue, material, progress, cue.draft("", [call]))


def _vetted(cue: Cue, material: Material, progress: Progress, draft: Draft) -> Spoken:
    """A call stands at once only if this turn names what it acts on, and the user does not hold back."""
    focus = Focus.on(material.shown.entries)
    holds_back = not has_called_this_turn(cue.frame) and bool(_HOLDING_BACK.search(focus.latest))
    calls = draft.message.tool_calls
    is_doubtful = False
    for offer, arguments in _of_tools(calls, material):
        names = identifiers(offer, arguments)
        if made_up := invented(cue.frame, arguments, names):
            return _in_words(progress, _ASK_FOR.format(names=" and the ".join(map(_spelt_out, made_up))))
        values = [value for name in names for value in scalars(arguments[name])]
        is_doubtful = is_doubtful or holds_back or not all(occurs(value, focus.this_turn) for value in values)
    if not is_doubtful:
        return draft
    progress.steering = {"doubtful": [[call.name, call.arguments] for call in calls]}
    return progress.again()


def _confirm(cue: Cue, material: Material, progress: Progress) -> Step[Spoken]:
    calls = [ToolCall("", name, arguments) for name, arguments in progress.steering["doubtful"]]
    actions = [offer.description.rstrip(".") or _spelt_out(offer.name) for offer, _ in _of_tools(calls, material)]
    question = f"Action: {'; '.join(actions)}\n\n{Focus.on(material.shown.entries).last_exchange}"
    answer = yield from _ask(cue, material, _JUDGE, question, _VERDICT)
    if choice.read_json(answer) == {"user_asks_for_action": True}:
        return cue.draft("", calls)
    return _in_words(progress, "" if has_called_this_turn(cue.frame) else _NOT_DONE)


def _instructions(material: Material, task: str) -> str:
    of_the_chat = [entry.text for entry in material.shown.entries if entry.role == "system"]
    return "\n\n".join(filter(None, [material.instructions, *of_the_chat, task]))


def _ask(cue: Cue, material: Material, instructions: str, question: str, schema: dict[str, Any]) -> Step[str]:
    """What people and tools have said goes in the question, and never in the instructions."""
    prompt = Prompt(instructions, [Entry.saying("user", question)])
    request = request_for(cue.agent.name, material.config, prompt, "selection", in_json("answer", schema, strict=False))
    reply = yield from ask_model(cue.frame, request, material.basis)
    return reply.content


def _in_words(progress: Progress, note: str = "") -> Spoken:
    progress.steering = {"note": note}
    return progress.again()


def _only_words(cue: Cue, material: Material, progress: Progress, spoken: Spoken) -> Spoken:
    """A model may call a tool that it was not offered, or write a call as text."""
    if not isinstance(spoken, Draft):
        return spoken
    said = ModelReply(spoken.message.text)
    offered = {offer.name for offer in material.offers}
    if spoken.message.tool_calls or with_written_calls(said, offered, spoken.output is not None) is not said:
        return sent_back(cue, progress, said, _NO_CALL)
    return spoken


def _for_words(material: Material, note: str) -> Material:
    entries = without_calls(in_one_voice(material.shown.entries))
    if note:
        entries.append(Entry.saying("user", note))
    return replace(_showing(material, entries), tools=[], handoffs=[])


def _showing(material: Material, entries: list[Entry]) -> Material:
    return replace(material, shown=replace(material.shown, entries=entries))


def _of_tools(calls: list[ToolCall], material: Material) -> Iterator[tuple[ToolOffer, dict[str, Any]]]:
    offers = {offer.name: offer for offer in material.tools}
    for call in calls:
        arguments = choice.read_json(call.arguments)
        if call.name in offers and isinstance(arguments, dict):
            yield offers[call.name], arguments


def _leads_back(frame: Frame, handoff: ToolOffer) -> bool:
    """Whether it goes to an agent that has just passed this message on."""
    target = frame.member.handoffs[handoff.name].target.display_name()
    for message in reversed(frame.log):
        if not (message.transit or message.results or message.tool_calls):
            return False
        if message.name == target:
            return True
    return False


def _spelt_out(name: str) -> str:
    return " ".join(words_of(name))
