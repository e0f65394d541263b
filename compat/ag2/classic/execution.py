"""The reply functions that run a tool call or a message's code blocks."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from compat.ag2.classic import host_calls
from compat.ag2.classic.histories import as_messages
from compat.ag2.classic.messaging import override_of, text_in
from compat.ag2.classic.replies import PASS, Messages, ReplyPair
from compat.ag2.classic.scheduler import running_scheduler
from compat.ag2.coding.blocks import PYTHON_VARIANTS, fenced_blocks, infer_lang
from groupchat import DefinitionError, Tool, ToolCall
from groupchat._util.frozen import thawed
from groupchat._util.text import refuse_unknown
from groupchat.messages.message import Message
from groupchat.runtime import threads

_SHELLS = ("bash", "shell", "sh")
_CODE_KEYS = ("work_dir", "use_docker", "timeout", "executor", "last_n_messages", "commandline-local")
_FILE_NAME = "# filename: "
# The sender and the messages whose tool call is being run. AG2's `execute_function` has no parameters for them.
_answering: ContextVar[tuple[Any, Messages] | None] = ContextVar("answering", default=None)


async def answer_tool_calls(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """Run the calls of the last message."""
    responses = []
    for call in (messages[-1].get("tool_calls") or ()) if messages else ():
        result = await _execute(agent, call["function"], call.get("id"), sender, messages, is_async)
        content = "" if result.get("content") is None else str(result["content"])
        responses.append({"tool_call_id": call.get("id"), "role": "tool", "content": content})
        if files := result.get("attachments"):
            responses[-1]["attachments"] = files
    if not responses:
        return PASS
    return True, {
        "role": "tool",
        "tool_responses": responses,
        "content": "\n\n".join(one["content"] for one in responses),
    }


async def answer_function_call(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """Run a call in OpenAI's older form."""
    call = messages[-1].get("function_call") if messages else None
    return (True, await _execute(agent, call, None, sender, messages, is_async)) if call else PASS


async def _execute(
    agent: Any, call: Mapping[str, Any], call_id: str | None, sender: Any, messages: Messages, is_async: bool
) -> dict[str, Any]:
    token = _answering.set((sender, messages))
    try:
        if own := override_of(agent, "execute_function", is_async):
            return dict((await threads.call(own, (call,), {"call_id": call_id}))[1])
        return (await execute_function(agent, call, call_id))[1]
    finally:
        _answering.reset(token)


async def execute_function(agent: Any, call: Mapping[str, Any], call_id: str | None) -> tuple[bool, dict[str, Any]]:
    """Run one call through the host. Return whether it succeeded, and a message with its result."""
    name = call.get("name", "")
    scheduler = running_scheduler.get()
    refusal = scheduler.refusals.get(call_id or "") if scheduler else None
    caller = scheduler.callers.get(call_id or "") if scheduler else None
    tool = _tool_for(agent, name, caller)
    if refusal or tool is None:
        return False, {"name": name, "role": "function", "content": refusal or f"Error: Function {name} not found."}
    arguments = call.get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    sender, messages = _answering.get() or (None, [])
    # The caller may have put a gate on its own registration of the tool, which the executor's lacks.
    holders = [agent, *([caller] if caller else _partners(sender))]
    offered_as = [other for one in holders if (other := getattr(one, "_tools", {}).get(name)) and other is not tool]
    gated = [other for other in offered_as if other.requires_approval or other.grounded]
    history = partial(_grounding_history, agent, sender, messages[:-1])
    result = await host_calls.run_tool(agent, tool, ToolCall(call_id or "", tool.name, text), gated, history)
    message: dict[str, Any] = {"name": name, "role": "function", "content": result.content}
    if result.attachments:
        message["attachments"] = thawed(result.attachments)
    return not result.failed, message


def _partners(sender: Any) -> list[Any]:
    """Return the agents whose messages come from this sender: itself, or the group that it manages."""
    if sender is None:
        return []
    return list(sender.groupchat.agents) if hasattr(sender, "groupchat") else [sender]


def _grounding_history(executor: Any, sender: Any, messages: Messages) -> list[Message]:
    """Return the executor's history with the role "user" only on text that no model can have written.

    A grounded argument must come from such text or from a tool's result. In the executor's history, its own words have
    the role "assistant" and everybody else's have "user", whoever wrote them.
    """
    models = {agent.name for agent in _partners(sender) if agent.llm_config}

    def with_true_role(message: Message) -> Message:
        if message.results or message.tool_calls or message.role == "system":
            return message
        if message.role == "assistant":
            is_models = bool(executor.llm_config) or sender is None
        else:
            is_models = message.name in models or (message.name is None and bool(models))
        return replace(message, role="assistant" if is_models else "user")

    return [with_true_role(message) for message in as_messages(messages)]


def _tool_for(agent: Any, name: str, caller: Any) -> Tool | None:
    """Find the tool that the agent runs for this name.

    Two callers may each have registered a different function under one name. Each then gets the one it registered.
    """
    if caller is not None and name in caller._tools and caller._executors.get(name) in (agent, caller):
        runs_other = name in agent._runs and caller._executors[name] is caller
        if not runs_other:
            own: Tool = caller._tools[name]
            return own
    found: Tool | None = agent._runs.get(name)
    if found is None and agent._executors.get(name) is agent:
        found = agent._tools.get(name)
    return found


async def answer_code(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """Run the blocks of the newest message that has any."""
    run = code_to_run(agent, messages)
    return (True, await host_calls.run_code(agent, run)) if run else PASS


def code_to_run(agent: Any, messages: Messages) -> Any:
    """Find the newest message with code blocks. Return a function that runs them and reports, or None."""
    if agent._code_execution_config is False:
        return None
    executor = agent.code_executor
    for message in _recent_messages(agent, messages):
        text = text_in(message)
        if blocks := executor.code_extractor.extract_code_blocks(text) if executor and text else fenced_blocks(text):
            return lambda blocks=blocks: _run_blocks(agent, blocks)
    return None


def _recent_messages(agent: Any, messages: Messages) -> Messages:
    """Return the messages to search for code, newest first: by default, those since the agent last spoke."""
    count = agent._code_execution_config.get("last_n_messages", "auto")
    if count == "auto":
        unanswered = list(takewhile(lambda message: message.get("role") == "user", reversed(messages)))
        # As in AG2, an executor that has just spoken searches all of its history, and so runs the newest code again.
        return unanswered if unanswered or not agent.code_executor else messages[::-1]
    if not isinstance(count, int | float) or count < 0:
        raise DefinitionError(f"last_n_messages of {agent.name!r} is 'auto' or a number from 0, not {count!r}.")
    return messages[::-1][: int(min(count, len(messages)))]


def _run_blocks(agent: Any, blocks: list[Any]) -> str:
    refuse_unknown(agent._code_execution_config, _CODE_KEYS, f"The code_execution_config of {agent.name!r}")
    if executor := agent.code_executor:
        result = executor.execute_code_blocks(blocks)
        status = result.exit_code
        output = result.output
    else:
        status, output = agent.execute_code_blocks(blocks)
    return f"exitcode: {status} (execution {'failed' if status else 'succeeded'})\nCode output: {output}"


def execute_code_blocks(agent: Any, blocks: list[tuple[str, str]]) -> tuple[int, str]:
    """Run the blocks in order until one fails. Return the exit code and all that they printed."""
    options = {key: value for key, value in (agent._code_execution_config or {}).items() if key != "last_n_messages"}
    options.pop("executor", None)
    printed = ""
    for language, code in blocks:
        language = language or infer_lang(code)
        if language in _SHELLS:
            status, output, _ = agent.run_code(code, lang=language, **options)
        elif language in PYTHON_VARIANTS:
            first = code.partition("\n")[0]
            filename = first.removeprefix(_FILE_NAME).strip() if first.startswith(_FILE_NAME) else None
            status, output, _ = agent.run_code(code, lang="python", filename=filename, **options)
        else:
            status = 1
            output = f"unknown language {language}"
        printed += f"\n{output}"
        if status:
            return status, printed
    return 0, printed
