"""The steps of a guided reply: route the message, choose an action, confirm a doubtful one, and write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.guards.grounding import invented, occurs, scalars
from groupchat.engine.replies.guided import choice
from groupchat.engine.replies.guided.focus import Focus, in_one_voice, without_calls
from groupchat.engine.replies.guided.identifiers import identifiers, words_of
from groupchat.engine.replies.guided.reminder import reminder
from groupchat.engine.replies.guided.teams import Teams
from groupchat.engine.replies.model import (
    Progress,
    PromptParts,
    has_called_this_turn,
    request_retry,
    take_back,
    tool_choices,
    write_freely,
)
from groupchat.engine.replies.repair import Fault, with_written_calls
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome
from groupchat.engine.requests import ask_model, json_overrides, object_of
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


def next_step(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """`progress.steering` says which step is next.

    It holds "is_routed" once the message is known to stay, "doubtful" for calls to confirm, "note" once the reply is to
    be in words, "reminder" for results that it overlooked, or "is_free" where the schema was of no use.
    """
    steering = progress.steering
    if "note" in steering:
        words = yield from write_freely(turn, _for_words(parts, steering["note"]), progress)
        return _only_words(turn, parts, progress, words)
    if "doubtful" in steering:
        return (yield from _confirm(turn, parts, progress))
    if not (steering.get("is_free") or has_called_this_turn(turn.frame) or tool_choices(parts.config)):
        step = _route if _needs_routing(turn.frame, parts) and not steering.get("is_routed") else _choose
        return (yield from step(turn, parts, progress))
    return (yield from _write(turn, parts, progress))


def _write(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    entries = in_one_voice(parts.shown.entries)
    if reminded := progress.steering.get("reminder"):
        entries.append(Entry.from_content("user", reminded))
    outcome = yield from write_freely(turn, _showing(parts, entries), progress)
    if not isinstance(outcome, Draft):
        return outcome
    if outcome.message.tool_calls:
        return _vetted(turn, parts, progress, outcome)
    if outcome.output is None and (note := reminder(entries, outcome.message.text)):
        use = turn.frame.conversation.model_calls[-1].use
        take_back(turn, "left out what its tool returned", use.model if use else "")
        progress.steering = {"reminder": note}
        return progress.again()
    return outcome


def _needs_routing(frame: Frame, parts: PromptParts) -> bool:
    """A message that another agent has just passed on has had its routing."""
    last = frame.last_public()
    return bool(parts.tools and parts.handoffs and last and last.role == "user")


def _route(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    teams = Teams.around(turn.frame.member, parts.tools, parts.handoffs)
    question = Focus.on(parts.shown.entries).last_exchange
    answer = yield from _ask(turn, parts, _instructions(parts, teams.instructions), question, teams.schema)
    if handoff := teams.handoff_in(answer):
        return turn.draft("", [ToolCall("", handoff.name)])
    progress.steering = {"is_routed": True}
    return progress.again()


def _choose(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    handoffs = [offer for offer in parts.handoffs if not _leads_back(turn.frame, offer)]
    offers = parts.tools + handoffs
    instructions = _instructions(parts, choice.instructions_for(parts.tools, handoffs))
    question = str(Focus.on(parts.shown.entries))
    answer = yield from _ask(turn, parts, instructions, question, choice.schema_for(offers))
    call = choice.read(answer, offers)
    if call is None:  # it was cut off, or the server ignores schemas
        progress.steering = {"is_free": True}
        return progress.again()
    if call.name == choice.IN_WORDS:
        return _in_words(progress)
    return _vetted(turn, parts, progress, turn.draft("", [call]))


def _vetted(turn: ReplyContext, parts: PromptParts, progress: Progress, draft: Draft) -> ReplyOutcome:
    """A call stands at once only if this turn names what it acts on, and the user does not hold back."""
    focus = Focus.on(parts.shown.entries)
    holds_back = not has_called_this_turn(turn.frame) and bool(_HOLDING_BACK.search(focus.latest))
    calls = draft.message.tool_calls
    is_doubtful = False
    for offer, arguments in _of_tools(calls, parts):
        names = identifiers(offer, arguments)
        if made_up := invented(turn.frame, arguments, names):
            return _in_words(progress, _ASK_FOR.format(names=" and the ".join(map(_spelt_out, made_up))))
        values = [value for name in names for value in scalars(arguments[name])]
        is_doubtful = is_doubtful or holds_back or not all(occurs(value, focus.this_turn) for value in values)
    if not is_doubtful:
        return draft
    progress.steering = {"doubtful": [[call.name, call.arguments] for call in calls]}
    return progress.again()


def _confirm(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    calls = [ToolCall("", name, arguments) for name, arguments in progress.steering["doubtful"]]
    actions = [offer.description.rstrip(".") or _spelt_out(offer.name) for offer, _ in _of_tools(calls, parts)]
    question = f"Action: {'; '.join(actions)}\n\n{Focus.on(parts.shown.entries).last_exchange}"
    answer = yield from _ask(turn, parts, _JUDGE, question, _VERDICT)
    if choice.read_json(answer) == {"user_asks_for_action": True}:
        return turn.draft("", calls)
    return _in_words(progress, "" if has_called_this_turn(turn.frame) else _NOT_DONE)


def _instructions(parts: PromptParts, task: str) -> str:
    of_the_chat = [entry.text for entry in parts.shown.entries if entry.role == "system"]
    return "\n\n".join(filter(None, [parts.instructions, *of_the_chat, task]))


def _ask(turn: ReplyContext, parts: PromptParts, instructions: str, question: str, schema: dict[str, Any]) -> Step[str]:
    """What people and tools have said goes in the question, and never in the instructions."""
    prompt = Prompt(instructions, [Entry.from_content("user", question)])
    request = request_for(
        turn.agent.name, parts.config, prompt, "selection", json_overrides("answer", schema, strict=False)
    )
    reply = yield from ask_model(turn.frame, request, parts.fingerprint)
    return reply.content


def _in_words(progress: Progress, note: str = "") -> ReplyOutcome:
    progress.steering = {"note": note}
    return progress.again()


def _only_words(turn: ReplyContext, parts: PromptParts, progress: Progress, outcome: ReplyOutcome) -> ReplyOutcome:
    """A model may call a tool that it was not offered, or write a call as text."""
    if not isinstance(outcome, Draft):
        return outcome
    said = ModelReply(outcome.message.text)
    offered = {offer.name for offer in parts.offers}
    if outcome.message.tool_calls or with_written_calls(said, offered, outcome.output is not None) is not said:
        return request_retry(turn, progress, said, _NO_CALL)
    return outcome


def _for_words(parts: PromptParts, note: str) -> PromptParts:
    entries = without_calls(in_one_voice(parts.shown.entries))
    if note:
        entries.append(Entry.from_content("user", note))
    return replace(_showing(parts, entries), tools=[], handoffs=[])


def _showing(parts: PromptParts, entries: list[Entry]) -> PromptParts:
    return replace(parts, shown=replace(parts.shown, entries=entries))


def _of_tools(calls: list[ToolCall], parts: PromptParts) -> Iterator[tuple[ToolOffer, dict[str, Any]]]:
    offers = {offer.name: offer for offer in parts.tools}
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
