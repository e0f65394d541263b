"""The interfaces by which a pattern's flow or a target's runner plugs into the engine, and their registries."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from groupchat.agents.agent import AgentBase
from groupchat.callbacks.active_chat import Agent
from groupchat.engine.effects import Step
from groupchat.engine.group_plan import GroupPlan
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.message import Message
from groupchat.patterns.pattern import Pattern
from groupchat.state.phases import Follow, Nested
from groupchat.state.records import Route

if TYPE_CHECKING:
    from groupchat.engine.frame import Frame

_Target = TypeVar("_Target", bound=TransitionTarget)
_Plugin = TypeVar("_Plugin")
_Class = TypeVar("_Class", bound=type)


class Planner(Protocol):
    """The plan of a run, as the steps use it."""

    agents: dict[int, AgentBase]

    def group(self, pattern: Pattern) -> GroupPlan: ...

    def derived_group(self, key: object, make: Callable[[], Pattern]) -> GroupPlan:
        """Return the group of a pattern that the engine makes itself. It is made once for each key."""

    def solo_group(self, agent: AgentBase) -> GroupPlan:
        """Return the group in which an agent answers once, alone."""

    def check_members(self, group: GroupPlan) -> None: ...

    def declare(self, group: GroupPlan, targets: Iterable[TransitionTarget], owner: str) -> None:
        """Check targets, and give a lasting key to each that a state may have to name."""


class Flow(ABC):
    """How the chats of one kind of pattern open, go on and are summed up."""

    follows_handoffs: bool
    names_speakers: bool  # whether a model is told who said each message

    @abstractmethod
    def check(self, plan: Planner, group: GroupPlan) -> None:
        """Raise for a mistake in the definitions, and lay out the groups that this one can lead into."""

    @abstractmethod
    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        """Go on from the opening."""

    @abstractmethod
    def after_follow_up(self, frame: Frame, had_ended: bool) -> None:
        """Go on after the user has sent a message that the chat was not waiting for."""

    @abstractmethod
    def summary(self, frame: Frame) -> Step[str]: ...

    def partner_of(self, group: GroupPlan, agent: Agent) -> AgentBase:
        """Return the agent that this agent is talking to. By default, everyone talks to the manager."""
        pattern = group.pattern
        return pattern.initial_agent if agent is pattern.manager else pattern.manager

    def may_end_on(self, message: Message) -> bool:
        """Tell whether the pattern's termination test is tried on this message."""
        return True

    def message_to_test(self, frame: Frame) -> Message | None:
        """Return the message that the speaker's own termination test is tried on, before it replies."""
        return frame.last_public()

    def owes_answer(self, frame: Frame) -> bool:
        """Tell whether the speaker replies even past its `max_consecutive_auto_reply`."""
        return False

    def author_of_summary(self, child: Frame) -> str:
        """Return the name under which the summary appears in the chat around this one."""
        return child.cursor.last_agent or "group"


class TargetRunner(ABC, Generic[_Target]):
    """Follows the targets of one class, where that takes the user's code, a model or a chat."""

    def check(self, plan: Planner, group: GroupPlan, target: _Target, owner: str) -> None:
        """Raise for a mistake in the target, and declare what it can lead to."""

    @abstractmethod
    def follow(self, frame: Frame, phase: Follow, target: _Target) -> Step[None]: ...

    def inside(self, frame: Frame, phase: Nested, target: _Target) -> Step[None]:
        """Take a step of the phase `Nested`. Only a runner whose `follow` goes to that phase needs this."""
        raise NotImplementedError


class Registry(Generic[_Plugin]):
    """Finds the plug-in for a pattern or a target. A plug-in also serves the subclasses of its class.

    The standard plug-ins are listed by name, and each is imported when a chat first needs it.
    """

    def __init__(self, standard: Mapping[str, str]) -> None:
        self._standard = standard
        self._by_class: dict[type, _Plugin] = {}

    def serves(self, *classes: type) -> Callable[[_Class], _Class]:
        """Return a decorator that registers a plug-in's class for these classes."""

        def register(plugin: _Class) -> _Class:
            self._by_class.update(dict.fromkeys(classes, plugin()))
            return plugin

        return register

    def of(self, value: object) -> _Plugin:
        """Return the plug-in of the value's class, or else of its nearest base class."""
        for cls in type(value).__mro__:
            if cls in self._by_class:
                return self._by_class[cls]
            if name := self._standard.get(f"{cls.__module__}:{cls.__qualname__}"):
                return self._by_class.setdefault(cls, resolve_name(name)())
        raise LookupError(f"No plug-in serves {type(value).__name__}.")


flows: Registry[Flow] = Registry(
    {
        "groupchat.patterns.pattern:Pattern": "groupchat.engine.flows.turns:GroupFlow",
        "groupchat.patterns.dialogue:DialoguePattern": "groupchat.engine.flows.turns:DialogueFlow",
        "groupchat.patterns.consensus:ConsensusPattern": "groupchat.engine.flows.panel:PanelFlow",
    }
)
runners: Registry[TargetRunner[Any]] = Registry(
    {
        "groupchat.handoffs.targets:TransitionTarget": "groupchat.engine.targets.computed:ResolveRunner",
        "groupchat.handoffs.targets:RevertToUserTarget": "groupchat.engine.targets.computed:RevertRunner",
        "groupchat.handoffs.functions:SelectorTarget": "groupchat.engine.targets.functions:SelectorRunner",
        "groupchat.handoffs.functions:FunctionTarget": "groupchat.engine.targets.functions:FunctionRunner",
        "groupchat.handoffs.targets:GroupManagerTarget": "groupchat.engine.targets.speaker_selection:ManagerRunner",
        "groupchat.handoffs.parallel:ParallelTarget": "groupchat.engine.targets.parallel:ParallelRunner",
        "groupchat.handoffs.nested:GroupChatTarget": "groupchat.engine.targets.nested:GroupChatRunner",
        "groupchat.handoffs.nested:NestedChatTarget": "groupchat.engine.targets.nested:ChatQueueRunner",
    }
)
