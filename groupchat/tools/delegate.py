"""A tool that gives a task to another agent."""

from __future__ import annotations

from groupchat._util.text import read_former_names, require_count, wire_name
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.errors import DefinitionError
from groupchat.tools.tool import Tool, ToolOptions


class Delegate:
    """The function of a tool that gives a task to an agent.

    The engine recognizes it by its class, so it works however the tool is renamed or wrapped.
    """

    def __init__(self, agent: AnyAgent, max_rounds: int) -> None:
        self.agent = agent
        self.max_rounds = max_rounds

    def __call__(self, task: str) -> str:
        raise DefinitionError(f"{self.agent.name!r} takes tasks inside a chat. Give its tool to an agent's functions=.")


def delegate_tool(
    agent: AnyAgent, name: str | None, description: str | None, max_rounds: int, options: ToolOptions
) -> Tool:
    require_count(max_rounds, "max_rounds")
    if agent.audience == "staff" and options["audience"] == "customer":
        raise DefinitionError(f"{agent.name!r} has audience='staff', so its tool cannot have audience='customer'.")
    by_former_names = [] if name else map(_default_name, agent.former_names)
    options["former_names"] = [*read_former_names(options["former_names"], "as_tool"), *by_former_names]
    return Tool(
        func_or_tool=Delegate(agent, max_rounds),
        name=name or _default_name(agent.name),
        description=description or f"Give a task to {agent.name}, and get the answer. {agent.description}".strip(),
        **options,
    )


def _default_name(agent_name: str) -> str:
    return f"ask_{wire_name(agent_name, 60)}"
