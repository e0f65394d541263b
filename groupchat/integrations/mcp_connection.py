"""A connection to an MCP server, which begins a new session when the server has restarted or dropped the last.

Each session is held by a task of its own, since the SDK must be left in the task where it was entered. A call is sent
again only if the server has said that it does not know the session, and so has not run the call.
"""

from __future__ import annotations

import asyncio
import json
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, TypeAlias

from groupchat.errors import DefinitionError, ToolServerError
from groupchat.messages.attachments import Attachment, with_files
from groupchat.messages.message import MessageDict

MAX_TOOLS = 10_000


Connect: TypeAlias = Callable[[AsyncExitStack, Callable[[int], None]], Awaitable[Any]]
"""Opens the SDK's client on a stack. It reports the status of each HTTP response, which the SDK does not pass on."""


class Connection:
    def __init__(self, connect: Connect, label: str, explain: Callable[[BaseException], str], timeout: float) -> None:
        self._begin = partial(_Session, connect, label, explain, timeout)
        self._loop = asyncio.get_running_loop()
        self._sessions = [self._begin()]  # the last is in use, and the others may still have calls in flight
        self._is_closed = False

    async def list_tools(self) -> list[Any]:
        return await self._sessions[-1].await_tools()

    async def call(self, name: str, arguments: dict[str, Any]) -> MessageDict:
        """Call a tool of the server.

        This works from any event loop, since chats on several may share the connection.
        """
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._call(name, arguments), self._loop))

    async def close(self) -> None:
        self._is_closed = True
        await asyncio.gather(*(session.close() for session in self._sessions))

    async def _call(self, name: str, arguments: dict[str, Any]) -> MessageDict:
        try:
            result = await self._find_session().call(name, arguments)
        except _SessionGoneError:
            result = await self._find_session().call(name, arguments)
        parts = list(map(_read, result.content))
        texts = [part for part in parts if isinstance(part, str)]
        if result.structured_content is not None and not _is_repeated_in(texts, result.structured_content):
            texts.append(json.dumps(result.structured_content, ensure_ascii=False))
        text = "\n".join(filter(None, texts))
        if result.is_error:
            raise ToolServerError(text)
        return with_files(text, *(part for part in parts if isinstance(part, Attachment)))

    def _find_session(self) -> _Session:
        if self._is_closed:
            raise ToolServerError("The MCP server failed: the connection is closed")
        if self._sessions[-1].is_lost or self._sessions[-1].task.done():
            self._sessions = [*(one for one in self._sessions if not one.task.done()), self._begin()]
        return self._sessions[-1]


class _SessionGoneError(ToolServerError):
    """The server does not know the session, so it has not run the call."""


class _Session:
    def __init__(self, connect: Connect, label: str, explain: Callable[[BaseException], str], timeout: float) -> None:
        self.is_lost = False
        self._label = label
        self._explain_error = explain
        self._timeout = timeout
        self._status = 200  # of the latest HTTP response
        self._calls_in_flight = 0
        self._ready: asyncio.Future[list[Any]] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self.task = asyncio.create_task(self._hold(connect))

    async def await_tools(self) -> list[Any]:
        if not self._ready.done():
            either: list[asyncio.Future[Any]] = [self._ready, self.task]
            await asyncio.wait(either, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()
        reason = f"it gave no answer in {self._timeout:g} s"
        if self.task.done() and not self.task.cancelled():
            reason = self.task.result()
        self.is_lost = True
        self.task.cancel()
        raise ToolServerError(f"The MCP server {self._label} did not start: {reason}.")

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        self._calls_in_flight += 1
        try:
            await self.await_tools()
            return await self._call(name, arguments)
        finally:
            self._calls_in_flight -= 1
            if self.is_lost and not self._calls_in_flight:
                self._closing.set()

    async def close(self) -> None:
        self._closing.set()
        if not self._ready.done():
            self.task.cancel()
        await asyncio.wait([self.task], timeout=10)
        self.task.cancel()

    async def _call(self, name: str, arguments: dict[str, Any]) -> Any:
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        calling = asyncio.ensure_future(self._client.call_tool(name, arguments))
        try:
            await asyncio.wait([calling, self.task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            calling.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await calling
        if calling.cancelled():
            raise ToolServerError("The MCP server failed: the connection is lost")
        if (error := calling.exception()) is None:
            return calling.result()
        # Many servers answer an unknown session with 400, where the protocol says 404.
        self.is_lost |= isinstance(error, ConnectionClosedError | SessionNotFoundError) or self._status in (400, 404)
        kind = _SessionGoneError if isinstance(error, SessionNotFoundError) else ToolServerError
        raise kind(f"The MCP server failed: {self._explain(error)}")

    async def _hold(self, connect: Connect) -> str:
        """Keep the session open until it is closed or fails, and return the reason why it ended."""
        try:
            async with AsyncExitStack() as stack:
                self._client = await connect(stack, partial(setattr, self, "_status"))
                self._ready.set_result(await self._list_all_pages())
                await self._closing.wait()
        except Exception as error:
            return self._explain(error)
        return "it was closed"

    async def _list_all_pages(self) -> list[Any]:
        tools: list[Any] = []
        cursor = None
        while len(tools) <= MAX_TOOLS:
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ToolServerError(f"it lists more than {MAX_TOOLS} tools")

    def _explain(self, error: BaseException) -> str:
        if self._status in (401, 403):
            return f"it refuses the credentials (HTTP {self._status}). Check the key in headers="
        return self._explain_error(error) + (f" (HTTP {self._status})" if self._status >= 400 else "")


def _is_repeated_in(texts: list[str], data: Any) -> bool:
    """Return whether a result's text already is its structured data, as the protocol advises but does not require."""
    if not any(texts):
        return False
    forms: list[Any] = [texts, *texts]
    parsed = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            parsed.append(json.loads(text))
    forms += [parsed, *parsed]
    return any(data in (form, {"result": form}) for form in forms)  # servers wrap a value that is no object


def _read(part: Any) -> str | Attachment:
    """Convert a part of a tool's result to text or an attachment.

    A link, or a file of a kind that models do not take, becomes a note.
    """
    inner = getattr(part, "resource", part)
    if isinstance(text := getattr(inner, "text", None), str):
        return text
    place = str(getattr(inner, "uri", ""))
    encoded = getattr(inner, "blob", None) or (part.data if part.type == "image" else None)
    if encoded is None:
        return f"[{part.type}: {place or 'not shown'}]"
    try:
        return Attachment(b64decode(encoded), place.rpartition("/")[2] or None)
    except (DefinitionError, ValueError) as error:
        return f"[{part.type} not shown. {error}]"
