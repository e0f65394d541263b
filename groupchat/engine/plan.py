"""A pattern, checked and laid out for one run. Mistakes in a definition are raised here, before any model call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from groupchat._util.text import listing, suggest
from groupchat.agents.agent import AgentBase
from groupchat.agents.guardrails import LLMGuardrail
from groupchat.engine.former_names import new_names
from groupchat.engine.group_plan import GroupPlan, MemberPlan
from groupchat.engine.interfaces import flows, runners
from groupchat.engine.routes import is_immediate
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TransitionTarget
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import ToolOffer
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.patterns.pattern import Pattern
from groupchat.tools.delegate import Delegate
from groupchat.tools.tool import Tool, ToolSource

if TYPE_CHECKING:
    from groupchat.agents.redactor import Redactor


def unchecked_group(pattern: Pattern) -> GroupPlan:
    if not isinstance(pattern, Pattern):
        raise DefinitionError(f"A chat needs a pattern, such as DefaultPattern(...), not {type(pattern).__name__}.")
    return GroupPlan(pattern, flows.of(pattern))


class Plan:
    """Every group that a chat can enter.

    The engine does no I/O, so it only lists the models to check in `unchecked` and the tool sources to open in
    `unopened`. The driver works those lists off.
    """

    def __init__(self, pattern: Pattern, has_deps: bool = True) -> None:
        self._has_deps = has_deps
        self._groups: dict[object, GroupPlan] = {}
        self.agents: dict[int, AgentBase] = {}
        self.unchecked: dict[int, tuple[LLMConfig, str]] = {}
        self.unopened: list[tuple[MemberPlan, ToolSource]] = []
        self._outermost = pattern
        self.root = self.group(pattern)
        self.redactor = _make_redactor(pattern)
        self.new_names = new_names(self.agents.values())

    @property
    def groups(self) -> list[GroupPlan]:
        return list(self._groups.values())

    def group(self, pattern: Pattern) -> GroupPlan:
        return self.derived_group(id(pattern), lambda: pattern)

    def solo_group(self, agent: AgentBase) -> GroupPlan:
        return self.derived_group(("solo", id(agent)), lambda: DialoguePattern(agent))

    def derived_group(self, key: object, make: Callable[[], Pattern]) -> GroupPlan:
        if key not in self._groups:
            # The group is registered before it is checked, since one of its targets may lead back to it.
            group = self._groups[key] = unchecked_group(make())
            self._check_inner(group.pattern)
            manager = group.pattern.manager
            self.agents[id(manager)] = manager
            self._use(manager.llm_config, "The manager")
            group.flow.check(self, group)
            self.declare(group, [group.pattern.group_after_work], "the pattern")
        return self._groups[key]

    def check_members(self, group: GroupPlan) -> None:
        for member in group.members.values():
            agent = self.agents[id(member.agent)] = member.agent
            self._use(agent.llm_config, f"Agent {agent.name!r}")
            for guardrail in (*agent.input_guardrails, *agent.output_guardrails):
                if isinstance(guardrail, LLMGuardrail):
                    self._use(guardrail.llm_config, f"The guardrail {guardrail.name!r}")
            self._add_tools(group, member)
            _check_conditions(member)
            self.declare(group, _targets_of(group, member), repr(agent.name))

    def declare(self, group: GroupPlan, targets: Iterable[TransitionTarget], owner: str) -> None:
        for target in targets:
            for name in target.named_agents():
                if name not in group.members:
                    hint = suggest(name, group.members) or f" Its agents are {listing(group.members)}."
                    raise DefinitionError(
                        f"A handoff of {owner} leads to {name!r}, who is not in the chat.{hint} "
                        "Add that agent to the pattern's agents, or correct the target."
                    )
            if id(target) in group.target_keys:
                continue
            if not is_immediate(target):
                group.key_of(target, owner.strip("'"), declared=True)
            runners.of(target).check(self, group, target, owner)

    def _check_inner(self, pattern: Pattern) -> None:
        outermost = self._outermost
        for option in ("upgrade_context", "guardrails"):
            if any(one not in getattr(outermost, option) for one in getattr(pattern, option)):
                raise DefinitionError(
                    f"The pattern of {pattern.initial_agent.name!r} is inside another, and has {option}= of its own. "
                    "That option holds for a whole chat: give it to the outermost pattern."
                )

    def _add_tools(self, group: GroupPlan, member: MemberPlan) -> None:
        agent = member.agent
        for offered in agent._tools.values():
            executor = _executor(group, agent, offered.name)
            self._add_tool(member, _as_executed(offered, agent, executor), offered._offer, executor)
        for schema in agent.llm_config.tool_schemas if agent.llm_config else ():
            offer = ToolOffer(schema)
            if offer.name in agent._tools:
                continue
            executor = _executor(group, agent, offer.name)
            if executor and offer.name in executor._runs:
                tool = Tool(func_or_tool=executor._runs[offer.name], parameters_json_schema=offer.parameters)
                self._add_tool(member, tool, offer, executor)
            else:
                member.unrun_offers += (offer,)
        self.unopened += [(member, source) for source in agent._tool_sources]

    def _add_tool(self, member: MemberPlan, tool: Tool, offer: ToolOffer, executor: AgentBase | None) -> None:
        if not self._has_deps and tool._signature.requires_deps:
            raise DefinitionError(f"The tool {tool.name!r} of {member.name!r} takes deps. Start the chat with deps=...")
        is_human = executor is not None and executor is not member.agent and executor.human_input_mode == "ALWAYS"
        member.add_tool(tool, offer, approver=executor if is_human else None)
        if isinstance(tool.func, Delegate):
            self.solo_group(tool.func.agent)

    def _use(self, config: LLMConfig | bool, owner: str) -> None:
        if isinstance(config, LLMConfig):
            self.unchecked.setdefault(id(config), (config, owner))


def _make_redactor(pattern: Pattern) -> Redactor | None:
    if not pattern.guardrails:
        return None
    from groupchat.agents.redactor import Redactor

    return Redactor(pattern.guardrails)


def _executor(group: GroupPlan, caller: AgentBase, tool_name: str) -> AgentBase | None:
    """Return the agent that runs a tool. As in AG2, that need not be the agent whose model calls it."""
    named: Any = caller._executors.get(tool_name)
    return named or next((agent for agent in (caller, *group.agents) if tool_name in agent._runs), None)


def _as_executed(offered: Tool, caller: AgentBase, executor: AgentBase | None) -> Tool:
    executed = executor._runs.get(offered.name) if executor and executor is not caller else None
    return offered if executed is None else merge_gates(offered, executed)


def merge_gates(offered: Tool, executed: Tool) -> Tool:
    """Return the executor's tool, with the approval and grounding rules of both the caller and the executor."""
    base, other = (offered, executed) if executed.func == offered.func else (executed, offered)
    gates = _strictest_approval([tool for tool in (offered, executed) if tool.requires_approval])
    if other.grounded:
        gates["grounded"] = [*base.grounded, *other.grounded]
    return Tool(func_or_tool=base, **gates) if gates else base


def _strictest_approval(gated: list[Tool]) -> dict[str, Any]:
    """Combine the approval options of a tool's registrations. If their rules differ, every call needs approval."""
    if not gated:
        return {}
    rule = gated[0].requires_approval
    return {
        "requires_approval": rule if rule == gated[-1].requires_approval else True,
        "approver": "customer" if all(tool.approver == "customer" for tool in gated) else "staff",
        "preview": gated[0].preview or gated[-1].preview,
        "approval_timeout": min((tool.approval_timeout for tool in gated if tool.approval_timeout), default=None),
    }


def _check_conditions(member: MemberPlan) -> None:
    agent = member.agent
    if member.local:
        conditions: list[Any] = [rule.condition for rule in member.local]
        type(conditions[0]).validate_together(conditions)
    if len(member.handoffs) > len(member.local) and not agent.llm_config and not agent._reply_functions:
        raise DefinitionError(
            f"{agent.name!r} has an OnCondition, which a model judges, but no llm_config. "
            "Give it one, or use OnContextCondition."
        )


def _targets_of(group: GroupPlan, member: MemberPlan) -> list[TransitionTarget]:
    """List an agent's targets. Keep this order: it gives each target the key by which stored chats name it."""
    agent = member.agent
    rules: list[Any] = [*member.context_conditions, *member.handoffs.values(), *member.after_works]
    targets = [rule.target for rule in rules]
    if group.flow.follows_handoffs:
        targets += [guardrail.target for guardrail in (*agent.input_guardrails, *agent.output_guardrails)]
        targets += [target for owned in member.tools.values() for target in owned.tool.targets or ()]
    if not member.uses_reply_functions:
        return targets
    return targets + [
        replier.reply for replier in agent._reply_functions if isinstance(replier.reply, TransitionTarget)
    ]
