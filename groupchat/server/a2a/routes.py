"""The routes that offer a pattern as an A2A agent: its card, and JSON-RPC. Both are behind the server's sign-in."""

from __future__ import annotations

import re

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import DefaultServerCallContextBuilder, create_jsonrpc_routes
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, PROTOCOL_VERSION_1_0
from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from groupchat.server import inputs
from groupchat.server.a2a.executor import ChatExecutor
from groupchat.server.a2a.tasks import TaskIds, Tasks
from groupchat.server.access import Gate
from groupchat.server.responses import route
from groupchat.server.service import Service

RPC_PATH = "/a2a"
_IDLE_SECONDS = 60  # after which the SDK lets go of a task that waits for input
_FILE_DATA = re.compile(rb'"raw"\s*:\s*"[^"]*"')
_TAKEN = ["text/plain", "application/json", "application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp"]


class _WithCaller(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state["caller"] = request.scope["groupchat.caller"]
        return context


class A2ARoutes:
    def __init__(self, service: Service, gate: Gate, title: str, has_token: bool) -> None:
        self._gate = gate
        self._title = title
        self._service = service
        self._has_token = has_token
        self._handler = DefaultRequestHandler(
            ChatExecutor(service),
            Tasks(service.store, service.roles),
            self._card(RPC_PATH),
            request_context_builder=TaskIds(),
            interrupted_task_timeout=_IDLE_SECONDS,
        )
        self._rpc = create_jsonrpc_routes(self._handler, RPC_PATH, _WithCaller())[0].endpoint

    def routes(self) -> list[Route]:
        return [
            route(AGENT_CARD_WELL_KNOWN_PATH, self._show_card),
            route(RPC_PATH, self._call, "POST"),
        ]

    async def aclose(self) -> None:
        await self._handler.aclose()

    async def _show_card(self, request: Request) -> Response:
        await self._gate.caller(request)
        path = request.url.path.removesuffix(AGENT_CARD_WELL_KNOWN_PATH) + RPC_PATH
        scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else request.url.scheme
        return JSONResponse(MessageToDict(self._card(str(request.url.replace(scheme=scheme, path=path, query="")))))

    async def _call(self, request: Request) -> Response:
        caller = await self._gate.caller(request)
        limits = self._service.limits
        body = await inputs.read_json_body(request, limits, has_files=True)
        if len(body) - sum(found.end() - found.start() for found in _FILE_DATA.finditer(body)) > limits.body_bytes:
            raise inputs.body_too_large(limits)
        admitted = Request({**request.scope, "groupchat.caller": caller}, request.receive)
        admitted._body = body  # it has been read, within our limit
        response: Response = await self._rpc(admitted)
        return response

    def _card(self, url: str) -> types.AgentCard:
        """Build the agent card. It has only the title, since an agent's description defaults to its instructions."""
        title = self._title
        card = types.AgentCard(
            name=title,
            description=title,
            version="1",
            supported_interfaces=[
                types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=PROTOCOL_VERSION_1_0)
            ],
            capabilities=types.AgentCapabilities(streaming=True),
            default_input_modes=_TAKEN,
            default_output_modes=["text/plain"],
            skills=[types.AgentSkill(id="chat", name=title, description=title, tags=["chat"])],
        )
        if self._has_token:
            card.security_schemes["bearer"].http_auth_security_scheme.scheme = "bearer"
            card.security_requirements.add().schemes["bearer"].SetInParent()
        return card
