"""Chats in which one agent speaks at a time: a group, and a dialogue."""

from __future__ import annotations

from groupchat.agents.agent import AgentBase
from groupchat.callbacks.active_chat import Agent
from groupchat.engine.chat_view import ReadOnlyChat
from groupchat.engine.effects import RunCode, Step, run
from groupchat.engine.frame import Frame
from groupchat.engine.group_plan import GroupPlan
from groupchat.engine.interfaces import Flow, Planner
from groupchat.engine.routes import route_to
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message
from groupchat.state.last_message import last_said
from groupchat.state.phases import Decide, Follow, Resumable, Update
from groupchat.state.records import Route
from groupchat.tools.results import as_text


class GroupFlow(Flow):
    """The flow of a group chat, in which each agent's conversation partner is the manager."""

    follows_handoffs = True
    names_speakers = True

    def check(self, plan: Planner, group: GroupPlan) -> None:
        plan.check_members(group)
        if group.pattern.summary_method == "reflection_with_llm" and not group.config_for():
            from groupchat.engine.history.summaries import NEEDS_MODEL

            raise DefinitionError(NEEDS_MODEL)

    def open(self, frame: Frame, first: Route | None) -> Step[None]:
        if first is None:
            target = yield from run(frame.group.pattern.first_speaker, ReadOnlyChat(frame))
            first = route_to(frame, target, "initial_agent", "the chat opens")
        frame.go_unless_out_of_rounds(Follow(first))

    def after_follow_up(self, frame: Frame, had_ended: bool) -> None:
        frame.go_unless_out_of_rounds(self._phase_after_follow_up(frame, had_ended))

    def summary(self, frame: Frame) -> Step[str]:
        pattern = frame.group.pattern
        how = pattern.summary_method
        host = self.host_of(frame.group)
        if callable(how):
            sender = pattern.user_agent or self.partner_of(frame.group, host)
            return as_text((yield RunCode(how, (sender, host, dict(pattern.summary_args)))))
        if how == "reflection_with_llm":
            from groupchat.engine.history.summaries import reflect

            return (yield from reflect(frame, pattern.summary_args, host, frame.group.config_for()))
        return last_said(frame.log) if how else ""

    def host_of(self, group: GroupPlan) -> AgentBase:
        """Return the agent that receives the opening message and writes the summary."""
        return group.pattern.manager

    def _phase_after_follow_up(self, frame: Frame, had_ended: bool) -> Resumable:
        cursor = frame.cursor
        user = frame.group.user
        is_agents_turn = not had_ended and cursor.speaker is not None and frame.member.agent is not user
        if is_agents_turn:
            return Update()
        if user and cursor.last_agent:
            frame.set_speaker(user.name)
            cursor.last_speaker = user.name
            return Decide()
        name = cursor.last_agent or frame.group.pattern.initial_agent.name
        return Follow(Route("agent", "user_replied", "the user followed up", name))


class DialogueFlow(GroupFlow):
    """The flow in which two agents talk to each other, or one answers alone. Handoffs are not followed."""

    follows_handoffs = False
    names_speakers = False

    def host_of(self, group: GroupPlan) -> AgentBase:
        return group.pattern.initial_agent

    def partner_of(self, group: GroupPlan, agent: Agent) -> AgentBase:
        pattern = group.pattern
        if agent is pattern.manager or agent is pattern.user_agent:
            return pattern.initial_agent
        return pattern.user_agent or pattern.manager

    def may_end_on(self, message: Message) -> bool:
        return not message.results

    def message_to_test(self, frame: Frame) -> Message | None:
        last = frame.last_public()
        return last if last and last.name != frame.member.name else None

    def owes_answer(self, frame: Frame) -> bool:
        last = frame.last_public()
        return bool(last and last.results)
