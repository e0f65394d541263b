"""`MCPTools`: an MCP server's tools, for an agent's `functions`."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from groupchat._util.extras import needs
from groupchat._util.text import listing, suggest
from groupchat.errors import DefinitionError
from groupchat.integrations.mcp_connection import Connection
from groupchat.models.settings import public_url
from groupchat.providers.dialects.failures import redact_detail
from groupchat.runtime.threads import run_blocking
from groupchat.tools.approval import check_terms
from groupchat.tools.tool import Tool, ToolOptions, ToolSource

Selection: TypeAlias = Collection[str] | Callable[[str], bool]
"""Some of a server's tools: their names, or a function of a name."""


class MCPTools(ToolSource):
    """The tools of an MCP server, for an agent's `functions`.

    Each run connects and disconnects, unless a `with` or `async with` block holds one connection for all the chats
    inside it.

    Args:
        server: A streamable HTTP URL, or the command that starts it.
        name: What stands in front of a tool whose own name is taken. By default, from the URL or the command.
        only: The tools to offer: their names, or a function of a name. By default, all.
        requires_approval: The tools whose calls a person must approve: True for all, or as for `only`.
        approver: On a server, who may approve those: "staff", or the "customer" too.
        approval_timeout: The seconds after which an approval that nobody has given expires.
        headers: For a URL, sent with each request.
        env: For a command, its environment variables.
        cwd: For a command, its working folder.
        timeout: The seconds that one call may take.

    Raises:
        DefinitionError: An option is not valid, or in a chat, names a tool that the server lacks.
        MissingExtraError: The `mcp` extra is not installed.
        ToolServerError: In a chat, the server does not start.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]],
        *,
        name: str | None = None,
        only: Selection | None = None,
        requires_approval: bool | Selection = False,
        approver: Literal["staff", "customer"] = "staff",
        approval_timeout: float | None = None,
        headers: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        timeout: float = 60,
    ) -> None:
        with needs("mcp"):
            import mcp  # noqa: F401 (so that a missing extra is found at the definition)
        self._url = server if isinstance(server, str) and server.lower().startswith(("http://", "https://")) else None
        self._command: list[str] = []
        if not self._url:
            self._command = _split_command(server) if isinstance(server, str) else list(map(str, server))
        if not (self._url or self._command) or (headers and not self._url) or (self._url and (env or cwd)):
            raise DefinitionError("MCPTools takes a URL with any headers=, or a command with any env= and cwd=.")
        if isinstance(only, str) or isinstance(requires_approval, str):
            raise DefinitionError("only= and requires_approval= take a list of tool names, or a function of a name.")
        if not timeout > 0:
            raise DefinitionError(f"timeout= of MCPTools must be seconds above 0, not {timeout!r}.")
        check_terms(bool(requires_approval), approver, approval_timeout, "of MCPTools")
        self.name = name or (urlsplit(self._url).hostname if self._url else Path(self._command[-1]).stem) or "mcp"
        self._only = only
        self._requires_approval = requires_approval
        self._gate = ToolOptions(requires_approval=True, approver=approver, approval_timeout=approval_timeout)
        self._timeout = timeout
        self._headers = dict(headers or {})
        self._env = dict(env or {})
        self._cwd = cwd
        self._shared: tuple[AsyncExitStack, Sequence[Tool]] | None = None

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Sequence[Tool]]:
        if self._shared:
            yield self._shared[1]
            return
        label = self._without_secrets(public_url(self._url) if self._url else shlex.join(self._command))
        connection = Connection(self._connect, f"`{label}`", self._explain, max(self._timeout, 30))
        try:
            listed = await connection.list_tools()
            self._check_names([one.name for one in listed], label)
            yield [
                self._tool(connection, one) for one in listed if self._only is None or _selects(self._only, one.name)
            ]
        finally:
            await connection.close()

    async def __aenter__(self) -> Self:
        if self._shared:
            raise DefinitionError("These MCPTools are connected already. Use one `with` block around all the chats.")
        stack = AsyncExitStack()
        self._shared = stack, await stack.enter_async_context(self.open())
        return self

    async def __aexit__(self, *_: object) -> None:
        shared = self._shared
        self._shared = None
        if shared:
            await shared[0].aclose()

    def __enter__(self) -> Self:
        return run_blocking(self.__aenter__)

    def __exit__(self, *_: object) -> None:
        run_blocking(self.__aexit__)

    async def _connect(self, stack: AsyncExitStack, on_status: Callable[[int], None]) -> Any:
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        if self._url:
            import httpx2

            async def report(response: httpx2.Response) -> None:
                if response.request.method == "POST":
                    on_status(response.status_code)

            http = httpx2.AsyncClient(headers=self._headers, timeout=None, event_hooks={"response": [report]})
            await stack.enter_async_context(http)
            transport = streamable_http_client(self._url, http_client=http)
        else:
            command, *args = self._command
            program = StdioServerParameters(command=command, args=args, env=self._env, cwd=Path(self._cwd or "."))
            transport = stdio_client(program, errlog=sys.__stderr__ or sys.stderr)  # a notebook's has no descriptor
        return await stack.enter_async_context(Client(transport))

    def _tool(self, connection: Connection, listed: Any) -> Tool:
        async def call(**arguments: Any) -> dict[str, Any]:
            return await connection.call(listed.name, arguments)

        gate = self._gate if _selects(self._requires_approval, listed.name) else ToolOptions()
        options: ToolOptions = {**gate, "timeout": self._timeout}
        return Tool(
            func_or_tool=call,
            name=listed.name,
            description=listed.description or listed.name,
            parameters_json_schema=listed.input_schema or {"type": "object"},
            **options,
        )

    def _check_names(self, offered: list[str], label: str) -> None:
        """Refuse the names of tools that the server lacks.

        A misspelt name under `requires_approval` would let the real tool run unapproved.
        """
        for names in (self._only, self._requires_approval):
            for name in names if isinstance(names, Collection) else ():
                if name not in offered:
                    hint = suggest(name, offered) or f" It has {listing(offered)}."
                    raise DefinitionError(f"The MCP server `{label}` has no tool {name!r}.{hint}")

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        text = str(error) or type(error).__name__
        return self._without_secrets(text.replace(self._url, public_url(self._url)) if self._url else text)

    def _without_secrets(self, text: str) -> str:
        flagged = [
            word.partition("=")[2] or following
            for word, following in zip(self._command, [*self._command[1:], ""], strict=False)
            if word.startswith("-") and any(part in word.lower() for part in ("key", "token", "secret", "password"))
        ]
        return redact_detail(text, [*self._headers.values(), *self._env.values(), *flagged])


def _split_command(command: str) -> list[str]:
    """Split a command into words. On Windows a backslash is part of a path, and only double quotes group."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split = True
    words.commenters = ""
    if sys.platform == "win32":
        words.escape = ""
        words.quotes = '"'
    try:
        return list(words)
    except ValueError as error:
        raise DefinitionError(f"The command of MCPTools cannot be split ({error}). Give it as a list.") from None


def _selects(selection: bool | Selection, name: str) -> bool:
    if isinstance(selection, bool):
        return selection
    return bool(selection(name)) if callable(selection) else name in selection
