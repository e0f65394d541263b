"""AG2's agent classes, with the methods that they had before 0.9 and the options that AG2 tolerated."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from types import MappingProxyType
from typing import Any, ClassVar, ParamSpec, TypeVar

import groupchat
from compat.ag2 import hand_offs, model_clients
from compat.ag2.classic import chat_queues, two_agent_chat
from compat.ag2.classic.histories import Histories
from compat.ag2.classic.reply_mixin import ReplyMixin
from compat.ag2.classic.scheduler import inherited_options, shows_native_chat
from compat.ag2.missing import explains_missing, warn_of_uncalled
from compat.ag2.options import LLMConfig, agent_options, model_options
from compat.ag2.wrapper import OpenAIWrapper
from compat.notices import warn_deprecated, warn_ignored
from groupchat._util.overrides import builtin
from groupchat.api.host import wait, withhold_tools
from groupchat.callbacks.active_chat import refuse_inside_chat

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

_PARAMETERS = list(inspect.signature(groupchat.ConversableAgent).parameters)
_NATIVE_CONFIG: Any = inspect.getattr_static(groupchat.ConversableAgent, "llm_config")
_CHAT_PARAMETERS = ("silent", "cache", "max_turns", "summary_method", "summary_args", "message")


class _SystemMessage(dict[str, Any]):
    """The dict in `_oai_system_message`. Assigning to its "content" changes the agent's system message."""

    def __init__(self, agent: groupchat.ConversableAgent) -> None:
        super().__init__(content=agent.system_message, role="system")
        self._agent = agent

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self._agent.update_system_message(self["content"])


class _FunctionMap(dict[str, Any]):
    """An agent's `function_map`. Assigning to a key registers that function for the agent to run."""

    def __init__(self, agent: groupchat.ConversableAgent, functions: Mapping[str, Any]) -> None:
        super().__init__(functions)
        self._agent = agent

    def __setitem__(self, name: str, function: Any) -> None:
        self._agent.register_function({name: function})
        super().__setitem__(name, function)

    def __delitem__(self, name: str) -> None:
        self._agent.register_function({name: None})
        super().__delitem__(name)

    def update(self, *functions: Any, **named: Any) -> None:
        for name, function in dict(*functions, **named).items():
            self[name] = function


def _alias(name: str) -> Any:
    """Make a property that gives one of our attributes AG2's private name for it."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def _native_or_own(name: str, native_class: str) -> Any:
    """Make a property for a native feature whose name AG2 left free, so that programs keep their own data under it."""
    feature = f"_native_{name}"

    def read(agent: Any) -> Any:
        if name in vars(agent):
            return vars(agent)[name]
        if (native := getattr(agent, feature, None)) is None:
            raise AttributeError(f"{type(agent).__name__!r} object has no attribute {name!r}")
        return native

    def write(agent: Any, value: Any) -> None:
        vars(agent)[name] = value
        setattr(agent, feature, value if isinstance(value, getattr(groupchat, native_class)) else None)

    return property(read, write, lambda agent: write(agent, None))


@builtin
@explains_missing
class ConversableAgent(ReplyMixin):
    DEFAULT_CONFIG: ClassVar[Any] = False
    DEFAULT_SUMMARY_METHOD = "last_msg"
    DEFAULT_SUMMARY_PROMPT = "State what this conversation concluded, briefly and with no preamble."

    # Subclasses pass these on to `client.create`, which finds the chat's cache by itself.
    client_cache: Any = None
    previous_cache: Any = None

    _manager_class = "compat.ag2.agents:ConversableAgent"
    _repairs_replies = False
    _config_class = LLMConfig
    _shows_library_errors = True
    _name = _alias("name")
    _description = _alias("description")
    _default_auto_reply = _alias("default_auto_reply")
    _is_termination_msg = _alias("is_termination_msg")
    _silent = _alias("silent")
    history = _native_or_own("history", "HistoryPolicy")
    routine = _native_or_own("routine", "Routine")
    memory = _native_or_own("memory", "Memory")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        warn_of_uncalled(cls)

    def __init__(self, *values: Any, **options: Any) -> None:
        given = dict(**dict(zip(_PARAMETERS, values, strict=False)), **options)
        code_execution_config = given.pop("code_execution_config", False)
        histories = given.pop("chat_messages", None)
        self._histories = Histories()
        self._finished_chats: Any = None
        self._spent: dict[str, Any] = {}
        self._own_client: Any = None  # such as a provider's SDK, which a subclass calls itself
        super().__init__(**agent_options(given))
        self._histories.messages.update(histories or {})
        self._set_up_replies(code_execution_config)

    def initiate_chat(self, recipient: Any, clear_history: bool = True, *values: Any, **options: Any) -> Any:
        """Talk with one other agent, or with a group through its manager."""
        options |= dict(zip(_CHAT_PARAMETERS, values, strict=False))
        if not two_agent_chat.is_classic(self, recipient, options):
            two_agent_chat.refuse_overrides(self, recipient, options)
            return super().initiate_chat(recipient, clear_history, **inherited_options() | options)
        return wait(two_agent_chat.initiate_chat, self, recipient, clear_history, options, False)[0]

    async def a_initiate_chat(self, recipient: Any, clear_history: bool = True, *values: Any, **options: Any) -> Any:
        options |= dict(zip(_CHAT_PARAMETERS, values, strict=False))
        if not two_agent_chat.is_classic(self, recipient, options):
            two_agent_chat.refuse_overrides(self, recipient, options)
            return await super().a_initiate_chat(recipient, clear_history, **inherited_options() | options)
        return (await two_agent_chat.initiate_chat(self, recipient, clear_history, options, True))[0]

    def run_iter(self, recipient: Any = None, *, yield_on: Sequence[type] | None = None, **options: Any) -> Any:
        """Start a chat whose events are read with `for` or `async for`. The chat waits at each event."""
        return groupchat.RunIterResponse(self._prepare_run(recipient, options, False), yield_on)

    def a_run_iter(self, recipient: Any = None, *, yield_on: Sequence[type] | None = None, **options: Any) -> Any:
        return groupchat.RunIterResponse(self._prepare_run(recipient, options, True), yield_on)

    def _prepare_run(self, recipient: Any, options: dict[str, Any], is_async: bool) -> Any:
        if two_agent_chat.is_classic(self, recipient, options) and not options.get("tools"):
            return two_agent_chat.prepare_run(self, recipient, options, is_async)
        two_agent_chat.refuse_overrides(self, recipient, options)
        return super()._prepare_run(recipient, options, is_async)

    def initiate_chats(self, chat_queue: Iterable[Mapping[str, Any]]) -> list[groupchat.ChatResult]:
        self._finished_chats = chat_queues.initiate_chats([{"sender": self, **chat} for chat in chat_queue])
        return list(self._finished_chats)

    async def a_initiate_chats(self, chat_queue: Iterable[Mapping[str, Any]]) -> dict[Any, groupchat.ChatResult]:
        self._finished_chats = await chat_queues.a_initiate_chats([{"sender": self, **chat} for chat in chat_queue])
        return dict(self._finished_chats)

    def get_chat_results(self, chat_index: Any = None) -> Any:
        """Return the results of the latest `initiate_chats`, or the one at `chat_index`."""
        return self._finished_chats if chat_index is None else self._finished_chats[chat_index]

    def generate_init_message(self, message: Any, **options: Any) -> Any:
        """Return the opening with its carryover. If there is no message, ask the person for one."""
        return wait(two_agent_chat.build_init_message, self, message, options.get("carryover"))

    async def a_generate_init_message(self, message: Any, **options: Any) -> Any:
        return await two_agent_chat.build_init_message(self, message, options.get("carryover"))

    @property
    def llm_config(self) -> Any:
        config = _NATIVE_CONFIG.fget(self)
        if config and config is self._checked_config and groupchat.current_chat():
            _NATIVE_CONFIG.fset(self, config)  # old programs edit it in place, so a chat gets its own copy
        return _NATIVE_CONFIG.fget(self)

    @llm_config.setter
    def llm_config(self, value: Any) -> None:
        _NATIVE_CONFIG.fset(self, model_options(value))

    @property
    def client(self) -> Any:
        if self._own_client is not None:
            return self._own_client
        return OpenAIWrapper._of(self) if self.llm_config else None

    @client.setter
    def client(self, client: Any) -> None:
        if isinstance(client, OpenAIWrapper):
            self._own_client = None
            self.llm_config = config = client.llm_config
            if "tools" in config:  # as in AG2, the new client offers only those, and with None no handoffs either
                listed = {schema["function"]["name"] for schema in config.tool_schemas}
                withhold_tools(self, self._tools.keys() - listed, with_handoffs=client._has_no_tools)
        elif (client is None or hasattr(client, "create")) and getattr(self, "_checked_config", False):
            # AG2 would have taken the agent's replies from it.
            raise groupchat.DefinitionError(
                f"The client of {self.name!r} must be an OpenAIWrapper. For a model of your own, use "
                "register_model_client, and for no model set llm_config to False."
            )
        else:
            self._own_client = client

    @property
    def function_map(self) -> dict[str, Any]:
        return _FunctionMap(self, super().function_map)

    @property
    def _function_map(self) -> dict[str, Any]:
        return self.function_map

    @_function_map.setter
    def _function_map(self, functions: Mapping[str, Any]) -> None:
        self.register_function({**dict.fromkeys(self._runs), **functions})

    def _wrap_function(self, func: Any, inject_params: Any = None, **options: Any) -> Any:
        """Return the function as it is, since a tool's arguments and result are converted when it is called."""
        return func

    def _generate_oai_reply_from_client(self, llm_client: Any, messages: Any, cache: Any = None, **options: Any) -> Any:
        """Return a client's reply to messages that begin with the system message: text, or a dict with calls."""
        (reply,) = llm_client.extract_text_or_completion_object(
            llm_client.create(messages=messages, cache=cache, agent=self)
        )
        return reply if isinstance(reply, str) else reply.model_dump()

    def register_model_client(self, model_client_cls: Any, **options: Any) -> None:
        self.llm_config = model_clients.with_client(self._own_config(), model_client_cls, options)

    def add_tools(self, *functions: Any) -> None:
        known = dict(self._tools)
        super().add_tools(*functions)
        for name, tool in self._tools.items():
            if known.get(name) is not tool:
                self._list_in_config(tool, "tools")

    def register_for_llm(
        self, **options: Any
    ) -> Callable[[Callable[Parameters, Returned]], groupchat.Tool[Parameters, Returned]]:
        offer = super().register_for_llm(**options)

        def register(function: Callable[Parameters, Returned]) -> groupchat.Tool[Parameters, Returned]:
            tool = offer(function)
            self._list_in_config(tool, "functions" if options.get("api_style") == "function" else "tools")
            return tool

        return register

    def _list_in_config(self, tool: groupchat.Tool[Any, Any], key: str) -> None:
        """List a tool in `llm_config`, where programs look for it."""
        with suppress(groupchat.DefinitionError):  # its annotations may name what is defined later
            if self.llm_config and tool.tool_schema["function"]["name"] == tool.name:
                schema = tool.tool_schema
                schema["function"]["parameters"].setdefault("required", [])
                self._replace_schema(tool.name, schema, key)

    def register_for_execution(
        self, name: str | None = None, description: str | None = None, *, serialize: bool = True, **options: Any
    ) -> Callable[[Callable[Parameters, Returned]], groupchat.Tool[Parameters, Returned]]:
        if not serialize:
            warn_ignored("serialize=False")
        return super().register_for_execution(name, description, **options)

    def remove_tool_for_llm(self, tool: groupchat.Tool | str) -> None:
        super().remove_tool_for_llm(tool)
        if self.llm_config:
            self._replace_schema(tool if isinstance(tool, str) else tool.name, None)

    def update_tool_signature(
        self, tool_sig: Any, is_remove: bool | None = False, silent_override: bool = False
    ) -> None:
        """Offer a schema to this agent's model, or withdraw one by its name."""
        refuse_inside_chat(self, "tools")
        name = tool_sig if isinstance(tool_sig, str) else tool_sig["function"]["name"]
        listed = [schema["function"]["name"] for schema in self._own_config().tool_schemas]
        if is_remove and name not in (*listed, *self._tools):
            raise groupchat.DefinitionError(f"{self.name!r} offers no tool {name!r}.")
        self._tools.pop(name, None)
        self._replace_schema(name, None if is_remove else tool_sig)

    def update_function_signature(
        self, func_sig: Any, is_remove: bool | None = False, silent_override: bool = False
    ) -> None:
        schema = func_sig if isinstance(func_sig, str) else {"type": "function", "function": func_sig}
        self.update_tool_signature(schema, is_remove)
        if not is_remove:
            self._replace_schema(func_sig["name"], {"function": func_sig}, "functions")

    def _replace_schema(self, name: str, schema: Mapping[str, Any] | None, key: str = "tools") -> None:
        """Take the schema of this name out of the config's two lists, and put the new one into that under `key`."""
        config = self._own_config()
        added = [] if schema is None else [schema if key == "tools" else schema["function"]]
        for listing in ("tools", "functions"):
            if listing == key or config.get(listing):
                others = [one for one in config.get(listing, ()) if one.get("function", one)["name"] != name]
                config[listing] = others + added * (listing == key)

    def _own_config(self) -> Any:
        if not self.llm_config:
            raise groupchat.DefinitionError(f"{self.name!r} has no llm_config. Give it one first.")
        return self.llm_config

    @property
    def _oai_system_message(self) -> list[dict[str, Any]]:
        return [_SystemMessage(self)]

    @_oai_system_message.setter
    def _oai_system_message(self, messages: list[dict[str, Any]]) -> None:
        self.update_system_message("\n".join(message["content"] for message in messages))

    @property
    def _context_variables(self) -> dict[str, Any]:
        return self.context_variables.data

    @_context_variables.setter
    def _context_variables(self, values: Mapping[str, Any]) -> None:
        self.context_variables = values

    def get_context(self, key: str, default: Any = None) -> Any:
        warn_deprecated("get_context", "agent.context_variables.get")
        return self.context_variables.get(key, default)

    def set_context(self, key: str, value: Any) -> None:
        warn_deprecated("set_context", "agent.context_variables.set")
        self.context_variables.set(key, value)

    def update_context(self, context_variables: Mapping[str, Any]) -> None:
        warn_deprecated("update_context", "agent.context_variables.update")
        self.context_variables.update(context_variables)

    def pop_context(self, key: str, default: Any = None) -> Any:
        warn_deprecated("pop_context", "agent.context_variables.pop")
        return self.context_variables.pop(key, default)

    def register_hand_off(self, hand_to: hand_offs.HandOff | Iterable[hand_offs.HandOff]) -> None:
        hand_offs.register_hand_off(self, hand_to)

    def add_functions(self, func_list: Iterable[Callable[..., Any]]) -> None:
        warn_deprecated("add_functions", "ConversableAgent(..., functions=[...])")
        self.add_tools(*func_list)

    def add_single_function(self, func: Callable[..., Any], name: str | None = None, description: str = "") -> None:
        warn_deprecated("add_single_function", "ConversableAgent(..., functions=[...])")
        self.add_tools(groupchat.Tool(func_or_tool=func, name=name, description=description))

    def reset(self) -> None:
        super().reset()
        self._spent = {}

    def _usage_of_kind(self, kind: str) -> dict[str, Any] | None:
        """Return what the agent has spent. In the classic style this adds up from chat to chat, until `reset`."""
        return super()._usage_of_kind(kind) if shows_native_chat(self) else deepcopy(self._spent.get(kind))

    def print_usage_summary(self, mode: str | Iterable[str] = ("actual", "total")) -> None:
        usages = {"actual": self.get_actual_usage, "total": self.get_total_usage}
        for kind in [mode] if isinstance(mode, str) else mode:
            if kind not in usages:
                raise groupchat.DefinitionError(f"mode is 'actual', 'total' or a list of both, not {kind!r}.")
            print(f"{self.name}, {kind} usage: {usages[kind]() or 'none'}")


class AssistantAgent(groupchat.AssistantAgent, ConversableAgent):
    """An agent that never asks a human, and by default writes code for its partner to run."""

    DEFAULT_SYSTEM_MESSAGE = (
        "You are a capable assistant, who solves tasks by reasoning and by writing code.\n"
        "Where a task needs a computation, a file or a fact from the machine, write a whole program in a fenced block "
        "that is marked ```python or ```sh. The user runs it exactly as it stands and tells you the output, and can "
        "do nothing else: never ask them to edit, fill in or paste anything. Give one block in a reply, and print "
        "what you need to see. To have the code saved, make its first line `# filename: NAME`.\n"
        "If it fails, or the task is still unsolved, find the cause and send the whole program again, mended. "
        "Where no code is needed, answer in words. Check your answer.\n"
        'When everything is done, end your reply with "TERMINATE".'
    )
    DEFAULT_DESCRIPTION = "A general assistant that solves tasks, and writes Python and shell code for them."

    def __init__(
        self, name: str, system_message: str | None = DEFAULT_SYSTEM_MESSAGE, *values: Any, **options: Any
    ) -> None:
        super().__init__(name, system_message, *values, **options)
        if self.description == AssistantAgent.DEFAULT_SYSTEM_MESSAGE:
            self.description = self.DEFAULT_DESCRIPTION


class UserProxyAgent(groupchat.UserProxyAgent, ConversableAgent):
    """An agent that stands for a person. By default it runs the code that it is sent, in a container or the sandbox."""

    DEFAULT_USER_PROXY_AGENT_DESCRIPTIONS: ClassVar[dict[str, str]] = {
        "ALWAYS": "A person who answers questions about the task, and who can run code and report its output.",
        "TERMINATE": "A user who runs the Python and shell code of others, and reports its output.",
        "NEVER": "A terminal that only runs the Python and shell code blocks of others, and reports their output.",
    }

    def __init__(
        self,
        name: str,
        is_termination_msg: Callable[[dict[str, Any]], Any] | None = None,
        max_consecutive_auto_reply: int | None = None,
        human_input_mode: Any = "ALWAYS",
        function_map: Mapping[str, Callable[..., Any]] | None = None,
        code_execution_config: Any = MappingProxyType({}),
        default_auto_reply: Any = "",
        llm_config: Any = False,
        system_message: str | None = "",
        description: str | None = None,
        **options: Any,
    ) -> None:
        if description is None and code_execution_config is not False:
            description = self.DEFAULT_USER_PROXY_AGENT_DESCRIPTIONS.get(str(human_input_mode).upper())
        super().__init__(
            name,
            is_termination_msg,
            max_consecutive_auto_reply,
            human_input_mode,
            function_map,
            code_execution_config,
            default_auto_reply,
            llm_config,
            system_message,
            description,
            **options,
        )


class SwarmAgent(ConversableAgent):
    """An agent that never asks a human unless told to, with its parameters in the swarm's order."""

    def __init__(
        self,
        name: str,
        system_message: str | None = "You are a helpful AI Assistant.",
        llm_config: Any = None,
        functions: Any = None,
        is_termination_msg: Callable[[dict[str, Any]], Any] | None = None,
        max_consecutive_auto_reply: int | None = None,
        human_input_mode: str = "NEVER",
        description: str | None = None,
        **options: Any,
    ) -> None:
        warn_deprecated("SwarmAgent", 'groupchat.ConversableAgent(..., human_input_mode="NEVER")')
        options.update(llm_config=llm_config, functions=functions, description=description)
        super().__init__(
            name, system_message, is_termination_msg, max_consecutive_auto_reply, human_input_mode, **options
        )


class UPDATE_SYSTEM_MESSAGE(groupchat.UpdateSystemMessage):
    """The name of `UpdateSystemMessage` before 0.7.4, when its argument was called `update_function`."""

    def __init__(self, content_updater: Any = None, *, update_function: Any = None) -> None:
        warn_deprecated("UPDATE_SYSTEM_MESSAGE", "groupchat.UpdateSystemMessage")
        super().__init__(content_updater or update_function)
