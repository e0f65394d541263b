"""`generate_reply`, which runs an agent's hooks and then its reply functions, and the reply function that asks a
person.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from copy import copy
from typing import Any, TypeAlias

from compat.ag2.classic import host_calls
from compat.ag2.classic.histories import histories_of
from compat.ag2.classic.messaging import override_of
from compat.ag2.classic.scheduler import run_in_chat
from compat.ag2.errors import SenderRequiredError
from groupchat import DefinitionError, UpdateSystemMessage
from groupchat.agents.hooks import is_triggered
from groupchat.api.host import call_hook, wait
from groupchat.messages.message import Content
from groupchat.runtime import threads

Messages: TypeAlias = list[dict[str, Any]]
ReplyPair: TypeAlias = tuple[bool, Any]
# Takes the agent, the messages, the sender, the config, and whether the chat is async.
ReplyLogic: TypeAlias = Callable[[Any, Messages, Any, Any, bool], Awaitable[ReplyPair]]

PASS: ReplyPair = (False, None)
_EXIT = "exit"
_NOT_RUN = "USER INTERRUPTED"


def make_reply_methods(name: str, logic: ReplyLogic) -> tuple[Any, Any]:
    """Make the sync and the async method for one of AG2's standard reply functions."""

    def method(self: Any, messages: Messages | None = None, sender: Any = None, config: Any = None) -> ReplyPair:
        return wait(_call_directly, logic, self, messages, sender, config, False)

    async def a_method(
        self: Any, messages: Messages | None = None, sender: Any = None, config: Any = None
    ) -> ReplyPair:
        return await _call_directly(logic, self, messages, sender, config, True)

    for function, called in ((method, name), (a_method, f"a_{name}")):
        function.__name__ = function.__qualname__ = called
        function.__doc__ = logic.__doc__
        _logic_of[function] = logic
    _async_forms[method] = a_method
    return method, a_method


_logic_of: dict[Any, ReplyLogic] = {}
_async_forms: dict[Any, Any] = {}


async def _call_directly(
    logic: ReplyLogic, agent: Any, messages: Messages | None, sender: Any, config: Any, is_async: bool
) -> ReplyPair:
    given = agent.chat_messages[sender] if messages is None else messages
    return await run_in_chat(agent, lambda: logic(agent, given, sender, config, is_async), is_async)


def make_reply_entry(
    trigger: Any, function: Any, config: Any = None, reset: Any = None, skips_sync: bool = False
) -> dict[str, Any]:
    """Make an item of `_reply_func_list`. Programs read and edit these dicts, so the keys are AG2's."""
    return {
        "trigger": trigger,
        "reply_func": function,
        "config": copy(config),
        "init_config": config,
        "reset_config": reset,
        "ignore_async_in_sync_chat": skips_sync and inspect.iscoroutinefunction(function),
    }


async def ask_for_reply(agent: Any, sender: Any, is_async: bool, *, with_messages: bool) -> Any:
    """Return the agent's reply, from the program's override of `generate_reply` if there is one."""
    messages = histories_of(agent).messages[sender]
    if own := override_of(agent, "generate_reply", is_async):
        return await threads.call(
            own, (), {"messages": messages, "sender": sender} if with_messages else {"sender": sender}
        )
    return await generate_reply(agent, messages, sender, (), is_async)


async def generate_reply(agent: Any, messages: Messages, sender: Any, exclude: Collection[Any], is_async: bool) -> Any:
    """Run the agent's hooks, and then try its reply functions in order until one gives a final reply."""
    await update_state(agent, messages)
    messages = await run_all_messages_hooks(agent, await run_last_message_hooks(agent, messages))
    entries = list(agent._reply_func_list)
    functions = [entry["reply_func"] for entry in entries]
    for entry in entries:
        function = entry["reply_func"]
        is_other_form = _async_form_of(function) in functions if is_async else entry.get("ignore_async_in_sync_chat")
        if function in exclude or is_other_form or not await matches_trigger(entry["trigger"], sender):
            continue
        if is_standard(function):
            outcome = await _logic_of[function](agent, messages, sender, entry["config"], is_async)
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
    return inspect.isfunction(function) and function in _logic_of


def _async_form_of(function: Any) -> Any:
    return _async_forms.get(function) if inspect.isfunction(function) else None


async def matches_trigger(trigger: Any, sender: Any) -> bool:
    """Tell whether a reply function applies to this sender. A trigger that is a function may be async."""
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


async def run_last_message_hooks(agent: Any, messages: Messages) -> Messages:
    """Pass the last message through the agent's hooks. As in AG2, the edit stays in its history."""
    last: Mapping[str, Any] = messages[-1] if messages else {}
    content = last.get("content")
    if not isinstance(content, str | list) or content == "exit" or last.keys() & {"function_call", "context"}:
        return messages
    for hook in agent.hook_lists["process_last_received_message"]:
        messages[-1]["content"] = await call_hook(hook, (messages[-1]["content"],), {})
    return messages


async def run_all_messages_hooks(agent: Any, messages: Messages) -> Messages:
    for hook in agent.hook_lists["process_all_messages_before_reply"]:
        messages = await call_hook(hook, (messages,), {})
    return messages


async def check_with_person(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """End the chat, reply with what the agent's person says, or pass to the next reply function."""
    if not messages:
        return PASS
    counts = histories_of(agent).auto_replies
    limit = agent._reply_limit(sender)
    said = await _ask_person_if_due(agent, messages[-1], sender, counts[sender] >= limit)
    if not said and limit > 0:
        counts[sender] += 1
        return PASS
    counts[sender] = 0
    if said == _EXIT:
        return True, None
    reply: dict[str, Any] = {"role": "user", "content": said}
    if calls := messages[-1].get("tool_calls"):
        reply["tool_responses"] = [
            {"role": "tool", "tool_call_id": one.get("id", ""), "content": _NOT_RUN} for one in calls
        ]
    return True, reply


async def _ask_person_if_due(agent: Any, message: dict[str, Any], sender: Any, is_at_limit: bool) -> Content:
    """Ask the person if `human_input_mode` calls for it. Return their words, "exit", or "" to let the agent reply."""
    if agent.human_input_mode == "NEVER":
        return _EXIT if is_at_limit or await ends_chat(agent, message) else ""
    is_always = agent.human_input_mode == "ALWAYS"
    if is_always:
        said = await host_calls.ask_person(agent, _build_prompt(agent, sender, ends=False))
        return said or (_EXIT if await ends_chat(agent, message) else "")
    if await ends_chat(agent, message):
        return await host_calls.ask_person(agent, _build_prompt(agent, sender, ends=True)) or _EXIT
    return await host_calls.ask_person(agent, _build_prompt(agent, sender, ends=False)) if is_at_limit else ""


async def ends_chat(agent: Any, message: dict[str, Any]) -> bool:
    return bool(await call_hook(agent._is_termination_msg, (message,), {}))


def _build_prompt(agent: Any, sender: Any, ends: bool) -> str:
    """Word the question exactly as AG2 does, since web front ends look for its phrases. `ends` says what Enter does."""
    other = sender.name if sender else "the sender"
    choice = "Press enter" if ends else "Press enter to skip and use auto-reply,"
    if agent.human_input_mode == "ALWAYS":
        start = f"Replying as {agent.name}. Provide feedback to {other}."
        return f"{start} {choice} or type 'exit' to end the conversation: "
    return f"Please give feedback to {other}. {choice} or type 'exit' to stop the conversation: "
