"""`AgentBase`: all of an agent but the methods that start a chat."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, Unpack, cast

from groupchat._util.generics import NeededDeps, Subscriptable
from groupchat._util.overrides import builtin
from groupchat._util.text import listing, read_former_names, refuse_unknown, require_count, suggest
from groupchat.agents.guardrails import Guardrail
from groupchat.agents.history import HistoryPolicy
from groupchat.agents.hooks import HOOKS, HookName, ReplyRegistration, Routine, UpdateSystemMessage, says_terminate
from groupchat.agents.toolbox import Function, Toolbox
from groupchat.agents.transcript import Transcript
from groupchat.callbacks.active_chat import Agent, active_chat, chat_of, refuse_inside_chat
from groupchat.callbacks.run_context import TakesRun
from groupchat.errors import DefinitionError
from groupchat.handoffs.handoffs import Handoffs, OnCondition, OnContextCondition
from groupchat.handoffs.nested import GroupChatTarget, NestedChatTarget
from groupchat.messages.message import Audience, MessageDict, check_audience, text_of
from groupchat.models.config import LLMConfig, LLMConfigLike, get_current_llm_config
from groupchat.tools.delegate import delegate_tool
from groupchat.tools.tool import Tool, ToolLike, ToolOptions, ToolSource

if TYPE_CHECKING:
    from groupchat.agents.memory import Memory
    from groupchat.callbacks.hints import NoOptions, ToolFunction

HumanInputMode: TypeAlias = Literal["ALWAYS", "NEVER", "TERMINATE"]
"""When a person answers for an agent: at each turn, never, or when it would otherwise stop."""
StateUpdate: TypeAlias = UpdateSystemMessage | Callable[[Any, list[MessageDict]], Any] | TakesRun[Any]
"""What runs before each of an agent's turns: an `UpdateSystemMessage`, or `function(agent, messages)`."""
Reply: TypeAlias = str | MessageDict | None
"""An agent's reply: text, a message that may have tool calls, or None for no reply."""
_MODES = ("ALWAYS", "NEVER", "TERMINATE")


@builtin
class AgentBase(Toolbox, Transcript, Subscriptable[NeededDeps]):
    """What a pattern takes as an agent. To make one, use `ConversableAgent`, which has all of its methods."""

    # The class of the manager of a pattern that this agent begins. It is named, since it stands in a higher layer.
    _manager_class: ClassVar[str] = "groupchat.api.agents:ConversableAgent"
    # `compat` overrides these two to behave as the libraries that it replaces do.
    _config_class: ClassVar[type[LLMConfig]] = LLMConfig
    _shows_library_errors = False
    _repairs_replies = True  # if False, an empty or malformed reply is taken as it comes

    def __init__(
        self,
        name: str,
        system_message: str | Callable[..., Any] | None = "You are a helpful AI Assistant.",
        is_termination_msg: Callable[[MessageDict], Any] | None = None,
        max_consecutive_auto_reply: int | None = None,
        human_input_mode: HumanInputMode = "TERMINATE",
        function_map: Mapping[str, Function] | None = None,
        code_execution_config: Mapping[str, Any] | Literal[False] | None = False,
        llm_config: LLMConfigLike | Literal[False] | None = None,
        default_auto_reply: str | MessageDict | None = "",
        description: str | None = None,
        chat_messages: None = None,
        silent: bool | None = None,
        context_variables: Mapping[str, Any] | None = None,
        functions: Iterable[ToolFunction[NeededDeps] | ToolSource] | ToolLike | None = None,
        update_agent_state_before_reply: Iterable[StateUpdate] | StateUpdate | None = None,
        handoffs: Handoffs | Iterable[OnCondition | OnContextCondition] | None = None,
        *,
        history: HistoryPolicy | None = None,
        routine: Routine | None = None,
        memory: Memory | None = None,
        parallel_tools: bool = False,
        former_names: Iterable[str] = (),
        audience: Audience | None = None,
        **unknown: Unpack[NoOptions],
    ) -> None:
        super().__init__()
        if not isinstance(name, str) or not name.strip():
            raise DefinitionError(f"An agent's name must be text, such as 'Billing', not {name!r}.")
        self.name = name
        if "tools" in unknown:
            raise DefinitionError(f"The agent {name!r} has no option 'tools'. Pass them as functions=[...].")
        if unknown:
            refuse_unknown(unknown, list(inspect.signature(AgentBase).parameters)[:-1], f"The agent {name!r}")
        self._refuse_unsupported(code_execution_config, chat_messages)
        self.update_system_message("" if callable(system_message) else system_message or "")
        self.description = self._system_message if description is None else description
        self.human_input_mode = human_input_mode
        self.llm_config = llm_config
        self.is_termination_msg = is_termination_msg or says_terminate
        self.update_max_consecutive_auto_reply(max_consecutive_auto_reply)
        self.default_auto_reply = default_auto_reply
        self.silent = bool(silent)
        self.context_variables = {} if context_variables is None else context_variables
        # The engine reads these names, because subclasses in old programs use the public ones for data of their own.
        self._native_history = history
        self._native_routine = routine
        self._native_memory = memory
        self.parallel_tools = parallel_tools
        self.former_names = read_former_names(former_names, repr(name))
        check_audience(audience, f"of {name!r}")
        self.audience = audience
        self.handoffs = handoffs if isinstance(handoffs, Handoffs) else Handoffs().add_many(handoffs or ())
        self.hook_lists: dict[str, list[Any]] = {hook: [] for hook in HOOKS}
        self.input_guardrails: list[Guardrail] = []
        self.output_guardrails: list[Guardrail] = []
        self._reply_functions: list[ReplyRegistration] = []
        self.add_tools(*_as_list(functions))
        self.register_function(function_map or {})
        if callable(system_message):
            self.register_hook("update_agent_state", UpdateSystemMessage(system_message))
        for update in _as_list(update_agent_state_before_reply):
            self.register_hook("update_agent_state", update)
        self._expect(self.is_termination_msg, callable(self.is_termination_msg), "is_termination_msg", "a function")
        self._expect(history, isinstance(history, HistoryPolicy | None), "history", "LastMessages(n) or its kin")
        self._expect(routine, isinstance(routine, Routine | None), "routine", "a Routine")
        if memory is not None:
            from groupchat.agents.memory import Memory

            self._expect(memory, isinstance(memory, Memory), "memory", "a Memory(folder)")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def system_message(self) -> str:
        """Return the agent's instructions. Inside a chat, these include any change that was made in that chat."""
        chat = chat_of(self)
        override = chat.system_message_of(self) if chat else None
        return self._system_message if override is None else override

    def update_system_message(self, system_message: str) -> None:
        """Replace the instructions. Inside a chat, this holds for that chat alone. Outside, it changes the agent.

        Args:
            system_message: The new instructions.

        Raises:
            DefinitionError: They are not text.
        """
        if isinstance(system_message, list) and all(isinstance(part, dict) for part in system_message):
            system_message = text_of(system_message)
        self._expect(system_message, isinstance(system_message, str), "system message", "text")
        if chat := chat_of(self):
            chat.set_system_message(self, system_message)
        else:
            self._system_message = system_message

    @property
    def llm_config(self) -> LLMConfig | Literal[False]:
        """Return the agent's models, or False.

        A config that is set inside a chat holds only for the rest of that run.
        """
        chat = active_chat.get()
        return chat.configs.get(id(self), self._checked_config) if chat else self._checked_config

    @llm_config.setter
    def llm_config(self, value: LLMConfigLike | Literal[False] | None) -> None:
        value = get_current_llm_config() if value is None else value
        kind = LLMConfig if isinstance(value, LLMConfig) else self._config_class
        try:
            config: LLMConfig | Literal[False] = False if value is None or value is False else kind.ensure_config(value)
        except DefinitionError as error:
            raise DefinitionError(f"In the llm_config of {self.name!r}: {error}") from None
        if chat := chat_of(self):
            chat.configs[id(self)] = config
        else:
            self._checked_config: LLMConfig | Literal[False] = config

    @property
    def human_input_mode(self) -> HumanInputMode:
        """Return when a person answers for the agent: "ALWAYS", "NEVER", or on "TERMINATE"."""
        return self._human_input_mode

    @human_input_mode.setter
    def human_input_mode(self, mode: HumanInputMode) -> None:
        self._expect(mode, str(mode).upper() in _MODES, "human_input_mode", f"one of {listing(_MODES)}")
        self._human_input_mode = cast(HumanInputMode, mode.upper())

    @property
    def history(self) -> HistoryPolicy | None:
        """Return the policy that says how much of a long chat the agent's model is shown."""
        return self._native_history

    @history.setter
    def history(self, history: HistoryPolicy | None) -> None:
        self._native_history = history

    @property
    def routine(self) -> Routine | None:
        """Return the routine that leads the agent through the steps of a turn."""
        return self._native_routine

    @routine.setter
    def routine(self, routine: Routine | None) -> None:
        self._native_routine = routine

    @property
    def memory(self) -> Memory | None:
        """Return what keeps the agent's notes from one chat to the next."""
        return self._native_memory

    @memory.setter
    def memory(self, memory: Memory | None) -> None:
        self._native_memory = memory

    @property
    def handoffs(self) -> Handoffs:
        """Return the agent's routing rules. Add to them with `agent.handoffs.add(...)`."""
        return self._handoffs

    @handoffs.setter
    def handoffs(self, handoffs: Handoffs) -> None:
        refuse_inside_chat(self, "handoffs")
        self._expect(handoffs, isinstance(handoffs, Handoffs), "handoffs", "a Handoffs")
        self._handoffs = handoffs
        handoffs._owner = self

    def max_consecutive_auto_reply(self, sender: Agent | None = None) -> int | None:
        """Return the most replies that the agent gives in a row without a person's input, or None for no limit.

        Args:
            sender: Has no effect: one limit holds for everyone.
        """
        return self._max_auto_replies

    def update_max_consecutive_auto_reply(self, value: int | None, sender: Agent | None = None) -> None:
        """Set the most replies in a row without a person's word.

        Args:
            value: The limit, or None for none.
            sender: Has no effect: one limit holds for everyone.

        Raises:
            DefinitionError: A value is of the wrong kind, or it is called inside a chat.
        """
        refuse_inside_chat(self, "reply limits")
        if value is not None:
            require_count(value, f"max_consecutive_auto_reply of {self.name!r}", least=0)
        self._max_auto_replies = value

    def register_handoff(self, condition: OnCondition | OnContextCondition) -> None:
        """Add a routing rule, as `agent.handoffs.add(condition)` does.

        Args:
            condition: The rule to add.
        """
        self.handoffs.add(condition)

    def register_handoffs(self, conditions: Iterable[OnCondition | OnContextCondition]) -> None:
        """Add several routing rules, as `agent.handoffs.add_many(conditions)` does.

        Args:
            conditions: The rules to add.
        """
        self.handoffs.add_many(conditions)

    def register_hook(self, hookable_method: HookName, hook: Callable[..., Any] | UpdateSystemMessage) -> None:
        """Call a function, sync or async, at one point of each of this agent's turns.

        Args:
            hookable_method: The point. "update_agent_state" calls `hook(agent, messages)` before the turn.
                "process_last_received_message" calls `hook(content)` and "process_all_messages_before_reply" calls
                `hook(messages)`, and the model is shown what they return. "process_message_before_send" calls
                `hook(sender, message, recipient, silent)`, and what it returns goes into the log.
            hook: The function. Several at one point run in the order in which they were registered.

        Raises:
            DefinitionError: There is no such point, or it is called inside a chat.
        """
        refuse_inside_chat(self, "hooks")
        if hookable_method not in HOOKS:
            hint = suggest(hookable_method, HOOKS) or f" The hooks are {listing(HOOKS)}."
            raise DefinitionError(f"{self.name!r} has no hook {hookable_method!r}.{hint}")
        is_update = hookable_method == "update_agent_state" and isinstance(hook, UpdateSystemMessage)
        self._expect(hook, callable(hook) or is_update, f"{hookable_method} hook", "a function")
        self.hook_lists[hookable_method].append(hook)

    def register_input_guardrail(self, guardrail: Guardrail) -> None:
        """Check each message that is new to this agent, before its model is shown it.

        Args:
            guardrail: The check, and where the chat goes when it trips.

        Raises:
            DefinitionError: A value is of the wrong kind, or it is called inside a chat.
        """
        self.register_input_guardrails([guardrail])

    def register_input_guardrails(self, guardrails: Iterable[Guardrail]) -> None:
        """Register several input guardrails, as `register_input_guardrail` does.

        Args:
            guardrails: The checks, in the order in which they are tried.
        """
        self.input_guardrails += self._guardrails(guardrails)

    def register_output_guardrail(self, guardrail: Guardrail) -> None:
        """Check each reply of this agent, with its tool calls, before it joins the chat.

        Args:
            guardrail: The check, and where the chat goes when it trips.

        Raises:
            DefinitionError: A value is of the wrong kind, or it is called inside a chat.
        """
        self.register_output_guardrails([guardrail])

    def register_output_guardrails(self, guardrails: Iterable[Guardrail]) -> None:
        """Register several output guardrails, as `register_output_guardrail` does.

        Args:
            guardrails: The checks, in the order in which they are tried.
        """
        self.output_guardrails += self._guardrails(guardrails)

    def register_reply(
        self, trigger: Any, reply_func: Function | GroupChatTarget, position: int = 0, config: Any = None
    ) -> None:
        """Let a function answer for this agent, before any person or model is asked.

        Args:
            trigger: For which senders: an agent, a name, a class, `function(sender)`, None for no sender, or a list of
                those. In a group the sender is the manager, so `[Agent, None]` stands for always.
            reply_func: `function(recipient, messages, sender, config)`, sync or async. It returns `(True, reply)` to
                answer, or `(False, None)` to pass. A `GroupChatTarget` answers with its group's summary.
            position: Its place among this agent's reply functions. 0 is tried first.
            config: Passed on to the function.

        Raises:
            DefinitionError: A value is of the wrong kind, or it is called inside a chat.
        """
        refuse_inside_chat(self, "reply functions")
        self._expect(reply_func, callable(reply_func) or isinstance(reply_func, GroupChatTarget), "reply", "a function")
        self._reply_functions.insert(position, ReplyRegistration(trigger, reply_func, config))

    def register_nested_chats(
        self, chat_queue: Sequence[Mapping[str, Any]], trigger: Any, position: int = 2, **config: Any
    ) -> None:
        """Have this agent answer by running other chats. Its reply is the last one's summary.

        Args:
            chat_queue: The chats, as `NestedChatTarget` takes them.
            trigger: For which senders: an agent, a name, a class, `function(sender)`, None for no sender, or a list of
                those. In a group the sender is the manager, so `[Agent, None]` stands for always.
            position: Its place among this agent's reply functions. 0 is tried first.
            **config: The other keys of a `NestedChatTarget`'s config.

        Raises:
            DefinitionError: A value is of the wrong kind, or it is called inside a chat.
        """
        refuse_inside_chat(self, "reply functions")
        self._reply_functions.insert(
            position, ReplyRegistration(trigger, NestedChatTarget({"chat_queue": chat_queue, **config}))
        )

    def as_tool(
        self,
        name: str | None = None,
        description: str | None = None,
        *,
        max_rounds: int = 20,
        timeout: float | None = None,
        requires_approval: bool | Callable[..., Any] = False,
        approver: Literal["staff", "customer"] = "staff",
        approval_timeout: float | None = None,
        former_names: Iterable[str] = (),
        audience: Audience | None = None,
    ) -> Tool:
        """Make a tool through which another agent gives this agent a task, and gets the answer back.

        Args:
            name: The tool's name. By default it is "ask_" and this agent's name.
            description: What the other agent's model is told about it.
            max_rounds: The most messages that the task may take.
            timeout: The seconds after which the task is stopped, and the other model is told so.
            requires_approval: Whether a person must approve each task, or a function of `task` that says.
            approver: Who may approve on a server: "staff", or the "customer" too.
            approval_timeout: The seconds after which an approval that nobody has given expires.
            former_names: What the tool was called in chats that are still stored.
            audience: With "customer", a server shows the customer the answer. By default this agent's, or else "staff".

        Raises:
            DefinitionError: An option is not valid.
        """
        options = ToolOptions(
            timeout=timeout,
            requires_approval=requires_approval,
            approver=approver,
            approval_timeout=approval_timeout,
            former_names=former_names,
            audience=audience or self.audience or "staff",
        )
        return delegate_tool(self, name, description, max_rounds, options)

    def get_human_input(self, prompt: str) -> str:
        """Read a person's answer from the console. A subclass can override this, or `a_get_human_input`.

        Args:
            prompt: What they are asked.
        """
        return input(prompt)

    async def a_get_human_input(self, prompt: str) -> str:
        """Ask a person for input, as `get_human_input` does, from async code.

        Args:
            prompt: What they are asked.
        """
        return await asyncio.to_thread(self.get_human_input, prompt)

    def _reply_sources(self, standard: list[Any]) -> list[Any]:
        """Return the sources that are asked for this agent's reply, in order. A subclass may add its own."""
        return standard

    def _twin(self, name: str) -> Self:
        """Copy the agent under another name. The copy's tools can be changed without changing this agent's."""
        twin = copy(self)
        twin.name = name
        twin.former_names = tuple(name.replace(self.name, former, 1) for former in self.former_names)
        twin._tools = dict(self._tools)
        twin._tool_sources = list(self._tool_sources)
        twin._executors = {tool: twin if one is self else one for tool, one in self._executors.items()}
        return twin

    def _guardrails(self, guardrails: Iterable[Guardrail]) -> list[Guardrail]:
        refuse_inside_chat(self, "guardrails")
        listed = _as_list(guardrails)
        for guardrail in listed:
            self._expect(guardrail, isinstance(guardrail, Guardrail), "guardrail", "a Guardrail")
        return listed

    def _refuse_unsupported(self, code_execution_config: object, chat_messages: object) -> None:
        if code_execution_config:
            raise DefinitionError(
                f"{self.name!r} asks for code blocks to be run, which groupchat does not do. "
                "Set code_execution_config=False, and give the agent a tool for the job."
            )
        if chat_messages:
            raise DefinitionError(f"{self.name!r} cannot hold a history. Pass it as the chat's messages=[...].")

    def _expect(self, value: object, fits: bool, what: str, wanted: str) -> None:
        if not fits:
            shown = repr(value) if isinstance(value, str) else type(value).__name__
            raise DefinitionError(f"The {what} of {self.name!r} must be {wanted}, not {shown}.")


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
