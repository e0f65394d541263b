"""The types that public signatures use, for your own annotations. Their names are stable.

They are kept apart so that `groupchat` itself does not gain names as common as `Message`.
"""

from groupchat.agents.agent import AgentBase, HumanInputMode, Reply, StateUpdate
from groupchat.agents.hooks import HookName
from groupchat.agents.toolbox import Function, Toolbox
from groupchat.analysis.findings import Kind
from groupchat.api.ag2.base_event import Printer
from groupchat.api.chats import Outcome
from groupchat.api.keywords import AgentOptions, AgentRunOptions, AssistantOptions, DialogueOptions
from groupchat.api.launch import StateLike
from groupchat.api.options import ResumeOptions, StartOptions
from groupchat.batch.batch import Openings
from groupchat.batch.run_many import BatchOptions
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.callbacks.hints import ToolFunction
from groupchat.context.typed import ContextLike
from groupchat.evals.evaluate import EvalOptions
from groupchat.evals.files import Cases
from groupchat.evals.report import CaseResult, EvalRun, UncoveredHandoff
from groupchat.evals.thresholds import ThresholdSuggestion
from groupchat.handoffs.conditions import AvailableLike, ContextConditionLike, LLMConditionLike
from groupchat.handoffs.nested import QueuedChat, SummaryMethod
from groupchat.handoffs.parallel import MergeRule
from groupchat.handoffs.selection import SelectionMessageLike
from groupchat.handoffs.targets import TargetLike
from groupchat.integrations.mcp_tools import Selection
from groupchat.messages.attachments import ChatFile, Image, Source
from groupchat.messages.message import Audience, Content, Message, MessageDict, Opening, Role, ToolResult
from groupchat.models.calls import Purpose, TextSink
from groupchat.models.config import LLMConfigLike
from groupchat.models.keywords import ModelOptions
from groupchat.models.settings import ConfigEntry, ModelSettings
from groupchat.owners.holdings import OwnerData
from groupchat.patterns.consensus import Aggregation, SamplingOptions, Topology
from groupchat.patterns.pattern import ContextUpgrade, PatternOptions, StopCondition, WholeChatOptions
from groupchat.providers.dialects.base import Quirk
from groupchat.providers.keywords import ProviderOptions
from groupchat.runtime.human_input import Human
from groupchat.runtime.listeners import EventFunction
from groupchat.runtime.tool_calls import ToolErrorHook
from groupchat.sandbox.mechanisms import Mechanism
from groupchat.semantic.embedders import Embedder
from groupchat.state.records import Approver, Check, CheckKind, ContextChange, DeferredCall, ModelCall, Rule, StopReason
from groupchat.stats.totals import Totals
from groupchat.stores import JournalEntry, StoreLike
from groupchat.testing import Scripted, ScriptedHandoff
from groupchat.tools.tool import ToolLike, ToolOptions, ToolSource

__all__ = [
    "AgentBase",
    "AgentOptions",
    "AgentRunOptions",
    "Aggregation",
    "AnyAgent",
    "Approver",
    "AssistantOptions",
    "Audience",
    "AvailableLike",
    "BatchOptions",
    "CaseResult",
    "Cases",
    "ChatFile",
    "Check",
    "CheckKind",
    "ConfigEntry",
    "Content",
    "ContextChange",
    "ContextConditionLike",
    "ContextLike",
    "ContextUpgrade",
    "DeferredCall",
    "DialogueOptions",
    "Embedder",
    "EvalOptions",
    "EvalRun",
    "EventFunction",
    "Function",
    "HookName",
    "Human",
    "HumanInputMode",
    "Image",
    "JournalEntry",
    "Kind",
    "LLMConditionLike",
    "LLMConfigLike",
    "Mechanism",
    "MergeRule",
    "Message",
    "MessageDict",
    "ModelCall",
    "ModelOptions",
    "ModelSettings",
    "Opening",
    "Openings",
    "Outcome",
    "OwnerData",
    "PatternOptions",
    "Printer",
    "ProviderOptions",
    "Purpose",
    "QueuedChat",
    "Quirk",
    "Reply",
    "ResumeOptions",
    "Role",
    "Rule",
    "SamplingOptions",
    "Scripted",
    "ScriptedHandoff",
    "Selection",
    "SelectionMessageLike",
    "Source",
    "StartOptions",
    "StateLike",
    "StateUpdate",
    "StopCondition",
    "StopReason",
    "StoreLike",
    "SummaryMethod",
    "TargetLike",
    "TextSink",
    "ThresholdSuggestion",
    "ToolErrorHook",
    "ToolFunction",
    "ToolLike",
    "ToolOptions",
    "ToolResult",
    "ToolSource",
    "Toolbox",
    "Topology",
    "Totals",
    "UncoveredHandoff",
    "WholeChatOptions",
]
