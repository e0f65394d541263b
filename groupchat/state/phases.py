"""The phases of a conversation, what each one keeps, and which may follow which."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeAlias

from msgspec import field
from pydantic import Field, WrapSerializer

from groupchat._util.structs import Struct
from groupchat.messages.message import Message
from groupchat.state.calls import CallRecord
from groupchat.state.outputs import Output
from groupchat.state.records import Route, ToolOutcome


class Draft(Struct):
    """A message on its way into the log."""

    message: Message
    typed: bool = False  # by a person
    then: Route | None = None  # where the chat goes after it, if that is settled
    output: Output | None = None  # where it is in a `response_format`


class Open(Struct):
    """The opening is announced, and the first speaker found."""

    first: Route | None = None  # where the caller has chosen one
    is_announced: bool = False
    name: Literal["open"] = "open"


class Update(Struct):
    """The speaker's memory is read, and its `update_agent_state` hooks run."""

    hooks_run: int = 0
    name: Literal["update"] = "update"


class Screen(Struct):
    """Its input guardrails check what is new to it."""

    guardrails_passed: int = 0
    has_checked_old: bool = False  # the messages that tripped some guardrail on an earlier turn
    name: Literal["screen"] = "screen"


class Conditions(Struct):
    """Its handoffs that need no model are tried."""

    name: Literal["conditions"] = "conditions"


class Reply(Struct):
    """The sources of its reply are asked in turn: reply functions, an override, a person, the model."""

    passed: list[str] = field(default_factory=list)  # the reply sources that had nothing to say
    writer: str | None = None  # the reply source that has begun, and needs another step
    progress: dict[str, Any] = field(default_factory=dict)  # what that source keeps between steps
    name: Literal["reply"] = "reply"


class Edit(Struct):
    """Its `process_message_before_send` hooks run."""

    draft: Draft
    hooks_run: int = 0
    name: Literal["edit"] = "edit"


class Review(Struct):
    """Its output guardrails check the draft."""

    draft: Draft
    guardrails_passed: int = 0
    name: Literal["review"] = "review"


class Send(Struct):
    """The message joins the log, and the termination test is tried."""

    draft: Draft
    name: Literal["send"] = "send"


class Tools(Struct):
    """The reply's calls are approved and run."""

    outcomes: list[ToolOutcome] = field(default_factory=list)  # in the order in which they came
    children: dict[str, int] = field(default_factory=dict)  # the chat of each call that went to a delegate
    calls: dict[str, CallRecord] = field(default_factory=dict)  # by id
    was_asked_about: bool = False  # an approver has been shown one of the calls
    name: Literal["tools"] = "tools"

    def record_of(self, call_id: str) -> CallRecord:
        return self.calls.setdefault(call_id, CallRecord())


class Decide(Struct):
    """After a text reply: the routine, else the after-works, else the pattern."""

    name: Literal["decide"] = "decide"


class Follow(Struct):
    """A route is followed until it names an agent, a nested chat or the end."""

    route: Route
    failed_picks: int = 0
    name: Literal["follow"] = "follow"


class Nested(Struct):
    """A target's own chats run."""

    route: Route
    first_child: int | None = None  # the position of the first child chat that is running
    summaries: list[str | None] = field(default_factory=list)  # of the finished chats; None for a skipped one
    name: Literal["nested"] = "nested"


class Panel(Struct):
    """All the members answer at once."""

    first_child: int | None = None
    name: Literal["panel"] = "panel"


class ReadInbox(Struct):
    """A command from outside is carried out."""

    had_ended: bool = False
    owes_answer: bool = False  # an agent had the turn
    name: Literal["inbox"] = "inbox"


class Held(Struct):
    """A person has taken the conversation over, and the agents are silent."""

    had_ended: bool = False
    owes_answer: bool = False  # the holder has not had the last word
    name: Literal["held"] = "held"


def _with_name(phase: Any, serialize: Callable[[Any], Any]) -> Any:
    """Serialize a phase with its name.

    A store leaves out fields that have their default value, as the name always does.
    """
    return {"name": phase.name, **serialize(phase)}


_BY_NAME = Field(discriminator="name")
Resumable: TypeAlias = Update | Tools | Decide | Follow | Panel
_StoredResumable: TypeAlias = Annotated[Resumable, _BY_NAME, WrapSerializer(_with_name)]


class TurnEnd(Struct):
    """After a turn, the pattern's `stop_when` is tried."""

    then: _StoredResumable  # where the chat goes on if it does not hold
    name: Literal["turn_end"] = "turn_end"


class Summary(Struct):
    """Memories and the summary are written."""

    resume: _StoredResumable | None = None  # where a chat that has met a limit goes on
    name: Literal["summary"] = "summary"


class Done(Struct):
    """Nothing happens until the chat is resumed."""

    resume: _StoredResumable | None = None
    name: Literal["done"] = "done"


Phase: TypeAlias = (
    Open | Update | Screen | Conditions | Reply | Edit | Review | Send | Tools | Decide | Follow | Nested | Panel
) | (TurnEnd | ReadInbox | Held | Summary | Done)
StoredPhase: TypeAlias = Annotated[Phase, _BY_NAME, WrapSerializer(_with_name)]

# A phase that needs several steps stays as it is between them. The inbox is read only where no message is half made.
# A turn begins at `Reply` where the phases before that have nothing to do, and a known next speaker needs no `Follow`.
NEXT: dict[type[Phase], tuple[type[Phase], ...]] = {
    Open: (Follow, Panel, Summary),
    Update: (Screen, Conditions, Summary, ReadInbox),
    Screen: (Conditions, Send, Summary, ReadInbox),
    Conditions: (Reply, Send, Summary, ReadInbox),
    Reply: (Edit, Review, Send, Follow, Summary, ReadInbox),
    Edit: (Review, Send),
    Review: (Send,),
    Send: (Tools, TurnEnd, Decide, Follow, Update, Reply, Summary),
    Tools: (Send,),
    Decide: (Follow, Update, Reply),
    Follow: (Update, Reply, Follow, Nested, Summary),
    Nested: (Edit, Review, Send),
    Panel: (Panel, TurnEnd, Summary),
    TurnEnd: (Decide, Follow, Panel, Summary),
    ReadInbox: (Update, Reply, Decide, Follow, Panel, Held, Summary),
    Held: (ReadInbox, Summary),
    Summary: (Done, ReadInbox, Update, Tools, Decide, Follow, Panel),
    Done: (Update, Tools, Decide, Follow, Panel, ReadInbox),
}
