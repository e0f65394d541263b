"""`generate_reply`: an agent's hooks, and then its reply functions until one is final."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from copy import copy
from typing import Any, TypeAlias

from compat.ag2.classic import bridge
from compat.ag2.classic.mail import mail_of
from compat.ag2.classic.messaging import override_of
from compat.ag2.errors import SenderRequiredError
from groupchat import DefinitionError, UpdateSystemMessage
from groupchat.agents.hooks import is_triggered
from groupchat.api.host import call_hook, wait
from groupchat.runtime import threads

Messages: TypeAlias = list[dict[str, Any]]
Outcome: TypeAlias = tuple[bool, Any]
# Takes the agent, the messages, the sender, the config, and whether the chat is async.
Core: TypeAlias = Callable[[Any, Messages, Any, Any, bool], Awaitable[Outcome]]

PASS: Outcome = (False, None)


def reply_methods(name: str, core: Core) -> tuple[Any, Any]:
    """One of AG2's own reply functions, as a sync method and an async one."""

    def method(self: Any, messages: Messages | None = None, sender: Any = None, config: Any = None) -> Outcome:
        return wait(_on_its_own, core, self, messages, sender, config, False)

    async def a_method(self: Any, messages: Messages | None = None, sender: Any = None, config: Any = None) -> Outcome:
        return await _on_its_own(core, self, messages, sender, config, True)

    for function, called in ((method, name), (a_method, f"a_{name}")):
        function.__name__ = function.__qualname__ = called
        function.__doc__ = core.__doc__
        _cores[function] = core
    _twins[method] = a_method
    return method, a_method


_cores: dict[Any, Core] = {}
_twins: dict[Any, Any] = {}


async def _on_its_own(
    core: Core, agent: Any, messages: Messages | None, sender: Any, config: Any, is_async: bool
) -> Outcome:
    given = agent.chat_messages[sender] if messages is None else messages
    return await bridge.as_member(agent, lambda: core(agent, given, sender, config, is_async), is_async)


def reply_entry(
    trigger: Any, function: Any, config: Any = None, reset: Any = None, skips_sync: bool = False
) -> dict[str, Any]:
    """An item of `_reply_func_list`, which programs read and edit."""
    return {
        "trigger": trigger,
        "reply_func": function,
        "config": copy(config),
        "init_config": config,
        "reset_config": reset,
        "ignore_async_in_sync_chat": skips_sync and inspect.iscoroutinefunction(function),
    }


async def reply_of(agent: Any, sender: Any, is_async: bool, *, with_messages: bool) -> Any:
    """The agent's reply, through the program's own `generate_reply` if it has one."""
    messages = mail_of(agent).messages[sender]
    if own := override_of(agent, "generate_reply", is_async):
        return await threads.call(
            own, (), {"messages": messages, "sender": sender} if with_messages else {"sender": sender}
        )
    return await generate_reply(agent, messages, sender, (), is_async)


async def generate_reply(agent: Any, messages: Messages, sender: Any, exclude: Collection[Any], is_async: bool) -> Any:
    await update_state(agent, messages)
    messages = await edit_all(agent, await edit_last(agent, messages))
    entries = list(agent._reply_func_list)
    functions = [entry["reply_func"] for entry in entries]
    for entry in entries:
        function = entry["reply_func"]
        is_other_form = _twin_of(function) in functions if is_async else entry.get("ignore_async_in_sync_chat")
        if function in exclude or is_other_form or not await matches(entry["trigger"], sender):
            continue
        if is_standard(function):
            outcome = await _cores[function](agent, messages, sender, entry["config"], is_async)
        else:
            given = {"messages": messages, "sender": sender, "config": entry["config"]}
            outcome = await call_hook(function, (agent,), given)
        if not isinstance(outcome, tuple | list) or len(outcome) != 2:
            raise DefinitionError(
                f"A reply function of {agent.name!r} must return (final, reply), not {outcome!r:.60}."
            )
        if outcome[0]:
            return outcome[1]
    return agent.default_auto_reply


def is_standard(function: Any) -> bool:
    return inspect.isfunction(function) and function in _cores


def _twin_of(function: Any) -> Any:
    return _twins.get(function) if inspect.isfunction(function) else None


async def matches(trigger: Any, sender: Any) -> bool:
    for one in trigger if isinstance(trigger, list | tuple) else [trigger]:
        if isinstance(one, str) and sender is None:
            raise SenderRequiredError(f"A reply function waits for {one!r}, so generate_reply needs sender=.")
        is_programs_code = callable(one) and not isinstance(one, type)
        if await threads.call(one, (sender,)) if is_programs_code else is_triggered(one, sender):
            return True
    return False


async def update_state(agent: Any, messages: Messages) -> None:
    for hook in agent.hook_lists["update_agent_state"]:
        if isinstance(hook, UpdateSystemMessage):
            agent.update_system_message(await call_hook(hook._write, (agent, messages), {}))
        else:
            await call_hook(hook, (agent, messages), {})


async def edit_last(agent: Any, messages: Messages) -> Messages:
    """As in AG2, the edit stays in the agent's own history."""
    last: Mapping[str, Any] = messages[-1] if messages else {}
    content = last.get("content")
    if not isinstance(content, str | list) or content == "exit" or last.keys() & {"function_call", "context"}:
        return messages
    for hook in agent.hook_lists["process_last_received_message"]:
        messages[-1]["content"] = await call_hook(hook, (messages[-1]["content"],), {})
    return messages


async def edit_all(agent: Any, messages: Messages) -> Messages:
    for hook in agent.hook_lists["process_all_messages_before_reply"]:
        messages = await call_hook(hook, (messages,), {})
    return messages
