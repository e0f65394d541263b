"""The part of an agent that holds its tools."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeAlias, TypeVar

from groupchat._util.text import suggest
from groupchat.callbacks.active_chat import Agent, refuse_inside_chat
from groupchat.errors import DefinitionError
from groupchat.tools.tool import Tool, ToolLike, ToolSource, as_tool

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")
Function: TypeAlias = Callable[..., Any]
"""Any function, sync or async."""


class Toolbox(Agent):
    """An agent's tools. One agent may offer a tool to its model and another run it, and either may be told first."""

    def __init__(self) -> None:
        self._tools: dict[str, Tool] = {}
        self._tool_sources: list[ToolSource] = []
        self._runs: dict[str, Tool] = {}
        self._executors: dict[str, Toolbox] = {}

    @property
    def tools(self) -> list[Tool]:
        """Return the tools that this agent's model is offered."""
        return list(self._tools.values())

    @property
    def function_map(self) -> dict[str, Function]:
        """Return the functions that this agent runs, by name."""
        own = {name: tool for name, tool in self._tools.items() if self._executors.get(name) is self}
        return {name: tool.func for name, tool in {**own, **self._runs}.items()}

    def add_tools(self, *functions: ToolLike) -> None:
        """Offer these to this agent's model, and run them when it calls.

        Args:
            *functions: Functions, `Tool`s, `MCPTools` or a `Sandbox`.

        Raises:
            DefinitionError: One is no function, two have the same name, or it is called inside a chat.
        """
        refuse_inside_chat(self, "tools")
        for function in functions:
            if isinstance(function, ToolSource):
                self._tool_sources.append(function)
                continue
            if not callable(function):
                raise DefinitionError(f"Each tool of {self.name!r} must be a function, not {type(function).__name__}.")
            tool = as_tool(function)
            if tool.name in self._tools and self._tools[tool.name].func != tool.func:
                raise DefinitionError(
                    f"{self.name!r} has two tools called {tool.name!r}. Rename one with @tool(name=...)."
                )
            self._tools[tool.name] = tool
            self._executors[tool.name] = self

    def remove_tool_for_llm(self, tool: Tool | str) -> None:
        """Stop offering a tool to this agent's model.

        Args:
            tool: The tool, or its name.

        Raises:
            DefinitionError: It has no such tool, or it is called inside a chat.
        """
        refuse_inside_chat(self, "tools")
        name = tool if isinstance(tool, str) else tool.name
        if self._tools.pop(name, None) is None:
            raise DefinitionError(f"{self.name!r} has no tool {name!r}.{suggest(name, self._tools)}")

    def register_for_llm(
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        api_style: str = "tool",
        silent_override: bool = False,
    ) -> Callable[[Callable[Parameters, Returned]], Tool[Parameters, Returned]]:
        """Return a decorator that offers a function to this agent's model.

        Args:
            name: The tool's name. By default the function's.
            description: What the model is told about it. By default, from the function's docstring.
            api_style: Has no effect: each provider gets the form that it takes.
            silent_override: Has no effect: a tool is always replaced in silence.
        """

        def register(function: Callable[Parameters, Returned]) -> Tool[Parameters, Returned]:
            refuse_inside_chat(self, "tools")
            tool = as_tool(function, name, description)
            self._tools[tool.name] = tool
            return tool

        return register

    def register_for_execution(
        self, name: str | None = None, description: str | None = None, *, silent_override: bool = False
    ) -> Callable[[Callable[Parameters, Returned]], Tool[Parameters, Returned]]:
        """Return a decorator that has this agent run a function for others.

        In ALWAYS mode, its human approves each call.

        Args:
            name: The tool's name. By default the function's.
            description: What the model is told about it. By default, from the function's docstring.
            silent_override: Has no effect: a tool is always replaced in silence.
        """

        def register(function: Callable[Parameters, Returned]) -> Tool[Parameters, Returned]:
            refuse_inside_chat(self, "tools")
            tool = as_tool(function, name, description)
            self._runs[tool.name] = tool
            return tool

        return register

    def register_function(self, function_map: Mapping[str, Function | None], silent_override: bool = False) -> None:
        """Have this agent run these functions when another agent's model calls them.

        Args:
            function_map: The functions by name. None removes one.
            silent_override: Has no effect: a tool is always replaced in silence.
        """
        refuse_inside_chat(self, "tools")
        for name, function in function_map.items():
            if function is None:
                self._runs.pop(name, None)
            else:
                self.register_for_execution(name)(function)


def register_function(
    f: Function, *, caller: Toolbox, executor: Toolbox, name: str | None = None, description: str | None = None
) -> None:
    """Offer a function to one agent's model, and have another agent run it.

    Args:
        f: The function.
        caller: Whose model is offered it.
        executor: Who runs it. If that is a person in "ALWAYS" mode, each call waits for their approval.
        name: The tool's name. By default the function's.
        description: What the model is told about it. By default, from the function's docstring.

    Raises:
        DefinitionError: A value is of the wrong kind, or it is called inside a chat.
    """
    tool = executor.register_for_execution()(caller.register_for_llm(name=name, description=description)(f))
    caller._executors[tool.name] = executor
