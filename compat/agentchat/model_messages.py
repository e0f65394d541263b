"""What a model client is sent and answers, and its conversion to and from the engine's requests."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from compat.agentchat.core import Image
from groupchat import ModelReply, TokenUse
from groupchat.messages.message import Content, MessageDict, ToolCall, call_to_dict

FinishReasons: TypeAlias = Literal["stop", "length", "function_calls", "content_filter", "unknown"]
_FINISH_REASONS: dict[str | None, FinishReasons] = {
    "stop": "stop",
    "length": "length",
    "content_filter": "content_filter",
    "refusal": "content_filter",
}


@dataclass
class FunctionCall:
    id: str
    arguments: str
    name: str


@dataclass
class RequestUsage:
    prompt_tokens: int
    completion_tokens: int


class FunctionExecutionResult(BaseModel):
    content: str
    name: str
    call_id: str
    is_error: bool | None = None


class SystemMessage(BaseModel):
    content: str
    type: Literal["SystemMessage"] = "SystemMessage"


class UserMessage(BaseModel):
    content: str | list[str | Image]
    source: str
    type: Literal["UserMessage"] = "UserMessage"


class AssistantMessage(BaseModel):
    content: str | list[FunctionCall]
    thought: str | None = None
    source: str
    type: Literal["AssistantMessage"] = "AssistantMessage"
    _signatures: dict[str, Any] = {}  # what some providers want back with their calls: the reply's, and each call's


class FunctionExecutionResultMessage(BaseModel):
    content: list[FunctionExecutionResult]
    type: Literal["FunctionExecutionResultMessage"] = "FunctionExecutionResultMessage"


LLMMessage: TypeAlias = Annotated[
    SystemMessage | UserMessage | AssistantMessage | FunctionExecutionResultMessage, Field(discriminator="type")
]


class CreateResult(BaseModel):
    finish_reason: FinishReasons
    content: str | list[FunctionCall]
    usage: RequestUsage
    cached: bool
    logprobs: list[Any] | None = None
    thought: str | None = None


def to_chat_format(messages: Sequence[LLMMessage], names_speakers: bool = False) -> list[MessageDict]:
    """Convert messages to OpenAI's format. `names_speakers` puts each agent's name into its text."""
    converted: list[MessageDict] = []
    for message in messages:
        match message:
            case SystemMessage():
                converted.append({"role": "system", "content": message.content})
            case UserMessage(content=content):
                if names_speakers and content and message.source.lower() != "user":
                    label = f"{message.source}:"
                    content = f"{label} {content}" if isinstance(content, str) else [label, *content]
                converted.append({"role": "user", "content": to_content(content)})
            case AssistantMessage(content=str(text)):
                converted.append({"role": "assistant", "content": text})
            case AssistantMessage():
                converted.append(_calls_in_chat_format(message))
            case FunctionExecutionResultMessage():
                results = message.content
                converted += [{"role": "tool", "tool_call_id": one.call_id, "content": one.content} for one in results]
            case _:
                raise ValueError(f"A model takes UserMessage and its kin, not {type(message).__name__}.")
    return converted


def _calls_in_chat_format(message: AssistantMessage) -> MessageDict:
    assert isinstance(message.content, list)
    signed = zip_longest(message.content, message._signatures.get("calls", ())[: len(message.content)])
    calls = [ToolCall(one.id, one.name, one.arguments, provider_fields=fields) for one, fields in signed]
    entry = {"role": "assistant", "content": message.thought, "tool_calls": list(map(call_to_dict, calls))}
    return {**(message._signatures.get("reply") or {}), **entry}


def to_content(content: str | Sequence[str | Image]) -> Content:
    if isinstance(content, str):
        return content
    return [{"type": "text", "text": part} if isinstance(part, str) else part.to_openai_format() for part in content]


def remove_images(messages: Sequence[LLMMessage]) -> list[LLMMessage]:
    return [
        UserMessage(content=text_of(one.content), source=one.source) if isinstance(one, UserMessage) else one
        for one in messages
    ]


def text_of(content: str | Sequence[str | Image]) -> str:
    return (
        content
        if isinstance(content, str)
        else "\n".join(one if isinstance(one, str) else "<image>" for one in content)
    )


def result_of(reply: ModelReply) -> CreateResult:
    use = reply.use or TokenUse("")
    calls = [
        FunctionCall(call.id or f"call_{position}", call.arguments, call.name)
        for position, call in enumerate(reply.tool_calls)
    ]
    reasoning = (reply.provider_fields or {}).get("reasoning_content")
    return CreateResult(
        finish_reason="function_calls" if calls else _FINISH_REASONS.get(reply.finish_reason, "unknown"),
        content=calls or reply.content,
        usage=RequestUsage(use.prompt_tokens, use.completion_tokens),
        cached=use.from_cache,
        thought=(reply.content if calls else None) or reasoning or None,
    )


def reply_of(result: CreateResult, model: str) -> ModelReply:
    use = TokenUse(model, result.usage.prompt_tokens, result.usage.completion_tokens)
    if isinstance(result.content, str):
        fields = {"reasoning_content": result.thought} if result.thought else None
        return ModelReply(result.content, [], use, result.finish_reason, provider_fields=fields)
    calls = [ToolCall(call.id, call.name, call.arguments) for call in result.content]
    return ModelReply(result.thought or "", calls, use, "tool_calls")
