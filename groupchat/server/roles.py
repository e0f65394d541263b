"""Who is who in a served chat, and what each may answer."""

from __future__ import annotations

from copy import copy
from itertools import product

from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.plan import Plan
from groupchat.messages.message import Message
from groupchat.server.options import Caller
from groupchat.state.chat import ChatState
from groupchat.state.records import Approval, Approver, Question


class Roles:
    """A thread's owner is the customer, and speaks as each pattern's user. Staff speak for the other human agents."""

    def __init__(self, plan: Plan, tells_callers_apart: bool, has_no_customers: bool) -> None:
        self.has_no_customers = has_no_customers  # it has no sign-in, so it serves only its developer
        main = plan.root
        self.customer = main.opener
        self._taken_names = {main.opener, *main.members}
        self.humans = {name for group in plan.groups for name in _humans_in(group)}
        others = {name for group in plan.groups for name in _humans_in(group) if name != group.opener}
        self.staff_agents = others - {main.opener} if main.user and tells_callers_apart else set()
        agents = list(plan.agents.values())
        internal = [agent for agent in agents if agent.audience == "staff"]
        self.internal_agents = {name for agent in internal for name in (agent.name, *agent.former_names)}
        self._known_names = {name for agent in agents for name in (agent.name, *agent.former_names)}
        self._approvers: dict[tuple[str, str], set[Approver]] = {}
        for member in (member for group in plan.groups for member in group.members.values()):
            for tool in (owned.tool for owned in member.tools.values() if owned.tool.requires_approval):
                for key in product([member.name, *member.agent.former_names], [tool.name, *tool.former_names]):
                    self._approvers.setdefault(key, set()).add(tool.approver)

    def for_owner(self, caller: Caller) -> Roles:
        """Return the roles in the caller's own thread. A caller with staff's rights speaks for all its human agents."""
        if not is_staff(caller):
            return self
        alone = copy(self)
        alone.staff_agents = set()
        return alone

    def knows_agents_of(self, state: ChatState) -> bool:
        """Tell whether a stored chat could be one of this pattern's."""
        return self._known_names.issuperset(state.conversation.cursor.agents)

    def approver_of(self, question: Question | Approval) -> Approver:
        """Return who may approve a call by today's tool, which may differ from the one that asked."""
        today = self._approvers.get((question.agent, question.tool or ""), set())
        return next(iter(today)) if len(today) == 1 else question.approver

    def may_approve(self, caller: Caller, question: Question) -> bool:
        """Tell whether a caller who has access to the thread may approve this call."""
        return is_staff(caller) or self.approver_of(question) == "customer"

    def may_decide(self, caller: Caller, question: Question, approved: bool) -> bool:
        """Tell whether the caller may give this verdict.

        Anyone may refuse a call, but only its approver may say what came of one that was interrupted.
        """
        return self.may_approve(caller, question) or not (approved or question.may_have_run)

    def staff_turn(self, state: ChatState) -> Question | None:
        """Return the question with which the chat, or one inside it, waits for staff to speak."""
        return next((one for one in state.pending if one.kind == "input" and one.agent in self.staff_agents), None)

    def customers_turn(self, state: ChatState) -> Question | None:
        return next((one for one in state.pending if one.kind == "input" and one.agent not in self.staff_agents), None)

    def is_by_customer(self, message: Message) -> bool:
        """Tell whether the thread's owner wrote a message. Staff and programs that post one have a user's role too."""
        is_their_agent = message.name in self.humans and message.name not in self.staff_agents
        return message.role == "user" and (is_their_agent or message.name in (None, self.customer))

    def name_of_staff(self, caller: Caller) -> str:
        """Return the name under which staff speak. It is marked if it could pass for the customer or an agent."""
        name = caller.name or caller.id
        return f"{name} (staff)" if name in self._taken_names else name


def _humans_in(group: GroupPlan) -> list[str]:
    return [agent.name for agent in group.agents if agent.human_input_mode != "NEVER"]


def is_staff(caller: Caller) -> bool:
    return caller.may_review or caller.may_approve
