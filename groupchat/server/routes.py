"""The HTTP routes."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Collection, Coroutine
from functools import cache
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from groupchat.analysis.graph import outline_svg
from groupchat.api.result import ChatResult
from groupchat.engine.submission import Submission
from groupchat.errors import StoreError
from groupchat.messages.attachments import MAX_FILE_BYTES
from groupchat.server import files, inputs
from groupchat.server.access import Gate
from groupchat.server.actions import ThreadActions
from groupchat.server.audience import Reader
from groupchat.server.options import Caller, RefusedError
from groupchat.server.queue import THREADS_PER_PAGE, StaffQueue
from groupchat.server.responses import route
from groupchat.server.runs import Feed
from groupchat.server.service import Service
from groupchat.server.views import View, Views
from groupchat.stats.chat_stats import ChatStats, chat_stats
from groupchat.stats.page import as_report
from groupchat.stores import ChatInfo, executors
from groupchat.stores.base import AWAITING_STAFF


class Routes:
    def __init__(self, service: Service, gate: Gate, public_context: Collection[str], about: dict[str, Any]) -> None:
        self._service = service
        self._gate = gate
        self._public_context = public_context
        self._about_page = about
        self._actions = ThreadActions(service)
        self._views = Views(service, public_context)
        self._queue = StaffQueue(service)
        internal = service.roles.internal_agents
        self._drawn = cache(lambda whole: outline_svg(service.pattern, None if whole else internal))

    def routes(self) -> list[Route]:
        return [
            route("/agui", self._run, "POST"),
            Route("/health", self._health),
            route("/about", self._about),
            route("/approvals", self._approvals),
            route("/stats", self._stats),
            route("/stats/report", self._stats_report),
            route("/threads", self._threads),
            route("/threads/{id}", self._thread),
            route("/threads/{id}", self._delete, "DELETE"),
            route("/threads/{id}/files/{file}", self._file),
            route("/threads/{id}/messages", self._say, "POST"),
            route("/threads/{id}/resume", self._resume, "POST"),
            route("/threads/{id}/stop", self._stop, "POST"),
            route("/threads/{id}/takeover", self._takeover, "POST", "DELETE"),
        ]

    async def _health(self, request: Request) -> Response:
        """Report whether the server can take requests. This needs no sign-in, since a load balancer has no token."""
        try:
            await executors.run_read(self._service.store.chats, limit=0)
            status = "draining" if self._service.is_draining else "ok"
        except StoreError:
            status = "no store"
        return JSONResponse({"status": status}, 200 if status == "ok" else 503)

    async def _about(self, request: Request) -> Response:
        caller = await self._gate.caller(request)
        sees_all = Reader(caller, self._service.roles).sees_all
        limits = self._service.limits
        about = {**self._about_page, "graph": await asyncio.to_thread(self._drawn, sees_all)}
        about |= {"longestMessage": limits.message_characters, "mostFiles": limits.files}
        about |= {"mostFileBytes": limits.file_bytes, "largestFile": min(MAX_FILE_BYTES, limits.file_bytes)}
        who = {"caller": caller.id, "name": caller.name}
        rights = {"mayApprove": caller.may_approve, "mayDebug": caller.may_debug, "mayReview": caller.may_review}
        return JSONResponse(about | who | rights)

    async def _approvals(self, request: Request) -> Response:
        caller = _require_staff(await self._gate.caller(request))
        return JSONResponse(await self._queue.items(caller, _cursor_in(request)))

    async def _stats(self, request: Request) -> Response:
        return JSONResponse((await self._read_stats(request)).to_dict())

    async def _stats_report(self, request: Request) -> Response:
        report = await asyncio.to_thread(as_report, await self._read_stats(request), self._service.pattern)
        return JSONResponse(report.for_shadow_root())

    async def _read_stats(self, request: Request) -> ChatStats:
        caller = _require_staff(await self._gate.caller(request))
        stats = await executors.run_write(chat_stats, self._service.store)
        if not caller.may_debug:  # an error's text is for those who may debug
            stats.failures.clear()
        return stats

    async def _threads(self, request: Request) -> Response:
        caller = await self._gate.caller(request)
        wants_all = request.query_params.get("all") in ("1", "true")
        owner = None if wants_all and _require_staff(caller) else caller.id
        after = _cursor_in(request)
        status = AWAITING_STAFF if request.query_params.get("held") in ("1", "true") else None
        wanted: dict[str, Any] = {"owner": owner, "status": status, "limit": THREADS_PER_PAGE}
        found: list[ChatInfo] = []
        while len(found) < THREADS_PER_PAGE:
            page = await executors.run_read(self._service.store.chats, **wanted, after=after)
            found += [info for info in page if info.owner is not None and (wants_all or not info.hidden)]
            if len(page) < THREADS_PER_PAGE:
                break
            after = page[-1].cursor
        return JSONResponse([_listed(info) for info in found[:THREADS_PER_PAGE]])

    async def _thread(self, request: Request) -> Response:
        info, caller = await self._find_named_thread(request)
        known = request.query_params.get("known", "")
        may_wait = bool(known) and request.query_params.get("wait") not in ("0", "false")
        viewing = self._views.thread(info.id, caller, known, may_wait)
        return JSONResponse(await (_unless_client_leaves(request, viewing) if may_wait else viewing))

    async def _delete(self, request: Request) -> Response:
        info, caller = await self._find_named_thread(request)
        if info.owner != caller.id:
            raise RefusedError(403, "Only its owner may delete a thread.")
        await self._actions.delete(info)
        return Response(status_code=204)

    async def _file(self, request: Request) -> Response:
        info, caller = await self._find_named_thread(request)
        file = await self._views.find_file(info, caller, request.path_params["file"])
        if file is None:
            raise RefusedError(404, "This thread has no such file.")
        return await asyncio.to_thread(files.download, file)

    async def _say(self, request: Request) -> Response:
        caller = await self._gate.caller(request)
        thread_id = inputs.check_thread_id(request.path_params["id"])
        said, audience = await inputs.read_message(request, self._service.limits)
        if audience == "customer":
            await self._actions.say(thread_id, caller, said)
        elif info := await self._service.find_thread(thread_id, _require_staff(caller)):
            await self._actions.note(info, caller, said)
        else:
            raise RefusedError(404, "You have no such thread.")
        return Response(status_code=202)

    async def _resume(self, request: Request) -> Response:
        info, caller = await self._find_named_thread(request)
        await self._actions.resume(info, caller, await inputs.read_resume(request, self._service.limits))
        return Response(status_code=202)

    async def _stop(self, request: Request) -> Response:
        info, _ = await self._find_named_thread(request)
        await self._service.stop(info.id)
        return Response(status_code=202)

    async def _takeover(self, request: Request) -> Response:
        info, caller = await self._find_named_thread(request)
        _require_staff(caller)
        if request.method == "DELETE":
            await self._actions.give_back(info, caller)
        elif info.owner == caller.id:
            raise RefusedError(409, "This thread is your own.")
        else:
            await self._actions.take_over(info, caller)
        return Response(status_code=202)

    async def _run(self, request: Request) -> Response:
        service = self._service
        caller = await self._gate.caller(request)
        given, said = await inputs.read_input(request, service.limits)
        info = await service.find_thread(given.thread_id, caller)
        roles = service.roles.for_owner(caller)

        def build_submission(earlier: ChatResult | None) -> Submission:
            if given.resume:
                return inputs.submission_from_answers(given.resume, earlier, caller, roles, service.limits)
            if said is None and earlier is None:
                raise RefusedError(422, "messages: a new thread needs a last message with the role 'user'.")
            if said and info and info.owner != caller.id:
                raise RefusedError(409, "This thread is someone else's. Write in it with POST /threads/ID/messages.")
            return inputs.submission_from_message(said, earlier, service.pattern, roles)

        feed = Feed(given, caller, roles, self._public_context)
        await service.start(given.thread_id, info, caller, build_submission, feed)
        return StreamingResponse(feed.read(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    async def _find_named_thread(self, request: Request) -> tuple[ChatInfo, Caller]:
        """Sign the caller in, and return the thread that the path names, and the caller."""
        caller = await self._gate.caller(request)
        info = await self._service.find_thread(inputs.check_thread_id(request.path_params["id"]), caller)
        if info is None:
            raise RefusedError(404, "You have no such thread.")
        return info, caller


async def _unless_client_leaves(request: Request, waiting_for: Coroutine[Any, Any, View]) -> View:
    async def listen() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    work = asyncio.create_task(waiting_for)
    leaving = asyncio.create_task(listen())
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


def _require_staff(caller: Caller) -> Caller:
    if not caller.may_review:
        raise RefusedError(403, "That is for staff.")
    return caller


def _cursor_in(request: Request) -> str | None:
    after = request.query_params.get("after")
    if after and not re.fullmatch(r"[0-9]{1,18}:[\w.:@=+-]{1,200}", after):
        raise RefusedError(422, "after: give the cursor of a listed thread.")
    return after or None


def _listed(info: ChatInfo) -> dict[str, Any]:
    times = {"created": info.created.isoformat(), "updated": info.updated.isoformat()}
    return {
        "id": info.id,
        "title": info.title,
        "status": info.status,
        "cursor": info.cursor,
        "owner": info.owner,
        **({"isDeleted": True} if info.hidden else {}),
    } | times
