"""`Tracing`: a chat's events as OpenTelemetry spans, by the GenAI conventions."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from groupchat import events
from groupchat._util.extras import needs
from groupchat.messages.message import MessageDict, text_of
from groupchat.models.calls import Model, ModelReply
from groupchat.models.config import LLMConfig
from groupchat.providers.model_names import Environment, provider_and_model
from groupchat.providers.prices import cost_of
from groupchat.runtime import listeners
from groupchat.state.chat import Path

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_CHAT, _ROUND, _TURN, _CALL = range(4)
# OpenTelemetry's names for providers, where they are not LiteLLM's.
_CONVENTIONAL_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "cohere_chat": "cohere",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


@dataclass
class _Conversation:
    """A conversation's open spans, by level.

    A panel's member has no chat or round span, and sits in its panel's round.
    """

    parent: Span | None
    is_member: bool
    spans: dict[int, Span] = field(default_factory=dict)
    tools: dict[str, Span] = field(default_factory=dict)  # by the id of the call, since calls may overlap
    is_panel: bool = False
    goes_on: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    def innermost(self) -> Span | None:
        if self.tools:
            return next(reversed(self.tools.values()))
        return self.spans[max(self.spans)] if self.spans else self.parent

    def close(self, level: int) -> None:
        while self.tools and level < _CALL:
            self.tools.popitem()[1].end()
        for inner in sorted((one for one in self.spans if one >= level), reverse=True):
            self.spans.pop(inner).end()


class Tracing:
    """Makes OpenTelemetry spans for each chat, turn, model call and tool.

    Pass it as `on_event=`, or trace every chat of the process with `install()` or a `with` block.

    Args:
        tracer_provider: Where the spans go. By default, the process's provider.
        include_text: Put messages, arguments and results into the spans.
        console: Also print each chat as a tree.

    Raises:
        MissingExtraError: The `otel` extra is not installed.
    """

    def __init__(self, tracer_provider: Any = None, *, include_text: bool = False, console: bool = False) -> None:
        with needs("otel"):
            from opentelemetry import trace
        self._api = trace
        if console:
            from groupchat.integrations.span_tree import with_console_tree

            tracer_provider = with_console_tree(tracer_provider)
        self._tracer = trace.get_tracer("groupchat", tracer_provider=tracer_provider)
        self._include_text = include_text
        self._open: dict[tuple[str, Path], _Conversation] = {}

    def install(self) -> Self:
        """Trace every chat of this process from now on."""
        if self not in listeners.everywhere:
            listeners.everywhere.append(self)
        return self

    def uninstall(self, *_: object) -> None:
        """Stop tracing the chats that were not given this as `on_event=`."""
        if self in listeners.everywhere:
            listeners.everywhere.remove(self)

    __enter__ = install
    __exit__ = uninstall

    def __call__(self, event: events.Event) -> None:
        if isinstance(event, events.ChatStarted):
            self._start_chat(event)
        if (chat := self._open.get((event.chat_id, event.path))) is None:
            return
        match event:
            case events.Routed(decision=decision):
                chat.goes_on = decision.rule in ("tool_results", "routine")
                if not chat.goes_on and (span := chat.innermost()):
                    handoff = {"from": decision.after, "to": decision.chosen, "rule": decision.rule}
                    span.add_event("handoff", _set(handoff | {"reason": self._text(decision.reason)}))
            case events.TurnStarted() if not (chat.goes_on and _TURN in chat.spans):
                self._start_turn(chat, event, event.round)
            case events.ModelCallStarted():
                self._start_model_call(chat, event)
            case events.ModelRetried():
                chat.spans[_CALL].add_event("retry", {"reason": event.reason, "gen_ai.request.model": event.model})
            case events.ModelCallFinished():
                self._finish(chat, self._about_reply(event, event.reply), failure=event.error and "ModelError")
            case events.ToolStarted(call=call):
                self._ensure_turn(chat, event)
                about = {"tool.name": call.name, "tool.call.id": call.id, "tool.type": "function"}
                self._start(
                    chat, _CALL, "execute_tool", call.name, about | {"tool.call.arguments": self._text(call.arguments)}
                )
                chat.tools[call.id] = chat.spans.pop(_CALL)
            case events.ToolFinished(call=call, result=result) if call.id in chat.tools:
                chat.close(_CALL)
                chat.spans[_CALL] = chat.tools.pop(call.id)
                failure = "ToolError" if result.failed else None
                self._finish(chat, {"gen_ai.tool.call.result": self._text(result.content)}, failure)
            case events.ChatEnded():
                self._end_chat(chat, event)

    def _wrap_call(self, chat_id: str, path: Path, call_id: str | None) -> AbstractContextManager[object]:
        """Make a call's span the current one, so that the spans of the work inside it are its children."""
        chat = self._open.get((chat_id, path))
        span = chat and (chat.spans.get(_CALL) if call_id is None else chat.tools.get(call_id))
        if not span:
            return nullcontext()
        return self._api.use_span(span, record_exception=False, set_status_on_exception=False)

    def _start_chat(self, event: events.ChatStarted) -> None:
        outer = self._open.get((event.chat_id, event.path[:-1])) if event.path else None
        chat = _Conversation(outer.innermost() if outer else None, is_member=bool(outer and outer.is_panel))
        self._open[event.chat_id, event.path] = chat
        if not event.path:
            listeners.call_wrappers.setdefault(event.chat_id, []).append(self)
        if not chat.is_member:
            about = {"workflow.name": event.label, "conversation.id": event.chat_id}
            self._start(chat, _CHAT, "invoke_workflow", event.label, about)

    def _start_turn(self, chat: _Conversation, event: events.Event, number: int | None) -> None:
        chat.close(_ROUND)
        chat.is_panel = event.agent is None
        if number is not None and not chat.is_member:
            self._start(chat, _ROUND, "round", str(number), {}).set_attribute("groupchat.round", number)
        if event.agent is not None:
            about = {"agent.name": event.agent, "conversation.id": event.chat_id, "provider.name": "groupchat"}
            self._start(chat, _TURN, "invoke_agent", event.agent, about)

    def _ensure_turn(self, chat: _Conversation, event: events.Event) -> None:
        if _TURN not in chat.spans:  # a run that was resumed in mid-turn
            self._start_turn(chat, event, None)

    def _start_model_call(self, chat: _Conversation, event: events.ModelCallStarted) -> None:
        request = event.request
        if request.purpose == "reply":
            self._ensure_turn(chat, event)
        elif request.purpose == "selection" or chat.is_panel:
            chat.close(_ROUND if chat.is_panel else _TURN)
        provider, model = _provider_and_model(request.config)
        about = {"provider.name": provider, "request.model": model, "conversation.id": event.chat_id}
        if self._include_text:
            about["input.messages"] = json.dumps(list(map(_parts, request.messages)))
        self._start(chat, _CALL, "chat", model, about).set_attribute("groupchat.purpose", request.purpose)

    def _about_reply(self, event: events.Event, reply: ModelReply | None) -> dict[str, Any]:
        if reply is None:
            return {}
        about: dict[str, Any] = {"gen_ai.provider.name": _CONVENTIONAL_NAMES.get(reply.provider or "", reply.provider)}
        about["gen_ai.response.finish_reasons"] = [reply.finish_reason] if reply.finish_reason else None
        if self._include_text:
            calls = [{"id": c.id, "function": {"name": c.name, "arguments": c.arguments}} for c in reply.tool_calls]
            message = _parts({"role": "assistant", "content": reply.content, "tool_calls": calls})
            about["gen_ai.output.messages"] = json.dumps([{**message, "finish_reason": reply.finish_reason or "stop"}])
        root = self._open[event.chat_id, ()]
        use = reply.use
        cost = cost_of(use) if use else None
        root.cost = None if cost is None or root.cost is None else root.cost + cost
        if use and use.reported:
            root.input_tokens += use.prompt_tokens
            root.output_tokens += use.completion_tokens
            about |= {
                "gen_ai.usage.input_tokens": use.prompt_tokens,
                "gen_ai.usage.output_tokens": use.completion_tokens,
                "gen_ai.usage.cache_read.input_tokens": use.cached_prompt_tokens or None,
                "gen_ai.usage.cache_creation.input_tokens": use.cache_write_tokens or None,
            }
        return about | {"gen_ai.response.model": reply.model or (use and use.model), "groupchat.cost": cost}

    def _end_chat(self, chat: _Conversation, event: events.ChatEnded) -> None:
        if span := chat.spans.get(_CHAT) or chat.spans.get(_TURN):
            span.set_attribute("groupchat.stop_reason", event.stop_reason)
            if not event.path:
                totals = {"groupchat.input_tokens": chat.input_tokens, "groupchat.output_tokens": chat.output_tokens}
                span.set_attributes(_set({**totals, "groupchat.cost": chat.cost}))
            if event.stop_reason == "error":
                _fail(span, "ChatError")
        chat.close(_CHAT)
        del self._open[event.chat_id, event.path]
        if not event.path:
            listeners.call_wrappers[event.chat_id].remove(self)
            if not listeners.call_wrappers[event.chat_id]:
                del listeners.call_wrappers[event.chat_id]

    def _start(
        self,
        chat: _Conversation,
        level: int,
        operation: str,
        name: str,
        about: dict[str, Any],
    ) -> Span:
        chat.close(level)
        parent = chat.spans[max(chat.spans)] if chat.spans else chat.parent
        attributes = _set({f"gen_ai.{key}": value for key, value in {"operation.name": operation, **about}.items()})
        context = self._api.set_span_in_context(parent) if parent else None
        kind = self._api.SpanKind.CLIENT if operation == "chat" else self._api.SpanKind.INTERNAL
        chat.spans[level] = self._tracer.start_span(f"{operation} {name}", context, kind, attributes)
        return chat.spans[level]

    def _finish(self, chat: _Conversation, about: dict[str, Any], failure: str | None) -> None:
        if span := chat.spans.get(_CALL):
            span.set_attributes(_set(about))
            if failure:
                _fail(span, failure)
        chat.close(_CALL)

    def _text(self, text: str) -> str | None:
        return text if self._include_text else None


def _set(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _fail(span: Span, kind: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _provider_and_model(config: LLMConfig) -> tuple[str, str]:
    first = {key: value for key, value in config.resolved()[0].items() if value is not None}
    if isinstance(first["model"], Model):
        return "custom", first["model"].name
    provider, model = provider_and_model(first, Environment())
    return _CONVENTIONAL_NAMES.get(provider, provider), model


def _parts(message: MessageDict) -> dict[str, Any]:
    text = text_of(message.get("content") or "")
    if message["role"] == "tool":
        return {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": message["tool_call_id"], "response": text}],
        }
    parts = [{"type": "text", "content": text}] if text else []
    parts += [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls") or ()]
    return {"role": message["role"], "parts": parts}
