"""The native agent that a swarms `Agent` stands for."""

from __future__ import annotations

import asyncio
import inspect
import os
import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

import groupchat
from compat.swarms.settings import DEFAULT_MODEL, Settings
from groupchat import Autonomous, ConversableAgent, LLMConfig, Loops, Model, ModelReply, ModelRequest, TokenUse, Tool
from groupchat.messages.message import text_of
from groupchat.providers.prices import context_window

if TYPE_CHECKING:
    from groupchat.types import TextSink

_UNKNOWN_WINDOW = 16_000
_EFFORT_OPTIONAL = re.compile(r"gpt-5\.\d")
_NO_REASONING = re.compile(r"gpt-[34]")
_dice = random.Random()


class _SwarmsConfig(LLMConfig):
    """A config that sends the environment's key to whichever `llm_base_url` is given, as swarms does."""

    __slots__ = ()
    _adapts_requests = False
    _sends_keys_to_any_host = True


def native_agent(old: Settings) -> ConversableAgent:
    config = LLMConfig(_ObjectModel(old.llm)) if old.llm is not None else _config(old)
    window = old.context_length or context_window(config) or _UNKNOWN_WINDOW
    trimming = groupchat.TokenLimit(window) if old.dynamic_context_window else None
    tools: list[Any] = [Tool(func_or_tool=one, retries=max(old.tool_retry_attempts - 1, 0)) for one in old.tools or ()]
    tools += [groupchat.MCPTools(url) for url in (old.mcp_url, *(old.mcp_urls or ())) if url]
    agent = ConversableAgent(
        old.agent_name,
        old.system_prompt,
        human_input_mode="NEVER",
        llm_config=config,
        functions=[*tools, _delegation(old.handoffs)] if old.handoffs else tools,
        history=groupchat.Summarize(window) if old.context_compression else trimming,
        routine=Autonomous() if old.max_loops == "auto" else Loops(old.max_loops, old.plan_enabled),  # type: ignore[arg-type]
        memory=groupchat.Memory(workspace(old)) if old.persistent_memory else None,
    )
    agent._shows_library_errors = True
    if old.dynamic_temperature_enabled and old.llm is None:
        agent.register_hook(
            "update_agent_state", lambda one, _: setattr(one, "llm_config", _config(old, _dice.random()))
        )
    return agent


def workspace(old: Settings) -> str:
    return old.workspace_dir or os.environ.get("WORKSPACE_DIR") or "agent_workspace"


def reply_class(old: Settings) -> type[BaseModel] | None:
    given = old.tool_schema or next(iter(old.list_base_models or ()), None)
    kind = type(given) if isinstance(given, BaseModel) else given
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _config(old: Settings, temperature: float | None = None) -> LLMConfig:
    fallbacks = [*(old.fallback_models or ()), *filter(None, [old.fallback_model_name])]
    leads = old.model_name != DEFAULT_MODEL or not old.fallback_models or "model_name" in getattr(old, "_given", ())
    shared = {
        "temperature": old.temperature if temperature is None else temperature,
        "top_p": old.top_p,
        "max_tokens": old.max_tokens,
        "max_retries": max(old.retry_attempts - 1, 0),
        "base_url": old.llm_base_url,
        "api_key": old.llm_api_key,
        "tools": old.tools_list_dictionary or None,
        "response_format": reply_class(old),
    }
    names = dict.fromkeys([old.model_name] * leads + fallbacks)
    return _SwarmsConfig([{**shared, **_for_model(old, name), **(old.llm_args or {})} for name in names])


def _for_model(old: Settings, name: str) -> dict[str, Any]:
    """Return the settings for one model. As in swarms, a setting that the model does not take is dropped."""
    effort = "xhigh" if old.reasoning_effort in ("ultra", "max") and "claude" not in name else old.reasoning_effort
    if _NO_REASONING.match(name):
        return {"model": name}
    if _EFFORT_OPTIONAL.match(name):
        sampling = {} if effort in (None, "none") else {"temperature": None, "top_p": None}
        return {"model": name, "reasoning_effort": effort, **sampling}
    settings = {"model": name, "reasoning_effort": "max" if effort == "ultra" else effort, "drop_params": True}
    if "claude" in name and old.thinking_tokens:
        return settings | {"thinking_budget": old.thinking_tokens, "reasoning_effort": None, "temperature": None}
    return settings


class Handoff(BaseModel):
    agent_name: str
    task: str
    reasoning: str = ""


def _delegation(agents: Sequence[Any]) -> Tool:
    by_name = {agent.agent_name: agent for agent in agents}

    async def handoff_task(handoffs: list[Handoff]) -> str:
        if unknown := [one.agent_name for one in handoffs if one.agent_name not in by_name]:
            raise ValueError(f"there is no agent {unknown[0]!r}. The agents are: {', '.join(by_name)}.")
        answers = await asyncio.gather(*(by_name[one.agent_name]._answer(one.task) for one in handoffs))
        return "\n\n".join(f"{one.agent_name}: {answer}" for one, answer in zip(handoffs, answers, strict=True))

    roles = "\n".join(f"- {name}: {agent.agent_description}" for name, agent in by_name.items())
    return Tool(func_or_tool=handoff_task, description=f"Give tasks to other agents, and get their answers:\n{roles}")


class _ObjectModel(Model):
    """A program's own `llm`: something with `run(task)`, or a function, that takes the conversation as text."""

    def __init__(self, llm: Any) -> None:
        self._run = getattr(llm, "run", llm)
        self.name = type(llm).__name__

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        told = "\n\n".join(f"{one['role']}: {text_of(one['content'] or '')}" for one in request.messages)
        answer = await asyncio.to_thread(self._run, told)
        text = str(await answer if inspect.isawaitable(answer) else answer)
        if on_text:
            await on_text(text)
        return ModelReply(text, use=TokenUse(self.name, reported=False))
