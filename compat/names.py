"""Which module paths of AG2 exist here, and what each old name stands for."""

from __future__ import annotations

from importlib import import_module

AG2_VERSION = "0.9.10"  # the one release that took both the swarm's names and the group chat's

_SUBMODULES = {
    "autogen": "agentchat cache code_utils coding events exception_utils formatting_utils graph_utils io "
    "llm_config oai token_count_utils tools",
    "autogen.agentchat": "agent assistant_agent chat contrib conversable_agent group groupchat user_proxy_agent utils",
    "autogen.agentchat.contrib": "capabilities multimodal_conversable_agent retrieve_assistant_agent "
    "retrieve_user_proxy_agent swarm_agent",
    "autogen.agentchat.contrib.capabilities": "agent_capability teachability transform_messages transforms",
    "autogen.cache": "abstract_cache_base cache",
    "autogen.coding": "base docker_commandline_code_executor factory local_commandline_code_executor "
    "markdown_code_extractor",
    "autogen.agentchat.group": "available_condition context_condition context_expression context_str "
    "context_variables guardrails handoffs llm_condition multi_agent_chat on_condition on_context_condition "
    "patterns reply_result speaker_selection_result targets",
    "autogen.agentchat.group.patterns": "auto manual pattern random round_robin",
    "autogen.agentchat.group.targets": "function_target group_chat_target group_manager_target transition_target",
    "autogen.events": "agent_events base_event client_events print_event",
    "autogen.io": "base console run_response",
    "autogen.oai": "client openai_utils",
    "autogen.tools": "dependency_injection tool",
}
AG2_MODULES = frozenset(
    {"autogen", *(f"{parent}.{child}" for parent, children in _SUBMODULES.items() for child in children.split())}
)

_DEFINED_IN = {
    "compat.ag2.agents": "AssistantAgent ConversableAgent SwarmAgent UPDATE_SYSTEM_MESSAGE UserProxyAgent",
    "compat.ag2.cache": "Cache",
    "compat.ag2.classic.chat_queues": "a_initiate_chats initiate_chats",
    "compat.ag2.coding.blocks": "CodeBlock CodeExecutor CodeExtractor CodeResult CommandLineCodeResult "
    "MarkdownCodeExtractor content_str extract_code infer_lang",
    "compat.ag2.coding.executors": "CodeExecutorFactory DockerCommandLineCodeExecutor LocalCommandLineCodeExecutor",
    "compat.ag2.coding.code_utils": "create_virtual_env execute_code",
    "compat.ag2.config_lists": "config_list_from_dotenv config_list_from_models config_list_gpt4_gpt35 "
    "config_list_openai_aoai get_config_list",
    "compat.ag2.contrib.multimodal": "MultimodalConversableAgent",
    "compat.ag2.contrib.retrieval": "RetrieveAssistantAgent RetrieveUserProxyAgent",
    "compat.ag2.contrib.teachability": "Teachability",
    "compat.ag2.dependencies": "BaseContext ChatContext Depends on",
    "compat.ag2.errors": "AgentNameConflictError InvalidCarryOverTypeError NoEligibleSpeakerError "
    "SenderRequiredError UndefinedNextAgentError",
    "compat.ag2.model_clients": "ModelClient OpenAIClient",
    "compat.ag2.usage": "gather_usage_summary",
    "compat.ag2.wrapper": "OpenAIWrapper",
    "compat.ag2.group": "GroupChat",
    "compat.ag2.hand_offs": "AFTER_WORK AfterWork AfterWorkOption ON_CONDITION OnCondition OnContextCondition "
    "SwarmResult register_hand_off",
    "compat.ag2.manager": "GroupChatManager",
    "compat.ag2.options": "LLMConfig",
    "compat.ag2.swarm_chat": "a_initiate_swarm_chat a_run_swarm initiate_swarm_chat run_swarm",
    "compat.ag2.transforms": "MessageHistoryLimiter MessageTokenLimiter MessageTransform TextMessageContentName "
    "TransformMessages",
    "compat.ag2.utilities": "AgentCapability colored count_token get_max_token_limit token_left "
    "visualize_speaker_transitions_dict",
}
#: The names that `compat` defines itself, with their modules. Every other name of AG2's is `groupchat`'s.
OWN_NAMES = {name: module for module, listed in _DEFINED_IN.items() for name in listed.split()}
#: The modules that programs use as a whole.
OWN_MODULES = {"runtime_logging": "compat.ag2.runtime_logging"}

#: AG2's names for things that have another name here.
RENAMED = {
    "AbstractCache": "Cache",
    "AgentNameConflict": "AgentNameConflictError",
    "InvalidCarryOverType": "InvalidCarryOverTypeError",
    "NoEligibleSpeaker": "NoEligibleSpeakerError",
    "SenderRequired": "SenderRequiredError",
    "UndefinedNextAgent": "UndefinedNextAgentError",
    "IOConsole": "IOStream",
    "Agent": "ConversableAgent",
    "LLMAgent": "ConversableAgent",
    "RunResponseProtocol": "RunResponse",
    "AsyncRunResponseProtocol": "AsyncRunResponse",
    "AsyncRunIterResponse": "RunIterResponse",
}
# The names of `groupchat` and the utilities that a star takes from a package, and from each module below it.
_STARRED = {
    "autogen": "Agent ChatResult ContextExpression ContextStr ContextVariables ReplyResult UpdateSystemMessage "
    "config_list_from_json filter_config register_function",
    "autogen.agentchat": "a_initiate_group_chat a_run_group_chat a_run_group_chat_iter initiate_group_chat "
    "run_group_chat run_group_chat_iter",
    "autogen.agentchat.contrib.capabilities": "AgentCapability",
    "autogen.agentchat.group": "AgentNameTarget AgentTarget AskUserTarget AvailableCondition ContextCondition "
    "ContextStrLLMCondition ExpressionAvailableCondition ExpressionContextCondition FunctionTarget "
    "FunctionTargetMessage FunctionTargetResult GroupChatConfig GroupChatTarget GroupManagerSelectionMessage "
    "GroupManagerSelectionMessageContextStr GroupManagerSelectionMessageString GroupManagerTarget Handoffs "
    "LLMCondition NestedChatTarget RandomAgentTarget RevertToUserTarget SpeakerSelectionResult StayTarget "
    "StringAvailableCondition StringContextCondition StringLLMCondition TerminateTarget TransitionTarget",
    "autogen.agentchat.group.guardrails": "Guardrail GuardrailResult LLMGuardrail RegexGuardrail",
    "autogen.agentchat.group.patterns": "AutoPattern DefaultPattern ManualPattern Pattern RandomPattern "
    "RoundRobinPattern",
    "autogen.events": "BaseEvent ErrorEvent ExecuteFunctionEvent ExecutedFunctionEvent GroupChatRunChatEvent "
    "InputRequestEvent PrintEvent RunCompletionEvent StreamEvent TerminationEvent TextEvent ToolCallEvent "
    "ToolResponseEvent wrap_event",
    "autogen.formatting_utils": "colored",
    "autogen.graph_utils": "visualize_speaker_transitions_dict",
    "autogen.io": "AsyncRunResponse IOStream RunResponse",
    "autogen.token_count_utils": "count_token get_max_token_limit token_left",
    "autogen.tools": "BaseContext ChatContext Depends Tool tool",
}
_NOT_STARRED = ("compat.ag2.utilities", "compat.ag2.dependencies")
# The packages of AG2's that we lack, or lack parts of. What is missing in them can be imported, and raises when used.
_PARTIAL_PACKAGES = """
    agentchat.contrib agentchat.realtime agentchat.realtime_agent agents a2a browser_utils coding doc_utils environments
    extensions function_utils import_utils interop io logger math_utils mcp messages oai retrieve_utils tools types
"""
_OF_BOTH_ERAS = ("OnCondition", "OnContextCondition")
_OF_SWARM = ("Agent", "Response", "Result", "Swarm", "run_demo_loop", "run_function_evals")


def find_swarm(name: str) -> object | None:
    """Return the object for one of OpenAI Swarm's names, or None."""
    return _get("compat.swarm", name) if name in _OF_SWARM else None


def find_ag2(name: str, *, swarm_era: bool = True) -> object | None:
    """Return the object for one of AG2's names, or None. `swarm_era` is false under `autogen.agentchat.group`."""
    if name in OWN_MODULES:
        return import_module(OWN_MODULES[name])
    name = RENAMED.get(name, name)
    if name in OWN_NAMES and (swarm_era or name not in _OF_BOTH_ERAS):
        return _get(OWN_NAMES[name], name)
    return _get("groupchat", name) if is_native(name) else None


def has_stand_ins(module: str) -> bool:
    """Tell whether a missing name of this module of AG2's may be imported."""
    return f"{module}.".startswith(tuple(f"autogen.{package}." for package in _PARTIAL_PACKAGES.split()))


def is_native(name: str) -> bool:
    """Tell whether `groupchat` has a public name."""
    return name in import_module("groupchat").__all__


def ag2_names(module: str = "autogen") -> list[str]:
    """Return the names for `from module import *`.

    Our additions are left out, since they could hide a program's own.
    """
    everywhere = [name for name, home in OWN_NAMES.items() if home not in _NOT_STARRED]
    here = [listed for package, listed in _STARRED.items() if f"{module}.".startswith(f"{package}.")]
    return sorted({*everywhere, *" ".join(here).split()})


def _get(module: str, name: str) -> object:
    return getattr(import_module(module), name)
