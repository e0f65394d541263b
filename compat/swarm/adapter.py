"""A Swarm run as one native agent, who takes on the instructions, model and functions of whoever is active.

Swarm's agents share one history in the first person, and may be made while the run is under way.
"""

from __future__ import annotations

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

from compat.swarm.client import ClientModel
from compat.swarm.types import Agent, AgentFunction, Result
from compat.swarm.util import function_to_json
from groupchat import ContextVariables, ConversableAgent, DefinitionError, DialoguePattern, Tool
from groupchat.api.host import ToolSource, with_changing_tools


class _UnlistedTools(ToolSource):
    """Tells checks and evals that the agent has tools which are known only while it runs."""

    def open(self) -> AbstractAsyncContextManager[Sequence[Tool]]:
        return nullcontext(())


class _SwarmSource(ConversableAgent):
    """The one native agent of a run. Its tools are those of the Swarm agent that is active."""

    _repairs_replies = False

    def __init__(self, current_tools: Callable[[], list[Tool]], llm_config: Any, update: Callable[..., None]) -> None:
        super().__init__(
            "Agent",
            llm_config=llm_config,
            human_input_mode="NEVER",
            is_termination_msg=lambda message: False,
            functions=_UnlistedTools(),
            update_agent_state_before_reply=update,
        )
        self._current_tools = current_tools

    def _reply_sources(self, standard: list[Any]) -> list[Any]:
        return with_changing_tools(standard, self._current_tools)


class SwarmAdapter:
    """Holds the active agent and the context of one Swarm run, and the pattern that runs it."""

    def __init__(
        self, agent: Agent, context: Mapping[str, Any], client: Any = None, model_override: str | None = None
    ) -> None:
        if not isinstance(agent, Agent):
            raise DefinitionError(f"agent= must be a Swarm Agent, not {type(agent).__name__}.")
        self.active = agent
        self.context = ContextVariables(context).copy().to_dict()
        self._client = client
        self._model_override = model_override
        self._results: list[Result] = []
        self._settings = self._settings_now()
        speaker = _SwarmSource(self._current_tools, self._config(), self._become_active_agent)
        self.pattern = DialoguePattern(speaker, summary_method=None)

    def apply_results(self) -> None:
        """Apply the handoffs and context changes of the last reply's calls. Swarm does so only after all have run."""
        for result in self._results:
            self.context.update(result.context_variables)
            self.active = result.agent or self.active
        self._results.clear()

    def _become_active_agent(self, speaker: ConversableAgent, messages: object) -> None:
        self.apply_results()
        instructions = self.active.instructions
        speaker.update_system_message(
            instructions(defaultdict(str, self.context)) if callable(instructions) else instructions
        )
        if self._settings != self._settings_now():
            self._settings = self._settings_now()
            speaker.llm_config = self._config()

    def _settings_now(self) -> dict[str, Any]:
        agent = self.active
        settings: dict[str, Any] = {"model": self._model_override or agent.model}
        if agent.tool_choice:
            settings["tool_choice"] = agent.tool_choice
        if self._client or not agent.parallel_tool_calls:  # some providers refuse the field, and true is the default
            settings["parallel_tool_calls"] = agent.parallel_tool_calls
        return settings

    def _config(self) -> Any:
        return ClientModel(self._client, self._settings) if self._client else self._settings

    def _current_tools(self) -> list[Tool]:
        return list({tool.name: tool for tool in map(self._tool, self.active.functions)}.values())

    def _tool(self, given: AgentFunction) -> Tool:
        function = given.func if isinstance(given, Tool) else given
        schema = function_to_json(function)["function"]
        options: dict[str, Any] = {}
        if isinstance(given, Tool):
            schema |= {"name": given.name, "description": given.description}
            options = dict(given._options)
            # Swarm's variables are not the chat's context, so a rule that reads them cannot be trusted to say no.
            if given._approval_rule and given._approval_rule.reads_state:
                options["requires_approval"] = True
        signature = inspect.signature(function)

        def answer(value: object) -> str:
            if isinstance(value, Agent):
                value = Result(value=json.dumps({"assistant": value.name}), agent=value)
            if not isinstance(value, Result):
                return str(value)
            self._results.append(value)
            return value.value

        async def answer_later(value: Any) -> str:
            return answer(await value)

        def call(**arguments: Any) -> Any:
            if "context_variables" in signature.parameters:
                arguments["context_variables"] = self.context
            try:
                signature.bind(**arguments)
            except TypeError as error:
                return f"Error: bad arguments for {schema['name']}: {error}. Correct them and call it again."
            value = function(**arguments)
            return answer_later(value) if inspect.isawaitable(value) else answer(value)

        return Tool(
            func_or_tool=call,
            name=schema["name"],
            description=schema["description"],
            parameters_json_schema=schema["parameters"],
            **options,
        )
