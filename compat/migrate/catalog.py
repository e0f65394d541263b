"""Where each old name lives now."""

from __future__ import annotations

from importlib import import_module

from compat.names import AG2_MODULES, OWN_MODULES, OWN_NAMES, is_native
from compat.names import RENAMED as ANSWERED_AS

NATIVE = "groupchat"
COMPAT = "compat"
AGENT_CLASSES = ("ConversableAgent", "AssistantAgent", "UserProxyAgent", "SwarmAgent")
CLASSIC_AGENTS = ("MultimodalConversableAgent", "RetrieveAssistantAgent", "RetrieveUserProxyAgent")
# The libraries whose modules are inside compat under their own names.
INSIDE_COMPAT = ("swarm", "swarms", "pyagent_patterns", "pyagent_providers")
MISSING_LIST = "'What is not supported' in MIGRATION.md"
# Names that changed and nothing else did. The first two are AG2's protocols, which `compat` has no use for.
ALWAYS_RENAMED = {"Agent": "ConversableAgent", "LLMAgent": "ConversableAgent"}
RENAMED = {**ALWAYS_RENAMED, "UPDATE_SYSTEM_MESSAGE": "UpdateSystemMessage"}
STARTS = {
    "initiate_swarm_chat": "initiate_group_chat",
    "a_initiate_swarm_chat": "a_initiate_group_chat",
    "run_swarm": "run_group_chat",
    "a_run_swarm": "a_run_group_chat",
}
SWARM_NAMES = {
    *STARTS,
    *("AFTER_WORK", "AfterWork", "AfterWorkOption", "ON_CONDITION", "SwarmAgent", "SwarmResult", "register_hand_off"),
}

_ADVICE = {
    "AfterWork AFTER_WORK": "Give its target to agent.handoffs.set_after_work, or to a pattern as group_after_work.",
    "AfterWorkOption": "Use TerminateTarget(), StayTarget(), RevertToUserTarget() or GroupManagerTarget().",
    "ON_CONDITION": "Use OnCondition.",
    "SwarmAgent": "Use ConversableAgent.",
    "SwarmResult": "Use ReplyResult(message, target, context_variables).",
    "register_hand_off": "Use agent.handoffs.add for each condition, and agent.handoffs.set_after_work.",
    " ".join(STARTS): "Make a DefaultPattern, and start it with initiate_group_chat or its kin.",
    "GroupChat GroupChatManager": "To leave it, start an AutoPattern or a RoundRobinPattern with initiate_group_chat.",
    "OpenAIWrapper": "To leave it, call a model with ask, and change an agent's through its llm_config.",
    "gather_usage_summary": "A native chat reports result.usage and result.cost.",
    "TransformMessages": "A native agent takes history=LastMessages(n) and its kin.",
}
ADVICE = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def home(name: str, *, old_form: bool = False) -> str | None:
    """Return the module to import a name from, or None. `old_form` prefers compat's more lenient version."""
    if name in OWN_NAMES and (old_form or not is_native(name)):
        return COMPAT
    if is_native(name):
        return NATIVE
    return COMPAT if name in OWN_MODULES or (name in ANSWERED_AS and name not in ALWAYS_RENAMED) else None


def is_inside_compat(module: str, name: str | None = None) -> bool:
    """Tell whether compat has this module of a library in `INSIDE_COMPAT`, and this name in it."""
    try:
        found = import_module(f"{COMPAT}.{module}")
        return name is None or hasattr(found, name) or is_inside_compat(f"{module}.{name}")
    except ImportError:
        return False


def is_module(path: str) -> bool:
    return path in AG2_MODULES or path == COMPAT


def unsupported_message(name: str) -> str:
    return f"{name} has no counterpart, so its import is left. Replace it: see {MISSING_LIST}."
