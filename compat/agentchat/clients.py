"""Model clients. Each call of one is a model call of the engine, so budgets, retries and events apply to it."""

from __future__ import annotations

import json
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Literal, Self, TypedDict
from urllib.parse import urlsplit

from pydantic import BaseModel

from compat.ag2.options import LLMConfig
from compat.agentchat.components import ComponentBase
from compat.agentchat.copies import Shared
from compat.agentchat.core import CancellationToken, Emit, last_of, stream_from
from compat.agentchat.model_messages import (
    CreateResult,
    LLMMessage,
    RequestUsage,
    remove_images,
    reply_of,
    result_of,
    to_chat_format,
)
from compat.notices import warn_ignored
from groupchat import ConversableAgent, Model, ModelReply, ModelRequest, a_initiate_group_chat, events
from groupchat.api.stepped import Ending, SteppedChat, SteppedPattern
from groupchat.messages.message import Message, to_json
from groupchat.types import ModelOptions, TextSink

_FAMILY_NAMES = """
gpt-5 gpt-41 gpt-45 gpt-4o o1 o3 o4 gpt-4 gpt-35 r1 gemini-1.5-flash gemini-1.5-pro gemini-2.0-flash gemini-2.5-pro
gemini-2.5-flash claude-3-haiku claude-3-sonnet claude-3-opus claude-3-5-haiku claude-3-5-sonnet claude-3-7-sonnet
claude-4-opus claude-4-sonnet llama-3.3-8b llama-3.3-70b llama-4-scout llama-4-maverick codestral
open-codestral-mamba mistral ministral pixtral unknown
"""
_FAMILIES = _FAMILY_NAMES.split()
_GEMINI_ADDRESS = "https://generativelanguage.googleapis.com/v1beta/openai/"
# They say how the original lays out a request. Ours follows each provider's own rules.
_LAYOUT_OPTIONS = ("add_name_prefixes", "include_name_in_message", "stream_options")


class ModelFamily:
    """The names of model families. Each is a constant too, such as `GPT_4O`."""

    ANY = str

    @staticmethod
    def is_openai(family: str) -> bool:
        return family.startswith(("gpt-", "o1", "o3", "o4"))

    @staticmethod
    def is_claude(family: str) -> bool:
        return family.startswith("claude")

    @staticmethod
    def is_gemini(family: str) -> bool:
        return family.startswith("gemini")

    @staticmethod
    def is_llama(family: str) -> bool:
        return family.startswith("llama")

    @staticmethod
    def is_mistral(family: str) -> bool:
        return family.endswith(("stral", "stral-mamba", "pixtral"))


for _family in _FAMILIES:
    setattr(ModelFamily, _family.upper().replace("-", "_").replace(".", "_"), _family)


class ModelInfo(TypedDict, total=False):
    vision: bool
    function_calling: bool
    json_output: bool
    family: str
    structured_output: bool
    multiple_system_messages: bool


ModelCapabilities = ModelInfo


def default_info(model: str) -> ModelInfo:
    spelt = model.replace("gpt-4.", "gpt-4").replace("gpt-3.", "gpt-3")
    family = next((one for one in _FAMILIES if spelt.startswith(one)), "unknown")
    info = ModelInfo(vision=True, function_calling=True, json_output=True, family=family, structured_output=True)
    return {**info, "multiple_system_messages": True} if ModelFamily.is_openai(family) else info


class ChatCompletionClient(ABC, Shared, ComponentBase[BaseModel]):
    """The base of model clients. A program's own needs `create`, and `create_stream` if its agent streams."""

    component_type = "model"

    @abstractmethod
    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult: ...

    async def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> AsyncGenerator[str | CreateResult]:
        yield await self.create(messages, **options)

    @property
    def model_info(self) -> ModelInfo:
        return default_info("")

    @property
    def capabilities(self) -> ModelInfo:
        return self.model_info

    def count_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = ()) -> int:
        from compat.ag2.utilities import count_token

        return count_token(to_chat_format(messages)) + (count_token(json.dumps(_schemas_of(tools))) if tools else 0)

    def remaining_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = ()) -> int:
        return self._context_window() - self.count_tokens(messages, tools=tools)

    async def close(self) -> None:
        """Do nothing, since connections are pooled for each event loop and close with it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def _context_window(self) -> int:
        return 128_000


@dataclass
class Call:
    """One call of a client, by an agent, a selector or the program itself."""

    client: Any
    messages: Sequence[LLMMessage]
    agent: str | None = None
    tools: Sequence[Any] = ()
    streams: bool = False
    purpose: Literal["reply", "selection"] = "reply"
    options: dict[str, Any] = field(default_factory=dict)  # the other keywords of `create`

    async def make(self, chat: SteppedChat) -> ModelReply:
        """Make the call as a step of a chat."""
        client = self.client
        if not client.model_info.get("vision", True):
            self.messages = remove_images(self.messages)
        overrides = None
        is_ours = isinstance(client, _ProviderClient)
        if is_ours and (self.agent is None or client._is_unchanged()):
            config, overrides = client._config_for(self)
        else:
            config, is_ours = LLMConfig(_OwnClient(self), stream=self.streams), False
        messages = to_json(to_chat_format(self.messages, names_speakers=self.agent is not None))
        tools = to_json([{"type": "function", "function": one} for one in _schemas_of(self.tools)])
        request = ModelRequest(self.agent or "model", config, messages, tools, self.purpose, overrides)
        reply = await chat.call_model(request)
        if is_ours:
            client._count(result_of(reply).usage)
        return reply


def _schemas_of(tools: Sequence[Any]) -> list[Mapping[str, Any]]:
    return [one if isinstance(one, Mapping) else one.schema for one in tools]


class _OwnClient(Model):
    """One call of a program's own client, as a native model. The client gets the very messages of the agent."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self.name = type(call.client).__name__

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        call = self._call
        options = {"tools": call.tools, **call.options} if call.tools else call.options
        if not call.streams:
            return reply_of(await call.client.create(call.messages, **options), self.name)
        result = None
        async for item in call.client.create_stream(call.messages, **options):
            if not isinstance(item, str):
                result = item
            elif on_text:
                await on_text(item)
        if result is None:
            raise RuntimeError(f"{self.name}.create_stream must yield a CreateResult last.")
        return reply_of(result, self.name)


class _OneCall(SteppedPattern):
    """The chat in which a program's own call of a client runs."""

    def __init__(self, call: Call) -> None:
        super().__init__([ConversableAgent("model", llm_config=False)])
        self._call = call
        self.reply: ModelReply | None = None

    async def choose_speaker(self, chat: SteppedChat, wanted: str | None) -> str | Ending:
        return Ending("the model has answered") if self.reply else "model"

    async def write_reply(self, chat: SteppedChat, speaker: str) -> Message:
        self.reply = await self._call.make(chat)
        return Message("assistant", self.reply.content)


def text_listener(on_text: Emit) -> Callable[[events.Event], Any]:
    async def listen(event: events.Event) -> None:
        if isinstance(event, events.TextDelta):
            await on_text(event.text)

    return listen


class _CountingClient(ChatCompletionClient):
    def __init__(self, model_info: ModelInfo) -> None:
        self._model_info = model_info
        self._actual_usage = self._total_usage = RequestUsage(0, 0)

    @property
    def model_info(self) -> ModelInfo:
        return self._model_info

    def actual_usage(self) -> RequestUsage:
        return self._actual_usage

    def total_usage(self) -> RequestUsage:
        return self._total_usage

    def _count(self, usage: RequestUsage) -> None:
        total = self._total_usage
        self._actual_usage = self._total_usage = RequestUsage(
            total.prompt_tokens + usage.prompt_tokens, total.completion_tokens + usage.completion_tokens
        )


class _ProviderClient(_CountingClient):
    _api_type: ClassVar[str]

    def __init__(
        self, model: str, *, model_info: ModelInfo | None = None, model_capabilities: Any = None, **options: Any
    ) -> None:
        super().__init__({**default_info(model), **(model_info or model_capabilities or {})})
        self._raw_config = self._create_args = {"model": model}  # programs read the model's name from either
        settings = _known_settings(self._translate({"api_type": self._api_type, "model": model, **options}))
        self._configs = cache(lambda streams: LLMConfig({**settings, "stream": streams}))

    def _translate(self, options: dict[str, Any]) -> dict[str, Any]:
        """Rename the provider's own options to those of an `LLMConfig`."""
        return options

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        result: CreateResult = await last_of(self._stream(messages, False, **options))
        return result

    async def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> AsyncGenerator[str | CreateResult]:
        async with aclosing(self._stream(messages, True, **options)) as stream:
            async for item in stream:
                yield item

    def _stream(
        self,
        messages: Sequence[LLMMessage],
        streams: bool,
        tools: Sequence[Any] = (),
        cancellation_token: CancellationToken | None = None,
        **options: Any,
    ) -> AsyncGenerator[Any]:
        async def work(emit: Emit) -> CreateResult:
            pattern = _OneCall(Call(self, messages, tools=tools, streams=streams, options=options))
            await a_initiate_group_chat(pattern, "Answer.", silent=True, on_event=text_listener(emit))
            assert pattern.reply
            return result_of(pattern.reply)

        return stream_from(work, cancellation_token)

    def _is_unchanged(self) -> bool:
        """Tell whether the program has left `create` and `create_stream` alone, so that they need not be called."""
        names = ("create", "create_stream")
        return all(getattr(getattr(self, one), "__func__", None) is _STANDARD[one] for one in names)

    def _config_for(self, call: Call) -> tuple[LLMConfig, dict[str, Any] | None]:
        overrides = _known_settings(self._translate(dict(call.options.get("extra_create_args") or {})))
        if (wanted := call.options.get("json_output")) is not None:
            overrides["response_format"] = {"type": "json_object"} if wanted is True else wanted or None
        choice = call.options.get("tool_choice", "auto")
        if call.tools and choice != "auto":
            is_word = isinstance(choice, str)
            overrides["tool_choice"] = choice if is_word else {"type": "function", "function": {"name": choice.name}}
        return self._configs(call.streams), overrides or None

    def _context_window(self) -> int:
        from groupchat.providers.prices import context_window

        return context_window(self._configs(False)) or super()._context_window()


_STANDARD = dict(vars(_ProviderClient))


def _known_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None and key not in _LAYOUT_OPTIONS}
    for key in given.keys() - ModelOptions.__annotations__.keys():
        warn_ignored(f"{key!r} of a model client")
        del given[key]
    if isinstance(given.get("stop"), str):
        given["stop"] = [given["stop"]]
    return given


class OpenAIChatCompletionClient(_ProviderClient):
    _original_module = "autogen_ext.models.openai"
    _api_type = "openai"

    def _translate(self, options: dict[str, Any]) -> dict[str, Any]:
        # The original sends these two families to their makers, unless it is given an address.
        model = "" if options.get("base_url") else options.get("model", "")
        if model.startswith("gemini-"):
            key = options.get("api_key") or os.environ.get("GEMINI_API_KEY")
            if not key:  # or OpenAI's key would be sent to Google
                raise ValueError(f"{model} needs api_key=, or the variable GEMINI_API_KEY.")
            return {**options, "base_url": _GEMINI_ADDRESS, "api_key": key}
        return {**options, "api_type": "anthropic"} if model.startswith("claude-") else options


class AzureOpenAIChatCompletionClient(_ProviderClient):
    _original_module = "autogen_ext.models.openai"
    _api_type = "azure"


class AnthropicChatCompletionClient(_ProviderClient):
    _original_module = "autogen_ext.models.anthropic"
    _api_type = "anthropic"


class OllamaChatCompletionClient(_ProviderClient):
    _original_module = "autogen_ext.models.ollama"
    _api_type = "ollama"

    def _translate(self, options: dict[str, Any]) -> dict[str, Any]:
        renamed = {"host": "client_host", "headers": "default_headers", "format": "response_format"}
        flat = {**options, **dict(options.get("options") or {}), "options": None}
        if "model" in flat and not flat.get("base_url"):
            flat["host"] = _ollama_address(flat.get("host") or os.environ.get("OLLAMA_HOST"))
        return {renamed.get(key, key): value for key, value in flat.items()}


def _ollama_address(host: str | None) -> str | None:
    """Complete an address as Ollama's own client does: one without a scheme is HTTP, by default at Ollama's port."""
    if not host or "://" in host:
        return host
    address = urlsplit(f"http://{host}")
    return (address if address.port else address._replace(netloc=f"{address.netloc}:11434")).geturl()


class ReplayChatCompletionClient(_CountingClient):
    """Gives prepared replies in order, for a program's tests. It counts words as tokens."""

    _original_module = "autogen_ext.models.replay"
    _config_types: ClassVar = {"chat_completions": list[str | CreateResult]}

    def __init__(self, chat_completions: Sequence[str | CreateResult], model_info: ModelInfo | None = None) -> None:
        super().__init__(model_info or {**default_info(""), "vision": False})
        self.chat_completions = list(chat_completions)
        self.create_calls: list[dict[str, Any]] = []
        self._is_cached = True
        self._position = 0

    async def create(self, messages: Sequence[LLMMessage], **options: Any) -> CreateResult:
        if self._position >= len(self.chat_completions):
            raise ValueError("No more mock responses available")
        result = self.chat_completions[self._position]
        self._position += 1
        self.create_calls.append({"messages": messages, "tools": [], "json_output": None, **options})
        if isinstance(result, str):
            usage = RequestUsage(self.count_tokens(messages), len(result.split()))
            result = CreateResult(finish_reason="stop", content=result, usage=usage, cached=self._is_cached)
        self._count(result.usage)
        return result

    async def create_stream(self, messages: Sequence[LLMMessage], **options: Any) -> AsyncGenerator[str | CreateResult]:
        result = await self.create(messages, **options)
        words = str(result.content).split() if isinstance(self.chat_completions[self._position - 1], str) else []
        for position, word in enumerate(words, 1):
            yield word if position == len(words) else f"{word} "
        yield result

    def count_tokens(self, messages: Sequence[LLMMessage], *, tools: Sequence[Any] = ()) -> int:
        return sum(len(one.content.split()) for one in messages if isinstance(one.content, str))

    def set_cached_bool_value(self, value: bool) -> None:
        self._is_cached = value

    def reset(self) -> None:
        self._position = 0
        self._actual_usage = self._total_usage = RequestUsage(0, 0)
