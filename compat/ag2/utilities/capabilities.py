"""The base class of a program's own capabilities."""

from __future__ import annotations

from typing import Any


class AgentCapability:
    """A subclass registers its hooks and tools on the agent that `add_to_agent` is given."""

    def add_to_agent(self, agent: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define add_to_agent(agent).")
