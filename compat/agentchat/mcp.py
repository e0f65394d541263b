"""AgentChat's MCP tools, on `MCPTools`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self, TypeAlias

from pydantic import BaseModel

import groupchat
from compat.agentchat.core import CancellationToken
from compat.agentchat.tools import BaseTool, StaticWorkbench, ToolResult, ToolSchema

_TIMEOUT = 60.0  # the least, since the original's five seconds do not hold for a tool's own work


class StdioServerParams(BaseModel):
    command: str
    args: list[str] = []
    env: dict[str, str] | None = None
    cwd: str | Path | None = None
    read_timeout_seconds: float = 5

    def _source(self) -> groupchat.MCPTools:
        timeout = max(self.read_timeout_seconds, _TIMEOUT)
        return groupchat.MCPTools([self.command, *self.args], env=self.env, cwd=self.cwd, timeout=timeout)


class StreamableHttpServerParams(BaseModel):
    url: str
    headers: dict[str, Any] | None = None
    timeout: float = 30
    sse_read_timeout: float = 300

    def _source(self) -> groupchat.MCPTools:
        return groupchat.MCPTools(self.url, headers=self.headers, timeout=max(self.timeout, self.sse_read_timeout))


class SseServerParams(StreamableHttpServerParams):
    def _source(self) -> groupchat.MCPTools:
        params = self

        class OverEvents(groupchat.MCPTools):
            async def _connect(self, stack: AsyncExitStack, on_status: Callable[[int], None]) -> Any:
                from mcp import Client
                from mcp.client.sse import sse_client

                transport = sse_client(params.url, params.headers, params.timeout, params.sse_read_timeout)
                return await stack.enter_async_context(Client(transport))

        return OverEvents(self.url, headers=self.headers, timeout=self.sse_read_timeout)


McpServerParams: TypeAlias = StdioServerParams | StreamableHttpServerParams


class _ConnectedTool(BaseTool[BaseModel, Any]):
    """A server's tool, which is called over the connection that listed it. The server checks the arguments."""

    def __init__(self, tool: groupchat.Tool) -> None:
        super().__init__(BaseModel, str, tool.name, tool.description)
        self._tool = tool

    @property
    def schema(self) -> ToolSchema:
        return {**self._tool.tool_schema["function"], "name": self.name}

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        return await self.run_json(args.model_dump(exclude_unset=True), cancellation_token)

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> Any:
        return await _call(self._tool, args)


async def _call(tool: groupchat.Tool, arguments: Mapping[str, Any]) -> str:
    async with asyncio.timeout(tool.timeout):
        value = await tool.func(**arguments)
    return (value if isinstance(value, groupchat.ReplyResult) else groupchat.ReplyResult(value)).message


class McpToolAdapter(_ConnectedTool):
    """A server's tool that connects anew for each call."""

    def __init__(self, server_params: McpServerParams, tool: groupchat.Tool) -> None:
        super().__init__(tool)
        self._server_params = server_params

    @classmethod
    async def from_server_params(cls, server_params: McpServerParams, tool_name: str) -> Self:
        async with server_params._source().open() as tools:
            return cls(server_params, _named(tool_name, list(tools)))

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> Any:
        from mcp.types import TextContent

        async with self._server_params._source().open() as tools:
            return [TextContent(type="text", text=await _call(_named(self.name, list(tools)), args))]

    def return_value_as_string(self, value: Any) -> str:
        return json.dumps([{"type": "text", "text": part.text} for part in value])


StdioMcpToolAdapter = SseMcpToolAdapter = StreamableHttpMcpToolAdapter = McpToolAdapter


def _named(name: str, tools: list[groupchat.Tool]) -> groupchat.Tool:
    for tool in tools:
        if tool.name == name:
            return tool
    raise ValueError(f"The MCP server has no tool {name!r}. It has: {', '.join(one.name for one in tools)}.")


async def mcp_server_tools(server_params: McpServerParams) -> list[McpToolAdapter]:
    async with server_params._source().open() as tools:
        return [McpToolAdapter(server_params, tool) for tool in tools]


class McpWorkbench(StaticWorkbench):
    """A server's tools over one connection, which the first use opens."""

    _original_module = None  # loading one would start a command

    def __init__(self, server_params: McpServerParams) -> None:
        super().__init__([])
        self.server_params = server_params
        self._connection: AsyncExitStack | None = None
        self._starting = asyncio.Lock()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # all chats use its one connection

    async def start(self) -> None:
        async with self._starting:
            if self._connection is None:
                stack = AsyncExitStack()
                self._tools = list(
                    map(_ConnectedTool, await stack.enter_async_context(self.server_params._source().open()))
                )
                self._connection = stack

    async def stop(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.aclose()

    async def list_tools(self) -> list[ToolSchema]:
        await self.start()
        return await super().list_tools()

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        await self.start()
        return await super().call_tool(name, arguments, cancellation_token, call_id)
