"""`send` and `receive`, written once for their sync and async forms."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from compat.ag2.classic import host_calls
from compat.ag2.classic.histories import histories_of
from compat.ag2.classic.scheduler import ClassicScheduler, Delivery, running_scheduler
from compat.ag2.coding.blocks import content_str
from groupchat import DefinitionError
from groupchat._util.overrides import overridden
from groupchat.api.host import call_hook
from groupchat.runtime import threads

_ENTRY_KEYS = (
    "content",
    "function_call",
    "tool_calls",
    "tool_responses",
    "tool_call_id",
    "name",
    "context",
    "provider_fields",
)


def override_of(owner: Any, name: str, is_async: bool) -> Callable[..., Any] | None:
    """Return the program's override of a method, or None. An async chat looks only for the `a_` form."""
    return overridden(owner, f"a_{name}" if is_async else name)


async def call_override_or(ours: Callable[..., Awaitable[Any]], owner: Any, name: str, *args: Any) -> Any:
    """Call the program's override of a method that has no `a_` form. If there is none, call `ours`."""
    if own := overridden(owner, name):
        return await threads.call(own, args)
    return await ours(owner, *args)


def as_dict(message: Any) -> dict[str, Any]:
    return {"content": message} if isinstance(message, str) else dict(message)


def as_entry(message: Any, role: str, name: str) -> dict[str, Any] | None:
    """Convert a message to an entry of a history. Return None if it has neither content nor a call."""
    given = as_dict(message) if isinstance(message, str | Mapping) else {}
    entry = {key: given[key] for key in _ENTRY_KEYS if given.get(key) is not None}
    is_call = bool(entry.get("tool_calls") or entry.get("function_call"))
    if not entry.get("tool_calls"):
        entry.pop("tool_calls", None)
    if "content" not in entry and not is_call:
        return None
    entry.setdefault("content", None)
    if is_call:
        return {**entry, "role": "assistant"}
    is_result = given.get("role") in ("tool", "function")
    entry["role"] = given["role"] if is_result else given.get("override_role", role)
    entry.setdefault("name", name)
    return entry


def text_in(message: Mapping[str, Any]) -> str:
    content = message.get("content")
    return content_str(content) if isinstance(content, str | list | None) else str(content)


async def deliver(
    scheduler: ClassicScheduler, delivery: Delivery, message: Any, request_reply: bool | None, silent: bool | None
) -> None:
    """Send the message of the current turn. A reply that it asks for is left for the next turn."""
    scheduler.delivery = delivery
    try:
        await dispatch_send(delivery.sender, message, delivery.recipient, request_reply, silent, scheduler.is_async)
    finally:
        scheduler.delivery = None


async def dispatch_send(
    sender: Any, message: Any, recipient: Any, request_reply: bool | None, silent: bool | None, is_async: bool
) -> None:
    """Send a message, through the program's override of `send` if there is one."""
    if own := override_of(sender, "send", is_async):
        keywords = {"silent": silent} if request_reply is None else {"request_reply": request_reply, "silent": silent}
        await threads.call(own, (message, recipient), keywords)
    else:
        await send(sender, message, recipient, request_reply, silent, is_async)


async def send(
    sender: Any, message: Any, recipient: Any, request_reply: bool | None, silent: bool | None, is_async: bool
) -> None:
    """Run the sender's hooks, add the message to its history and to the log, and hand it to the recipient."""
    if not hasattr(recipient, "_histories"):
        raise DefinitionError(f"{sender.name!r} can send only to compat's agents. With others, use initiate_chat.")
    is_quiet = sender.silent or bool(silent)
    for hook in sender.hook_lists["process_message_before_send"]:
        given = {"sender": sender, "message": message, "recipient": recipient, "silent": is_quiet}
        message = await call_hook(hook, (), given)
    if not sender._append_oai_message(message, recipient, role="assistant", name=sender.name):
        raise DefinitionError(f"{sender.name!r} cannot send a message that has neither content nor a tool call.")
    delivery = _delivery_of(sender, recipient)
    if delivery and not delivery.is_logged:
        delivery.is_logged = True
        host_calls.append_to_log(sender, as_dict(message), is_quiet)
    elif not (delivery or is_quiet or _is_asked(recipient, sender, request_reply)):  # else a chat prints it
        host_calls.print_message(sender, as_dict(message))
    if own := override_of(recipient, "receive", is_async):
        await threads.call(own, (message, sender, request_reply, silent))
    else:
        await receive(recipient, message, sender, request_reply, silent, is_async)


async def receive(
    agent: Any, message: Any, sender: Any, request_reply: bool | None, silent: bool | None, is_async: bool
) -> None:
    """Add a message to the agent's history. If a reply is due, schedule it, or start a chat for it."""
    await call_override_or(store_received, agent, "_process_received_message", message, sender, silent)
    is_asked = _is_asked(agent, sender, request_reply)
    if delivery := _delivery_of(sender, agent):
        delivery.is_received = True
        delivery.wants_reply = is_asked
        if is_asked and delivery.answer_at_once:
            await delivery.answer_at_once()
    elif is_asked:
        await agent._answer_now(sender, bool(silent), is_async)


async def store_received(agent: Any, message: Any, sender: Any, silent: bool | None) -> None:
    if not agent._append_oai_message(message, sender, role="user", name=sender.name):
        raise DefinitionError(f"{agent.name!r} got a message that has neither content nor a tool call.")
    own_print = overridden(agent, "_print_received_message")
    if own_print and not (silent or sender.silent):
        await threads.call(own_print, (message, sender))


def _is_asked(agent: Any, sender: Any, request_reply: bool | None) -> bool:
    return histories_of(agent).replies_at_receive[sender] if request_reply is None else request_reply


def _delivery_of(sender: Any, recipient: Any) -> Delivery | None:
    """Return the current turn's delivery between these two, or None if the program is sending by itself."""
    scheduler = running_scheduler.get()
    delivery = scheduler.delivery if scheduler else None
    if delivery and delivery.sender is sender and delivery.recipient is recipient and not delivery.is_received:
        return delivery
    return None
