"""The runners of `SelectorTarget` and `FunctionTarget`, which ask a user's function where to go."""

from __future__ import annotations

from groupchat._util.text import encodable
from groupchat.engine.chat_view import ReadOnlyChat
from groupchat.engine.effects import RunCode, Step
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.interfaces import Planner, TargetRunner
from groupchat.engine.routes import route_to
from groupchat.engine.targets.computed import hop
from groupchat.errors import DefinitionError
from groupchat.handoffs.functions import FunctionTarget, FunctionTargetResult, SelectorTarget
from groupchat.messages.message import Message
from groupchat.state.phases import Follow
from groupchat.state.records import Route


class SelectorRunner(TargetRunner[SelectorTarget]):
    def check(self, plan: Planner, group: GroupPlan, target: SelectorTarget, owner: str) -> None:
        plan.declare(group, target.targets or (), owner)

    def follow(self, frame: Frame, phase: Follow, target: SelectorTarget) -> Step[None]:
        chat = ReadOnlyChat(frame)
        chosen = yield RunCode(target.fn, (chat.last_speaker or frame.member.agent, chat.messages, chat))
        reason = f"{phase.route.reason}; {target.display_name()}() chose"
        hop(frame, phase.route, route_to(frame, chosen, phase.route.rule, reason))


class FunctionRunner(TargetRunner[FunctionTarget]):
    def check(self, plan: Planner, group: GroupPlan, target: FunctionTarget, owner: str) -> None:
        plan.declare(group, target.targets or (), owner)

    def follow(self, frame: Frame, phase: Follow, target: FunctionTarget) -> Step[None]:
        last = frame.last_public()
        name = f"{target.display_name()}()"
        result = yield RunCode(target.fn, (last.text if last else "", frame.context), target.extra_args)
        if not isinstance(result, FunctionTargetResult):
            raise DefinitionError(f"{name} must return FunctionTargetResult(target=...), not {type(result).__name__}.")
        found = route_to(frame, result.target, phase.route.rule, f"{phase.route.reason}; {name} chose")
        frame.merge_context(result.context_variables)
        for text, audience in _notes(result, found):
            frame.append(Message("user", encodable(str(text)), name, audience=audience))
        hop(frame, phase.route, found)


def _notes(result: FunctionTargetResult, found: Route) -> list[tuple[str, str | None]]:
    """Return the text of each message in the function's result, with the only agent that may see it, if any."""
    if isinstance(result.messages, str):
        return [(result.messages, found.name if found.kind == "agent" else None)]
    return [(note.content, getattr(note.msg_target, "name", str(note.msg_target))) for note in result.messages or ()]
