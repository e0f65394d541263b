"""Which part of the log an agent's model is shown: by its policy, and after its model has refused a request."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from groupchat import events
from groupchat._util.structs import Struct
from groupchat.agents.agent import AgentBase
from groupchat.agents.history import History, HistoryPolicy, tokens_in, tokens_in_offer, tokens_in_text
from groupchat.engine.effects import Step
from groupchat.engine.frame import Frame
from groupchat.engine.history.shared_view import transcript
from groupchat.engine.views import NOTHING, WITHHELD, View, Viewer, Views, text_of_file, without_middle
from groupchat.errors import ContextLengthError, DefinitionError
from groupchat.messages.message import Message
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import Entry
from groupchat.state.cursor import Cut
from groupchat.state.records import HistoryCut

SHORTEST_RESULT = 500  # tokens; a result is never shortened below this
_KEPT_AFTER_OVERFLOW = 1 / 3


class Shown(Struct):
    entries: list[Entry]
    fingerprint: object  # which messages those are, as JSON data


def select_from_log(frame: Frame) -> Shown:
    """Return the part of the log that the speaker is shown.

    If its history policy leaves messages out, the cut is recorded, and they stay out in its later turns.
    """
    agent = frame.member.agent
    state = frame.cursor.of(agent.name)
    view = _own_view(frame)
    start = state.cut.start if state.cut else 0
    if agent._native_history and not agent._native_history.summarizes:
        first = _first_shown(agent._native_history, view, _history(frame, view, max(start, state.first_shown)))
        if first > max(start, state.first_shown):
            _record(frame, first, f"{type(agent._native_history).__name__} left out the earlier messages")
        state.first_shown = first
        start = max(start, first)
    note = state.cut.note if state.cut and state.cut.start == start else ""
    return Shown(view.entries_from(start, note), [start, state.withheld])


def select_from_messages(frame: Frame, messages: list[Message], has_overflowed: bool = False) -> Shown:
    """Return the part of `messages` that the speaker is shown, where user code has put them in place of the log."""
    agent = frame.member.agent
    view = Views(frame.group, messages).of(Viewer(agent.name, longest_result=_longest_result(frame)))
    history = History(len(messages), view.entry, None, 0, partial(_window, frame.run.context_window, agent))
    start = find_policy_start(agent._native_history, view, history)
    if has_overflowed:
        start = max(start, history.start_within(history.tokens(start) * _KEPT_AFTER_OVERFLOW))
    return Shown(view.entries_from(start), [(message.name, message.text) for message in messages[start:]])


def find_policy_start(policy: HistoryPolicy | None, view: View, history: History) -> int:
    """Return the index of the first message that a policy shows, in a view that cannot store a summary.

    A policy that summarizes is ignored there.
    """
    return _first_shown(policy, view, history) if policy and not policy.summarizes else 0


def check_policy(agent: AgentBase, context_window: Callable[[LLMConfig], int | None]) -> None:
    """Try a summarizing policy on an empty chat, so that a mistake in it is raised before the first model call."""
    if agent._native_history and agent._native_history.summarizes and agent.llm_config:
        try:
            agent._native_history.first_shown(History(0, lambda _: None, 0, 0, partial(_window, context_window, agent)))
        except DefinitionError as error:
            raise DefinitionError(f"In the history of {agent.name!r}: {error}") from None


def summarize_if_due(frame: Frame) -> Step[bool]:
    """Replace the earlier messages by a summary if the speaker's policy asks for it, and return whether it did."""
    policy = frame.member.agent._native_history
    if not (policy and policy.summarizes):
        return False
    view = _own_view(frame)
    history = _history(frame, view, _cut_start(frame))
    start = _first_shown(policy, view, history)
    if not _has_entries(view, _cut_start(frame), start):
        return False
    summary = yield from _summarize_up_to(frame, start)
    _cut(frame, Cut(start, summary), f"{type(policy).__name__} put a summary in place of the earlier messages")
    return True


def shorten_results(frame: Frame, must_dominate: bool) -> bool:
    """Halve the length limit of tool results after a context overflow, and return whether that was done.

    With `must_dominate`, do so only if one message of results takes up more than half of the request.
    """
    agent = frame.member.agent
    state = frame.cursor.of(agent.name)
    view = _own_view(frame)
    start = max(_cut_start(frame), state.first_shown)
    results = [one for message in frame.log[start:] for one in message.results]
    sizes = [tokens_in_text(text) for one in results for text in (one.content, *map(text_of_file, one.attachments))]
    longest = min(max(sizes, default=0), view.viewer.longest_result or float("inf"))
    with_results = (index for index in range(start, len(frame.log)) if frame.log[index].results)
    largest_entry = max((tokens_in(view.entry(index)) for index in with_results), default=0)
    dominates = largest_entry > _history(frame, view, start).tokens(start) / 2
    if longest <= SHORTEST_RESULT or (must_dominate and not dominates):
        return False
    window = _window(frame.run.context_window, agent) or longest
    state.longest_result = int(max(min(longest, window) / 2, SHORTEST_RESULT))
    _record(frame, start, f"a tool's result did not fit, so each is shortened to {state.longest_result} tokens")
    return True


def can_cut(frame: Frame) -> bool:
    return _has_entries(_own_view(frame), _cut_start(frame), _start_after_overflow(frame))


def cut_after_overflow(frame: Frame) -> Step[None]:
    """Leave out the older messages after a context overflow, and put a summary or the user's task in their place."""
    policy = frame.member.agent._native_history
    old = frame.cursor.of(frame.member.name).cut
    start = _start_after_overflow(frame)
    summary = old.summary if old else ""
    if policy and policy.summarizes:
        with suppress(ContextLengthError):
            summary = yield from _summarize_up_to(frame, start)
    cut = Cut(start, summary, "" if summary else _task_before(frame, start))
    _cut(frame, cut, "the request did not fit the model's context window")


def _own_view(frame: Frame) -> View:
    name = frame.member.name
    withheld = frame.withheld_from(name)
    return frame.views.of(Viewer(name, frozenset(withheld) if withheld else NOTHING, _longest_result(frame)))


def _longest_result(frame: Frame) -> float | None:
    agent = frame.member.agent
    learnt = frame.cursor.of(agent.name).longest_result
    if agent._native_history is None:
        return learnt
    empty = History(0, lambda _: None, 0, 0, partial(_window, frame.run.context_window, agent))
    limits = [limit for limit in (learnt, agent._native_history.longest_result(empty)) if limit]
    return max(min(limits), SHORTEST_RESULT) if limits else None


def _history(frame: Frame, view: View, start: int) -> History:
    member = frame.member
    offers = sum(map(tokens_in_offer, member.tool_offers))
    cut = frame.cursor.of(member.name).cut
    fixed = offers + tokens_in_text(frame.instructions + (cut.note if cut else ""))
    return History(len(frame.log), view.entry, start, fixed, partial(_window, frame.run.context_window, member.agent))


def _window(context_window: Callable[[LLMConfig], int | None], agent: AgentBase) -> int | None:
    return context_window(agent.llm_config) if agent.llm_config else None


def _first_shown(policy: HistoryPolicy, view: View, history: History) -> int:
    first = policy.first_shown(history)
    if type(first) is not int:
        raise DefinitionError(f"{type(policy).__name__}.first_shown must return an index, not {first!r:.60}.")
    return view.align_start(max(0, min(first, history.length - 1)))


def _cut_start(frame: Frame) -> int:
    cut = frame.cursor.of(frame.member.name).cut
    return cut.start if cut else 0


def _start_after_overflow(frame: Frame) -> int:
    start = max(_cut_start(frame), frame.cursor.of(frame.member.name).first_shown)
    history = _history(frame, _own_view(frame), start)
    return max(start, history.start_within(history.tokens(start) * _KEPT_AFTER_OVERFLOW))


def _has_entries(view: View, start: int, end: int) -> bool:
    return any(view.entry(index) for index in range(start, end))


def _summarize_up_to(frame: Frame, end: int) -> Step[str]:
    from groupchat.engine.history.summaries import KEEP_THE_FACTS, Summarizer

    agent = frame.member.agent
    assert agent.llm_config
    old = frame.cursor.of(agent.name).cut
    lines = transcript(frame.log_of(agent)[_cut_start(frame) : end], agent.name)
    text = "\n\n".join([old.summary, *lines] if old else lines)
    return (yield from Summarizer(frame, agent.name, agent.llm_config).summarize(text, KEEP_THE_FACTS))


def _task_before(frame: Frame, end: int) -> str:
    """Return the text of the user's first and latest messages, as far as a cut at `end` leaves them out."""
    log = frame.log_of(frame.member.agent)
    asked = [index for index, one in enumerate(log) if one.role == "user" and one.audience is None and one.text]
    kept = sorted({index for index in asked[:1] + asked[-1:] if index < end and log[index].content != WITHHELD})
    tokens = max(_history(frame, _own_view(frame), end).tokens(end) / 2, SHORTEST_RESULT / 2)
    return "\n\n".join(without_middle(log[index].text, tokens) for index in kept)


def _cut(frame: Frame, cut: Cut, reason: str) -> None:
    frame.cursor.of(frame.member.name).cut = cut
    _record(frame, cut.start, reason)


def _record(frame: Frame, start: int, reason: str) -> None:
    record = HistoryCut(len(frame.log), frame.member.name, start, reason)
    frame.conversation.history_cuts.append(record)
    frame.emit(events.HistoryTrimmed, start, reason)
