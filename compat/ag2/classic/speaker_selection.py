"""Who speaks next in a `GroupChat`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from compat.ag2.classic import host_calls
from compat.ag2.classic.messaging import call_override_or, override_of
from compat.ag2.errors import NoEligibleSpeakerError
from groupchat import RoutingError
from groupchat._util.overrides import overridden
from groupchat.messages.message import text_of
from groupchat.runtime import threads

METHODS = ("auto", "manual", "random", "round_robin")
_MANUAL_TRIES = 3


class Selection(NamedTuple):
    """Either the next speaker, or None with the candidates and the messages from which a model is to pick."""

    speaker: Any
    candidates: list[Any]
    messages: list[dict[str, Any]] | None


async def select_next_speaker(group: Any, last: Any, manager: Any, is_async: bool) -> Any:
    """Select the next speaker, through the program's override of `select_speaker` if there is one."""
    if own := override_of(group, "select_speaker", is_async):
        speaker = await threads.call(own, (last, manager))
    else:
        speaker = await select(group, last, manager, is_async)
    if not hasattr(speaker, "_histories"):
        raise RoutingError(f"select_speaker must return one of compat's agents, not {speaker!r:.60}.")
    return speaker


async def select(group: Any, last: Any, manager: Any, is_async: bool) -> Any:
    speaker, candidates, messages = await call_override_or(prepare_selection, group, "_prepare_and_select_agents", last)
    if speaker is not None:
        return speaker
    if own := overridden(group, "a_auto_select_speaker" if is_async else "_auto_select_speaker"):
        return await threads.call(own, (last, manager, messages, candidates))
    return await select_by_model(group, last, manager, messages, candidates)


async def select_by_model(group: Any, last: Any, manager: Any, messages: Any, candidates: list[Any] | None) -> Any:
    candidates = candidates or group.agents
    messages = list(messages or group.messages)
    if transforms := group.select_speaker_transform_messages:
        for transform in transforms._transforms:
            messages = transform.apply_transform(messages)
    instruction = group._own_instruction(candidates)
    return await host_calls.pick_speaker(manager, last, instruction, messages, candidates)


async def prepare_selection(group: Any, last: Any) -> Selection:
    """Apply the group's selection method as far as that needs no model."""
    method = group.speaker_selection_method
    if callable(method):
        method = await threads.call(method, (last, group))
        if method is None:
            raise NoEligibleSpeakerError("the speaker selection function returned None")
        if method in group.agents:
            return Selection(method, group.agents, None)
    if not isinstance(method, str) or method.lower() not in METHODS:
        raise RoutingError(
            f"speaker_selection_method gave {method!r}. Return an agent of the group, None or one of {METHODS}."
        )
    candidates = allowed_speakers(group, last, _executors(group))
    if len(candidates) == 1:
        return Selection(candidates[0], candidates, None)
    match method.lower():
        case "round_robin":
            return Selection(group.next_agent(last, candidates), candidates, None)
        case "random":
            return Selection(group.random_select_speaker(candidates), candidates, None)
        case "manual":
            picked = await call_override_or(select_by_person, group, "manual_select_speaker", candidates)
            return Selection(picked or group.next_agent(last, candidates), candidates, None)
    return Selection(None, candidates, list(group.messages))


def allowed_speakers(group: Any, last: Any, executors: Sequence[Any] = ()) -> list[Any]:
    """Return the agents who may follow `last`. If a tool call waits, `executors` holds those who can run it."""
    if len(executors) == 1 and group.allowed_or_disallowed_speaker_transitions is None:
        return list(executors)  # even if it has just spoken, or the call would go unanswered
    agents = list(executors) or list(group.agents)
    repeat = group.allow_repeat_speaker
    may_repeat = last in repeat if isinstance(repeat, list | tuple) else repeat is not False
    if not may_repeat:
        agents = [agent for agent in agents if agent is not last] or agents
    graph = group.allowed_speaker_transitions_dict
    if last not in group.agents:
        return agents
    if last not in graph and group.allowed_or_disallowed_speaker_transitions is not None:
        raise NoEligibleSpeakerError(f"the speaker transitions let nobody follow {last.name}")
    allowed = [agent for agent in agents if agent in graph.get(last, agents)]
    if not allowed and executors:
        raise NoEligibleSpeakerError(f"the speaker transitions let nobody who can run the call follow {last.name}")
    return allowed or agents


def _executors(group: Any) -> list[Any]:
    """Return the agents who can run the calls in the last message. The list is empty if it has no calls."""
    last = group.messages[-1] if group.messages and group.func_call_filter else {}
    calls = [call["function"] for call in last.get("tool_calls") or ()]
    if last.get("function_call"):
        calls.append(last["function_call"])
    names = [call["name"] for call in calls]
    if not names:
        return []
    able = [agent for agent in group.agents if agent.can_execute_function(names)]
    able = able or [agent for agent in group.agents if agent.function_map]
    if not able:
        raise RoutingError(f"No agent of the group can run {', '.join(names)}. Register it for execution with one.")
    return able


async def select_by_person(group: Any, candidates: list[Any]) -> Any:
    """Ask a person for the next speaker. Return None if they pick nobody."""
    listed = "".join(f"{number}: {agent.name}\n" for number, agent in enumerate(candidates, 1))
    by_number = {str(number): agent for number, agent in enumerate(candidates, 1)}
    for _ in range(_MANUAL_TRIES):
        answer = await host_calls.ask_person(group._manager, f"{listed}Who speaks next? Give a number, or nothing: ")
        said = text_of(answer).strip()
        if said in ("", "q", "exit") or said in by_number:
            return by_number.get(said)
    return None
