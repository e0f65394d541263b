"""The base `Pattern`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from groupchat._util.generics import NeededDeps, Subscriptable
from groupchat._util.overrides import builtin
from groupchat._util.text import refuse_unknown
from groupchat.agents.agent import AgentBase
from groupchat.callbacks.chat_view import ChatView
from groupchat.callbacks.run_context import RunContext
from groupchat.context.typed import ContextLike, class_of, variables_in
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.errors import DefinitionError
from groupchat.expressions import ContextExpression
from groupchat.handoffs.conditions import ContextCondition, StringContextCondition, as_context_condition
from groupchat.handoffs.nested import SummaryMethod, check_summary
from groupchat.handoffs.part import Callback
from groupchat.handoffs.targets import TargetLike, TerminateTarget, as_target
from groupchat.messages.message import MessageDict

if TYPE_CHECKING:
    from groupchat.agents.redaction import RedactionGuardrail
    from groupchat.callbacks.hints import NoOptions

ContextUpgrade: TypeAlias = Callable[[dict[str, Any]], Any]
"""A function that changes a stored chat's variables, or returns new ones, for a later version."""
StopCondition: TypeAlias = ContextCondition | ContextExpression | str | Callable[[RunContext[Any, Any]], object]
"""When a chat ends: a variable's name, an expression, or `function(run)` of the `RunContext`."""
_MANAGER_OPTIONS = ("name", "llm_config", "system_message", "is_termination_msg", "description", "silent", "history")


class WholeChatOptions(TypedDict, total=False):
    """The keywords that every pattern takes. `DefaultPattern` says what each means."""

    guardrails: Iterable[RedactionGuardrail] | RedactionGuardrail
    upgrade_context: Iterable[ContextUpgrade] | ContextUpgrade
    stop_when: StopCondition | None


class PatternOptions(WholeChatOptions, total=False):
    """The keywords that patterns pass on to `Pattern`. `DefaultPattern` says what each means."""

    summary_args: Mapping[str, Any] | None


@builtin
class Pattern(Subscriptable[NeededDeps]):
    """The agents of a chat, and the rule for who speaks when no handoff applies. One serves any number of chats.

    To route in your own way, subclass it and override `next_speaker`.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: The manager's "llm_config", "system_message", "name", "history" and "is_termination_msg",
            which is tried on every message.
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        group_after_work: Where the chat goes after a reply that no handoff routes. By default it ends.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        summary_args: A "summary_prompt" for the reflection, or what the function is given.
        guardrails: What is redacted throughout the chat.
        upgrade_context: Functions that upgrade a stored chat's variables, oldest first, like a database's migrations.
            When a chat resumes, only those that were added since it last ran are called.
        stop_when: An expression over the context, or `function(run)` of the `RunContext`. It is tried after each turn,
            and the chat ends when it holds.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        initial_agent: AgentBase[NeededDeps],
        agents: Iterable[AgentBase[NeededDeps]],
        user_agent: AgentBase | None = None,
        group_manager_args: Mapping[str, Any] | None = None,
        context_variables: ContextLike | None = None,
        group_after_work: TargetLike | None = None,
        exclude_transit_message: bool = True,
        summary_method: SummaryMethod = "last_msg",
        *,
        summary_args: Mapping[str, Any] | None = None,
        guardrails: Iterable[RedactionGuardrail] | RedactionGuardrail = (),
        upgrade_context: Iterable[ContextUpgrade] | ContextUpgrade = (),
        stop_when: StopCondition | None = None,
        **unknown: Unpack[NoOptions],
    ) -> None:
        kind = type(self).__name__
        if unknown:
            code = Pattern.__init__.__code__
            refuse_unknown(unknown, code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount], kind)
        if not isinstance(agents, Iterable):
            raise DefinitionError(f"agents= of {kind} is a list of agents, not {type(agents).__name__}.")
        check_summary(summary_method, summary_args, kind)
        self.initial_agent: AgentBase = initial_agent
        self.agents: list[AgentBase] = list(agents)
        self.user_agent = user_agent
        self.group_manager_args = dict(group_manager_args or {})
        self.manager = _manager(self.group_manager_args, initial_agent)
        self.context_variables = context_variables
        self.group_after_work = as_target(group_after_work or TerminateTarget(), f"group_after_work of {kind}")
        self.exclude_transit_message = exclude_transit_message
        self.summary_method = summary_method
        self.summary_args = dict(summary_args or {})
        self.seed: int | None = None
        self.guardrails = list(guardrails) if isinstance(guardrails, Iterable) else [guardrails]
        self.upgrade_context = list(upgrade_context) if isinstance(upgrade_context, Iterable) else [upgrade_context]
        self.stop_when = _stop_condition(stop_when, kind)
        if not all(map(_is_redaction, self.guardrails)):
            raise DefinitionError(f"guardrails= of {kind} takes RedactionGuardrail(...). Register others on an agent.")
        if not all(map(callable, self.upgrade_context)):
            raise DefinitionError(f"upgrade_context= of {kind} is a function of the variables, or a list of them.")

    @property
    def context_variables(self) -> ContextVariables | None:
        """Return the context, which each chat that is not given its own changes in place.

        With None, each chat gets a fresh one.

        A model or a dataclass is only the start of each chat's own, and is read here as its fields.
        """
        return self._context_variables

    @context_variables.setter
    def context_variables(self, given: ContextLike | None) -> None:
        values = None if given is None else variables_in(given)
        self._context_class = class_of(given)
        self._context_variables = None if values is None else ContextVariables.over(values)
        self._default_context: dict[str, Any] = snapshot(dict(values or {}))  # as it was before any chat changed it

    @property
    def speakers(self) -> list[AgentBase]:
        """Return everyone who can speak, with the user last."""
        others = [agent for agent in self.agents if agent is not self.user_agent]
        return [*others, self.user_agent] if self.user_agent else others

    @property
    def termination_test(self) -> Callable[[MessageDict], Any] | None:
        """Return the test that is tried on every message. The chat ends on a message that it accepts."""
        return self.manager.is_termination_msg

    def first_speaker(self, chat: ChatView) -> TargetLike | None:
        """Choose who answers the opening. By default, that is the initial agent.

        Args:
            chat: The running chat.
        """
        return self.initial_agent

    def next_speaker(self, chat: ChatView) -> TargetLike | None:
        """Choose who follows an agent's text reply, when none of its after-works holds. None ends the chat.

        Args:
            chat: The running chat.
        """
        return self.group_after_work

    def next_speaker_after_user(self, chat: ChatView) -> TargetLike | None:
        """Choose who follows the user, when none of the user's after-works holds. By default, that is the last agent.

        Args:
            chat: The running chat.
        """
        return chat.last_agent or self.next_speaker(chat)

    def _repr_svg_(self) -> str:
        """Draw the pattern, for a notebook to show."""
        graph: Callable[..., str] = resolve_name("groupchat.analysis.graph:graph")  # it stands in a higher layer
        return graph(self, format="svg")

    @classmethod
    def create_default(
        cls,
        initial_agent: AgentBase[NeededDeps],
        agents: Iterable[AgentBase[NeededDeps]],
        user_agent: AgentBase | None = None,
        group_manager_args: Mapping[str, Any] | None = None,
        context_variables: ContextLike | None = None,
        group_after_work: TargetLike | None = None,
        exclude_transit_message: bool = True,
        summary_method: SummaryMethod = "last_msg",
        **options: Unpack[PatternOptions],
    ) -> Pattern[NeededDeps]:
        """Make a `DefaultPattern`.

        Args:
            initial_agent: Who speaks first.
            agents: Everyone in the chat but the user.
            user_agent: The agent that stands for the person, if the chat can turn to them.
            group_manager_args: The manager's "llm_config", "system_message", "name", "history" and
                "is_termination_msg", which is tried on every message.
            context_variables: The context of each chat that is not given its own. A mapping is changed in place.
            group_after_work: Where the chat goes after a reply that no handoff routes. By default it ends.
            exclude_transit_message: Keep the calls and notes of handoffs from the models.
            summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
            **options: `summary_args`, `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.
        """
        return DefaultPattern(
            initial_agent,
            agents,
            user_agent,
            group_manager_args,
            context_variables,
            group_after_work,
            exclude_transit_message,
            summary_method,
            **options,
        )


class DefaultPattern(Pattern[NeededDeps]):
    """A group in which the handoffs do all the routing. One serves any number of chats.

    `DefaultPattern[Shop](...)` has type checkers make sure that its chats get a `Shop` as `deps=`.

    Args:
        initial_agent: Who speaks first.
        agents: Everyone in the chat but the user.
        user_agent: The agent that stands for the person, if the chat can turn to them.
        group_manager_args: The manager's "llm_config", "system_message", "name", "history" and "is_termination_msg",
            which is tried on every message.
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        group_after_work: Where the chat goes after a reply that no handoff routes. By default it ends.
        exclude_transit_message: Keep the calls and notes of handoffs from the models.
        summary_method: How `result.summary` is made: "last_msg", "reflection_with_llm", a function, or None.
        summary_args: A "summary_prompt" for the reflection, or what the function is given.
        guardrails: What is redacted throughout the chat.
        upgrade_context: Functions that upgrade a stored chat's variables, oldest first, like a database's migrations.
            When a chat resumes, only those that were added since it last ran are called.
        stop_when: An expression over the context, or `function(run)` of the `RunContext`. It is tried after each turn,
            and the chat ends when it holds.

    Raises:
        DefinitionError: An option is unknown or not valid.

    Example:
        >>> from groupchat import ConversableAgent, DefaultPattern, RevertToUserTarget, UserProxyAgent
        >>> desk = ConversableAgent("desk")
        >>> DefaultPattern(desk, [desk], UserProxyAgent("you"), group_after_work=RevertToUserTarget()).speakers
        [ConversableAgent('desk'), UserProxyAgent('you')]
    """


def _stop_condition(given: object, kind: str) -> ContextCondition | None:
    try:
        condition = as_context_condition(given)
        if isinstance(condition, Callback):
            inspect.signature(condition.function).bind(None)
    except (DefinitionError, TypeError):
        raise DefinitionError(
            f"stop_when= of {kind} is an expression, such as '${{approved}}', or a function that takes the RunContext."
        ) from None
    if isinstance(condition, StringContextCondition) and not re.fullmatch(r"[\w.-]+", condition.variable_name):
        raise DefinitionError(f"stop_when={given!r} names no variable. Write one as in '${{score}} > 8'.")
    return condition


def _is_redaction(guardrail: object) -> bool:
    from groupchat.agents.redaction import RedactionGuardrail

    return isinstance(guardrail, RedactionGuardrail)


def _manager(options: dict[str, Any], member: object) -> AgentBase:
    """Build the pattern's manager.

    Its class goes with that of `member`, because callbacks are given the manager and expect it to have the same methods
    as their own agents.
    """
    options = dict(options)
    if options.get("human_input_mode") == "NEVER":
        del options["human_input_mode"]
    if not options.get("code_execution_config"):
        options.pop("code_execution_config", None)
    refuse_unknown(options, _MANAGER_OPTIONS, "group_manager_args")
    kind: type[AgentBase] = resolve_name(getattr(member, "_manager_class", AgentBase._manager_class))
    return kind(**{"name": "chat_manager", "system_message": "", "human_input_mode": "NEVER", **options})
