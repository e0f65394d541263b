"""`run_demo_loop`: a prompt that hands each line to `Swarm.run`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from compat.swarm.core import Swarm
from compat.swarm.types import Agent, Response
from groupchat.runtime.console import writable
from groupchat.runtime.human_input import read_console


def run_demo_loop(
    starting_agent: Agent, context_variables: Mapping[str, Any] | None = None, stream: bool = False, debug: bool = False
) -> None:
    """Chat with the agent in the terminal, until the user types `exit` or the input ends."""
    print("Starting Swarm CLI. Type 'exit' to leave.")
    history: list[Any] = []
    response = Response(agent=starting_agent, context_variables=dict(context_variables or {}))
    while (text := read_console("User: ")).strip().lower() != "exit":
        history += [*response.messages, {"role": "user", "content": text}]
        agent = response.agent or starting_agent
        answer = Swarm().run(agent, history, response.context_variables, stream=stream, debug=debug)
        response = process_and_print_streaming_response(answer) if stream else answer
        pretty_print_messages([] if stream else response.messages)


def pretty_print_messages(messages: Iterable[Mapping[str, Any]]) -> None:
    for message in messages:
        if message["role"] == "assistant":
            print(writable(f"{message['sender']}: {' '.join(filter(None, [message['content'], *_calls(message)]))}"))


def process_and_print_streaming_response(response: Iterable[Mapping[str, Any]]) -> Any:
    for chunk in response:
        if "response" in chunk:
            return chunk["response"]
        heading = f"{chunk['sender']}: " if "sender" in chunk else ""
        text = f"{heading}{chunk.get('content') or ''}{' '.join(_calls(chunk))}"
        print(writable(text), end="\n" if chunk.get("delim") == "end" else "", flush=True)
    return None


def _calls(message: Mapping[str, Any]) -> list[str]:
    return [f"{one['function']['name']}({one['function']['arguments']})" for one in message.get("tool_calls") or ()]
