"""The question of whom a message is for. Offered its own tools beside its handoffs, a small model keeps the message."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from groupchat._util.structs import struct
from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.replies.guided.choice import read_json
from groupchat.engine.requests import object_of
from groupchat.models.prompt import ToolOffer

_NOBODY = "small_talk"  # under a name such as "none", it draws real requests too
_SORT = """\
Say which team the user's message is for. The teams are:
{teams}
- {nobody}: Only a greeting or thanks.

Answer in JSON, on one line."""


@struct
class Teams:
    own_name: str
    own_tools: Sequence[ToolOffer]
    others: Mapping[str, ToolOffer]

    @classmethod
    def around(cls, member: MemberPlan, tools: Sequence[ToolOffer], handoffs: Sequence[ToolOffer]) -> Teams:
        """A handoff goes by its target's name, unless that is taken."""
        others: dict[str, ToolOffer] = {}
        for offer in handoffs:
            name = member.handoffs[offer.name].target.display_name()
            others[offer.name if name in (member.name, _NOBODY, *others) else name] = offer
        return cls(member.name, tools, others)

    @property
    def instructions(self) -> str:
        own_work = " ".join(tool.description or tool.name for tool in self.own_tools)
        lines = [f"- {self.own_name}: {own_work}"]
        lines += [f"- {name}: {offer.description}" for name, offer in self.others.items()]
        return _SORT.format(teams="\n".join(lines), nobody=_NOBODY)

    @property
    def schema(self) -> dict[str, Any]:
        return object_of(team={"enum": [self.own_name, *self.others, _NOBODY]})

    def handoff_in(self, answer: str) -> ToolOffer | None:
        match read_json(answer):
            case {"team": str(name)}:
                return self.others.get(name)
        return None
