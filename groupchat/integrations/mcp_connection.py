"""One connection to an MCP server, held by a task of its own, since the SDK must be left where it was entered."""

from __future__ import annotations

import asyncio
import json
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

from groupchat.errors import DefinitionError, ToolServerError
from groupchat.messages.attachments import Attachment, with_files
from groupchat.messages.message import MessageDict

MAX_TOOLS = 10_000


class Connection:
    def __init__(
        self, connect: Callable[[AsyncExitStack], Awaitable[Any]], label: str, explain: Callable[[BaseException], str]
    ) -> None:
        self._label = label
        self._explain = explain
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[list[Any]] = self._loop.create_future()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._hold(connect))

    async def listed_tools(self, timeout: float) -> list[Any]:
        either: list[asyncio.Future[Any]] = [self._ready, self._task]
        await asyncio.wait(either, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if self._ready.done():
            return self._ready.result()
        reason = self._task.result() if self._task.done() else f"it gave no answer in {timeout:g} s"
        raise ToolServerError(f"The MCP server {self._label} did not start: {reason}.")

    async def call(self, name: str, arguments: dict[str, Any]) -> MessageDict:
        """Call a tool of the server.

        This works from any event loop, since chats on several may share the connection.
        """
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._call(name, arguments), self._loop))

    async def close(self) -> None:
        self._closing.set()
        if not self._ready.done():
            self._task.cancel()
        await asyncio.wait([self._task], timeout=10)
        self._task.cancel()

    async def _hold(self, connect: Callable[[AsyncExitStack], Awaitable[Any]]) -> str:
        """Keep the connection open until it is closed or fails, and return the reason why it ended."""
        try:
            async with AsyncExitStack() as stack:
                self._client = await connect(stack)
                self._ready.set_result(await self._all_pages())
                await self._closing.wait()
        except Exception as error:
            return self._explain(error)
        return "it was closed"

    async def _all_pages(self) -> list[Any]:
        tools: list[Any] = []
        cursor = None
        while len(tools) <= MAX_TOOLS:
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ToolServerError(f"it lists more than {MAX_TOOLS} tools")

    async def _call(self, name: str, arguments: dict[str, Any]) -> MessageDict:
        calling = asyncio.ensure_future(self._client.call_tool(name, arguments))
        try:
            await asyncio.wait([calling, self._task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            calling.cancel()
            with suppress(Exception, asyncio.CancelledError):
                await calling
        if calling.cancelled() or (error := calling.exception()):
            reason = "the connection is lost" if calling.cancelled() or not error else self._explain(error)
            raise ToolServerError(f"The MCP server failed: {reason}")
        result = calling.result()
        parts = list(map(_read, result.content))
        text = "\n".join(part for part in parts if isinstance(part, str))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        if result.is_error:
            raise ToolServerError(text)
        return with_files(text, *(part for part in parts if isinstance(part, Attachment)))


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
