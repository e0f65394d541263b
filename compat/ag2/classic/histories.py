"""The history that each agent keeps for each partner, and its conversion to groupchat's messages.

AG2 keeps histories on the agent, so two chats that run at once on one agent would mix their messages. Here each
outermost chat works on copies of the tables, which it holds in `chat_local`. Its writes also go to the agent, so that
afterwards the agent shows its latest chat.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from groupchat.messages.message import Message, read_messages

#: For the outermost classic chat and those inside it: each agent's histories, and each group's messages.
chat_local: ContextVar[dict[Any, Any] | None] = ContextVar("chat_local", default=None)
_holders: dict[int, dict[Any, Any]] = {}  # the chat that is writing each list of messages
_claiming = threading.RLock()


class _WriteThroughDict(defaultdict[Any, Any]):
    """A chat's copy of one of an agent's tables. Setting a key or clearing it changes the agent's table too."""

    def __init__(self, default: Callable[[], Any] | None, latest: Any = ()) -> None:
        super().__init__(default, latest)
        self._latest = latest if isinstance(latest, dict) else {}

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key, value)
        self._latest[key] = value

    def clear(self) -> None:
        super().clear()
        self._latest.clear()


@dataclass
class Histories:
    """What an agent keeps for each partner: the messages, its replies in a row, and whether it replies on receipt."""

    messages: dict[Any, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    auto_replies: dict[Any, int] = field(default_factory=lambda: defaultdict(int))
    replies_at_receive: dict[Any, bool] = field(default_factory=lambda: defaultdict(bool))
    # The agent's latest chat when these were last used. If it has another now, a native chat has run since.
    last_chat: object = None

    def copy_for_chat(self) -> Histories:
        return Histories(
            _WriteThroughDict(list, self.messages),
            _WriteThroughDict(int, self.auto_replies),
            _WriteThroughDict(bool, self.replies_at_receive),
        )


def histories_of(agent: Any) -> Histories:
    """Return the running chat's copy of the agent's histories. Outside a chat, return the agent's own."""
    latest: Histories = agent._histories
    own = chat_local.get()
    if own is None:
        return latest
    if agent not in own:
        own[agent] = latest.copy_for_chat()
    found: Histories = own[agent]
    return found


@contextmanager
def chat_local_histories() -> Iterator[None]:
    """Give the code in this block its own copies of the histories, unless it has them already."""
    if chat_local.get() is not None:
        yield
        return
    own: dict[Any, Any] = {}
    token = chat_local.set(own)
    try:
        yield
    finally:
        chat_local.reset(token)
        with _claiming:
            for key in [key for key, holder in _holders.items() if holder is own]:
                del _holders[key]


def claim_messages(group: Any, is_fresh: bool) -> None:
    """Claim the group's list of messages for the running chat, and empty it if `is_fresh`.

    Programs keep references to that list, so it is emptied in place. If another chat is using it, a new list replaces
    it.
    """
    own = chat_local.get()
    with _claiming:
        is_free = own is None or _holders.setdefault(id(group.messages), own) is own
        if is_fresh and is_free:
            group.reset()
        group.messages = [] if is_fresh and not is_free else group.messages
        if own is not None:
            _holders.setdefault(id(group.messages), own)


def as_messages(entries: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Convert the entries of a history to groupchat's messages."""
    return read_messages([part for entry in _as_tool_calls(list(entries)) for part in _parts(entry)], "messages")


def as_seen_by(agent: Any, entries: list[dict[str, Any]], sender: Any) -> list[Message]:
    """Convert a history to the messages that the agent's model is shown.

    Entries with the role "assistant" become the agent's own. Other messages keep their speaker's name only in a group,
    or if there are several such speakers.
    """
    messages = as_messages(entries)
    others = {message.name for message in messages if message.role == "user"} - {None}
    has_names = hasattr(sender, "groupchat") or len(others) > 1
    seen: list[Message] = []
    for message in messages:
        name = message.name
        if message.results:
            name = seen[-1].name if seen else None
        elif message.role == "assistant":
            name = name if message.tool_calls and name and has_names else agent.name
        elif not has_names or name == agent.name:
            name = None
        seen.append(replace(message, name=name))
    return seen


def _as_tool_calls(entries: list[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Rewrite each `function_call` that is followed by its result in today's form, which every provider takes."""
    for at, (entry, answer) in enumerate(pairwise(list(entries))):
        if entry.get("function_call") and answer.get("role") == "function":
            call = {"id": f"f{at:08d}", "function": entry["function_call"]}
            entries[at] = {**entry, "function_call": None, "tool_calls": [call]}
            entries[at + 1] = {"role": "tool", "tool_call_id": call["id"], "content": answer.get("content")}
    return entries


def _parts(entry: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield an entry in a form that `read_messages` accepts. Tool results with a person's text become two messages."""
    content = entry.get("content")
    if not isinstance(content, str | list | None):
        entry = {**entry, "content": str(content)}
    if responses := entry.get("tool_responses"):
        is_results = entry.get("role") == "tool"
        as_made = "\n\n".join(str(response.get("content")) for response in responses)
        is_edited = is_results and content and content != as_made
        yield {"role": "tool", "tool_responses": responses, "content": content if is_edited else None}
        if not is_results:  # a person has spoken instead of letting the calls run
            yield {**entry, "tool_responses": None}
    elif call := entry.get("function_call"):
        yield {**entry, "content": f"{content or ''}\n[Calls {call.get('name')}({call.get('arguments')})]".strip()}
    elif entry.get("role") == "function":
        yield {"role": "user", "content": f"[{entry.get('name')} gave] {content}"}
    else:
        yield {"content": None, **entry}
