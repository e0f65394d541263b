"""One model call: the request, the reply, and the interface of a model that lives in this process."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.messages.message import MessageDict, ToolCall
from groupchat.models import chat_format
from groupchat.models.keys import InProcessModel
from groupchat.models.prompt import Prompt

if TYPE_CHECKING:
    from groupchat.models.config import LLMConfig

Purpose: TypeAlias = Literal["reply", "selection", "summary", "guardrail"]
"""Why a model is called."""
TextSink: TypeAlias = Callable[[str], Awaitable[None]]
"""What a model awaits with each piece of its text."""


@dataclass(frozen=True)
class ModelRequest:
    """What a model is asked. `messages` and `tools` give it in OpenAI's chat format.

    Attributes:
        agent: The name of the agent that it is made for.
        config: That agent's models.
        messages_json: The messages, encoded.
        tools_json: The tools on offer, encoded, if there are any.
        purpose: "reply", or for a speaker's "selection", a "summary" or a "guardrail".
        overrides: Request fields that win over the config's. None removes the config's field.
    """

    agent: str
    config: LLMConfig
    messages_json: bytes
    tools_json: bytes | None = None
    purpose: Purpose = "reply"
    overrides: dict[str, Any] | None = None

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Encode the request's prompt in OpenAI's chat format only when someone reads it in that form."""
            if name == "messages_json":
                vars(self)[name] = chat_format.messages_json(self._prompt)
            elif name == "tools_json":
                vars(self)[name] = chat_format.tools_json(self._prompt.tools)
            else:
                raise AttributeError(f"ModelRequest has no {name!r}.")
            return vars(self)[name]

    @cached_property
    def _prompt(self) -> Prompt:
        return chat_format.read_prompt(self.messages, self.tools)

    @property
    def messages(self) -> list[MessageDict]:
        """Return a fresh copy of the messages."""
        messages: list[MessageDict] = json.loads(self.messages_json)
        return messages

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Return a fresh copy of the schemas of the tools on offer."""
        return json.loads(self.tools_json) if self.tools_json else []


del ModelRequest.tools_json  # or this default would answer in place of `__getattr__`


def request_for(
    agent: str, config: LLMConfig, prompt: Prompt, purpose: Purpose = "reply", overrides: dict[str, Any] | None = None
) -> ModelRequest:
    request = object.__new__(ModelRequest)
    vars(request).update(agent=agent, config=config, _prompt=prompt, purpose=purpose, overrides=overrides)
    return request


def prompt_of(request: ModelRequest) -> Prompt:
    return request._prompt


class TokenUse(Struct):
    """What one call used, and what is needed to price it later.

    Attributes:
        model: As configured, with its provider's prefix if it has one.
        prompt_tokens: The tokens that were sent.
        completion_tokens: The tokens that were written.
        cached_prompt_tokens: The part of `prompt_tokens` that the provider read from its cache.
        cost: In dollars, when that is known without the price table.
        reported: False when the provider gave no counts.
        from_cache: The `cache_seed` cache answered, so nothing was paid.
        cache_write_tokens: The part of `prompt_tokens` that the provider wrote to its cache.
        long_cache_write_tokens: The part of those that it keeps for longer, at a higher price.
        service_tier: Such as "flex" or "priority", when it is not the standard one.
    """

    model: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_prompt_tokens: int = 0
    cost: float | None = None
    reported: bool = True
    from_cache: bool = False
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0
    service_tier: str | None = None


class ModelReply(Struct):
    """What a model answered.

    Attributes:
        content: Its text.
        tool_calls: The tools and handoffs that it calls.
        use: The tokens that it took.
        finish_reason: "stop" or "tool_calls". For a reply that is not whole: "length", "content_filter", "refusal" or
            "incomplete".
        provider: Who answered.
        provider_fields: What is sent back with this message on its speaker's later calls, such as signed reasoning.
        model: The provider's name for the model that answered, if it gave one.
    """

    content: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    use: TokenUse | None = None
    finish_reason: str | None = None
    provider: str | None = None
    provider_fields: dict[str, Any] | None = None
    model: str | None = None


class Model(InProcessModel, ABC):
    """A model in this process. Subclass it, define `complete`, and pass an instance as an `llm_config`.

    Attributes:
        name: What usage and errors call it.

    Example:
        >>> from groupchat import ConversableAgent, Model, ModelReply, ask
        >>> class Echo(Model):
        ...     async def complete(self, request, on_text=None):
        ...         return ModelReply(request.messages[-1]["content"])
        >>> ask(ConversableAgent("parrot", llm_config=Echo()), "Hello").summary
        'Hello'
    """

    name: str = "custom"

    @abstractmethod
    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        """Answer one request.

        Args:
            request: What is asked.
            on_text: When it is given, await it with each piece of text as it is made.
        """
