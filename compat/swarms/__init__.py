"""The `Agent` of the swarms package."""

from compat.placeholders import unsupported_message
from compat.swarms.agent import Agent
from compat.swarms.workflows import ConcurrentWorkflow, SequentialWorkflow

__all__ = ["Agent", "ConcurrentWorkflow", "SequentialWorkflow"]


def __getattr__(name: str) -> None:
    # `from swarms import X` would put Python's own bare message in place of an AttributeError's.
    raise (ImportError if name[0].isupper() else AttributeError)(unsupported_message(f"swarms.{name}"))
