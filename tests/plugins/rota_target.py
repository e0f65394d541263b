"""A whole target in one file. It asks a service who is on duty, and a replay does not ask again."""

from collections.abc import Awaitable, Callable

from groupchat import TransitionTarget
from groupchat.engine.effects import Fetch
from groupchat.engine.interfaces import TargetRunner, runners
from groupchat.engine.routes import route_to
from groupchat.state.phases import Follow


class OnDutyTarget(TransitionTarget):
    look_up: Callable[[], Awaitable[str]]
    among: list[str]

    def named_agents(self):
        return tuple(self.among)


@runners.serves(OnDutyTarget)
class AskingTheRota(TargetRunner):
    def follow(self, frame, phase, target):
        async def look_up(on_text):
            return {"name": await target.look_up()}

        found = yield Fetch("rota", frame.member.name, "read", look_up)
        frame.go(Follow(route_to(frame, found["name"], phase.route.rule, f"{found['name']} is on duty")))
