"""What a chat writes down besides its messages. `at` is the number of messages that the log held at the time."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

from msgspec import field
from msgspec.structs import force_setattr

from groupchat._util.frozen import Record, frozen, frozen_records
from groupchat.messages.message import ToolResult
from groupchat.models.calls import Purpose, TokenUse

StopReason: TypeAlias = Literal[
    "terminated", "max_rounds", "awaiting_input", "awaiting_approval", "routing_loop", "budget", "cancelled"
]
"""Why a run stopped."""
Rule: TypeAlias = Literal[
    "initial_agent",
    "context_condition",
    "semantic_condition",
    "handoff",
    "tool_target",
    "tool_results",
    "late_result",
    "after_work",
    "pattern",
    "user_replied",
    "manager",
    "user_choice",
    "nested_chat",
    "guardrail",
    "routine",
    "termination",
    "stop_when",
    "human_exit",
    "reply_limit",
    "no_reply",
    "input_required",
    "takeover",
]
"""What decided who speaks next."""
Approver: TypeAlias = Literal["staff", "customer"]
"""Who may approve a tool call on a server."""
CheckKind: TypeAlias = Literal["context", "semantic", "handoff", "after_work", "guardrail"]
"""Which kind of rule or guardrail a condition belongs to."""


class Check(Record, frozen=True):
    """A condition that was looked at, on the way to a `Decision`.

    Attributes:
        kind: Which kind of rule or guardrail it belongs to.
        condition: As people read it.
        target: Where it leads.
        available: Whether its gate was open.
        held: None where it was hidden, or left to the model.
        gate: Its `available`, if it has one.
        values: Shortened reprs of the variables that it reads.
        score: That of a semantic condition.
        tool: The name under which the model is offered it.
    """

    kind: CheckKind
    condition: str
    target: str
    available: bool = True
    held: bool | None = None
    gate: str | None = None
    values: dict[str, str] = field(default_factory=dict)
    score: float | None = None
    tool: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "values", frozen(self.values))


class Decision(Record, frozen=True):
    """Who speaks next, by which rule, and why. `result.decisions` has them all.

    Attributes:
        at: How many messages the log held at the time.
        after: Who had the turn.
        chosen: Who is next. None where the chat ends or goes into a nested one.
        rule: What decided, such as "handoff" or "after_work".
        reason: The same in words.
        checks: The conditions that were looked at, with their values.
    """

    at: int
    after: str | None
    chosen: str | None
    rule: Rule
    reason: str
    checks: list[Check] = field(default_factory=list)

    def __post_init__(self) -> None:
        force_setattr(self, "checks", frozen_records(self.checks))


class Route(Record, frozen=True):
    """Where the chat is going. A "target" is one that has yet to run, and `name` is then its key in the plan."""

    kind: Literal["agent", "end", "manager", "ask", "target", "invalid"]
    rule: Rule
    reason: str
    name: str | None = None
    among: list[str] | None = None
    certain: bool = True  # False once chance or a person has had a say, so that a repeat is no loop
    hops: int = 0  # how many computed targets in a row have led here


class DeferredCall(Record, frozen=True):
    """A tool call whose result is to come from outside. `result.deferred` has those that a chat waits for.

    Attributes:
        key: What `deliver_result` names it by.
        digest: The hash of that key.
        agent: The agent of the main chat that gets the result.
        tool: The tool's name.
        arguments: As JSON text.
        expires: When the model will be told that no result has come.
        has_timed_out: Whether it has been told so.
        is_for_customer: Whether a server shows the customer the result.
    """

    key: str
    digest: str
    agent: str
    tool: str
    arguments: str
    expires: datetime | None = None
    has_timed_out: bool = False
    is_for_customer: bool = False


def digest_of(key: str) -> str:
    """Hash a deferred call's key. Results are matched by the hash, since redaction may rewrite the key itself."""
    from hashlib import sha256

    return sha256(key.encode()).hexdigest()[:24]


class ToolOutcome(Record, frozen=True):
    """What came of one call: its result, and where it sends the chat."""

    result: ToolResult
    route: Route | None = None
    deferred: DeferredCall | None = None


class ModelCall(Record, frozen=True):
    """One call of a model, as a chat records it.

    Attributes:
        at: How many messages the log held at the time.
        agent: Whom it was made for.
        purpose: Why it was made.
        use: The tokens that it took, if they are known.
        seconds: How long it took.
        finish_reason: As `ModelReply` has it.
    """

    at: int
    agent: str
    purpose: Purpose
    use: TokenUse | None = None
    seconds: float = 0.0
    finish_reason: str | None = None


class ContextChange(Record, frozen=True):
    """A change to one variable. Values are shortened reprs, and None where the variable was not there.

    Attributes:
        at: How many messages the log held at the time.
        agent: Whose turn it was.
        key: The variable's name.
        before: Its old value.
        after: Its new value.
    """

    at: int
    agent: str | None
    key: str
    before: str | None
    after: str | None


class HistoryCut(Record, frozen=True):
    """From here on, the model of `agent` is shown the log from the message `start`."""

    at: int
    agent: str
    start: int
    reason: str


class Question(Record, frozen=True):
    """What a chat needs from a person. `result.pending` has those that it waits for.

    Attributes:
        id: The key under which `approve=` takes its answer.
        kind: Their turn ("input"), a "choice" of speaker, or "approval" of a tool call.
        prompt: What to show them.
        agent: The agent that it is about.
        options: For a choice, the names to pick from.
        tool: For an approval, the tool's name.
        arguments: For an approval, JSON text of what the tool will get.
        approver: On a server, "customer" lets the thread's owner approve.
        expires: When it will be too late to approve.
        call_id: For an approval, the id of the tool call.
        may_have_run: The call was approved before, and its run was cut short. `approve=True` runs it again, and
            `approve=False` tells the model what happened, from `reason=`.
        preview: For an approval, what the tool's `preview` says that the call will do.
    """

    id: str
    kind: Literal["input", "choice", "approval"]
    prompt: str
    agent: str
    options: list[str] = field(default_factory=list)
    tool: str | None = None
    arguments: str | None = None
    approver: Approver = "staff"
    expires: datetime | None = None
    call_id: str | None = None
    may_have_run: bool = False
    preview: str = ""

    def __post_init__(self) -> None:
        force_setattr(self, "options", frozen(self.options))

    @property
    def has_expired(self) -> bool:
        """Return whether it is too late to approve."""
        return self.expires is not None and self.expires <= datetime.now(UTC)


class Approval(Record, frozen=True):
    """What was decided about a tool call that needed approval.

    Attributes:
        at: How many messages its conversation held.
        id: That of the question that it answered.
        agent: Who made the call.
        tool: The tool's name.
        arguments: As JSON text.
        outcome: "approved", "refused" or "expired".
        time: When it was decided, or expired, in UTC.
        by: Who decided, if `by=` said so.
        reason: Why they refused.
        call_id: The id of the tool call. Decisions that were stored before format 3 have none.
        message_id: The id of the A2A message that carried the decision.
        may_have_run: Whether the call had been interrupted. "refused" then means only that it was not run again.
        by_name: On a server, the `name` of the caller who decided.
        withdrawn: Whether it was "refused" by the customer, while it waited for staff.
        preview: What the tool's `preview` had said.
        unread: How many posted messages and results were waiting for the decision.
        approver: Who was asked.
    """

    at: int
    id: str
    agent: str
    tool: str
    arguments: str
    outcome: Literal["approved", "refused", "expired"]
    time: datetime
    by: str | None = None
    reason: str = ""
    call_id: str | None = None
    message_id: str | None = None
    may_have_run: bool = False
    by_name: str | None = None
    withdrawn: bool = False
    preview: str = ""
    unread: int = 0
    approver: Approver = "staff"


class Retry(Record, frozen=True):
    """An attempt of a model or a tool that came to nothing, and was made again."""

    at: int
    agent: str
    reason: str
    wait_seconds: float = 0.0
    call: int | None = None  # its index in the model calls, if a reply came and was rejected


class Answer(Record, frozen=True):
    """What the person said. For an approval, `text` is their reason."""

    text: str = ""
    approved: bool = False
    verbatim: bool = False  # "exit" is then a word like any other
    attachments: list[dict[str, Any]] = field(default_factory=list)
    message_id: str | None = None
    expired: bool = False  # nobody answered in time
    by_customer: bool = False  # whoever approved has no right to approve what is for staff

    def __post_init__(self) -> None:
        force_setattr(self, "attachments", frozen(self.attachments))

    @property
    def leaves(self) -> bool:
        is_command = not (self.approved or self.verbatim or self.attachments)
        return is_command and self.text.strip().lower() == "exit"


class PanelRound(Record, frozen=True):
    """One round of a panel. `result.rounds` has them all.

    Attributes:
        number: 0 for the answers that members give alone.
        at: How many messages the log held at the time.
        views: Each member's answer, by name.
        agreement: How far they agreed, from 0 to 1.
        failed: The members that gave no answer, and why.
    """

    number: int
    at: int
    views: dict[str, str]
    agreement: float
    failed: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        force_setattr(self, "views", frozen(self.views))
        force_setattr(self, "failed", frozen(self.failed))
