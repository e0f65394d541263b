"""The I/O of classic agents. Each function converts AG2's dicts, and has the chat's `Host` do the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from compat.ag2.classic.histories import as_messages, as_seen_by
from compat.ag2.classic.scheduler import run_in_new_chat, run_with_host, running_scheduler
from groupchat import ChatResult, ConversableAgent, LLMConfig, Tool, ToolCall, events
from groupchat._util.text import listing
from groupchat.api.host import Host
from groupchat.messages.message import Content, Message, ToolResult
from groupchat.runtime.console import terminal_view

Messages = list[dict[str, Any]]

_NOTHING_SAID = "[Says nothing.]"


async def ask_model(agent: Any, messages: Messages, sender: Any, config: LLMConfig | None) -> str | dict[str, Any]:
    """Return the reply of the agent's model as AG2 does: text, or a dict if it has tool calls."""
    reply = await _call_model(agent, as_seen_by(agent, messages, sender), config)
    if not reply.tool_calls:
        return reply.text
    entry = {**reply.to_dict(), "content": reply.text or None}
    del entry["name"]
    old_style = {one.get("name") for one in (config or agent.llm_config).get("functions", ())}
    if len(reply.tool_calls) == 1 and reply.tool_calls[0].name in old_style:  # the older form has room for one call
        entry["function_call"] = entry.pop("tool_calls")[0]["function"]
    return entry


async def complete(name: str, config: LLMConfig, messages: Messages) -> tuple[Message, ChatResult]:
    """Call a model on behalf of no agent. Return its reply, and the result of the chat that made the call."""
    agent = ConversableAgent(name, "", llm_config=config, human_input_mode="NEVER")
    agent._repairs_replies = False
    return await run_in_new_chat(agent, lambda: _call_model(agent, as_seen_by(agent, messages, None), None), False)


async def _call_model(agent: Any, messages: list[Message], config: LLMConfig | None) -> Message:
    async def ask(host: Host) -> Message:
        reply = await host.call_model(agent, messages, config)
        if reply.tool_calls:
            _note_calls(agent, reply.tool_calls, host.offered_tools(agent))
        return reply

    return await run_with_host(agent, ask)


def _note_calls(agent: Any, calls: list[ToolCall], offered: set[str]) -> None:
    """Record who made each call, and mark for refusal any call of a tool that this model was not offered.

    An executor may hold the tools of several callers, and one caller must not reach another's.
    """
    scheduler = running_scheduler.get()
    assert scheduler
    for call in calls:
        scheduler.callers[call.id] = agent
        if call.name not in offered:
            known = listing(sorted(offered), 100)
            scheduler.refusals[call.id] = f"Error: Function {call.name} not found. Your tools are: {known}."


async def summarize(writer: Any, messages: Messages, prompt: str) -> str:
    return await run_with_host(writer, lambda host: host.summarize(writer, as_messages(messages), prompt))


async def pick_speaker(
    manager: Any, last: Any, instruction: str | None, messages: Messages, candidates: list[Any]
) -> Any:
    shown = [_fill_if_empty(message) for message in as_messages(messages)]
    return await run_with_host(manager, lambda host: host.pick_speaker(manager, candidates, shown, last, instruction))


def _fill_if_empty(message: Message) -> Message:
    """Put a placeholder in an empty message.

    Models are not shown empty messages. The manager would get the same prompt again, and pick the same agent for ever.
    """
    is_empty = not (message.tool_calls or message.results or message.attachments or message.text.strip())
    return replace(message, content=_NOTHING_SAID) if is_empty else message


async def run_tool(
    agent: Any, tool: Tool, call: ToolCall, offered_as: Iterable[Tool], history: Callable[[], list[Message]]
) -> ToolResult:
    return await run_with_host(agent, lambda host: host.call_tool(agent, tool, call, offered_as, history))


async def run_code(agent: Any, run: Callable[[], str]) -> str:
    return await run_with_host(agent, lambda host: host.run_code(agent, run))


async def ask_person(agent: Any, prompt: str) -> Content:
    """Ask the agent's person. Return text, or a list of parts if the answer has files."""
    return await run_with_host(agent, lambda host: host.ask_person(agent, prompt))


def append_to_log(sender: Any, message: Mapping[str, Any], is_quiet: bool) -> None:
    """Add the message that the current turn sends to the log of the running chat."""
    scheduler = running_scheduler.get()
    assert scheduler
    scheduler.host.append(sender, as_messages([{"role": "assistant", **message}]), is_quiet)


def print_message(sender: Any, message: Mapping[str, Any]) -> None:
    """Print a message that is part of no chat."""
    for part in as_messages([message]):
        terminal_view(shows_typed=True)(events.MessageAdded("", (), sender.name, replace(part, name=sender.name), 0))
