"""Queues of chats that carry their summaries forward: `initiate_chats`, and an agent's nested chats."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from compat.ag2.classic import two_agent_chat
from compat.ag2.classic.messaging import text_in
from compat.ag2.classic.replies import Messages, ReplyPair
from groupchat import ChatResult, DefinitionError
from groupchat.api.host import wait
from groupchat.runtime import threads

Entry = Mapping[str, Any]
_QUEUE_KEYS = (
    "sender",
    "chat_id",
    "prerequisites",
    "carryover_config",
    "finished_chat_indexes_to_exclude_from_carryover",
)


def initiate_chats(chat_queue: Iterable[Entry]) -> list[ChatResult]:
    """Run the chats in order, and add the summaries of the earlier ones to each opening.

    Each entry holds a `sender` and the arguments of its `initiate_chat`.
    """
    results: list[ChatResult] = []
    for entry in _validate_queue(chat_queue):
        results.append(entry["sender"].initiate_chat(**_build_arguments(entry, dict(enumerate(results)))))
    return results


async def a_initiate_chats(chat_queue: Iterable[Entry]) -> dict[Any, ChatResult]:
    """Run the chats concurrently, and return their results by `chat_id`.

    A chat starts once its `prerequisites` have ended, and their summaries are added to its opening.
    """
    entries = _validate_queue(chat_queue)
    by_id = {entry.get("chat_id"): entry for entry in entries}
    if None in by_id or len(by_id) < len(entries):
        raise DefinitionError("In a_initiate_chats, each chat needs a chat_id of its own.")
    tasks: dict[Any, asyncio.Task[ChatResult]] = {}

    async def run(entry: Entry) -> ChatResult:
        earlier = {key: await tasks[key] for key in entry.get("prerequisites", ())}
        result: ChatResult = await entry["sender"].a_initiate_chat(**_build_arguments(entry, earlier))
        return result

    for key in _sort_by_prerequisites(by_id):
        tasks[key] = asyncio.create_task(run(by_id[key]))
    try:
        return dict(zip(tasks, await asyncio.gather(*tasks.values()), strict=True))
    finally:
        for task in tasks.values():
            task.cancel()


def _sort_by_prerequisites(by_id: Mapping[Any, Entry]) -> list[Any]:
    try:
        order = list(
            TopologicalSorter({key: one.get("prerequisites", ()) for key, one in by_id.items()}).static_order()
        )
    except CycleError as error:
        raise DefinitionError(f"These chats are each other's prerequisites: {error.args[1]}.") from None
    if unknown := [key for key in order if key not in by_id]:
        raise DefinitionError(f"The prerequisite {unknown[0]!r} is no chat's chat_id.")
    return order


def _validate_queue(chat_queue: Iterable[Entry]) -> list[Entry]:
    entries = list(chat_queue)
    for position, entry in enumerate(entries):
        for key in ("sender", "recipient"):
            if entry.get(key) is None:
                raise DefinitionError(f"Chat {position} of the queue has no {key!r}.")
    return entries


def _build_arguments(entry: Entry, earlier: Mapping[Any, ChatResult]) -> dict[str, Any]:
    skipped = entry.get("finished_chat_indexes_to_exclude_from_carryover", ())
    own = entry.get("carryover") or []
    summaries = [result.summary for key, result in earlier.items() if key not in skipped]
    options = {key: value for key, value in entry.items() if key not in _QUEUE_KEYS}
    return {**options, "carryover": [*([own] if isinstance(own, str) else own), *summaries]}


@dataclass(frozen=True, eq=False)
class NestedReply:
    """Adapts a function of `(chat_queue, recipient, messages, sender, config)` to a reply function."""

    function: Any
    chat_queue: list[Entry]
    is_standard: bool

    def run(self, recipient: Any, messages: Any = None, sender: Any = None, config: Any = None) -> Any:
        return self.function(self.chat_queue, recipient, messages, sender, config)

    async def a_run(self, recipient: Any, messages: Any = None, sender: Any = None, config: Any = None) -> Any:
        return await self.function(self.chat_queue, recipient, messages, sender, config)


def nested_reply(chat_queue: list[Entry], recipient: Any, messages: Messages, sender: Any, config: Any) -> ReplyPair:
    """Run the nested chats, and reply with the summary of the last."""
    queue = wait(_fill_queue, chat_queue, recipient, messages, sender, config)
    return True, initiate_chats(queue)[-1].summary if queue else None


async def a_nested_reply(
    chat_queue: list[Entry], recipient: Any, messages: Messages, sender: Any, config: Any
) -> ReplyPair:
    queue = await _fill_queue(chat_queue, recipient, messages, sender, config)
    return True, (await a_initiate_chats(queue))[queue[-1]["chat_id"]].summary if queue else None


async def _fill_queue(chat_queue: list[Entry], agent: Any, messages: Messages, sender: Any, config: Any) -> list[Entry]:
    """Give each nested chat its sender and its opening. Leave out a chat that has no opening."""
    queue: list[Entry] = []
    for position, entry in enumerate(chat_queue):
        message = entry.get("message")
        if callable(message):
            message = await threads.call(message, (agent, messages, sender, config))
        if position == 0 and "carryover_config" in entry:
            carried = await _build_carryover(entry, agent, messages[:-2], sender)
            message = "\n".join(filter(None, [message, "Context:", carried]))
        elif position == 0 and entry.get("message") is None:
            message = messages[-1].get("content")
        if message:
            queue.append({**entry, "sender": entry.get("sender") or agent, "message": message})
    return queue


async def _build_carryover(entry: Entry, agent: Any, messages: Messages, sender: Any) -> str:
    """Return the text from the outer chat that the entry's `carryover_config` asks for."""
    method = entry["carryover_config"].get("summary_method")
    arguments = entry["carryover_config"].get("summary_args") or {}
    if callable(method):
        return str(await threads.call(method, (agent, messages, arguments)))
    if method == "reflection_with_llm":
        return await two_agent_chat.reflect(sender, entry["recipient"], messages, arguments)
    if method not in ("all", "last_msg"):
        raise DefinitionError(
            "carryover_config needs a summary_method: all, last_msg, reflection_with_llm or a function."
        )
    return "\n".join(filter(None, map(text_in, messages if method == "all" else messages[-1:])))
