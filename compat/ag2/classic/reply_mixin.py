"""The part of compat's agent that makes replies: its list of reply functions, and AG2's own among them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any

import groupchat
from compat.ag2.classic import chat_queues, execution, host_calls, native_chats, replies
from compat.ag2.classic.message_mixin import MessageMixin
from compat.ag2.classic.replies import PASS, Messages, ReplyPair, make_reply_entry, make_reply_methods
from compat.ag2.classic.scheduler import run_in_chat
from compat.ag2.coding import code_utils
from compat.ag2.coding.executors import CodeExecutorFactory
from groupchat import Agent, DefinitionError, GroupChatTarget, NestedChatTarget
from groupchat._util.overrides import builtin
from groupchat.agents import hooks
from groupchat.api.host import is_in_native_chat, wait
from groupchat.callbacks.active_chat import refuse_inside_chat

_ANYONE = [Agent, None]
_CODE_KEYS = ("work_dir", "use_docker", "timeout")


async def _ask_model(agent: Any, messages: Messages, sender: Any, config: Any, is_async: bool) -> ReplyPair:
    """Reply with the agent's model. If `config` is an `OpenAIWrapper`, ask that model instead."""
    llm_config = agent.llm_config if config is None else config.llm_config
    return (True, await host_calls.ask_model(agent, messages, sender, config and llm_config)) if llm_config else PASS


@builtin
class ReplyMixin(MessageMixin):
    """AG2's methods for replies, tools and code."""

    _reply_func_list: list[dict[str, Any]]
    _code_execution_config: Any

    check_termination_and_human_reply, a_check_termination_and_human_reply = make_reply_methods(
        "check_termination_and_human_reply", replies.check_with_person
    )
    generate_function_call_reply, a_generate_function_call_reply = make_reply_methods(
        "generate_function_call_reply", execution.answer_function_call
    )
    generate_tool_calls_reply, a_generate_tool_calls_reply = make_reply_methods(
        "generate_tool_calls_reply", execution.answer_tool_calls
    )
    generate_code_execution_reply = make_reply_methods("generate_code_execution_reply", execution.answer_code)[0]
    generate_oai_reply, a_generate_oai_reply = make_reply_methods("generate_oai_reply", _ask_model)

    def _set_up_replies(self, code_execution_config: Any) -> None:
        """Register the standard reply functions.

        Programs insert theirs by `position`, so the list has AG2's order, with both the sync and the async forms.
        """
        self._set_up_code(code_execution_config)
        code = [ReplyMixin.generate_code_execution_reply] if self._code_execution_config is not False else []
        functions = [
            *(ReplyMixin.a_check_termination_and_human_reply, ReplyMixin.check_termination_and_human_reply),
            *(ReplyMixin.a_generate_function_call_reply, ReplyMixin.generate_function_call_reply),
            *(ReplyMixin.a_generate_tool_calls_reply, ReplyMixin.generate_tool_calls_reply),
            *code,
            *(ReplyMixin.a_generate_oai_reply, ReplyMixin.generate_oai_reply),
        ]
        self._reply_func_list = [make_reply_entry(_ANYONE, function, skips_sync=True) for function in functions]

    def _set_up_code(self, config: Any) -> None:
        self._code_executor = None
        self._code_execution_config = False
        if config is False:
            return
        self._expect(config, isinstance(config, Mapping | None), "code_execution_config", "a dict or False")
        config = self._code_execution_config = dict(config or {})
        if config.get("executor") is not None:
            for key in config.keys() & _CODE_KEYS:
                raise DefinitionError(f"With an executor, give {key} to the executor, not in code_execution_config.")
            self._code_executor = CodeExecutorFactory.create(config)

    def generate_reply(self, messages: Any = None, sender: Any = None, exclude: Collection[Any] = ()) -> Any:
        """Return the next message: text, a dict, or None to end the chat. A subclass can override this."""
        if is_in_native_chat(self) or not native_chats.is_classic(self):
            return super().generate_reply(messages, sender)
        return wait(self._try_reply_functions, messages, sender, exclude, False)

    async def a_generate_reply(self, messages: Any = None, sender: Any = None, exclude: Collection[Any] = ()) -> Any:
        if is_in_native_chat(self) or not native_chats.is_classic(self):
            return await super().a_generate_reply(messages, sender)
        return await self._try_reply_functions(messages, sender, exclude, True)

    async def _try_reply_functions(self, messages: Any, sender: Any, exclude: Collection[Any], is_async: bool) -> Any:
        if messages is None:
            messages = self.chat_messages_for_summary() if sender is None else self.chat_messages[sender]
        if isinstance(messages, str | Mapping):
            messages = [messages]
        if not all(isinstance(message, Mapping) for message in messages):
            messages = [{"role": "user", "content": one} if isinstance(one, str) else one for one in messages]
        reply = partial(replies.generate_reply, self, messages, sender, exclude or (), is_async)
        return await run_in_chat(self, reply, is_async)

    def register_reply(
        self,
        trigger: Any,
        reply_func: Any,
        position: int = 0,
        config: Any = None,
        reset_config: Callable[[Any], Any] | None = None,
        *,
        ignore_async_in_sync_chat: bool | None = False,
        remove_other_reply_funcs: bool = False,
    ) -> None:
        """Try `reply_func(recipient, messages, sender, config)` at this position. It returns `(final, reply)`."""
        refuse_inside_chat(self, "reply functions")
        self._expect(reply_func, callable(reply_func) or isinstance(reply_func, GroupChatTarget), "reply", "a function")
        if remove_other_reply_funcs:
            self._reply_func_list.clear()
        entry = make_reply_entry(trigger, reply_func, config, reset_config, bool(ignore_async_in_sync_chat))
        self._reply_func_list.insert(position, entry)

    def replace_reply_func(self, old_reply_func: Any, new_reply_func: Any) -> None:
        refuse_inside_chat(self, "reply functions")
        for entry in self._reply_func_list:
            if entry["reply_func"] == old_reply_func:
                entry["reply_func"] = new_reply_func

    def register_nested_chats(  # type: ignore[override]
        self,
        chat_queue: Sequence[Mapping[str, Any]],
        trigger: Any,
        reply_func_from_nested_chats: Any = "summary_from_nested_chats",
        position: int = 2,
        use_async: bool | None = None,
        **options: Any,
    ) -> None:
        """When `trigger` matches the sender, run these chats and reply with the last one's summary."""
        function = reply_func_from_nested_chats
        if isinstance(function, int):  # where a native agent takes the position
            position = function
        if is_standard := not callable(function):
            function = chat_queues.a_nested_reply if use_async else chat_queues.nested_reply
        reply = chat_queues.NestedReply(function, list(chat_queue), is_standard)
        config = (options.get("config"), options.get("reset_config"))
        self.register_reply(trigger, reply.a_run if use_async else reply.run, position, *config)

    @property
    def _reply_functions(self) -> list[Any]:
        """Return the program's reply functions in the form that a native chat takes."""
        found = []
        for entry in self._reply_func_list:
            function = entry["reply_func"]
            if (
                isinstance(nested := getattr(function, "__self__", None), chat_queues.NestedReply)
                and nested.is_standard
            ):
                function = entry.setdefault("target", None) or NestedChatTarget({"chat_queue": nested.chat_queue})
                entry["target"] = function
            if not replies.is_standard(function):
                found.append(hooks.ReplyRegistration(entry["trigger"], function, entry["config"]))
        return found

    @_reply_functions.setter
    def _reply_functions(self, repliers: list[Any]) -> None:
        self._reply_func_list = [make_reply_entry(one.trigger, one.reply, one.config) for one in repliers]

    def reset(self) -> None:
        super().reset()
        for entry in self._reply_func_list:
            if entry["reset_config"]:
                entry["reset_config"](entry["config"])
            else:
                entry["config"] = copy(entry["init_config"])

    def _match_trigger(self, trigger: Any, sender: Any) -> bool:
        return wait(replies.matches_trigger, trigger, sender)

    def update_agent_state_before_reply(self, messages: Messages) -> None:
        wait(replies.update_state, self, messages)

    def process_last_received_message(self, messages: Messages) -> Messages:
        return wait(replies.run_last_message_hooks, self, messages)

    def process_all_messages_before_reply(self, messages: Messages) -> Messages:
        return wait(replies.run_all_messages_hooks, self, messages)

    def can_execute_function(self, name: str | Sequence[str]) -> bool:
        return all(one in self.function_map for one in ([name] if isinstance(name, str) else name))

    def execute_function(self, func_call: Mapping[str, Any], call_id: str | None = None, verbose: bool = False) -> Any:
        """Run a tool call. Return whether it succeeded, and a message with its result.

        If the tool requires approval, a person is asked first.
        """
        return wait(run_in_chat, self, partial(execution.execute_function, self, func_call, call_id), False)

    async def a_execute_function(
        self, func_call: Mapping[str, Any], call_id: str | None = None, verbose: bool = False
    ) -> Any:
        return await run_in_chat(self, partial(execution.execute_function, self, func_call, call_id), True)

    @property
    def code_executor(self) -> Any:
        return self._code_executor

    @property
    def use_docker(self) -> Any:
        return (self._code_execution_config or {}).get("use_docker")

    def execute_code_blocks(self, code_blocks: list[tuple[str, str]]) -> tuple[int, str]:
        return execution.execute_code_blocks(self, code_blocks)

    def run_code(self, code: str, **options: Any) -> tuple[int, str, Any]:
        return code_utils.execute_code(code, **options)

    def get_human_input(self, prompt: str, *, iostream: Any = None) -> str:
        return (iostream or groupchat.IOStream.get_default()).input(prompt)

    async def a_get_human_input(self, prompt: str, *, iostream: Any = None) -> str:
        ask = partial(self.get_human_input, iostream=iostream) if iostream else self.get_human_input
        return await asyncio.to_thread(ask, prompt)

    def _reply_sources(self, standard: list[Any]) -> list[Any]:
        return native_chats.reply_sources_of(self, standard)
