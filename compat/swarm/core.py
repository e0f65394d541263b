"""`Swarm`: starts a chat, and gives its events in Swarm's shapes."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from compat.swarm.adapter import SwarmAdapter
from compat.swarm.types import Agent, Response, Result
from compat.swarm.util import debug_print
from groupchat import ToolCall, events, stream_group_chat

__all__ = ["Agent", "Response", "Result", "Swarm"]
_EMPTY = {"content": None, "role": None, "tool_calls": None, "function_call": None, "refusal": None}


class Swarm:
    """Runs Swarm agents. With no `client`, an agent's `model` may be any name that LiteLLM knows."""

    def __init__(self, client: Any = None) -> None:
        self.client = client

    def run(
        self,
        agent: Agent,
        messages: Iterable[Any],
        context_variables: Mapping[str, Any] | None = None,
        model_override: str | None = None,
        stream: bool = False,
        debug: bool = False,
        max_turns: float = math.inf,
        execute_tools: bool = True,
    ) -> Any:
        """Run the agents, and return a `Response`. With `stream`, return an iterator of chunks whose last holds it."""
        adapter = SwarmAdapter(agent, context_variables or {}, self.client, model_override)
        chunks = _chunks(adapter, [_history_entry(one) for one in messages], stream, debug, max_turns, execute_tools)
        return chunks if stream else list(chunks)[-1]["response"]

    def run_and_stream(
        self,
        agent: Agent,
        messages: Iterable[Any],
        context_variables: Mapping[str, Any] | None = None,
        model_override: str | None = None,
        debug: bool = False,
        max_turns: float = math.inf,
        execute_tools: bool = True,
    ) -> Any:
        return self.run(agent, messages, context_variables, model_override, True, debug, max_turns, execute_tools)


def _history_entry(message: Any) -> Any:
    """Remove the speaker's name from a message not the user's, so that the active agent sees it as its own."""
    entry = message.model_dump() if hasattr(message, "model_dump") else message
    return {**entry, "name": None} if isinstance(entry, Mapping) and entry.get("role") != "user" else entry


def _chunks(
    adapter: SwarmAdapter, history: list[Any], stream: bool, debug: bool, max_turns: float, execute_tools: bool
) -> Iterator[dict[str, Any]]:
    new: list[dict[str, Any]] = []
    has_asked = False
    starter = adapter.active
    with stream_group_chat(adapter.pattern, history or "", sys.maxsize, stream=stream, on_tool_error=_raise) as chat:
        for event in chat if max_turns > 0 else ():
            match event:
                case events.ModelCallStarted() | events.ModelRetried():
                    has_asked = True
                    if isinstance(event, events.ModelRetried):
                        yield {"delim": "end"}
                    elif debug:
                        debug_print(debug, "Getting chat completion for...:", event.request.messages)
                    yield {"delim": "start"}
                    yield {**_EMPTY, "role": "assistant", "content": "", "sender": adapter.active.name}
                case events.TextDelta():
                    yield {**_EMPTY, "content": event.text}
                case events.MessageAdded() if has_asked and event.message.results:
                    names = {call["id"]: call["function"]["name"] for call in new[-1]["tool_calls"]}
                    results = event.message.to_dict()["tool_responses"]
                    new += [{**result, "tool_name": names[result["tool_call_id"]]} for result in results]
                    if len(new) >= max_turns:
                        break
                case events.MessageAdded() if has_asked:
                    fields = {**event.message.to_dict(), "content": event.message.content or None}
                    # A streamed run of the original signs every stored message with the agent that it began with.
                    new.append({**_EMPTY, **fields, "sender": (starter if stream else adapter.active).name})
                    del new[-1]["name"]
                    debug_print(debug, "Received completion:", new[-1])
                    for index, call in enumerate(new[-1]["tool_calls"] or ()):
                        yield {**_EMPTY, "tool_calls": [{**call, "index": index}]}
                    yield {"delim": "end"}
                    if not execute_tools:
                        break
                case events.ToolStarted():
                    debug_print(debug, f"Processing tool call: {event.call.name} with arguments {event.call.arguments}")
    adapter.apply_results()
    yield {"response": Response(messages=new, agent=adapter.active, context_variables=adapter.context)}


def _raise(error: Exception, call: ToolCall) -> None:
    raise error
