"""Chats inside a chat. Each is a child conversation, so it pauses and resumes with its parent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from groupchat._util.structs import Struct
from groupchat.context.copies import private_copy
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.engine.effects import RunChats, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.errors import ResumeError, RoutingError
from groupchat.messages.audience import shown_within
from groupchat.messages.message import Audience, Content, Message
from groupchat.state.chat import Conversation
from groupchat.state.cursor import Cursor
from groupchat.state.last_message import last_said, without_terminate

MAX_DEPTH = 16


class Ended(Struct):
    """A child conversation that has run. If it has an `error`, it stopped before its end."""

    frame: Frame
    error: Exception | None

    @property
    def is_finished(self) -> bool:
        return self.error is None and self.frame.cursor.stop_reason == "terminated"

    @property
    def summary(self) -> str:
        """Return the child's summary. If the child ended on a bare TERMINATE, return the message before that."""
        log = self.frame.log
        if not self.frame.cursor.summary and log and log[-1].text.strip() == "TERMINATE":
            return last_said(log[self.frame.conversation.opening :], skip_empty=True)
        return self.frame.cursor.summary

    @property
    def shown_by_tools(self) -> list[Content]:
        return shown_within(self.frame.log[self.frame.conversation.opening :])

    def for_customer(self, audience: Audience = "staff") -> list[Content]:
        """Return what the customer is shown of this chat: what its tools have for them, and perhaps its summary.

        The summary is for the audience of the agent that spoke last, or else for `audience`.
        """
        author = self.frame.group.members.get(self.frame.cursor.last_agent or "")
        is_shown = self.is_finished and ((author and author.agent.audience) or audience) == "customer"
        return [*self.shown_by_tools, without_terminate(self.summary)] if is_shown else self.shown_by_tools

    @property
    def why_not(self) -> str:
        return str(self.error or self.frame.cursor.stop_detail)


def start(
    frame: Frame, label: str, opening: list[Message], max_rounds: int, context: Mapping[str, Any] | None = None
) -> int:
    """Add a child conversation, and return its position among the frame's children.

    If `context` is given, the child gets a copy of it. Otherwise the child shares its parent's context.
    """
    if len(frame.path) >= MAX_DEPTH:
        raise RoutingError(f"Chats nest at most {MAX_DEPTH} deep, and {label!r} would go deeper. Look for a circle.")
    child = Conversation(
        label=label,
        at=len(frame.log),
        opening=len(opening),
        context=None if context is None else snapshot(dict(context)),
        messages=frame.run.redacted(opening),
        cursor=Cursor(max_rounds=max_rounds),
    )
    position = len(frame.conversation.children)
    frame.conversation.children.append(child)
    frame.run.changed[(*frame.path, position)] = child
    return position


def join(
    frame: Frame,
    first: int,
    groups: Sequence[GroupPlan],
    *,
    silent: bool = False,
    is_delegated: bool = False,
    limit: int | None = None,
    tolerate: tuple[type[Exception], ...] = (),
    timeout: float | None = None,
    overlaps: bool = False,
) -> Step[list[Ended]]:
    """Run the children from the position `first` on concurrently, each with the matching plan in `groups`."""
    frames = []
    for position, group in enumerate(groups, first):
        conversation = frame.conversation.children[position]
        context = _context_of(frame, conversation, is_alone=len(groups) == 1 and timeout is None)
        child = Frame(frame.run, group, conversation, context, frame, (*frame.path, position))
        child.silent |= silent
        child.is_delegated = is_delegated
        child.overlaps |= overlaps or timeout is not None
        frames.append(child)
    errors = yield RunChats(frames, limit, tolerate, timeout)
    return [Ended(child, error) for child, error in zip(frames, errors, strict=True)]


def in_stored_order(frame: Frame, first: int, groups: Mapping[str, GroupPlan]) -> list[GroupPlan]:
    """Find each child's group by its label, from `first` on. The program may have changed since they began."""
    labels = [child.label for child in frame.conversation.children[first:]]
    if gone := [label for label in labels if label not in groups]:
        raise ResumeError(
            f"This chat has a branch called {gone[0]!r}, and the pattern has none. Put it back, or if its agent "
            f"has been renamed, give that former_names=[{gone[0]!r}]."
        )
    return [groups[label] for label in labels]


def _context_of(parent: Frame, child: Conversation, is_alone: bool) -> ContextVariables:
    if child.context is not None:
        return ContextVariables(snapshot(child.context))
    return parent.context if is_alone else private_copy(parent.context)
