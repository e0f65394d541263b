"""PyAgent's providers. Each takes a model's name, and any setting of `LLMConfig`."""

from __future__ import annotations

from typing import Any

from compat.pyagent_patterns.base import Agent, Message
from groupchat import LLMConfig

__all__ = ["AnthropicLLM", "GeminiLLM", "LiteLLM", "OpenAILLM"]


class _ProviderConfig(LLMConfig):
    """A config that sends the environment's key to whichever `base_url` is given."""

    __slots__ = ()
    _adapts_requests = False
    _sends_keys_to_any_host = True


class LiteLLM:
    """Any model that LiteLLM knows, such as "anthropic/claude-haiku-4-5"."""

    _api_type: str | None = None

    def __init__(self, model: str, **settings: Any) -> None:
        self.model = model
        self.llm_config = _ProviderConfig({"model": model, "api_type": self._api_type, **settings})

    async def __call__(self, messages: list[Message]) -> str:
        return (await Agent("llm", self).run(messages)).content


class OpenAILLM(LiteLLM):
    _api_type = "openai"


class AnthropicLLM(LiteLLM):
    _api_type = "anthropic"


class GeminiLLM(LiteLLM):
    _api_type = "gemini"
