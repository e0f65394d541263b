# The one list of public names. Type checkers read it, and `__init__.py` imports each name from here on first use.
# lazy_loader accepts only relative imports.
# isort: skip_file

from . import events as events
from .agents.guardrails import (
    Guardrail as Guardrail,
    GuardrailResult as GuardrailResult,
    LLMGuardrail as LLMGuardrail,
    RegexGuardrail as RegexGuardrail,
)
from .agents.history import (
    History as History,
    HistoryPolicy as HistoryPolicy,
    LastMessages as LastMessages,
    Summarize as Summarize,
    TokenLimit as TokenLimit,
)
from .agents.hooks import Routine as Routine, UpdateSystemMessage as UpdateSystemMessage
from .agents.memory import Memory as Memory
from .agents.redaction import RedactionGuardrail as RedactionGuardrail
from .agents.routines import Autonomous as Autonomous, Loops as Loops
from .agents.toolbox import register_function as register_function
from .analysis.check import check as check
from .analysis.explain import explain as explain
from .analysis.findings import CheckReport as CheckReport, Finding as Finding
from .analysis.graph import graph as graph
from .api.ag2.base_event import BaseEvent as BaseEvent, wrap_event as wrap_event
from .api.ag2.events import (
    ErrorEvent as ErrorEvent,
    ExecutedFunctionEvent as ExecutedFunctionEvent,
    ExecuteFunctionEvent as ExecuteFunctionEvent,
    GroupChatRunChatEvent as GroupChatRunChatEvent,
    InputRequestEvent as InputRequestEvent,
    PrintEvent as PrintEvent,
    RunCompletionEvent as RunCompletionEvent,
    StreamEvent as StreamEvent,
    TerminationEvent as TerminationEvent,
    TextEvent as TextEvent,
    ToolCallEvent as ToolCallEvent,
    ToolResponseEvent as ToolResponseEvent,
)
from .api.ag2.io import IOStream as IOStream
from .api.ag2.responses import (
    AsyncRunResponse as AsyncRunResponse,
    RunIterResponse as RunIterResponse,
    RunResponse as RunResponse,
)
from .api.ag2.run import (
    a_run_group_chat as a_run_group_chat,
    a_run_group_chat_iter as a_run_group_chat_iter,
    run_group_chat as run_group_chat,
    run_group_chat_iter as run_group_chat_iter,
)
from .api.agents import (
    AssistantAgent as AssistantAgent,
    ConversableAgent as ConversableAgent,
    UserProxyAgent as UserProxyAgent,
)
from .api.ask import a_ask as a_ask, ask as ask, stream_answer as stream_answer
from .api.chats import (
    a_initiate_group_chat as a_initiate_group_chat,
    a_resume_group_chat as a_resume_group_chat,
    initiate_group_chat as initiate_group_chat,
    resume_group_chat as resume_group_chat,
)
from .api.post import post_message as post_message
from .api.replay import Replay as Replay, replay_chat as replay_chat
from .api.result import ChatResult as ChatResult
from .api.shared_state import current_chat as current_chat
from .api.stored_chats import fork_chat as fork_chat, load_chat as load_chat
from .api.streams import (
    ChatStream as ChatStream,
    stream_group_chat as stream_group_chat,
    stream_resumed_chat as stream_resumed_chat,
)
from .api.usage import Usage as Usage
from .messages.attachments import Attachment as Attachment, with_files as with_files, with_images as with_images
from .batch.result import BatchResult as BatchResult
from .batch.run_many import a_run_many as a_run_many, run_many as run_many
from .callbacks.chat_view import ChatView as ChatView
from .context.template import ContextStr as ContextStr
from .context.variables import ContextVariables as ContextVariables
from .errors import (
    ChatBusyError as ChatBusyError,
    ContextLengthError as ContextLengthError,
    DefinitionError as DefinitionError,
    ExpressionError as ExpressionError,
    ExpressionSyntaxError as ExpressionSyntaxError,
    GroupChatError as GroupChatError,
    MissingExtraError as MissingExtraError,
    MissingVariableError as MissingVariableError,
    ModelError as ModelError,
    ResumeError as ResumeError,
    RoutingError as RoutingError,
    SandboxError as SandboxError,
    StoreError as StoreError,
    ToolServerError as ToolServerError,
)
from .evals.cases import CaseError as CaseError
from .evals.report import EvalReport as EvalReport
from .evals.evaluate import a_evaluate as a_evaluate, evaluate as evaluate
from .evals.thresholds import suggest_thresholds as suggest_thresholds
from .expressions import ContextExpression as ContextExpression
from .handoffs.conditions import (
    AvailableCondition as AvailableCondition,
    ContextCondition as ContextCondition,
    ContextStrLLMCondition as ContextStrLLMCondition,
    ExpressionAvailableCondition as ExpressionAvailableCondition,
    ExpressionContextCondition as ExpressionContextCondition,
    LLMCondition as LLMCondition,
    StringAvailableCondition as StringAvailableCondition,
    StringContextCondition as StringContextCondition,
    StringLLMCondition as StringLLMCondition,
)
from .handoffs.functions import (
    FunctionTarget as FunctionTarget,
    FunctionTargetMessage as FunctionTargetMessage,
    FunctionTargetResult as FunctionTargetResult,
    SelectorTarget as SelectorTarget,
)
from .handoffs.handoffs import (
    Handoffs as Handoffs,
    OnCondition as OnCondition,
    OnContextCondition as OnContextCondition,
)
from .handoffs.nested import (
    GroupChatConfig as GroupChatConfig,
    GroupChatTarget as GroupChatTarget,
    NestedChatTarget as NestedChatTarget,
)
from .handoffs.parallel import ParallelTarget as ParallelTarget
from .handoffs.selection import (
    GroupManagerSelectionMessage as GroupManagerSelectionMessage,
    GroupManagerSelectionMessageContextStr as GroupManagerSelectionMessageContextStr,
    GroupManagerSelectionMessageString as GroupManagerSelectionMessageString,
)
from .handoffs.targets import (
    AgentNameTarget as AgentNameTarget,
    AgentTarget as AgentTarget,
    AskUserTarget as AskUserTarget,
    GroupManagerTarget as GroupManagerTarget,
    RandomAgentTarget as RandomAgentTarget,
    RevertToUserTarget as RevertToUserTarget,
    SpeakerSelectionResult as SpeakerSelectionResult,
    StayTarget as StayTarget,
    TerminateTarget as TerminateTarget,
    TransitionTarget as TransitionTarget,
)
from .integrations.mcp_tools import MCPTools as MCPTools
from .integrations.remote_agent import RemoteAgent as RemoteAgent
from .integrations.tracing import Tracing as Tracing
from .messages.message import ToolCall as ToolCall
from .models.calls import Model as Model, ModelReply as ModelReply, ModelRequest as ModelRequest, TokenUse as TokenUse
from .models.config import LLMConfig as LLMConfig
from .models.config_files import (
    config_list_from_json as config_list_from_json,
    filter_config as filter_config,
)
from .patterns.consensus import ConsensusPattern as ConsensusPattern, SamplingPattern as SamplingPattern
from .patterns.dialogue import DialoguePattern as DialoguePattern
from .patterns.pattern import DefaultPattern as DefaultPattern, Pattern as Pattern
from .patterns.standard import (
    AutoPattern as AutoPattern,
    ManualPattern as ManualPattern,
    RandomPattern as RandomPattern,
    RoundRobinPattern as RoundRobinPattern,
)
from .providers.registry import register_provider as register_provider
from .callbacks.run_context import RunContext as RunContext
from .runtime.budget import Budget as Budget
from .sandbox.tool import Sandbox as Sandbox
from .callbacks.active_chat import Agent as Agent
from .semantic.condition import SemanticCondition as SemanticCondition
from .semantic.embedders import LiteLLMEmbedder as LiteLLMEmbedder, OnnxEmbedder as OnnxEmbedder
from .server.app import ChatServer as ChatServer
from .server.options import Caller as Caller, ServerLimits as ServerLimits
from .state.chat import ChatState as ChatState
from .state.records import Approval as Approval, Decision as Decision, PanelRound as PanelRound, Question as Question
from .owners.erase import erase_owner as erase_owner
from .owners.export import export_owner as export_owner
from .stats.chat_stats import ChatStats as ChatStats, chat_stats as chat_stats
from .stores import ChatInfo as ChatInfo, Store as Store, open_store as open_store
from .tools.results import ReplyResult as ReplyResult
from .tools.tool import Tool as Tool, tool as tool
from .workers.client import WorkerClient as WorkerClient

__version__: str
from .api.post import deliver_result as deliver_result
from .tools.results import Deferred as Deferred
