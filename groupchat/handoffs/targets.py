"""Targets that name the next speaker, or say who is to choose one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from groupchat._util.overrides import builtin
from groupchat._util.structs import Struct
from groupchat.callbacks.active_chat import Agent, AnyAgent
from groupchat.callbacks.chat_view import ChatView
from groupchat.errors import DefinitionError, RoutingError
from groupchat.handoffs.part import Part
from groupchat.handoffs.selection import GroupManagerSelectionMessage, SelectionMessageLike, as_selection_message

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions


@builtin
class SpeakerSelectionResult(Struct):
    """What a target's `resolve` decides. Give one of the three.

    Args:
        terminate: True ends the chat.
        agent_name: Who speaks next.
        speaker_selection_method: Who is to choose: the manager's model ("auto"), a person ("manual"), chance, or the
            order of the agents.
    """

    terminate: bool | None = None
    agent_name: str | None = None
    speaker_selection_method: Literal["auto", "manual", "random", "round_robin"] | None = None


class TransitionTarget(Part):
    """Where a chat goes next. For one of your own, subclass it, declare its fields, and define `resolve`.

    Example:
        >>> from groupchat import SpeakerSelectionResult, TransitionTarget
        >>> class LeastBusy(TransitionTarget):
        ...     names: list[str]
        ...
        ...     def resolve(self, groupchat, current_agent, user_agent):
        ...         agent = min(map(groupchat.agent_by_name, self.names), key=groupchat.turns_taken)
        ...         return SpeakerSelectionResult(agent_name=agent.name)
        >>> print(LeastBusy(names=["north", "south"]))
        Transfer to LeastBusy
    """

    def resolve(
        self, groupchat: ChatView, current_agent: AnyAgent, user_agent: AnyAgent | None
    ) -> SpeakerSelectionResult:
        """Decide where the chat goes, at the moment when it reaches this target.

        Args:
            groupchat: The running chat.
            current_agent: Who hands off.
            user_agent: The pattern's user, if it has one.
        """
        raise NotImplementedError(f"{type(self).__name__} must define resolve(groupchat, current_agent, user_agent).")

    def display_name(self) -> str:
        """Return the name by which notes, decisions and drawings refer to this target."""
        return type(self).__name__.removesuffix("Target") or "Target"

    def normalized_name(self) -> str:
        """Return the part of the handoff tool's name that stands for this target."""
        return self.display_name().replace(" ", "_")

    def named_agents(self) -> tuple[str, ...]:
        """Return the names of the agents that this target leads to.

        Each must be in the chat, which is checked before the chat starts.
        """
        return ()

    def __str__(self) -> str:
        return f"Transfer to {self.display_name()}"


TargetLike: TypeAlias = TransitionTarget | Agent | str
"""Where a chat goes next: an agent, an agent's name, or a target."""


@builtin
class AgentNameTarget(TransitionTarget):
    """A target that leads to an agent by its name. Wherever a target is taken, the name stands for it.

    Args:
        agent_name: The name. A chat that has no such agent is refused when it starts.
    """

    agent_name: str

    def __init__(self, agent_name: str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(agent_name=agent_name, **fields)

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        return SpeakerSelectionResult(agent_name=self.agent_name)

    def display_name(self) -> str:
        return self.agent_name

    def named_agents(self) -> tuple[str, ...]:
        return (self.agent_name,)


class AgentTarget(AgentNameTarget):
    """A target that leads to an agent. Wherever a target is taken, the agent stands for it.

    Args:
        agent: Who speaks next.

    Raises:
        DefinitionError: It is neither an agent nor a name.
    """

    def __init__(self, agent: Agent | str, **fields: Unpack[NoOptions]) -> None:
        super().__init__(*_names([agent], "AgentTarget"), **fields)


@builtin
class RandomAgentTarget(TransitionTarget):
    """A target that leads to one of several agents, by the chat's seed.

    Args:
        agents: The agents, or their names. The current one is picked only when there is no other.

    Raises:
        DefinitionError: There is none.
    """

    agent_names: list[str]

    def __init__(self, agents: Iterable[Agent | str], **fields: Unpack[NoOptions]) -> None:
        super().__init__(agent_names=_names(agents, "RandomAgentTarget"), **fields)

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        others = [name for name in self.agent_names if name != current_agent.name]
        return SpeakerSelectionResult(agent_name=groupchat.random.choice(others or self.agent_names))

    def display_name(self) -> str:
        return "a random agent"

    def normalized_name(self) -> str:
        return "random_agent"

    def named_agents(self) -> tuple[str, ...]:
        return tuple(self.agent_names)


@builtin
class StayTarget(TransitionTarget):
    """A target at which the current agent speaks again."""

    if TYPE_CHECKING:

        def __init__(self) -> None: ...

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        return SpeakerSelectionResult(agent_name=current_agent.name)

    def normalized_name(self) -> str:
        return "stay"


@builtin
class TerminateTarget(TransitionTarget):
    """A target at which the chat ends. A later `reply=` can still open it again."""

    if TYPE_CHECKING:

        def __init__(self) -> None: ...

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        return SpeakerSelectionResult(terminate=True)

    def normalized_name(self) -> str:
        return "terminate"


@builtin
class RevertToUserTarget(TransitionTarget):
    """A target at which the pattern's `user_agent` speaks. With `human="pause"`, the chat returns there.

    Args:
        or_terminate: End a chat that has no user. Otherwise that is an error.
    """

    or_terminate: bool = False

    if TYPE_CHECKING:

        def __init__(self, or_terminate: bool = False) -> None: ...

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        if user_agent is not None:
            return SpeakerSelectionResult(agent_name=user_agent.name)
        if self.or_terminate:
            return SpeakerSelectionResult(terminate=True)
        raise RoutingError(f"{current_agent.name!r} hands off to the user, but the pattern has no user_agent. Add one.")

    def display_name(self) -> str:
        return "User"

    def normalized_name(self) -> str:
        return "revert_to_user"


class ChoiceTarget(TransitionTarget):
    """The base of targets at which someone picks the next speaker, from `among` or else from everyone."""

    among: list[str] | None = None

    def __init__(self, *, among: Iterable[Agent | str] | None = None, **fields: Any) -> None:
        super().__init__(among=None if among is None else _names(among, "among="), **fields)

    def named_agents(self) -> tuple[str, ...]:
        return tuple(self.among or ())


@builtin
class AskUserTarget(ChoiceTarget):
    """A target at which a person picks the next speaker.

    Args:
        among: The agents to choose from, or their names. By default, everyone.
    """

    if TYPE_CHECKING:

        def __init__(self, *, among: Iterable[Agent | str] | None = None) -> None: ...

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        return SpeakerSelectionResult(speaker_selection_method="manual")

    def display_name(self) -> str:
        return "the user's choice"

    def normalized_name(self) -> str:
        return "ask_user"


@builtin
class GroupManagerTarget(ChoiceTarget):
    """A target at which the manager's model picks the next speaker, by the agents' descriptions.

    Args:
        selection_message: What that model is told: text, a `ContextStr`, or `function(agent, messages)`.
        among: The agents to choose from, or their names. By default, everyone.
    """

    selection_message: GroupManagerSelectionMessage | None = None

    def __init__(
        self,
        selection_message: SelectionMessageLike | None = None,
        *,
        among: Iterable[Agent | str] | None = None,
        **fields: Unpack[NoOptions],
    ) -> None:
        super().__init__(among=among, selection_message=as_selection_message(selection_message), **fields)

    def resolve(self, groupchat: ChatView, current_agent: Agent, user_agent: Agent | None) -> SpeakerSelectionResult:
        return SpeakerSelectionResult(speaker_selection_method="auto")

    def display_name(self) -> str:
        return "the group manager"

    def normalized_name(self) -> str:
        return "group_manager"


def as_target(value: object, where: str) -> TransitionTarget:
    """Convert an agent, a name or a target to a target. `where` names the value's origin in an error."""
    if isinstance(value, TransitionTarget):
        return value
    if isinstance(value, Agent):
        return AgentTarget(value)
    if isinstance(value, str):
        return AgentNameTarget(value)
    if isinstance(value, type) and issubclass(value, TransitionTarget):
        raise DefinitionError(f"{where} is the class {value.__name__}. Call it: {value.__name__}().")
    raise DefinitionError(
        f"{where} must be an agent, an agent's name or a target such as TerminateTarget(), not {type(value).__name__}."
    )


def _names(agents: Iterable[Agent | str], where: str) -> list[str]:
    listed = list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else []
    if not listed:
        raise DefinitionError(f"{where} takes a list of one or more agents.")
    for agent in listed:
        if not isinstance(agent, Agent | str):
            raise DefinitionError(f"{where} takes an agent or its name, not {type(agent).__name__}.")
    return [agent if isinstance(agent, str) else agent.name for agent in listed]
