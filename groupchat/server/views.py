"""A thread as its page shows it."""

from __future__ import annotations

import asyncio
import re
import time
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from groupchat._util.structs import Struct
from groupchat.analysis.explain import explain
from groupchat.api.result import ChatResult
from groupchat.messages.attachments import ChatFile, files_in
from groupchat.messages.message import UNFINISHED, Message, is_late, text_of
from groupchat.server import agui
from groupchat.server.audience import Reader
from groupchat.server.files import describe_files, id_of
from groupchat.server.nested_chats import NestedMessage, nested_messages_for
from groupchat.server.options import Caller
from groupchat.server.queue import approved_calls_in_flight
from groupchat.server.service import Service, may_open
from groupchat.server.unread import holder_of
from groupchat.state.chat import ChatState
from groupchat.state.commands import Command, Deliver, Say
from groupchat.state.cursor import Cursor
from groupchat.state.records import Approval
from groupchat.stores import ChatInfo, UnknownChatError, executors, inbox
from groupchat.stores.base import INTERRUPTED, RUNNING
from groupchat.stores.due import is_due
from groupchat.stores.live import PartialReply, read_writing

View: TypeAlias = dict[str, Any]
_LONGEST_WAIT = 2.0  # short, since a server that is stopping waits for its requests
_LOOK_WHILE_BUSY = 0.2
_LOOK_WHILE_IDLE = 1.0
_CUT_OFF = ("length", "content_filter", "incomplete")


class _Version(NamedTuple):
    """What a client has of a thread: three hashes, the messages in the log, and when its next approval expires."""

    identity: str = ""
    chat: str = ""
    writing: str = ""
    length: int = 0
    deadline: int = 0

    @classmethod
    def read(cls, text: str) -> _Version:
        found = re.fullmatch(r"(\w+)\.(\w+)\.(\w+)\.([0-9]{1,12})\.([0-9]{1,12})", text)
        return cls(found[1], found[2], found[3], int(found[4]), int(found[5])) if found else cls()

    def __str__(self) -> str:
        return ".".join(map(str, self))


class _Snapshot(Struct):
    """All that can be known of a thread without reading its journal."""

    writing: PartialReply | None
    posts: inbox.Posts
    info: ChatInfo

    @property
    def version(self) -> _Version:
        chat = (self.info.status, self.info.steps, list(self.posts))
        return _Version(_short_hash(self.info.created), _short_hash(chat), _short_hash(self.writing))


class Views:
    def __init__(self, service: Service, public_context: Collection[str]) -> None:
        self._service = service
        self._public_context = public_context

    async def thread(self, thread_id: str, caller: Caller, known: str, may_wait: bool) -> View:
        """Return a thread as its page shows it.

        If `known` is the version that the client has, return only what is new. With `may_wait`, wait briefly for a
        change.
        """
        had = _Version.read(known)
        give_up = time.monotonic() + _LONGEST_WAIT
        while True:
            change_event = self._service.change_event(thread_id)
            snapshot = await self._take_snapshot(thread_id)
            if snapshot.writing and not Reader(caller, self._service.roles).hears(snapshot.writing.agent):
                snapshot.writing = None
            if not may_open(caller, snapshot.info):  # it was deleted, and perhaps its id used again
                raise UnknownChatError(thread_id)
            now = snapshot.version
            if had.identity != now.identity:
                return await self._build_view(snapshot, caller, 0)
            if not may_wait or had.chat != now.chat or 0 < had.deadline <= time.time():
                return await self._build_view(snapshot, caller, had.length)
            if had.writing != now.writing or time.monotonic() >= give_up or self._service.is_draining:
                return {"version": str(had._replace(writing=now.writing)), "writing": _writing(snapshot)}
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    _LOOK_WHILE_BUSY if self._service.is_busy(snapshot.info) else _LOOK_WHILE_IDLE
                ):
                    await change_event.wait()

    async def find_file(self, info: ChatInfo, caller: Caller, file_id: str) -> ChatFile | None:
        """Return a file of the thread, if it is in a message that the caller may see."""
        posts = await inbox.fetch_posts(self._service.store, info.id)  # before the log, into which they move
        result = await self._service.read(info)
        reader = Reader(caller, self._service.roles)

        def find() -> ChatFile | None:
            messages = [_as_message(one) for one in posts.values() if isinstance(one, Say) and not one.due]
            if result:
                waiting = inbox.commands_for(result.state, posts)
                messages += [_as_message(one) for one in waiting if isinstance(one, Say)]
                messages += [Message("tool", results=[one.result]) for one in waiting if isinstance(one, Deliver)]
                messages += [one.message for one in nested_messages_for(caller, result.state, reader.roles)]
                messages += reversed(result.state.conversation.messages)
            found = (file for message in reader.views_of(messages) for file in files_in(message.attachments))
            return next((file for file in found if file.is_stored and id_of(file) == file_id), None)

        return await asyncio.to_thread(find)

    async def _take_snapshot(self, thread_id: str) -> _Snapshot:
        """Read a thread's partial reply, its posts and its info, in that order.

        The first two move into the journal, so reading them first means that nothing is missed on its way there.
        """
        store = self._service.store
        live = self._service.backend.live(thread_id)
        own = live.writing if live else None

        def read() -> _Snapshot:
            writing = own if live else read_writing(store, thread_id)
            return _Snapshot(writing, inbox.read_posts(store, thread_id), store.info(thread_id))

        return await executors.run_read(read)

    async def _build_view(self, snapshot: _Snapshot, caller: Caller, since: int) -> View:
        """Build the full view of a thread, without the messages before `since`, which the client has."""
        info = snapshot.info
        view: View = {"status": info.status, "title": info.title, "isOwn": info.owner == caller.id, "owner": info.owner}
        view |= {"since": since, "messages": [], "interrupts": [], "state": {}, "writing": _writing(snapshot)}
        view["isDeleted"] = info.hidden
        version = snapshot.version
        if result := await self._service.read(info):
            view |= await asyncio.to_thread(self._contents, result, snapshot, caller, since)
            ends = [one.expires.timestamp() for one in result.pending if one.expires and not one.has_expired]
            version = version._replace(length=view["length"], deadline=int(min(ends)) + 1 if ends else 0)
        elif posts := [one for one in snapshot.posts.values() if isinstance(one, Say) and not one.due]:
            roles = self._service.roles  # its first run has not begun
            view["unread"] = _unread(list(posts), 0, Reader(caller, roles), {roles.customer})
            view["isDue"] = not self._service.is_busy(info)
        return view | {"version": str(version)}

    def _contents(self, result: ChatResult, snapshot: _Snapshot, caller: Caller, since: int) -> View:
        state = result.state
        roles = self._service.roles
        if snapshot.info.owner == caller.id:
            roles = roles.for_owner(caller)
        turn = roles.staff_turn(state)
        customer = {roles.customer, state.conversation.messages[0].name, snapshot.info.owner}
        reader = Reader(caller, roles)
        cursor = inbox.cursor_with(state, snapshot.posts)
        length = len(state.conversation.messages)
        status = snapshot.info.status
        view = {
            "agent": cursor.last_agent if reader.hears(cursor.last_agent) else None,
            "length": length,
            "messages": _messages(state, reader, since, customer),
            "unread": _unread(cursor.inbox, length, reader, customer),
            "asides": list(map(_nested_view, nested_messages_for(caller, state, roles))),
            "interrupts": list(map(agui.as_data, agui.interrupts(result, reader))),
            "approvals": _approvals(state, reader),
            "holder": holder_of(state, snapshot.posts),
            "staffTurn": turn and (turn.agent if reader.hears(turn.agent) else "staff"),
            "isDue": status == INTERRUPTED or (status != RUNNING and is_due(state, snapshot.posts)),
            "isInDoubt": status == INTERRUPTED and bool(approved_calls_in_flight(result)),
            "isSilent": _is_silent(result),
            "isUnderWay": any(not call.has_timed_out for call in cursor.deferred),
            "state": agui.visible_context(result, self._public_context),
        }
        if reader.sees_all:
            view["awaited"] = _awaited(cursor)
        if caller.may_debug:
            spent = {"tokens": result.usage.total_tokens, "cost": result.usage.cost}
            view["debug"] = {"explanation": explain(result), "context": agui.visible_context(result, None), **spent}
        return view


def _messages(state: ChatState, reader: Reader, since: int, customer: set[str | None]) -> list[View]:
    conversation = state.conversation
    calls = conversation.model_calls[bisect_left(conversation.model_calls, since, key=attrgetter("at")) :]
    endings = {call.at: call.finish_reason for call in calls if call.purpose == "reply"}
    converter = agui.Converter(reader, with_file_data=False)
    converter.begin_after(conversation.messages[since - 1 : since])
    found = []
    for at, message in enumerate(conversation.messages[since:], since):
        is_reply = message.role == "assistant"
        marks = {
            "messageId": message.message_id,
            "fromStaff": message.role == "user" and message.name not in customer,
            "isForStaff": reader.sees_all and reader.is_internal(message),
            "isUnfinished": is_reply and message.text.endswith(UNFINISHED),
            "isCutOff": is_reply and endings.get(at) in _CUT_OFF,
        }
        for shown in map(agui.as_data, converter.convert(message, at)):
            if marks["isUnfinished"]:
                shown["content"] = shown["content"].removesuffix(UNFINISHED)
            found.append(shown | {name: value for name, value in marks.items() if value})
    return found


def _unread(commands: list[Command], first_place: int, reader: Reader, customer: set[str | None]) -> list[View]:
    """Return the messages and results that the chat has yet to read. `at` puts them in order after the log."""
    found = []
    for at, command in enumerate((one for one in commands if isinstance(one, Say | Deliver)), first_place):
        if isinstance(command, Say) and (message := reader.view_of(_as_message(command))):
            name = message.name or reader.roles.customer
            shown: View = {"role": "user", "name": name, "content": message.text, "messageId": message.message_id}
            shown |= {"at": at, "fromStaff": name not in customer, "isForStaff": reader.is_internal(message)}
            found.append(shown | _files_of(message))
        elif isinstance(command, Deliver) and command.call and reader.sees_all:
            # It waits behind an approval, or for good in a thread that its owner has deleted.
            result = Message("tool", results=[command.result])
            shown = {"role": "tool", "name": command.call.tool, "content": result.text, "at": at}
            found.append(shown | _files_of(result))
    return found


def _as_message(said: Say) -> Message:
    return Message("user", said.content, said.speaker, message_id=said.message_id, staff_only=said.staff_only)


def _files_of(message: Message) -> View:
    return {"metadata": {"files": describe_files(message.attachments)}} if message.attachments else {}


def _awaited(cursor: Cursor) -> list[View]:
    """Return the results and the timers that a chat waits for."""
    results = [
        {"tool": call.tool, "key": call.key, "until": call.expires and call.expires.isoformat()}
        for call in cursor.deferred
        if not call.has_timed_out
    ]
    timers = [{"text": text_of(one.content), "due": one.due and one.due.isoformat()} for one in cursor.timers]
    return [*results, *timers]


def _short_hash(value: object) -> str:
    return sha256(ascii(value).encode()).hexdigest()[:12]


def _is_silent(result: ChatResult) -> bool:
    """Tell whether an agent has had the last turn, and said nothing."""
    last = result.state.conversation.messages[-1]
    return last.role == "assistant" and not (last.text.strip() or last.tool_calls or last.attachments)


def _nested_view(nested: NestedMessage) -> View:
    message = nested.message
    view = {"nestedAt": nested.at, "role": "assistant", "name": message.name, "content": message.text}
    if nested.is_answer:
        view |= {"role": "user", "messageId": message.message_id, "fromStaff": nested.is_for_staff}
    return view | {"isForStaff": nested.is_for_staff} | _files_of(message)


def _approvals(state: ChatState, reader: Reader) -> list[View]:
    """Return the decided approvals. Each stands before the message `at`, and one of a nested chat has `isNested`."""
    main = state.conversation
    found = [_approval(one, reader) | {"at": _place_of(one, one.at, main.messages)} for one in main.approvals]
    for child in main.children:
        for one in (one for _, inner in child.walk() for one in inner.approvals):
            found.append(_approval(one, reader) | {"at": _place_of(one, child.at, main.messages), "isNested": True})
    return found


def _place_of(approval: Approval, at: int, log: list[Message]) -> int:
    """Return a decision's place in the thread: after what was posted while it was awaited, and logged only later."""
    left = approval.unread
    while left and at < len(log):
        message = log[at]
        is_result = any(is_late(result.call_id) for result in message.results)
        left -= is_result or (message.role == "user" and message.audience is None)
        at += 1
    return at + left


def _approval(approval: Approval, reader: Reader) -> View:
    """Return the view of a decided approval. A customer is not told who of staff decided, or why."""
    outcome = "withdrawn" if approval.withdrawn else approval.outcome
    view: View = {"id": approval.id, "outcome": outcome, "time": approval.time.isoformat()}
    is_yours = approval.by == reader.caller.id
    view |= {"isYours": is_yours, "callId": approval.call_id or approval.id, "mayHaveRun": approval.may_have_run}
    view |= {"by": None, "reason": ""}
    if reader.sees_all or is_yours:
        view |= {"by": approval.by, "byName": approval.by_name, "reason": approval.reason}
    if reader.may_read(approval):
        view |= {"tool": approval.tool, "arguments": approval.arguments, "preview": approval.preview}
    return view


def _writing(snapshot: _Snapshot) -> View | None:
    return asdict(snapshot.writing) if snapshot.writing else None
