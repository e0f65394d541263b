"""Decides which requests are served: it checks their origin, signs their callers in, and limits their rate."""

from __future__ import annotations

import asyncio
import hmac
import inspect
import time
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from groupchat.errors import DefinitionError
from groupchat.server.options import Caller, RefusedError

if TYPE_CHECKING:
    from starlette.requests import Request

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_SIGN_INS_AT_ONCE = 64
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class Gate:
    def __init__(
        self,
        token: str | None,
        authenticate: Callable[[Request], Any] | None,
        hosts: Collection[str] | None,
        origins: Collection[str],
        debug: bool,
        requests_per_minute: int,
    ) -> None:
        if token is not None and (authenticate or not token.strip()):
            raise DefinitionError("Give either token=, which must not be empty, or authenticate=.")
        if authenticate and debug:
            raise DefinitionError("With authenticate=, let it say who may debug: Caller(..., may_debug=True).")
        if isinstance(hosts, str) or isinstance(origins, str):
            raise DefinitionError("allowed_hosts= and allowed_origins= are lists.")
        self._token = token
        self._authenticate = authenticate
        self._is_open = not (token or authenticate)
        self._hosts = {name.lower() for name in (*(hosts or ()), *LOOPBACK_NAMES)} if hosts or self._is_open else None
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        self._everyone = Caller("local", may_approve=True, may_debug=debug)
        self._rate = requests_per_minute
        self._minute = 0
        self._counts = Counter[object]()
        # Threads of its own, or sign-in would queue behind busy tools.
        self._threads = ThreadPoolExecutor(_SIGN_INS_AT_ONCE, thread_name_prefix="groupchat-sign-in")

    def check_source(self, request: Request) -> None:
        """Refuse a request from a host or a site that is not allowed.

        The check of Host stops DNS rebinding, and the check of Origin stops cross-site requests.
        """
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin", "").lower()
        if self._hosts is not None and _hostname(host) not in self._hosts:
            raise RefusedError(403, "The Host header names a host that is not in allowed_hosts.")
        if origin and origin.partition("://")[2] != host and origin not in self._origins:
            raise RefusedError(403, "The Origin header names a site that is not in allowed_origins.")
        is_relayed = any(name in request.headers for name in _PROXY_HEADERS)
        if self._is_open and (is_relayed or (request.client and _is_elsewhere(request.client.host))):
            raise RefusedError(403, "Without a token or an authentication function, only this machine is served.")

    async def caller(self, request: Request) -> Caller:
        self.check_source(request)
        found = await self._identify(request)
        self._count(found.id if found else ("address", request.client and request.client.host))
        if found is None:
            raise RefusedError(401, "Send Authorization: Bearer TOKEN." if self._token else "You are not signed in.")
        return found

    async def _identify(self, request: Request) -> Caller | None:
        if self._authenticate:
            found = await self._ask(self._authenticate, request)
            if found is not None and not isinstance(found, Caller):
                raise DefinitionError(f"authenticate= must return a Caller or None, not {type(found).__name__}.")
            return found
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = scheme.lower() == "bearer" and hmac.compare_digest(
            given.strip().encode(), (self._token or "").encode()
        )
        return self._everyone if self._is_open or matches else None

    async def _ask(self, authenticate: Callable[[Request], Any], request: Request) -> Any:
        if inspect.iscoroutinefunction(authenticate):
            return await authenticate(request)
        loop = asyncio.get_running_loop()
        found = await loop.run_in_executor(self._threads, copy_context().run, authenticate, request)
        return await found if inspect.isawaitable(found) else found

    def _count(self, key: object) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute = minute
            self._counts.clear()
        self._counts[key] += 1
        if self._counts[key] > self._rate:
            raise RefusedError(429, f"A caller may make {self._rate} requests a minute.")


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _is_elsewhere(client: str) -> bool:
    """Tell whether a client is on another machine. A test client or a Unix socket has no IP address, and is local."""
    return ("." in client or ":" in client) and not is_loopback(client)


def _hostname(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
