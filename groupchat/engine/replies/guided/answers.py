"""The last steps of a guided reply: the answer in words, and the check that it claims nothing that was not done."""

from __future__ import annotations

from groupchat.engine.effects import Step
from groupchat.engine.replies.guided import questions, values
from groupchat.engine.replies.guided.asking import as_prefix, ask, go_to
from groupchat.engine.replies.guided.reminder import reminder
from groupchat.engine.replies.guided.sentences import STEM_LENGTH, is_question, split_sentences, word_stems
from groupchat.engine.replies.guided.this_turn import has_acted
from groupchat.engine.replies.model import Progress, PromptParts, request_retry, take_back, write_freely
from groupchat.engine.replies.repair import Fault, with_written_calls
from groupchat.engine.replies.source import ReplyContext, ReplyOutcome
from groupchat.models.calls import ModelReply
from groupchat.state.phases import Draft

_NOT_DONE = "(No action has been taken for this message. Reply to the user briefly.)"
_REPORT = "(Tell the user the result, briefly.)"
_NO_CALL = Fault("made a call where it was to answer in words.", "Nothing was run. Answer in words.")
_PRETENDS = Fault(
    "said that it had done something that it had not.",
    "That is not true: nothing was done. Say so, or ask what the user wants.",
)
_NOTHING_DONE = "I have not done anything yet. What would you like me to do?"


def write(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Have the model answer in words. Unless a tool has just succeeded, the answer waits until it is verified."""
    steering = progress.steering
    did_act = has_acted(turn.frame)
    note = steering.get("note") or (_REPORT if did_act else _NOT_DONE)
    results = [result for message in turn.frame.log[turn.frame.cursor.turn_start :] for result in message.results]
    has_failed = did_act and all(result.failed for result in results)
    needs_verifying = has_failed or not did_act
    writer = turn.unstreamed() if needs_verifying else turn
    outcome = yield from write_freely(writer, as_prefix(turn, parts, note), progress)
    if not isinstance(outcome, Draft):
        return outcome
    said = ModelReply(outcome.message.text)
    offered = {offer.name for offer in parts.offers}
    if outcome.message.tool_calls or with_written_calls(said, offered, outcome.output is not None) is not said:
        return request_retry(writer, progress, said, _NO_CALL)
    if outcome.output is not None:
        return outcome
    if needs_verifying:
        if not _may_pretend(turn, parts, said.content, has_failed or bool(steering.get("was_chosen"))):
            return outcome
        return go_to(progress, "verify", text=said.content, note=note, fallback=steering.get("fallback"))
    if "note" not in steering and (overlooked := reminder(parts.shown.entries, said.content)):
        use = turn.frame.conversation.model_calls[-1].use
        take_back(turn, "left out what its tool returned", use.model if use else "")
        return go_to(progress, "write", note=overlooked)
    return outcome


def _may_pretend(turn: ReplyContext, parts: PromptParts, text: str, was_chosen: bool) -> bool:
    """Whether an answer is worth a call to verify. It is if it makes a statement, and an action is in play."""
    statements = " ".join(sentence for sentence in split_sentences(text) if not is_question(sentence))
    actions = questions.actions_of(turn.frame, parts.tools, parts.handoffs)
    tools = {questions.in_words(name): one.description for name, one in actions.items() if one.tool or one.colleague}
    topics = {stem for stem in word_stems(" ".join([*tools, *tools.values()])) if len(stem) == STEM_LENGTH}
    verbs = word_stems(" ".join(name.partition(" ")[0] for name in tools))
    is_named = topics & word_stems(statements) or verbs & word_stems(values.latest_message(turn.frame))
    is_an_answer = is_question(values.message_before(turn.frame).strip())  # the user may just have agreed to something
    return bool(statements and (was_chosen or is_an_answer or is_named))


def verify(turn: ReplyContext, parts: PromptParts, progress: Progress) -> Step[ReplyOutcome]:
    """Keep the user from being told that something was done, when no tool has succeeded for their message."""
    steering = progress.steering
    answer = yield from ask(turn, parts, questions.whether_claimed(steering["text"]))
    if answer.get("claims_done") is not True:
        return turn.draft(steering["text"])
    if steering["fallback"] or progress.corrections:
        turn.frame.note_retry(turn.agent.name, f"{turn.agent.name} {_PRETENDS.problem}")
        return turn.draft(steering["fallback"] or _NOTHING_DONE)
    progress.steering = {"step": "write", "note": steering["note"], "was_chosen": True}
    return request_retry(turn.unstreamed(), progress, ModelReply(steering["text"]), _PRETENDS)
