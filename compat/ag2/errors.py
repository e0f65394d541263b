"""AG2's errors, under our own root."""

from groupchat import DefinitionError, RoutingError


class NoEligibleSpeakerError(RoutingError):
    """Nobody may speak next. Raising this during speaker selection ends the chat."""


class UndefinedNextAgentError(RoutingError):
    """`next_agent` was given agents that are not in the group."""


class AgentNameConflictError(DefinitionError):
    """More than one agent has the name."""


class InvalidCarryOverTypeError(DefinitionError):
    """A carryover is neither text nor a list."""


class SenderRequiredError(DefinitionError):
    """A trigger names a sender, and there is none."""
