"""A model or a person picks the next speaker."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from groupchat._util.text import listing, suggest
from groupchat.agents.history import History, tokens_in
from groupchat.engine.effects import RequestFingerprint, Step, method, run
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.history.shared_view import withheld_from_any
from groupchat.engine.history.window import SHORTEST_RESULT, find_policy_start
from groupchat.engine.interfaces import Planner
from groupchat.engine.replies.repair import unfenced
from groupchat.engine.requests import PLAIN_TEXT, ask_model, ask_person, json_overrides, object_of, with_messages
from groupchat.engine.routes import after
from groupchat.engine.targets.computed import ResolveRunner
from groupchat.engine.views import Viewer, as_turns
from groupchat.errors import ContextLengthError, DefinitionError, ModelError, RoutingError
from groupchat.handoffs.part import Callback
from groupchat.handoffs.selection import AGENT_LIST, GroupManagerSelectionMessage
from groupchat.handoffs.targets import GroupManagerTarget, TransitionTarget
from groupchat.models.calls import ModelReply, request_for
from groupchat.models.prompt import Entry, Prompt, ToolOffer
from groupchat.state.phases import Follow
from groupchat.state.records import Question

ATTEMPTS = 3
# Each try asks in a plainer way than the last.
_BY_SCHEMA = 0
_BY_FORCED_TOOL = 1
_BY_TEXT = 2
_ROLE = "You run a group conversation, and pick who speaks next. The participants are:"
_INSTRUCTION = f"Who should speak next? Pick one of {AGENT_LIST}, and give the name alone."
_NEEDS_MODEL = "Pass group_manager_args={'llm_config': ...} to the pattern."


class ManagerRunner(ResolveRunner):
    def check(self, plan: Planner, group: GroupPlan, target: TransitionTarget, owner: str) -> None:
        if not group.config_for():
            raise DefinitionError(f"A model is to pick the next speaker for {owner}, and there is none. {_NEEDS_MODEL}")

    def follow(self, frame: Frame, phase: Follow, target: TransitionTarget) -> Step[None]:
        assert isinstance(target, GroupManagerTarget)
        if target.selection_message:
            yield from pick_by_manager(frame, phase, target.among, target.selection_message)
        else:
            yield from super().follow(frame, phase, target)


def pick_by_manager(
    frame: Frame, phase: Follow, among: Sequence[str] | None, message: GroupManagerSelectionMessage | None = None
) -> Step[None]:
    names = _candidates(frame, among)
    reason = phase.route.reason
    if len(names) == 1:
        frame.give_turn(names[0], "manager", f"{reason}; there is one candidate")
        return
    style = min(max(phase.failed_picks, frame.run.picking_style), _BY_TEXT)
    reply = yield from _ask_manager(frame, names, style, (yield from _instruction(frame, message)))
    if reply is None:
        return
    if picked := _named_in(reply, names):
        frame.give_turn(picked, "manager", f"{reason}; the manager picked from {listing(names)}")
        return
    phase.failed_picks += 1
    if phase.failed_picks >= ATTEMPTS:
        reason = f"the manager named nobody in {ATTEMPTS} tries, so the next in order speaks"
        frame.give_turn(after(frame.cursor.speaker, names), "manager", reason)


def pick_by_person(frame: Frame, phase: Follow) -> Step[None]:
    names = _candidates(frame, phase.route.among)
    menu = "".join(f"  {number}. {name}\n" for number, name in enumerate(names, 1))
    heading = "That is none of them. Who speaks next?" if phase.failed_picks else "Who speaks next?"
    prompt = f"{heading}\n{menu}A number or a name, or 'exit': "
    question = Question(frame.moment("choice", phase.failed_picks), "choice", prompt, frame.member.name, names)
    answer = yield from ask_person(frame, question, frame.group.user)
    text = answer.text.strip()
    choices = {name.casefold(): name for name in names} | {str(number): name for number, name in enumerate(names, 1)}
    picked = text if text in names else choices.get(text.casefold())
    if picked:
        frame.give_turn(picked, "user_choice", f"{phase.route.reason}; a person picked")
    elif answer.leaves:
        frame.end("human_exit", "the user left the chat")
    else:
        phase.failed_picks += 1
        if phase.failed_picks % ATTEMPTS == 0:
            hint = suggest(text, names)
            raise RoutingError(f"No speaker was picked in {ATTEMPTS} tries.{hint} Answer one of {listing(names)}.")


def _candidates(frame: Frame, among: Sequence[str] | None) -> list[str]:
    members = frame.group.members
    for name in among or ():
        if name not in members:
            raise RoutingError(f"{name!r} is a candidate to speak, but not in the chat.{suggest(name, members)}")
    return list(among or members)


def _instruction(frame: Frame, message: GroupManagerSelectionMessage | None) -> Step[str | None]:
    """Return the text of the target's `selection_message`, or None if it has none."""
    if message is None:
        return None
    if isinstance(message, Callback):
        return str((yield from with_messages(frame, message, "get_message")))
    return str((yield from run(method(message, "get_message"), frame.member.agent)))


def _ask_manager(frame: Frame, names: list[str], style: int, instruction: str | None) -> Step[ModelReply | None]:
    """Ask the manager's model who speaks next.

    If the provider refuses the request, return None, and note that the next request must be shorter or plainer.
    """
    manager = frame.group.pattern.manager
    config = frame.group.config_for()
    if config is None:
        raise RoutingError(f"A model is to pick the next speaker. {_NEEDS_MODEL}")
    roles = "\n".join(f"- {name}: {frame.group.members[name].agent.description}" for name in names)
    question = Entry.from_content("user", (instruction or _INSTRUCTION).replace(AGENT_LIST, listing(names, len(names))))
    start, entries = _managers_view(frame)
    tools, overrides = _way_of_asking(style, names)
    prompt = Prompt(f"{manager.system_message}\n\n{_ROLE}\n{roles}".strip(), as_turns(entries, question), tools)
    fingerprint = RequestFingerprint(
        "\n".join(filter(None, [manager.system_message, roles, instruction])), history=start
    )
    try:
        return (
            yield from ask_model(frame, request_for(manager.name, config, prompt, "selection", overrides), fingerprint)
        )
    except ContextLengthError:
        if frame.run.picking_tokens is not None:
            raise
        frame.run.picking_tokens = sum(map(tokens_in, prompt.entries)) / 3
    except ModelError as error:
        if error.status not in (400, 422) or style == _BY_TEXT:
            raise
        frame.run.picking_style = style + 1
    return None


def _managers_view(frame: Frame) -> tuple[int, list[Entry]]:
    """Return where the manager's view of the log starts, and its entries.

    Files are left out, since a pick does not need them, and the manager's model may not read them.
    """
    tokens = frame.run.picking_tokens
    longest_result = None if tokens is None else SHORTEST_RESULT
    view = frame.views.of(Viewer(None, withheld_from_any(frame), longest_result, reads_files=False))
    config = frame.group.config_for()
    assert config
    history = History(len(frame.log), view.entry, None, 0, partial(frame.run.context_window, config))
    start = find_policy_start(frame.group.pattern.manager._native_history, view, history)
    if tokens is not None:
        start = max(start, history.start_within(tokens))
    return start, view.entries_from(start)


def _way_of_asking(style: int, names: list[str]) -> tuple[list[ToolOffer], dict[str, Any]]:
    schema = object_of(next_speaker={"type": "string", "enum": names})
    if style == _BY_SCHEMA:
        return [], json_overrides("next_speaker", schema)
    if style == _BY_FORCED_TOOL:
        forced = {"type": "function", "function": {"name": "pick_speaker"}}
        return [ToolOffer.of("pick_speaker", "Name the next speaker.", schema)], {**PLAIN_TEXT, "tool_choice": forced}
    return [], PLAIN_TEXT


def _named_in(reply: ModelReply, names: list[str]) -> str | None:
    text = reply.tool_calls[0].arguments if reply.tool_calls else unfenced(reply.content)
    try:
        text = str(json.loads(text)["next_speaker"])
    except (ValueError, TypeError, KeyError, RecursionError):
        text = text.strip()
    if text in names:
        return text
    by_spelling = {_spelling(name): name for name in names}
    longest_first = "|".join(map(re.escape, sorted(by_spelling, key=len, reverse=True)))
    found = set(re.findall(rf"(?<![a-z0-9])(?:{longest_first})(?![a-z0-9])", _spelling(text)))
    return by_spelling[found.pop()] if len(found) == 1 else None


def _spelling(text: str) -> str:
    return text.casefold().replace("\\", "").replace("_", " ")  # Markdown escapes an underscore
