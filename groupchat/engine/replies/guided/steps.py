"""The steps of a guided reply. Each asks the model one narrow question, and code decides what follows.

    choose   Which action does the message call for? It may be a tool, a handoff, or none.
    sort     Does that tool only read, or does it change something? This is asked once for each tool.
    judge    For a change: does the user say to do it now?
    fill     What are its values? `values.py` checks them, and the call is made, shown to the user, or lacks a value.
    agree    After a call was shown: does the user agree to it as it stands?
    next     After a result: is another action needed?
    write    The answer in words, or the request for a missing value.
    verify   If no tool has succeeded, and an action is in play: does that answer say that something was done?

`progress.steering` names the next step and holds what it needs, so a reply survives a crash between two calls. A call
that waits for a value or for the user's agreement is kept with the agent's state, and so lasts over the turns.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.guards.spellings import has_other_number, occurs
from groupchat.engine.replies.guided import questions, values
from groupchat.engine.replies.guided.answers import verify, write
from groupchat.engine.replies.guided.asking import ask, go_to, read_object
from groupchat.engine.replies.guided.questions import NO_ACTION, Action
from groupchat.engine.replies.guided.sentences import is_question, split_sentences, word_stems
from groupchat.engine.replies.guided.this_turn import (
    calls_this_turn,
    has_acted,
    leads_back,
    repeats_a_value,
    was_just_called,
)
from groupchat.engine.replies.model import Progress, PromptParts, tool_choices, write_freely
from groupchat.engine.replies.repair import wants_json
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome
from groupchat.messages.message import ToolCall, is_late
from groupchat.models.prompt import ToolOffer
from groupchat.state.phases import Draft

_KEPT = "guided"  # the key, in the agent's state, of the call that is being prepared
_CHOSEN = "guided choice"  # and of the tool that a colleague has chosen for it
_CHANGES = "guided changes"  # and of which tools change something
_LONGEST_BARE_ANSWER = 4  # words, as in "Yes, that is right", which leave no room for a second request
_ASK_FOR = "(Nothing has been done yet. Ask the user for the {names}, in one short question.)"


def next_step(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    if step := progress.steering.get("step"):
        return _STEPS[step](turn, parts, progress)
    if tool_choices(parts.config):  # the program forces a call, so there is nothing to choose
        return _write_freely(turn, parts, progress)
    if _awaited_call(turn, parts):
        return _agree(turn, parts, progress)
    if has_acted(turn.frame):
        return _choose_next(turn, parts, progress)
    chosen = turn.frame.cursor.of(turn.agent.name).kept.get(_CHOSEN, {})
    if chosen.get("at") == len(turn.frame.log):
        progress.steering = {"tool": chosen["tool"]}
        return _sort(turn, parts, progress)
    return _choose(turn, parts, progress)


def _choose(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    actions = _open_actions(turn.frame, parts)
    was_handed_over = bool(turn.frame.log and turn.frame.log[-1].results)
    question = questions.which_action_fits if was_handed_over else questions.which_action
    answer = yield from ask(turn, parts, question(values.latest_message(turn.frame), list(actions)))
    name = str(answer.get("action"))
    if name in actions:
        return _take(turn, progress, name, actions[name])
    if prepared := turn.frame.cursor.of(turn.agent.name).kept.get(_KEPT):
        prepared["is_stale"] = True  # the user may have dropped it, so what it holds is confirmed before it is used
    return go_to(progress, "write" if name == NO_ACTION else "free")  # or the server ignores schemas


def _choose_next(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Choose what follows a result. A small model would repeat its call, so that takes a number that is left over."""
    frame = turn.frame
    if any(is_late(result.call_id) for result in frame.log[-1].results):
        return go_to(progress, "write")  # the user's message has been dealt with, perhaps days ago
    message = values.latest_message(frame)
    made = calls_this_turn(frame)
    numbers = dict.fromkeys(re.findall(r"(?<![\w.,:/-])\d{3,18}(?![\w/:-]|[.,]\d)", message))
    unused = [number for number in numbers if not any(occurs(int(number), call.arguments) for call in made)]
    has_failed = any(result.failed for result in frame.log[-1].results)
    actions = {
        name: action
        for name, action in _open_actions(frame, parts).items()
        if unused or (action.tool and (has_failed or all(call.name != name for call in made)))
    }
    said = next((sentence for sentence in reversed(split_sentences(message)) if not is_question(sentence)), message)
    changes = frame.cursor.of(turn.agent.name).kept.get(_CHANGES, {})
    has_changed = any(changes.get(call.name) for call in made)
    is_bare_answer = has_changed and bool(values.message_before(frame)) and len(said.split()) <= _LONGEST_BARE_ANSWER
    unasked = set() if unused or has_failed else _unasked_among(frame, message, actions)
    actions = {name: action for name, action in actions.items() if not (name in unasked and changes.get(name))}
    if not actions or (is_bare_answer and not unused and not has_failed):
        return go_to(progress, "write")
    name = str((yield from ask(turn, parts, questions.which_next(message, list(actions), unused))).get("next"))
    if name in unasked and name in actions:
        return go_to(progress, "sort", tool=name, is_unasked=True)
    return _take(turn, progress, name, actions[name]) if name in actions else go_to(progress, "write")


def _unasked_among(frame: Frame, message: str, actions: dict[str, Action]) -> set[str]:
    """Return the tools that must change nothing for this message. After a search, a small model goes on to book.

    One sentence that answers a question, or that names what was just done, asks for no change that it does not name.
    """
    made = calls_this_turn(frame)
    if not any(read_object(call.arguments) for call in made):  # it took nothing from the message, so it only prepared
        return set()
    done = word_stems(" ".join(questions.in_words(call.name) for call in made))
    is_one_request = sum(len(sentence.split()) > _LONGEST_BARE_ANSWER for sentence in split_sentences(message)) <= 1
    was_asked = any(map(is_question, split_sentences(values.message_before(frame))))
    if not (is_one_request and (was_asked or done & word_stems(message))):
        return set()
    named = word_stems(message) - done
    return {name for name, one in actions.items() if one.tool and not named & word_stems(questions.in_words(name))}


def _open_actions(frame: Frame, parts: PromptParts) -> dict[str, Action]:
    actions = questions.actions_of(frame, parts.tools, parts.handoffs)
    return {name: one for name, one in actions.items() if not (one.handoff and leads_back(frame, one.handoff))}


def _take(turn: ReplyContext, progress: Progress, name: str, action: Action) -> ReplyOutcome:
    if action.handoff is None:
        # A second action is mostly the model's own idea, so even a lookup has to be wanted.
        return go_to(progress, "judge" if has_acted(turn.frame) else "sort", tool=name)
    if action.colleague:  # it need not choose again, once the handoff and its result are in the log
        turn.frame.cursor.of(action.colleague).kept[_CHOSEN] = {"tool": name, "at": len(turn.frame.log) + 2}
    return turn.draft("", [ToolCall("", action.handoff.name)])


def _sort(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Find out whether the tool changes something. The model is asked once in a chat, and a doubt counts as a yes."""
    tool = _tool_in(parts, progress.steering["tool"])
    if tool is None:
        return go_to(progress, "choose")
    owned = turn.member.tools.get(tool.name)
    known = turn.frame.cursor.of(turn.agent.name).kept.setdefault(_CHANGES, {})
    if owned and owned.tool.requires_approval:
        known[tool.name] = True
    elif tool.name not in known:
        known[tool.name] = (yield from ask(turn, parts, questions.whether_it_acts(tool))).get("function") != "reads"
    if progress.steering.get("is_unasked"):
        return go_to(progress, "write") if known[tool.name] else go_to(progress, "judge", tool=tool.name)
    needs_judging = known[tool.name] and not progress.steering.get("is_wanted")
    facts = {"is_change": known[tool.name], "is_in_doubt": progress.steering.get("is_in_doubt", False)}
    return go_to(progress, "judge" if needs_judging else "fill", tool=tool.name, **facts)


def _judge(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Ask whether the user wants the action. Told "Don't cancel order 12", a small model still chooses to cancel."""
    tool = _tool_in(parts, progress.steering["tool"])
    if tool is None:
        return go_to(progress, "choose")
    exchange = values.message_before(turn.frame), values.latest_message(turn.frame)
    before, message = progress.steering.get("exchange") or exchange
    if (yield from ask(turn, parts, questions.whether_wanted(before, message, tool))).get("wanted_now") is True:
        # What the model was not shown may hold a condition, as in "Not yet. If it is late, do this: cancel it."
        left_out = len(split_sentences(exchange[1])) - len(split_sentences(message))
        is_in_doubt = left_out > 1 or len(message) > questions.LONGEST_QUOTE
        return go_to(progress, "sort", tool=tool.name, is_wanted=True, is_in_doubt=is_in_doubt)
    part = _decisive_part(before, message, tool)
    if part and (before, message) == exchange != part and not has_acted(turn.frame):
        return go_to(progress, "judge", tool=tool.name, exchange=list(part))
    return go_to(progress, "write", was_chosen=True)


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
        return go_to(progress, "choose")
    written = {}
    if tool.parameters.get("properties"):
        question = questions.which_values(tool, values.hints_for(turn.frame, tool), values.dates_meant(turn.frame))
        written = yield from ask(turn, parts, question)
    given = questions.in_own_notation(tool, written)
    return _settle(turn, parts, progress, tool, given, progress.steering["is_change"])


def _settle(
    turn: ReplyContext, parts: PromptParts, progress: Progress, tool: ToolOffer, given: dict[str, Any], is_change: bool
) -> ReplyOutcome:
    """Make the call, or ask the user for what it lacks: a value, or their agreement."""
    frame = turn.frame
    kept = frame.cursor.of(turn.agent.name).kept
    earlier = kept.pop(_KEPT, {})
    earlier = earlier if earlier.get("tool") == tool.name else {}
    found = values.check_values(frame, tool, given, earlier.get("arguments", {}))
    if was_just_called(frame, tool.name, found.arguments) or (found.missing and has_acted(frame)):
        return go_to(progress, "write")
    if found.missing:
        kept[_KEPT] = {"tool": tool.name, "arguments": found.arguments, "is_stale": earlier.get("is_stale", False)}
        note = _ASK_FOR.format(names=" and the ".join(map(questions.in_words, found.missing)))
        return go_to(
            progress, "write", note=note, was_chosen=True, fallback=values.request_for_values(tool, found.missing)
        )
    owned = turn.member.tools.get(tool.name)
    is_asked_anyway = bool(owned and owned.tool.requires_approval is True and owned.tool.approver == "customer")
    is_in_doubt = (
        progress.steering.get("is_in_doubt") or earlier.get("is_stale") or repeats_a_value(frame, tool, found.arguments)
    )
    if not is_change or is_asked_anyway or (found.is_certain and not is_in_doubt):
        return turn.draft("", [ToolCall("", tool.name, json.dumps(found.arguments, ensure_ascii=False))])
    shown = values.confirmation(tool, found.arguments)
    if wants_json(parts.config.response_format):
        return go_to(progress, "write", note=f"(Nothing has been done yet. Ask the user to confirm: {shown})")
    kept[_KEPT] = {"tool": tool.name, "arguments": found.arguments, "shown_at": len(frame.log)}
    return turn.draft(shown)


def _agree(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Run exactly the call that the user was shown, if they agree to it as it stands."""
    call = _awaited_call(turn, parts)
    assert call
    message = values.latest_message(turn.frame)
    answer = (yield from ask(turn, parts, questions.whether_agreed(message))).get("answer")
    kept = turn.frame.cursor.of(turn.agent.name).kept
    if answer == "yes" and not has_other_number(message, call.arguments):
        del kept[_KEPT]
        return turn.draft("", [call])
    if answer == "no":
        del kept[_KEPT]
    else:
        del kept[_KEPT]["shown_at"]
    return go_to(progress, "choose")


def _write_freely(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Ask in the usual way, where a schema is of no use. A call of a tool is still checked."""
    outcome = yield from write_freely(turn, parts, progress)
    calls = outcome.message.tool_calls if isinstance(outcome, Draft) else []
    for call in calls:
        given = read_object(call.arguments)
        if (tool := _tool_in(parts, call.name)) and not call.malformed:
            kept = values.check_values(turn.frame, tool, given, {}).arguments
            declared = tool.parameters.get("properties", {})
            if any(name in declared and name not in kept for name, value in given.items() if value not in (None, "")):
                return _settle(turn, parts, progress, tool, given, is_change=True)
    return outcome


_STEPS: dict[str, Callable[[ReplyContext, PromptParts, Progress], Step[ReplyOutcome]]] = {
    "choose": _choose,
    "sort": _sort,
    "judge": _judge,
    "fill": _fill,
    "write": write,
    "verify": verify,
    "free": _write_freely,
}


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
