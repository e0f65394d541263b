"""One run of a swarms agent: a stream of events, read into its history."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from compat.swarms.native import native_agent
from compat.swarms.outputs import Entry, entry
from compat.swarms.settings import Settings
from groupchat import DialoguePattern, UserProxyAgent, events, stream_group_chat
from groupchat.api.host import history_cut_of
from groupchat.messages.message import Message, MessageDict
from groupchat.runtime.console import writable

_ROUNDS = 2000


class Run:
    def __init__(
        self, old: Settings, opening: list[MessageDict], on_token: Callable[[str], Any] | None, yields_tokens: bool
    ) -> None:
        self._old = old
        self._opening = opening
        self._on_token = on_token or old.streaming_callback
        self._prints = old.print_on and old.mode != "fast" and not yields_tokens and not self._on_token
        self._streams = bool(yields_tokens or self._on_token or old.streaming_on)
        self._replies = 0
        self.entries: list[Entry] = []
        user = UserProxyAgent(old.user_name) if old.interactive or old.mode == "interactive" else None
        pattern = DialoguePattern(native_agent(old), user)
        is_verbose = old.verbose and old.mode != "fast"
        self._stream = stream_group_chat(pattern, opening, _ROUNDS, stream=self._streams, silent=not is_verbose)
        self._echoes = old.streaming_on and not (is_verbose or yields_tokens)
        self._prints &= not (is_verbose or self._echoes)

    def __iter__(self) -> Iterator[str]:
        with self._stream:
            for event in self._stream:
                if isinstance(event, events.TextDelta):
                    yield self._token(event.text)
                elif isinstance(event, events.MessageAdded) and self._is_last(event):
                    break

    async def __aiter__(self) -> AsyncIterator[str]:
        async with self._stream:
            async for event in self._stream:
                if isinstance(event, events.TextDelta):
                    yield self._token(event.text)
                elif isinstance(event, events.MessageAdded) and self._is_last(event):
                    break

    def history_for_next_run(self, earlier: int) -> tuple[bool, list[MessageDict]]:
        """Return whether the history was cut, and the messages for later runs to begin with.

        After a cut, those replace the `earlier` messages. Otherwise they follow them.
        """
        result = self._stream.result
        cut = history_cut_of(result, self._old.agent_name)
        start, note = cut or (earlier, "")
        kept = [one.to_dict() for one in result.state.conversation.messages[start:] if one.audience is None]
        summary = [{"role": "user", "content": note}] if cut else []
        return cut is not None, summary + kept

    def _token(self, text: str) -> str:
        if self._on_token:
            self._on_token(text)
        elif self._echoes:
            print(writable(text), end="", flush=True)
        return text

    def _is_last(self, event: events.MessageAdded) -> bool:
        """Take a message into the history, and say whether the run is to end with it."""
        old = self._old
        message = event.message
        if event.index < len(self._opening) or message.audience is not None:
            return False
        if message.results:
            self.entries.append(entry("Tool Executor", message.text))
            if old.show_tool_execution_output:
                print(writable(f"Tool Executor: {message.text}"))
            return not old.tool_call_summary and self._replies == old.max_loops
        if message.role == "user":
            self.entries.append(entry(old.user_name, message.text))
            return False
        return self._ends_with(message)

    def _ends_with(self, reply: Message) -> bool:
        old = self._old
        calls = reply.to_dict().get("tool_calls")
        self._replies += 1
        self.entries.append(entry(old.agent_name, calls or reply.text))
        if self._echoes:
            print()
        elif self._prints and reply.text:
            print(writable(f"{old.agent_name}: {reply.text}"))
        if calls:  # a schema with no function behind it is for the program to read
            schemas = json.dumps(old.tools_list_dictionary or [])
            return all(f'"name": {json.dumps(call.name)}' in schemas for call in reply.tool_calls) and not old.tools
        tests = filter(None, (old.stopping_condition, old.stopping_func))
        return bool(old.stopping_token and old.stopping_token in reply.text) or any(test(reply.text) for test in tests)
