"""What a caller may see of a thread. Every route, stream and protocol asks here.

Staff see all of it. A customer sees the agents' answers and the approvals that are theirs to give. Tool calls, their
results and the reports of nested chats are kept from them, but for what the program has marked as theirs.
"""

from __future__ import annotations

from copy import copy
from dataclasses import replace

from groupchat.messages.audience import NESTED_CHAT
from groupchat.messages.message import Message, ToolResult, attachments_of, text_of
from groupchat.server.options import Caller
from groupchat.server.roles import Roles
from groupchat.state.records import Approval, Question


class Reader:
    """A caller, as a reader of threads."""

    def __init__(self, caller: Caller, roles: Roles) -> None:
        self.caller = caller
        self.roles = roles
        self.sees_all = caller.may_review or caller.may_debug or roles.has_no_customers

    def as_customer(self) -> Reader:
        """Return this reader without the rights of staff, for a program that may pass on whatever it is sent."""
        customer = copy(self)
        customer.sees_all = False
        return customer

    def hears(self, agent: str | None) -> bool:
        return self.sees_all or agent not in self.roles.internal_agents

    def is_internal(self, message: Message) -> bool:
        """Tell whether a message is for staff. Its name decides too, since it may be older than its agent's setting."""
        name = message.name or ""
        return message.staff_only or name in self.roles.internal_agents or name.endswith(NESTED_CHAT)

    def view_of(self, message: Message) -> Message | None:
        """Return as much of a message as this reader may see, or None."""
        if message.audience is not None or message.transit or message.role == "system":
            return None
        if self.sees_all:
            return message
        if self.is_internal(message):
            name = (message.name or "").removesuffix(NESTED_CHAT)
            shown = message.for_customer
            return Message("assistant", shown, name if self.hears(name) else None) if shown else None
        if message.results:
            results = [_customers_part(result) for result in message.results if result.for_customer]
            return replace(message, results=results) if results else None
        return replace(message, tool_calls=[]) if message.tool_calls else message

    def views_of(self, messages: list[Message]) -> list[Message]:
        return list(filter(None, map(self.view_of, messages)))

    def may_read(self, asked: Question | Approval) -> bool:
        """Tell whether this reader may know which call an approval is about. Others learn only that there is one."""
        if self.sees_all or self.caller.may_approve:
            return True
        return self.roles.approver_of(asked) == "customer"


def _customers_part(result: ToolResult) -> ToolResult:
    return ToolResult(result.call_id, text_of(result.for_customer), attachments=attachments_of(result.for_customer))
