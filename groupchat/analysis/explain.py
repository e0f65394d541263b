"""`explain`: why each turn of a chat happened, as text or as one HTML file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, Self

from groupchat._util.text import dollars, printable, shortened
from groupchat.analysis.graph import path_svg
from groupchat.analysis.html_report import HtmlReport, safe
from groupchat.analysis.turns import Turn, turns_of
from groupchat.api.launch import StateLike, read_state
from groupchat.api.result import ChatResult
from groupchat.api.usage import Usage
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import files_in
from groupchat.messages.message import Message, is_late
from groupchat.patterns.pattern import Pattern
from groupchat.state.chat import Conversation
from groupchat.state.records import Approval, Check, Question, Retry

_STYLE = """
dl { display: grid; grid-template-columns: 5.5rem 1fr; gap: .15rem .6rem; margin: .4rem 0 0 }
dt { color: #6b7280 } dd { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }
.taken + dd { color: #047857; font-weight: 600 } .hidden + dd, .false + dd, .used + dd { color: #6b7280 }
.context + dd, .retry + dd { color: #b45309 }
.approved + dd { color: #047857 } .refused + dd, .expired + dd { color: #b91c1c }
"""


def explain(
    chat: ChatResult | StateLike, pattern: Pattern | None = None, format: Literal["text", "html"] = "text"
) -> str:
    """Tell a chat turn by turn: who spoke and why, each condition with its values, and the tokens, cost and time.

    In a notebook, the result draws itself, with the chat's path on the graph.

    Args:
        chat: Its result, its state, or that state's JSON.
        pattern: With it, the HTML draws the path on the whole graph. Without it, the path alone.
        format: "text", or "html" for a page that needs no other file.

    Raises:
        DefinitionError: The format is unknown.
        ResumeError: The state cannot be read.
    """
    if format not in ("text", "html"):
        raise DefinitionError(f"An explanation's format is 'text' or 'html', not {format!r}.")
    result = ChatResult(read_state(chat.state if isinstance(chat, ChatResult) else chat))
    conversation = result.state.conversation
    title = f"Chat {result.chat_id}"
    ending = f"{result.stop_reason}: {result.stop_detail}" if result.stop_reason else "running, or interrupted"
    totals = [f"Stop: {ending}", f"In all: {_spent(result.usage, result.state.seconds)}"]
    totals += [
        *map(_describe_question, (one for one in result.pending if one.kind == "approval")),
        *(f"Waits for the result {call.key!r} of {call.tool}({call.arguments})" for call in result.deferred),
        *(f"Has a timer for {timer.due:%Y-%m-%d %H:%M:%S} UTC" for timer in conversation.cursor.timers),
        *_all_retries(conversation),
    ]

    def report() -> HtmlReport:
        lines = "".join(f"<p>{safe(line)}</p>" for line in totals)
        drawing = f"<figure>{path_svg(pattern, turns_of(conversation))}</figure>"
        return HtmlReport(title, lines + drawing + "".join(_html(conversation)), _STYLE)

    if format == "html":
        return _Explanation(report().page(), report)
    return _Explanation("\n".join(map(printable, [title, *_text(conversation, ""), "", *totals])), report)


class _Explanation(str):
    """Text that a notebook shows as a report with a drawing. It is copied and pickled as plain text."""

    _report: Callable[[], HtmlReport]

    def __new__(cls, text: str, report: Callable[[], HtmlReport]) -> Self:
        explanation = super().__new__(cls, text)
        explanation._report = report
        return explanation

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    def _repr_html_(self) -> str:
        return self._report().fragment()


def _text(conversation: Conversation, margin: str) -> Iterator[str]:
    for heading, rows, children in _sections(conversation):
        yield from ("", margin + heading.replace("\n", " "))
        yield from (f"{margin}   {label:8} {shortened(text, 400)}".replace("\n", " ") for label, text in rows)
        for child in children:
            yield from _text(child, f"{margin}   | ")


def _html(conversation: Conversation) -> Iterator[str]:
    for heading, rows, children in _sections(conversation):
        yield f"<section><h2>{safe(heading)}</h2><dl>"
        yield from (f'<dt class="{label}">{label}</dt><dd>{safe(text)}</dd>' for label, text in rows)
        yield "</dl>"
        for child in children:
            yield from _html(child)
        yield "</section>"


def _sections(conversation: Conversation) -> Iterator[tuple[str, list[tuple[str, str]], list[Conversation]]]:
    opening = conversation.messages[: conversation.opening]
    yield f"Opening of {conversation.label}", [row for message in opening for row in _said(message, None)], []
    for turn in turns_of(conversation):
        yield (
            f"{turn.number}. {turn.agent or _title_without_agent(turn)}",
            list(_rows(turn, conversation)),
            turn.children,
        )


def _title_without_agent(turn: Turn) -> str:
    if turn.children:
        return "Nested chat"
    return "Takeover" if turn.rule == "takeover" else "End"


def _rows(turn: Turn, conversation: Conversation) -> Iterator[tuple[str, str]]:
    yield "why", f"{turn.rule}: {turn.reason}"
    yield from map(_describe_check, (check for check in turn.checks if check.kind != "after_work"))
    handoffs = {call.id for message in turn.messages for call in message.tool_calls if call.handoff}
    approvals = {approval.id.rpartition("/")[2]: approval for approval in turn.approvals}
    yield from (("retry", _describe_retry(retry, conversation)) for retry in turn.retries)
    for message in turn.messages:
        yield from _said(message, turn.agent)
        yield from (_describe_approval(approvals.pop(call.id)) for call in message.tool_calls if call.id in approvals)
        yield from (("result", one.content) for one in message.results if one.call_id not in handoffs)
    yield from map(_describe_approval, approvals.values())
    for change in turn.changes:
        yield "context", f"{change.key}: {change.before or 'unset'} -> {change.after or 'removed'}"
    yield from map(_describe_check, (check for check in turn.checks if check.kind == "after_work"))
    if turn.calls or turn.seconds:
        yield "used", _spent(turn.usage, turn.seconds)


def _said(message: Message, speaker: str | None) -> Iterator[tuple[str, str]]:
    if message.text and not (message.results or message.transit):
        yield "says", message.text if message.name == speaker else f"{message.name or message.role}: {message.text}"
    for call in message.tool_calls:
        if not call.handoff:
            yield "late" if is_late(call.id) else "calls", f"{call.name}({call.arguments})"
    if names := [file.name for file in files_in(message.attachments)]:
        yield "files", ", ".join(names)


def _describe_approval(approval: Approval) -> tuple[str, str]:
    who = f" by {approval.by}" if approval.by else ""
    if approval.by_name and approval.by_name != approval.by:
        who = f" by {approval.by_name} ({approval.by})"
    why = f": {approval.reason}" if approval.reason else ""
    what = f"a second run of {approval.tool}" if approval.may_have_run else approval.tool
    what += " (withdrawn)" * approval.withdrawn
    return approval.outcome, f"{what}{who} at {approval.time:%Y-%m-%d %H:%M:%S} UTC{why}"


def _describe_question(question: Question) -> str:
    until = f", until {question.expires:%Y-%m-%d %H:%M:%S} UTC" if question.expires else ""
    return f"Waits for approval: {question.tool}({question.arguments}){until}"


def _describe_retry(retry: Retry, conversation: Conversation) -> str:
    if retry.call is None:
        return f"{retry.reason} (no usage was reported; waited {retry.wait_seconds:.2f} s)"
    call = conversation.model_calls[retry.call]
    return f"{retry.reason} ({_spent(Usage([call]), call.seconds)})"


def _all_retries(conversation: Conversation) -> Iterator[str]:
    retries = [(retry, inner) for _, inner in conversation.walk() for retry in inner.retries]
    calls = [inner.model_calls[retry.call] for retry, inner in retries if retry.call is not None]
    seconds = sum(call.seconds for call in calls) + sum(retry.wait_seconds for retry, _ in retries)
    unreported = f"; {len(retries) - len(calls)} reported no usage" * (len(calls) < len(retries))
    if retries:
        yield f"Retries: {len(retries)}, which took {_spent(Usage(calls), seconds)}{unreported}"


def _describe_check(check: Check) -> tuple[str, str]:
    outcome = "taken" if check.held else "offered" if check.held is None else "false"
    details = [f"if {check.gate}"] if check.gate else []
    details += [f"{name} = {value}" for name, value in check.values.items()]
    details += [] if check.score is None else [f"score {check.score:.2f}"]
    text = f"{check.kind.replace('_', ' ')} to {check.target}: {check.condition}"
    return outcome if check.available else "hidden", f"{text} ({'; '.join(details)})" if details else text


def _spent(usage: Usage, seconds: float) -> str:
    cost = "cost unknown" if usage.cost is None else dollars(usage.cost, 5)
    tokens = f"{usage.prompt_tokens:,} + {usage.completion_tokens:,} tokens"
    return f"{usage.calls} model call{'s' * (usage.calls != 1)}, {tokens}, {cost}, {seconds:.2f} s"
