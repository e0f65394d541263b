"""The steps of a guided reply. Each asks the model one narrow question, and code decides what follows.

    choose   Which action does the message call for? It may be a tool, a handoff, or none.
    sort     Does that tool only read, or does it change something? This is asked once for each tool.
    judge    For a change: does the user say to do it now?
    fill     What are its values? `values.py` checks them, and the call is made, shown to the user, or lacks a value.
    agree    After a call was shown: does the user agree to it as it stands?
    next     After a result: is another action needed?
    write    The answer in words, or the request for a missing value.
    verify   If no tool has run, and an action is in play: does that answer say that something was done?

`progress.steering` names the next step and holds what it needs, so a reply survives a crash between two calls. A call
that waits for a value or for the user's agreement is kept with the agent's state, and so lasts over the turns.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.guards.spellings import occurs
from groupchat.engine.replies.guided import questions, values
from groupchat.engine.replies.guided.questions import NO_ACTION, Action, Question
from groupchat.engine.replies.guided.reminder import reminder
from groupchat.engine.replies.guided.sentences import STEM_LENGTH, is_question, split_sentences, word_stems
from groupchat.engine.replies.guided.transcript import in_one_voice, without_calls
from groupchat.engine.replies.model import (
    Progress,
    PromptParts,
    has_called_this_turn,
    request_retry,
    take_back,
    tool_choices,
    write_freely,
)
from groupchat.engine.replies.repair import Fault, unfenced, wants_json, with_written_calls
from groupchat.engine.replies.source import Again, ReplyContext, ReplyOutcome
from groupchat.engine.requests import ask_model, json_overrides
from groupchat.engine.views import as_turns
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply, request_for
from groupchat.models.prompt import Entry, Prompt, ToolOffer
from groupchat.state.phases import Draft

_KEPT = "guided"  # the key, in the agent's state, of the call that is being prepared
_CHOSEN = "guided choice"  # and of the tool that a colleague has chosen for it
_CHANGES = "guided changes"  # and of which tools change something
_LONGEST_BARE_ANSWER = 4  # words, as in "Yes, that is right", which leave no room for a second request
_ASK_FOR = "(Nothing has been done yet. Ask the user for the {names}, in one short question.)"
_NOT_DONE = "(No action has been taken for this message. Reply to the user briefly.)"
_REPORT = "(Tell the user the result, briefly.)"
_NO_CALL = Fault("made a call where it was to answer in words.", "Nothing was run. Answer in words.")
_PRETENDS = Fault(
    "said that it had done something that it had not.",
    "That is not true: nothing was done. Say so, or ask what the user wants.",
)
_NOTHING_DONE = "I have not done anything yet. What would you like me to do?"


def next_step(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    if step := progress.steering.get("step"):
        return _STEPS[step](turn, parts, progress)
    if tool_choices(parts.config):  # the program forces a call, so there is nothing to choose
        return _write_freely(turn, parts, progress)
    if _awaited_call(turn, parts):
        return _agree(turn, parts, progress)
    if _has_acted(turn.frame):
        return _choose_next(turn, parts, progress)
    chosen = turn.frame.cursor.of(turn.agent.name).kept.get(_CHOSEN, {})
    if chosen.get("at") == len(turn.frame.log):
        progress.steering = {"tool": chosen["tool"]}
        return _sort(turn, parts, progress)
    return _choose(turn, parts, progress)


def _choose(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    actions = _open_actions(turn.frame, parts)
    answer = yield from _ask(turn, parts, questions.which_action(values.latest_message(turn.frame), list(actions)))
    name = str(answer.get("action"))
    if name in actions:
        return _take(turn, progress, name, actions[name])
    return _go(progress, "write" if name == NO_ACTION else "free")  # or the server ignores schemas


def _choose_next(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Choose what follows a result. A small model would repeat its call, so that takes a number that is left over."""
    frame = turn.frame
    message = values.latest_message(frame)
    made = _calls_this_turn(frame)
    numbers = dict.fromkeys(re.findall(r"(?<![\w.,:/-])\d{3,18}(?![\w/:-]|[.,]\d)", message))
    unused = [number for number in numbers if not any(occurs(int(number), call.arguments) for call in made)]
    has_failed = any(result.failed for result in frame.log[-1].results)
    actions = {
        name: action
        for name, action in _open_actions(frame, parts).items()
        if unused or (action.tool and (has_failed or all(call.name != name for call in made)))
    }
    said = next((sentence for sentence in reversed(split_sentences(message)) if not is_question(sentence)), message)
    has_changed = any(frame.cursor.of(turn.agent.name).kept.get(_CHANGES, {}).get(call.name) for call in made)
    is_bare_answer = has_changed and bool(values.message_before(frame)) and len(said.split()) <= _LONGEST_BARE_ANSWER
    if not actions or (is_bare_answer and not unused and not has_failed):
        return _go(progress, "write")
    name = str((yield from _ask(turn, parts, questions.which_next(message, list(actions), unused))).get("next"))
    return _take(turn, progress, name, actions[name]) if name in actions else _go(progress, "write")


def _open_actions(frame: Frame, parts: PromptParts) -> dict[str, Action]:
    actions = questions.actions_of(frame, parts.tools, parts.handoffs)
    return {name: one for name, one in actions.items() if not (one.handoff and _leads_back(frame, one.handoff))}


def _take(turn: ReplyContext, progress: Progress, name: str, action: Action) -> ReplyOutcome:
    if action.handoff is None:
        # A second action is mostly the model's own idea, so even a lookup has to be wanted.
        return _go(progress, "judge" if _has_acted(turn.frame) else "sort", tool=name)
    if action.colleague:  # it need not choose again, once the handoff and its result are in the log
        turn.frame.cursor.of(action.colleague).kept[_CHOSEN] = {"tool": name, "at": len(turn.frame.log) + 2}
    return turn.draft("", [ToolCall("", action.handoff.name)])


def _sort(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Find out whether the tool changes something. The model is asked once in a chat, and a doubt counts as a yes."""
    tool = _tool_in(parts, progress.steering["tool"])
    if tool is None:
        return _go(progress, "choose")
    owned = turn.member.tools.get(tool.name)
    known = turn.frame.cursor.of(turn.agent.name).kept.setdefault(_CHANGES, {})
    if owned and owned.tool.requires_approval:
        known[tool.name] = True
    elif tool.name not in known:
        known[tool.name] = (yield from _ask(turn, parts, questions.whether_it_acts(tool))).get("function") != "reads"
    needs_judging = known[tool.name] and not progress.steering.get("is_wanted")
    return _go(progress, "judge" if needs_judging else "fill", tool=tool.name, is_change=known[tool.name])


def _judge(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Ask whether the user wants the action. Told "Don't cancel order 12", a small model still chooses to cancel."""
    tool = _tool_in(parts, progress.steering["tool"])
    if tool is None:
        return _go(progress, "choose")
    exchange = values.message_before(turn.frame), values.latest_message(turn.frame)
    before, message = progress.steering.get("exchange") or exchange
    if (yield from _ask(turn, parts, questions.whether_wanted(before, message, tool))).get("wanted_now") is True:
        return _go(progress, "sort", tool=tool.name, is_wanted=True)
    part = _decisive_part(before, message, tool)
    if part and (before, message) == exchange != part and not _has_acted(turn.frame):
        return _go(progress, "judge", tool=tool.name, exchange=list(part))
    return _go(progress, "write", was_chosen=True)


def _decisive_part(before: str, message: str, tool: ToolOffer) -> tuple[str, str] | None:
    """Return the part of an exchange to judge alone, where the rest may have hidden it from a small model.

    That is the "Yes." before a question, or a last sentence that names the action, as in "Too late. Cancel it."
    """
    *earlier, last = split_sentences(message) or [""]
    if is_question(last):
        return (before, earlier[0]) if before and len(earlier) == 1 and not is_question(earlier[0]) else None
    return ("", last) if word_stems(questions.in_words(tool.name).partition(" ")[0]) & word_stems(last) else None


def _fill(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    tool = _tool_in(parts, progress.steering["tool"])
    if tool is None:
        return _go(progress, "choose")
    written = {}
    if tool.parameters.get("properties"):
        question = questions.which_values(tool, values.hints_for(turn.frame, tool), values.dates_meant(turn.frame))
        written = yield from _ask(turn, parts, question)
    given = questions.in_own_notation(tool, written)
    return _settle(turn, parts, progress, tool, given, progress.steering["is_change"])


def _settle(
    turn: ReplyContext, parts: PromptParts, progress: Progress, tool: ToolOffer, given: dict[str, Any], is_change: bool
) -> ReplyOutcome:
    """Make the call, or ask the user for what it lacks: a value, or their agreement."""
    frame = turn.frame
    kept = frame.cursor.of(turn.agent.name).kept
    earlier = kept.pop(_KEPT, {})
    found = values.check_values(frame, tool, given, earlier["arguments"] if earlier.get("tool") == tool.name else {})
    if _was_just_called(frame, tool.name, found.arguments) or (found.missing and _has_acted(frame)):
        return _go(progress, "write")
    if found.missing:
        kept[_KEPT] = {"tool": tool.name, "arguments": found.arguments}
        note = _ASK_FOR.format(names=" and the ".join(map(questions.in_words, found.missing)))
        return _go(
            progress, "write", note=note, was_chosen=True, fallback=values.request_for_values(tool, found.missing)
        )
    owned = turn.member.tools.get(tool.name)
    is_asked_anyway = bool(owned and owned.tool.requires_approval is True and owned.tool.approver == "customer")
    if not is_change or found.is_certain or is_asked_anyway:
        return turn.draft("", [ToolCall("", tool.name, json.dumps(found.arguments, ensure_ascii=False))])
    shown = values.confirmation(tool, found.arguments)
    if wants_json(parts.config.response_format):
        return _go(progress, "write", note=f"(Nothing has been done yet. Ask the user to confirm: {shown})")
    kept[_KEPT] = {"tool": tool.name, "arguments": found.arguments, "shown_at": len(frame.log)}
    return turn.draft(shown)


def _agree(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Run exactly the call that the user was shown, if they agree to it as it stands."""
    call = _awaited_call(turn, parts)
    assert call
    message = values.latest_message(turn.frame)
    answer = (yield from _ask(turn, parts, questions.whether_agreed(message))).get("answer")
    kept = turn.frame.cursor.of(turn.agent.name).kept
    has_new_number = any(word.isdigit() and not occurs(word, call.arguments) for word in message.split())
    if answer == "yes" and not has_new_number:
        del kept[_KEPT]
        return turn.draft("", [call])
    if answer == "no":
        del kept[_KEPT]
    else:
        del kept[_KEPT]["shown_at"]
    return _go(progress, "choose")


def _write(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Have the model answer in words. Unless a tool has just run, the answer is held back until it is verified."""
    steering = progress.steering
    has_acted = _has_acted(turn.frame)
    note = steering.get("note") or (_REPORT if has_acted else _NOT_DONE)
    writer = turn if has_acted else replace(turn, is_final=False)
    outcome = yield from write_freely(writer, _as_prefix(turn, parts, note), progress)
    if not isinstance(outcome, Draft):
        return outcome
    said = ModelReply(outcome.message.text)
    offered = {offer.name for offer in parts.offers}
    if outcome.message.tool_calls or with_written_calls(said, offered, outcome.output is not None) is not said:
        return request_retry(writer, progress, said, _NO_CALL)
    if outcome.output is not None:
        return outcome
    if not has_acted:
        if not _may_pretend(turn, parts, said.content, bool(steering.get("was_chosen"))):
            return outcome
        return _go(progress, "verify", text=said.content, note=note, fallback=steering.get("fallback"))
    if "note" not in steering and (results := reminder(parts.shown.entries, said.content)):
        use = turn.frame.conversation.model_calls[-1].use
        take_back(turn, "left out what its tool returned", use.model if use else "")
        return _go(progress, "write", note=results)
    return outcome


def _may_pretend(turn: ReplyContext, parts: PromptParts, text: str, was_chosen: bool) -> bool:
    """Whether an answer is worth a call to verify. It is if it makes a statement, and an action is in play."""
    statements = " ".join(sentence for sentence in split_sentences(text) if not is_question(sentence))
    actions = questions.actions_of(turn.frame, parts.tools, parts.handoffs)
    about = " ".join(
        f"{questions.in_words(name)} {one.description}" for name, one in actions.items() if one.tool or one.colleague
    )
    topics = {stem for stem in word_stems(about) if len(stem) == STEM_LENGTH}
    is_an_answer = is_question(values.message_before(turn.frame).strip())  # the user may just have agreed to something
    return bool(statements) and (was_chosen or is_an_answer or not topics.isdisjoint(word_stems(statements)))


def _verify(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Keep the user from being told that something was done, when no tool has run for their message."""
    steering = progress.steering
    answer = yield from _ask(turn, parts, questions.whether_claimed(steering["text"]))
    if answer.get("claims_done") is not True:
        return turn.draft(steering["text"])
    if steering["fallback"] or progress.corrections:
        turn.frame.note_retry(turn.agent.name, f"{turn.agent.name} {_PRETENDS.problem}")
        return turn.draft(steering["fallback"] or _NOTHING_DONE)
    progress.steering = {"step": "write", "note": steering["note"], "was_chosen": True}
    return request_retry(replace(turn, is_final=False), progress, ModelReply(steering["text"]), _PRETENDS)


def _write_freely(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Ask in the usual way, where a schema is of no use. A call of a tool is still checked."""
    outcome = yield from write_freely(turn, parts, progress)
    calls = outcome.message.tool_calls if isinstance(outcome, Draft) else []
    for call in calls:
        given = _read_object(call.arguments)
        if (tool := _tool_in(parts, call.name)) and not call.malformed:
            missing = values.check_values(turn.frame, tool, given, {}).missing
            if any(name in given for name in missing):
                return _settle(turn, parts, progress, tool, given, is_change=True)
    return outcome


_STEPS: dict[str, Callable[[ReplyContext, PromptParts, Progress], Step[ReplyOutcome]]] = {
    "choose": _choose,
    "sort": _sort,
    "judge": _judge,
    "fill": _fill,
    "write": _write,
    "verify": _verify,
    "free": _write_freely,
}


def _go(progress: Progress, step: str, **data: object) -> Again:
    progress.steering = {"step": step, **data}
    return progress.again()


def _ask(turn: ReplyContext, parts: PromptParts, question: Question) -> Step[dict[str, Any]]:
    """Return the model's answer, which is empty if it is no JSON object."""
    if opening := question.opening:
        prompt = Prompt(opening.instructions, [*opening.entries, Entry.from_content("user", question.text)])
    else:
        asked = _as_prefix(turn, parts, question.text)
        prompt = Prompt(asked.instructions, as_turns(asked.shown.entries))
    overrides = json_overrides("answer", question.schema, strict=False)
    request = request_for(turn.agent.name, parts.config, prompt, "selection", overrides)
    reply = yield from ask_model(turn.frame, request, parts.fingerprint)
    return _read_object(reply.content)


def _as_prefix(turn: ReplyContext, parts: PromptParts, last: str) -> PromptParts:
    """Return the prompt that all the steps share, with `last` at its end."""
    actions = questions.listed(questions.actions_of(turn.frame, parts.tools, parts.handoffs))
    entries = [*without_calls(in_one_voice(parts.shown.entries)), Entry.from_content("user", last, "chat")]
    shown = replace(parts.shown, entries=entries)
    return replace(
        parts, instructions=f"{parts.instructions}\n\n{actions}".lstrip(), shown=shown, tools=[], handoffs=[]
    )


def _read_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(unfenced(text))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _tool_in(parts: PromptParts, name: str) -> ToolOffer | None:
    return next((tool for tool in parts.tools if tool.name == name), None)


def _awaited_call(turn: ReplyContext, parts: PromptParts) -> ToolCall | None:
    """Return the call that the agent's last message showed, if the user has just answered that."""
    log = turn.frame.log
    kept = turn.frame.cursor.of(turn.agent.name).kept.get(_KEPT, {})
    is_answered = kept.get("shown_at") == len(log) - 2 and log[-1].role == "user"
    tool = _tool_in(parts, kept["tool"]) if is_answered else None
    if tool is None or log[-2].text != values.confirmation(tool, kept["arguments"]):  # a hook may have edited it
        return None
    return ToolCall("", tool.name, json.dumps(kept["arguments"], ensure_ascii=False))


def _has_acted(frame: Frame) -> bool:
    """Whether one of the speaker's own tools has answered since anyone else spoke."""
    return has_called_this_turn(frame) and any(not call.handoff for call in _calls_this_turn(frame))


def _calls_this_turn(frame: Frame) -> list[ToolCall]:
    return [call for message in frame.log[frame.cursor.turn_start :] for call in message.tool_calls]


def _was_just_called(frame: Frame, name: str, arguments: dict[str, Any]) -> bool:
    return any(call.name == name and _read_object(call.arguments) == arguments for call in _calls_this_turn(frame))


def _leads_back(frame: Frame, handoff: ToolOffer) -> bool:
    """Whether it goes to an agent that has just passed this message on, or that such an agent did not choose."""
    target = frame.member.handoffs[handoff.name].target.display_name()
    for message in reversed(frame.log):
        if not (message.transit or message.results or message.tool_calls):
            return False
        sender = frame.group.members.get(message.name or "")
        if sender and sender is not frame.member and not message.results:
            passed_over = [] if message.transit else [rule.target.display_name() for rule in sender.handoffs.values()]
            if target in (sender.name, *passed_over):
                return True
    return False
