"""`GroupChat`: who is in a group, who may follow whom, and what has been said."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compat.ag2.classic import speaker_selection
from compat.ag2.classic.histories import chat_local
from compat.ag2.coding.blocks import content_str
from compat.ag2.errors import AgentNameConflictError, UndefinedNextAgentError
from compat.ag2.missing import warn_of_uncalled
from compat.ag2.options import model_options
from compat.notices import warn_ignored
from groupchat import DefinitionError
from groupchat._util.overrides import builtin
from groupchat.api.host import is_in_native_chat, wait

_ROLES = "You run a group conversation. Its participants are:\n{roles}"
_QUESTION = "Who should speak next? Pick one of {agentlist}, and give the name alone."
# Options with no effect, since the model picks from a closed list of names. Any value but the one here is warned of.
IDLE_OPTIONS = {
    "max_retries_for_selecting_speaker": 2,
    "enable_clear_history": False,
    "select_speaker_auto_multiple_template": None,
    "select_speaker_auto_none_template": None,
    "select_speaker_auto_verbose": False,
    "role_for_select_speaker_messages": "system",
}


@builtin
@dataclass(eq=False, repr=False)
class GroupChat:
    """The agents, messages and selection rules of a group, which a `GroupChatManager` runs.

    Programs subclass it as a dataclass, so the fields are in AG2's order.
    """

    DEFAULT_INTRO_MSG = "These are the participants in this conversation:"

    agents: list[Any]
    messages: list[dict[str, Any]] = field(default_factory=list)
    max_round: int = 10
    admin_name: str = "Admin"
    func_call_filter: bool = True
    speaker_selection_method: str | Callable[..., Any] = "auto"
    max_retries_for_selecting_speaker: int = 2
    allow_repeat_speaker: bool | Sequence[Any] | None = None
    allowed_or_disallowed_speaker_transitions: Mapping[Any, Sequence[Any]] | None = None
    speaker_transitions_type: str | None = None
    enable_clear_history: bool = False
    send_introductions: bool = False
    select_speaker_message_template: str | None = _ROLES
    select_speaker_prompt_template: str | None = _QUESTION
    select_speaker_auto_multiple_template: str | None = None
    select_speaker_auto_none_template: str | None = None
    select_speaker_transform_messages: Any = None
    select_speaker_auto_verbose: bool | None = False
    select_speaker_auto_model_client_cls: Any = None
    select_speaker_auto_llm_config: Any = None
    role_for_select_speaker_messages: str | None = "system"
    eligibility_policies: Sequence[Any] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        warn_of_uncalled(cls)

    def __post_init__(self) -> None:
        if not isinstance(self.agents, list):
            self.agents = list(self.agents)
        self.speaker_transitions_type = self.speaker_transitions_type and self.speaker_transitions_type.lower()
        self.select_speaker_auto_llm_config = model_options(self.select_speaker_auto_llm_config)
        for name, harmless in IDLE_OPTIONS.items():
            if getattr(self, name) not in (harmless, None):
                warn_ignored(f"GroupChat's {name}")
        if self.admin_name in self.agent_names:
            warn_ignored("GroupChat's admin_name, which hands Ctrl-C to that agent,")
        self._check()
        self.allowed_speaker_transitions_dict = self._transitions()

    @property
    def agent_names(self) -> list[str]:
        return [agent.name for agent in self.agents]

    def reset(self) -> None:
        self.messages.clear()

    def append(self, message: dict[str, Any], speaker: Any) -> None:
        if message.get("role") != "function":
            message["name"] = speaker.name
        if not isinstance(message.get("content"), str | list):
            message["content"] = str(message.get("content") or "")
        self.messages.append(message)

    def nested_agents(self) -> list[Any]:
        """Return the agents, followed by the members of any group whose manager is among them."""
        inner = [agent.groupchat.nested_agents() for agent in self.agents if hasattr(agent, "groupchat")]
        return [*self.agents, *(agent for agents in inner for agent in agents)]

    def agent_by_name(self, name: str, recursive: bool = False, raise_on_name_conflict: bool = False) -> Any:
        found = [agent for agent in (self.nested_agents() if recursive else self.agents) if agent.name == name]
        if raise_on_name_conflict and len(found) > 1:
            raise AgentNameConflictError(f"More than one agent is called {name!r}.")
        return found[0] if found else None

    def next_agent(self, agent: Any, agents: Sequence[Any] | None = None) -> Any:
        """Return the first of `agents` that comes after `agent` in the group's order."""
        start = self.agent_names.index(agent.name) + 1 if agent and agent.name in self.agent_names else 0
        allowed = self.agents if agents is None else agents
        if not allowed or any(one not in self.agents for one in allowed):
            raise UndefinedNextAgentError("next_agent takes agents of this group, and at least one.")
        return next(one for one in self.agents[start:] + self.agents[:start] if one in allowed)

    def select_speaker(self, last_speaker: Any, selector: Any) -> Any:
        return wait(speaker_selection.select, self, last_speaker, selector, False)

    async def a_select_speaker(self, last_speaker: Any, selector: Any) -> Any:
        return await speaker_selection.select(self, last_speaker, selector, True)

    def _auto_select_speaker(self, last_speaker: Any, selector: Any, messages: Any, agents: list[Any] | None) -> Any:
        return wait(speaker_selection.select_by_model, self, last_speaker, selector, messages, agents)

    async def a_auto_select_speaker(
        self, last_speaker: Any, selector: Any, messages: Any, agents: list[Any] | None
    ) -> Any:
        return await speaker_selection.select_by_model(self, last_speaker, selector, messages, agents)

    def manual_select_speaker(self, agents: list[Any] | None = None) -> Any:
        return wait(speaker_selection.select_by_person, self, agents or self.agents)

    def random_select_speaker(self, agents: list[Any] | None = None) -> Any:
        return random.choice(agents or self.agents)

    def select_speaker_msg(self, agents: list[Any] | None = None) -> str:
        return self._filled(self.select_speaker_message_template or _ROLES, agents)

    def select_speaker_prompt(self, agents: list[Any] | None = None) -> str | None:
        template = self.select_speaker_prompt_template
        return self._filled(template, agents) if template else None

    def introductions_msg(self, agents: list[Any] | None = None) -> str:
        return f"{self.DEFAULT_INTRO_MSG}\n\n{self._participant_roles(agents)}"

    def _prepare_and_select_agents(self, last_speaker: Any) -> speaker_selection.Selection:
        return wait(speaker_selection.prepare_selection, self, last_speaker)

    def _mentioned_agents(self, message_content: Any, agents: list[Any] | None = None) -> dict[str, int]:
        """Count how often a text names each agent, for a program's own selection."""
        text = content_str(message_content["content"] if isinstance(message_content, dict) else message_content)
        spellings = {
            one.name: r"(?:_| |\\_)".join(map(re.escape, one.name.split("_"))) for one in agents or self.agents
        }
        counts = {name: len(re.findall(rf"(?<!\w){spelling}(?!\w)", text)) for name, spelling in spellings.items()}
        return {name: count for name, count in counts.items() if count}

    def _participant_roles(self, agents: list[Any] | None = None) -> str:
        return "\n".join(f"{agent.name}: {agent.description}".strip() for agent in agents or self.agents)

    def _own_instruction(self, candidates: list[Any]) -> str | None:
        """Return the program's prompt for the selecting model, or None if it has kept the default templates."""
        parts = [self.select_speaker_msg(candidates), self.select_speaker_prompt(candidates)]
        standard = [self._filled(_ROLES, candidates), self._filled(_QUESTION, candidates)]
        if parts == standard:
            return None
        return "\n\n".join(part for part in parts if part and part != standard[0]) or None

    def _filled(self, template: str, agents: list[Any] | None) -> str:
        names = [agent.name for agent in agents or self.agents]
        return template.replace("{agentlist}", str(names)).replace("{roles}", self._participant_roles(agents))

    def _transitions(self) -> Mapping[Any, Sequence[Any]]:
        graph = self.allowed_or_disallowed_speaker_transitions
        if graph is not None and self.speaker_transitions_type == "allowed":
            return graph
        if graph is None:
            repeat = self.allow_repeat_speaker
            may_repeat = repeat if isinstance(repeat, Sequence) else self.agents * (repeat is not False)
            graph = {agent: [agent] for agent in self.agents if agent not in may_repeat}
        return {agent: [one for one in self.agents if one not in graph.get(agent, ())] for agent in self.agents}

    def _check(self) -> None:
        graph = self.allowed_or_disallowed_speaker_transitions
        if self.eligibility_policies:
            raise DefinitionError("eligibility_policies is not supported. Use a speaker_selection_method function.")
        if graph is None:
            return
        if self.speaker_transitions_type not in ("allowed", "disallowed") or self.allow_repeat_speaker is not None:
            raise DefinitionError(
                "Transitions need speaker_transitions_type='allowed' or 'disallowed', and no allow_repeat_speaker."
            )
        for agent in [*graph, *(one for targets in graph.values() for one in targets)]:
            if agent not in self.agents:
                raise DefinitionError(f"The speaker transitions name {agent!r}, who is not in the GroupChat's agents.")


def _get_messages(group: Any) -> list[dict[str, Any]]:
    """Return the messages of the group's running chat, or else of its latest chat."""
    manager = getattr(group, "_manager", None)
    if manager and is_in_native_chat(manager):
        shown: list[dict[str, Any]] = manager.chat_messages_for_summary()
        return shown
    found: list[dict[str, Any]] = (chat_local.get() or {}).get(id(group), group._messages)
    return found


def _set_messages(group: Any, messages: list[dict[str, Any]] | None) -> None:
    group._messages = [] if messages is None else messages
    if (own := chat_local.get()) is not None:
        own[id(group)] = group._messages


# Set here, or the dataclass would take the property for the field's default.
GroupChat.messages = property(_get_messages, _set_messages)  # type: ignore[assignment]
