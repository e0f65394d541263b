"""The start of a turn: the agent's updates, then the handoffs that need no model."""

from __future__ import annotations

from typing import Any

from groupchat.agents.hooks import UpdateSystemMessage
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.requests import check_available, explain_check, find_first_match, with_messages
from groupchat.engine.routes import route_to
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.message import Message
from groupchat.state.phases import Conditions, Draft, Reply, Screen, Send, Update
from groupchat.state.records import Check, Rule


def update(frame: Frame, phase: Update) -> Step[None]:
    """Read or write memory if that is due, and otherwise run the speaker's next `update_agent_state` hook."""
    agent = frame.member.agent
    if frame.group.has_memory:
        from groupchat.engine.steps.memory import recall, remember

        if agent._native_memory and (yield from recall(frame)):
            return
        if agent is frame.group.user and (yield from remember(frame, only_keyed=True)):  # this user may never come back
            return
    hooks = agent.hook_lists["update_agent_state"]
    if phase.hooks_run < len(hooks):
        yield from _run_hook(frame, hooks[phase.hooks_run])
        phase.hooks_run += 1
    if phase.hooks_run >= len(hooks):
        frame.go(Screen() if agent.input_guardrails else Conditions())


def try_conditions(frame: Frame, phase: Conditions) -> Step[None]:
    member = frame.member
    cursor = frame.cursor
    if not (member.context_conditions or member.local):
        frame.go(Reply())
        return
    rule, checks = yield from find_first_match(frame, member.context_conditions, "context")
    semantic = (yield from _try_semantic(frame)) if rule is None and member.local else []
    cursor.checks += checks + semantic
    if best := next((check for check in semantic if check.held), None):
        assert best.tool
        reason = f"{best.condition!r} fits best ({best.score:.2f})"
        _hand_off(frame, member.handoffs[best.tool].target, "semantic_condition", reason)
    elif rule is None:
        frame.go(Reply())
    elif member.name in cursor.visited:
        circle = " -> ".join([*cursor.visited[cursor.visited.index(member.name) :], member.name])
        frame.stop("routing_loop", f"context conditions hand off in a circle: {circle}", resume=Update())
    else:
        cursor.visited.append(member.name)
        _hand_off(frame, rule.target, "context_condition", explain_check(checks[-1]))


def _run_hook(frame: Frame, hook: Any) -> Step[None]:
    agent = frame.member.agent
    if isinstance(hook, UpdateSystemMessage):
        agent.update_system_message((yield from with_messages(frame, hook, "_write")))
    else:
        yield RunCode(hook, (agent, frame.messages_for(agent)))


def _hand_off(frame: Frame, target: TransitionTarget, rule: Rule, reason: str) -> None:
    note = Message("assistant", f"[Handing off to {target.display_name()}]", frame.member.name, transit=True)
    frame.go(Send(Draft(note, then=route_to(frame, target, rule, reason))))


def _try_semantic(frame: Frame) -> Step[list[Check]]:
    """Try the handoff conditions that need no model, and return a check for each. At most one holds."""
    member = frame.member
    index = _unanswered_user_message(frame)
    if index is None:
        return []
    rules = {name: rule for name, rule in member.handoffs.items() if rule in member.local}
    tried = []
    for name, rule in rules.items():
        tried.append({"tool": name, **(yield from check_available(frame, rule, "semantic"))})
    available = [fields["available"] for fields in tried]
    if not any(available):
        return [Check(**fields) for fields in tried]
    conditions: list[Any] = [rule.condition for rule in rules.values()]
    labels = [repr(rule.target) for rule in rules.values()]
    choose = type(conditions[0]).choose
    choice = yield RunCode(choose, (conditions, available, frame.log[index].text), {"targets": labels})
    checks = [
        Check(**fields, score=float(score), held=position == choice.index if fields["available"] else None)
        for position, (fields, score) in enumerate(zip(tried, choice.scores, strict=True))
    ]
    if any(check.held for check in checks):
        frame.cursor.routed_message = index
    return checks


def _unanswered_user_message(frame: Frame) -> int | None:
    """Return the index of the user's latest message, if it still needs routing.

    It does not if it has been routed or withheld, or if the speaker has spoken since.
    """
    name = frame.member.name
    for index in range(len(frame.log) - 1, frame.cursor.routed_message, -1):
        message = frame.log[index]
        if message.name == name:
            return None
        if message.role == "user" and message.audience is None:
            return index if message.text.strip() and index not in frame.withheld_from(name) else None
    return None
