"""A pattern as it is laid out for one run: a `GroupPlan`, and a `MemberPlan` for each of its agents."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain, count
from operator import attrgetter
from typing import TYPE_CHECKING

from groupchat._util.structs import Struct
from groupchat._util.text import wire_name
from groupchat.agents.agent import AgentBase
from groupchat.errors import DefinitionError
from groupchat.handoffs.conditions import LocalCondition
from groupchat.handoffs.handoffs import Handoffs, OnCondition
from groupchat.handoffs.targets import TransitionTarget
from groupchat.models.config import LLMConfig
from groupchat.models.prompt import ToolOffer
from groupchat.patterns.pattern import Pattern
from groupchat.tools.tool import Tool, ToolSource

if TYPE_CHECKING:
    from groupchat.engine.interfaces import Flow

_NO_HANDOFFS = Handoffs()
_offer_of = attrgetter("offer")
_LONGEST_HANDOFF_STEM = 58  # leaves room for a number in a name of 64


class OwnedTool(Struct):
    tool: Tool
    offer: ToolOffer
    approver: AgentBase | None = None  # a human executor, who is asked about every call


class MemberPlan:
    """One agent's part in one group."""

    def __init__(self, agent: AgentBase, follows_handoffs: bool) -> None:
        rules = agent.handoffs if follows_handoffs else _NO_HANDOFFS
        self.agent = agent
        self.name = agent.name
        self.uses_reply_functions = True  # False where an outside scheduler writes its replies
        self.context_conditions = tuple(rules.context_conditions)
        self.after_works = tuple(rules.after_works)
        self.tools: dict[str, OwnedTool] = {}
        self.unrun_offers: tuple[ToolOffer, ...] = ()  # schemas from the config that no function answers
        self.handoffs: dict[str, OnCondition] = {}
        self._former_calls: dict[str, str] = {}  # today's name for each that a stored call may have
        for number, rule in enumerate(rules.llm_conditions, 1):
            name = rule.llm_function_name or _handoff_name(rule.target.normalized_name(), number)
            self.handoffs[self._claim(name)] = rule
        self.local = tuple(rule for rule in self.handoffs.values() if isinstance(rule.condition, LocalCondition))

    @property
    def tool_offers(self) -> list[ToolOffer]:
        return [*map(_offer_of, self.tools.values()), *self.unrun_offers]

    @property
    def prepares_turn(self) -> bool:
        """Tell whether any hook, guardrail or condition comes before this agent's reply."""
        agent = self.agent
        return bool(
            self.context_conditions or self.local or agent.input_guardrails or agent.hook_lists["update_agent_state"]
        )

    def add_tool(self, tool: Tool, offer: ToolOffer | None = None, approver: AgentBase | None = None) -> None:
        tool._check()
        self.tools[self._claim(tool.name)] = OwnedTool(tool, offer or tool._offer, approver)
        for former in map(wire_name, tool.former_names):
            if self._former_calls.setdefault(former, wire_name(tool.name)) != wire_name(tool.name):
                raise DefinitionError(f"{self.name!r} has two tools with the former name {former!r}. Give it to one.")

    def note_former_names(self, agent: AgentBase) -> None:
        """Note the names that the handoffs to `agent` had before it was renamed, since stored calls use them."""
        for number, (name, rule) in enumerate(self.handoffs.items(), 1):
            if rule.target.named_agents() == (agent.name,):
                self._former_calls |= {_handoff_name(one.replace(" ", "_"), number): name for one in agent.former_names}

    def current_name(self, called: str) -> str:
        """Return the current name of the tool or handoff that a stored call names.

        The call itself is not renamed, because its idempotency key is computed from its name.
        """
        return self._former_calls[called] if called in self._former_calls and not self._is_taken(called) else called

    def add_from_source(self, tool: Tool, source: ToolSource) -> None:
        """Add a tool from a tool source. If its name is taken, prefix the source's name, and then add a number."""
        prefixed = f"{source.name}_{tool.name}"
        options = chain([tool.name, prefixed], (f"{prefixed}_{number}" for number in count(2)))
        name = next(one for one in options if not self._is_taken(wire_name(one)))
        self.add_tool(tool if name == tool.name else Tool(func_or_tool=tool, name=name))

    def replace_tools(self, tools: Iterable[Tool]) -> None:
        self.tools = {}
        for tool in tools:
            self.add_tool(tool)

    def _is_taken(self, name: str) -> bool:
        return name in self.tools or name in self.handoffs

    def _claim(self, name: str) -> str:
        safe = wire_name(name)
        if self._is_taken(safe):
            raise DefinitionError(f"{self.name!r} has two tools or handoffs that are offered as {safe!r}. Rename one.")
        return safe


class GroupPlan:
    """One pattern's part in a plan."""

    def __init__(self, pattern: Pattern, flow: Flow) -> None:
        self.pattern = pattern
        self.flow = flow
        self.agents = _check_agents(pattern)
        self.user = pattern.user_agent
        self.members = {agent.name: MemberPlan(agent, flow.follows_handoffs) for agent in self.agents}
        for renamed in (agent for agent in self.agents if agent.former_names):
            for member in self.members.values():
                member.note_former_names(renamed)
        self.has_memory = any(agent._native_memory for agent in self.agents)
        self.opener = self._name_of_opener()
        self.targets: dict[str, TransitionTarget] = {}  # those that a state may have to name
        self.target_keys: dict[int, str] = {}

    @property
    def hides_handoffs(self) -> bool:
        return self.pattern.exclude_transit_message

    def can_call(self, name: str | None) -> bool:
        """Tell whether this member is offered any tool or handoff."""
        member = self.members.get(name or "")
        return bool(member and (member.tools or member.handoffs))

    def is_obvious(self, speaker: str | None) -> bool:
        """Tell whether this speaker's messages can be shown to a model without the speaker's name in front."""
        return speaker in (None, self.opener) or (not self.flow.names_speakers and speaker in self.members)

    def config_for(self, *preferred: AgentBase | None) -> LLMConfig | None:
        """Return the model config for work that is no agent's turn, such as picking a speaker.

        It is the first one found among the `preferred` agents, the manager and the members.
        """
        agents = (*preferred, self.pattern.manager, *self.agents)
        return next((agent.llm_config for agent in agents if agent and agent.llm_config), None)

    def key_of(self, target: TransitionTarget, owner: str, declared: bool = False) -> str:
        """Return the key by which the state refers to a target.

        A `declared` target has the same key in every process. The key of a target that user code has only returned is
        not valid after a resume.
        """
        if id(target) not in self.target_keys:
            stem = f"{'' if declared else 'returned:'}{owner}/{target.normalized_name()}"
            key = next(key for number in count(1) if (key := f"{stem}/{number}") not in self.targets)
            self.targets[key] = target
            self.target_keys[id(target)] = key
        return self.target_keys[id(target)]

    def _name_of_opener(self) -> str:
        if self.user:
            return self.user.name
        return "_User" if "User" in self.members else "User"


def _handoff_name(target_name: str, number: int) -> str:
    return f"{wire_name(f'transfer_to_{target_name}', _LONGEST_HANDOFF_STEM)}_{number}"


def _check_agents(pattern: Pattern) -> list[AgentBase]:
    kind = type(pattern).__name__
    for agent in (pattern.initial_agent, *pattern.speakers):
        if not isinstance(agent, AgentBase):
            raise DefinitionError(f"{kind} takes agents, such as ConversableAgent(...), not {type(agent).__name__}.")
    by_name: dict[str, AgentBase] = {}
    for agent in pattern.speakers:
        if by_name.setdefault(agent.name, agent) is not agent:
            raise DefinitionError(f"{kind} has two agents called {agent.name!r}. Give each its own name.")
    if by_name.get(pattern.initial_agent.name) is not pattern.initial_agent:
        raise DefinitionError(f"The initial agent {pattern.initial_agent.name!r} is not in agents=[...]. Add it.")
    return list(by_name.values())
