"""Clears what a fork must not inherit from the chat that it copies."""

from __future__ import annotations

from groupchat.state.chat import ChatState, Conversation
from groupchat.state.phases import Tools


def detach_fork(state: ChatState) -> None:
    """Turn a copied state into a fork, which has no owner and does not act on the original chat's approvals."""
    state.forked_from = state.chat_id
    state.owner = None
    for _, conversation in state.conversation.walk():
        conversation.cursor.inherited_calls = len(conversation.model_calls)
        for agent in conversation.cursor.agents.values():
            agent.kept = {}  # such as the id of the original's conversation with a remote agent
        _void_approvals(conversation)


def _void_approvals(conversation: Conversation) -> None:
    """Cancel the approvals that the original chat has not used yet.

    A fork's calls have new idempotency keys, so not even an idempotent tool may run on the original's approval.
    """
    cursor = conversation.cursor
    approved = [key for key, answer in cursor.answers.items() if answer.approved]
    for question_id in approved:
        del cursor.answers[question_id]
        if isinstance(cursor.phase, Tools):
            for call_id, record in cursor.phase.calls.items():
                if f"/{question_id}".endswith(f"/{call_id}{record.question_suffix}"):
                    record.void_approval()
