"""`RunSettings`: how one run asks people, reports events, limits its spending and is stopped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.engine.frame import Frame
from groupchat.runtime.human_input import Human, HumanFunction
from groupchat.runtime.journal import Journal
from groupchat.runtime.listeners import Listener
from groupchat.runtime.stopper import Stopper
from groupchat.runtime.tool_calls import ToolErrorHook

if TYPE_CHECKING:
    from groupchat.runtime.budget import Budget, Meter


class RunSettings(Struct):
    human: Human = "console"
    listeners: list[Listener] = field(default_factory=list)
    streams: bool = False
    budget: Budget | None = None
    shared_meter: Meter | None = None  # of the batch that the chat is part of
    shared_since: float = 0.0  # when that batch began, by `perf_counter`
    on_tool_error: ToolErrorHook | None = None
    stopper: Stopper = field(default_factory=Stopper)
    console: HumanFunction | None = None  # stands in for the terminal
    can_wait: bool = False  # the chat is kept somewhere, so it pauses where there is no console to ask
    journal: Journal | None = None  # for a chat that has no store
    # The chat whose tool or hook has started this one. Its usage and budget count this chat's model calls too.
    outer_frame: Frame | None = None
    skips_last_chat: bool = False  # the agents do not show it afterwards as their latest chat
