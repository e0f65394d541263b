"""`OpenAIWrapper`: a config that a program can call a model with."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import groupchat
from compat.ag2 import model_clients
from compat.ag2.cache import Cache
from compat.ag2.classic import host_calls
from compat.ag2.missing import explains_missing
from compat.ag2.options import LLMConfig
from compat.ag2.usage import add_usage
from groupchat.api.host import wait
from groupchat.messages.message import Message

_WITH_CACHED = "usage_including_cached_inference"
_PAID = "usage_excluding_cached_inference"


class _Data(SimpleNamespace):
    """A part of a response, which reads like the objects of OpenAI's library."""

    def model_dump(self, **options: Any) -> dict[str, Any]:
        return {name: _dumped(value) for name, value in vars(self).items()}


@explains_missing
class OpenAIWrapper:
    """Calls the models of a config directly. Assigning a wrapper to `agent.client` changes that agent's model."""

    def __init__(self, **config: Any) -> None:
        self.llm_config = LLMConfig(**config)
        self._has_no_tools = config.get("tools", ()) is None
        self._usage: dict[str, Any] = {}

    @classmethod
    def _of(cls, agent: Any) -> OpenAIWrapper:
        wrapper = cls(**agent.llm_config)
        wrapper._usage = {_WITH_CACHED: agent.get_total_usage(), _PAID: agent.get_actual_usage()}
        return wrapper

    def create(
        self,
        *,
        messages: list[dict[str, Any]],
        cache: Any = None,
        agent: Any = None,
        context: Any = None,
        **settings: Any,
    ) -> Any:
        """Make one model call. `settings` override those of the config."""
        if context:
            raise groupchat.DefinitionError("context= is not supported. Format the messages first.")
        config = self.llm_config.copy()
        current = Cache.get_current_cache(cache)
        config.update({**(current.config if current else {}), **settings})
        reply, result = wait(host_calls.complete, getattr(agent, "name", "client"), config, messages)
        for kind in (_WITH_CACHED, _PAID):
            self._usage[kind] = add_usage(self._usage.get(kind) or {}, result.cost[kind])
        return _response(reply, result.usage)

    @classmethod
    def extract_text_or_completion_object(cls, response: Any) -> list[Any]:
        return [choice.message if choice.message.tool_calls else choice.message.content for choice in response.choices]

    @property
    def _config_list(self) -> list[dict[str, Any]]:
        return self.llm_config.resolved()

    def register_model_client(self, model_client_cls: Any, **options: Any) -> None:
        self.llm_config = model_clients.with_client(self.llm_config, model_client_cls, options)

    @property
    def total_usage_summary(self) -> dict[str, Any] | None:
        return self._usage.get(_WITH_CACHED)

    @property
    def actual_usage_summary(self) -> dict[str, Any] | None:
        return self._usage.get(_PAID)

    def print_usage_summary(self, mode: str | Iterable[str] = ("actual", "total")) -> None:
        usages = {"actual": self.actual_usage_summary, "total": self.total_usage_summary}
        for kind in [mode] if isinstance(mode, str) else mode:
            print(f"{kind} usage: {usages[kind] or 'none'}")

    def clear_usage_summary(self) -> None:
        self._usage = {}


def _response(reply: Message, usage: Any) -> _Data:
    calls = [
        _Data(id=call.id, type="function", function=_Data(name=call.name, arguments=call.arguments))
        for call in reply.tool_calls
    ]
    message = _Data(
        role="assistant",
        content=reply.text or None if calls else reply.text,
        tool_calls=calls or None,
        function_call=None,
    )
    choice = _Data(index=0, message=message, finish_reason="tool_calls" if calls else "stop")
    tokens = _Data(
        prompt_tokens=usage.prompt_tokens, completion_tokens=usage.completion_tokens, total_tokens=usage.total_tokens
    )
    return _Data(choices=[choice], usage=tokens, cost=usage.cost, model=next(iter(usage.by_model), None))


def _dumped(value: Any) -> Any:
    if isinstance(value, list):
        return [_dumped(item) for item in value]
    return value.model_dump() if isinstance(value, _Data) else value
