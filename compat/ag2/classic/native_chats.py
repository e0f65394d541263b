"""How compat's agents take part in native chats, and when a chat has to be a native one."""

from __future__ import annotations

from typing import Any

from compat.ag2.classic import execution
from compat.notices import warn_once
from groupchat._util.overrides import overridden
from groupchat.api.host import needs_tools_step, with_code_runner

_MESSAGING = ("send", "receive", "_process_received_message", "_print_received_message", "a_send", "a_receive")
_SELECTION = ("select_speaker", "a_select_speaker", "append")


def reply_sources_of(agent: Any, standard: list[Any]) -> list[Any]:
    """Add the running of code blocks to an agent's sources of a reply, and warn of overrides that are skipped."""
    for name in skipped_overrides(agent):
        warn_once(f"{name} is not called in a swarm or a pattern's chat. Use on_event= or a hook. See MIGRATION.md.")
    return standard if agent._code_execution_config is False else with_code_runner(standard, execution.code_to_run)


def skipped_overrides(agent: Any) -> list[str]:
    """Return the program's methods, on an agent of compat's or on its group, that a native chat never calls."""
    if not hasattr(agent, "_histories"):
        return []
    owners = [(agent, _MESSAGING), (getattr(agent, "groupchat", None), _SELECTION)]
    return [f"{type(owner).__name__}.{name}" for owner, names in owners for name in names if overridden(owner, name)]


def is_classic(agent: Any) -> bool:
    """Tell whether an agent can join a classic chat: it is compat's, and uses no feature that needs a native one."""
    if not hasattr(agent, "_histories"):
        return False
    handoffs = agent.handoffs
    tools = [*agent._tools.values(), *agent._runs.values()]
    features = (
        handoffs.llm_conditions or handoffs.context_conditions or handoffs.after_works,
        agent.input_guardrails or agent.output_guardrails,
        agent._native_routine or agent._native_memory or agent._native_history,
        agent.parallel_tools or agent._tool_sources,
        any(map(needs_tools_step, tools)),
        any(not callable(entry["reply_func"]) for entry in agent._reply_func_list),
    )
    return not any(features)
