"""The queue of what waits for staff."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, TypeAlias

from groupchat.api.result import ChatResult
from groupchat.messages.message import ToolCall
from groupchat.server import agui
from groupchat.server.audience import Reader
from groupchat.server.options import Caller
from groupchat.server.service import Service
from groupchat.server.unread import holder_of, holder_who_owes_answer, is_new_takeover
from groupchat.state.phases import Tools
from groupchat.stores import ChatInfo, UnknownChatError, executors, inbox
from groupchat.stores.base import AWAITING_STAFF, INTERRUPTED
from groupchat.stores.journal import awaited_in

Item: TypeAlias = dict[str, Any]
THREADS_PER_PAGE = 100
_MOST_REMEMBERED = 10_000


class StaffQueue:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._need_no_staff: dict[str, tuple[str, int]] = {}  # the interrupted threads that were read and need no staff

    async def items(self, caller: Caller, after: str | None) -> list[Item]:
        """Return the approvals and questions that wait for staff, from the most recently updated threads."""
        found: list[Item] = []
        threads = 0
        while True:
            page = await executors.run_read(self._may_wait_for_staff, after)
            for info in page:
                with suppress(UnknownChatError):
                    items = await self._waiting_in(info, caller)
                    found += items
                    threads += bool(items)
                if threads == THREADS_PER_PAGE:
                    return found
            if len(page) < THREADS_PER_PAGE:
                return found
            after = page[-1].cursor

    def _may_wait_for_staff(self, after: str | None) -> list[ChatInfo]:
        """Return a page of threads. Those that wait for their customer, which is most of them, are not read."""
        store = self._service.store
        statuses = ["awaiting_approval", INTERRUPTED]
        narrowed = {AWAITING_STAFF: store._coordination.held(THREADS_PER_PAGE, after)}
        if names := self._service.roles.staff_agents:
            narrowed["awaiting_input"] = store._coordination.awaiting(names, THREADS_PER_PAGE, after)
        page: list[ChatInfo] = []
        for status, ids in narrowed.items():
            statuses += [status] if ids is None else []
            for chat_id in ids or ():
                with suppress(UnknownChatError):
                    page.append(store.info(chat_id))
        for status in statuses:
            page += store.chats(status=status, limit=THREADS_PER_PAGE, after=after)
        return sorted(page, key=lambda info: (info.updated, info.id), reverse=True)[:THREADS_PER_PAGE]

    async def _waiting_in(self, info: ChatInfo, caller: Caller) -> list[Item]:
        service = self._service
        if self._need_no_staff.get(info.id) == (info.cursor, info.steps):
            return []
        posts = await inbox.fetch_posts(service.store, info.id) if info.status == AWAITING_STAFF else {}
        result = await service.read(info) if info.owner is not None else None
        if result is None:
            return []
        if info.status == "awaiting_input" and not service.roles.staff_turn(result.state):
            note = service.store._coordination.note_awaited  # so that an idle thread of an earlier release is read once
            await executors.run_write(note, info.id, info.updated, awaited_in(result.state))
        thread = {"threadId": info.id, "title": info.title, "owner": info.owner, "cursor": info.cursor}
        thread["since"] = info.updated.isoformat()
        if info.status == INTERRUPTED:
            return [thread | item for item in self._in_doubt(info, result)]
        asked_for = agui.interrupts(result, Reader(caller, service.roles))
        items = [agui.as_data(one) for one in asked_for if one.reason == "tool_call"]
        if info.hidden:  # its customer wants nothing more, but what may have run must still be looked into
            return [thread | item for item in items if item["metadata"].get("mayHaveRun")]
        turn = service.roles.staff_turn(result.state)
        if who := turn.agent if turn else holder_who_owes_answer(result.state, posts):
            asked = turn or next(iter(result.pending), None)
            question_id = asked.id if asked else ""
            items.append({"id": question_id, "reason": "input_required", "message": f"{who} is to answer."})
        elif info.status == AWAITING_STAFF and is_new_takeover(result.state):
            items.append({"id": "", "reason": "with_staff", "message": f"With staff: {holder_of(result.state, posts)}"})
        if info.status == AWAITING_STAFF and not items:
            await executors.run_write(service.store._coordination.note_answered, info.id, info.updated, len(posts))
        return [thread | item for item in items]

    def _in_doubt(self, info: ChatInfo, result: ChatResult) -> list[Item]:
        """Return the approved calls that a crash has cut short. Their customer may never come back to resume them."""
        calls = approved_calls_in_flight(result)
        if not calls:
            self._need_no_staff[info.id] = (info.cursor, info.steps)
            if len(self._need_no_staff) > _MOST_REMEMBERED:
                del self._need_no_staff[next(iter(self._need_no_staff))]
        return [
            {"id": call.id, "reason": "interrupted", "message": f"Interrupted, and may have run: {call.name}"}
            for call in calls
        ]


def approved_calls_in_flight(result: ChatResult) -> list[ToolCall]:
    found = []
    for _, conversation in result.state.conversation.walk():
        phase = conversation.cursor.phase
        if isinstance(phase, Tools):
            approved = {one.call_id or one.id.rpartition("/")[2] for one in conversation.approvals}
            started = {key for key, record in phase.calls.items() if record.state in ("started", "unknown")}
            found += [call for call in conversation.messages[-1].tool_calls if call.id in approved & started]
    return found
