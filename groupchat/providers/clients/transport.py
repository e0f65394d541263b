"""The one transport: JSON, and server-sent events, over a shared aiohttp pool."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from io import BytesIO
from ssl import SSLContext
from typing import Any, TypeAlias

import aiohttp
from multidict import CIMultiDict
from pydantic_core import from_json
from yarl import URL

from groupchat._util.regexes import late_regex
from groupchat._util.text import encodable_json
from groupchat.models.settings import public_url
from groupchat.providers.clients.network import Variable, find_proxy, load_authorities, open_socket
from groupchat.providers.clients.per_loop import PerLoop
from groupchat.providers.clients.remote import WholeBody
from groupchat.providers.clients.sse import EventReader
from groupchat.providers.dialects.base import StreamReader
from groupchat.providers.dialects.failures import AttemptError, extract_detail, refusal, timed_out

MAX_REPLY_BYTES = 128 * 2**20  # a stream spends about 300 bytes on each token

_OnHeaders: TypeAlias = Callable[[Mapping[str, str]], None]
_CONNECT_TIMEOUT = 30
_WAIT_FOR_END_OF_BODY = 0.25
_NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_MARKUP = late_regex(r"<[^<>]*>")


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=open_socket),
        cookie_jar=aiohttp.DummyCookieJar(),  # chats of different users share the pool
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT),
    )


_sessions = PerLoop(_new_session, aiohttp.ClientSession.close)


class Transport:
    def __init__(self, url: URL, headers: Mapping[str, str], variable: Variable, timeout: float) -> None:
        self._url = url
        self._headers = CIMultiDict(headers)  # as aiohttp would make them for each request
        self.proxy = find_proxy(url, variable)
        self._tls: SSLContext | bool = True
        if url.scheme == "https" or (self.proxy and self.proxy.scheme == "https"):
            self._tls = load_authorities(variable("SSL_CERT_FILE"), variable("SSL_CERT_DIR"))
        self._timeout = timeout

    async def whole(self, body: bytes, on_headers: _OnHeaders) -> Any:
        try:
            async with asyncio.timeout(self._timeout), await self._post(body) as response:
                on_headers(response.headers)
                return await _read_json(response)
        except _NETWORK_ERRORS as error:
            raise self._explain_failure(error) from None

    async def events(self, body: bytes, reader: StreamReader, on_headers: _OnHeaders) -> AsyncGenerator[Any, None]:
        """Post a request, and yield the response's events until it ends or `reader` has had the last."""
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._post(body)
            async with response:
                on_headers(response.headers)
                if response.status != 200 or response.content_type in ("application/json", "text/html"):
                    async with asyncio.timeout(self._timeout):
                        whole = await _read_json(response)
                    yield WholeBody(whole)
                    return
                stream = _EventStream(response.content, self._timeout)
                while not reader.is_over and (events := await stream.next_events()):
                    for event in events:
                        if event == b"[DONE]":
                            reader.end()
                        elif not reader.is_over:
                            yield _parse(event)
                await stream.read_to_end()
        except _NETWORK_ERRORS as error:
            raise self._explain_failure(error) from None

    async def _post(self, body: bytes) -> aiohttp.ClientResponse:
        session = await _sessions.get()
        # A redirect is not followed, since it could carry the conversation and the headers to another host.
        return await session.post(
            self._url,
            data=_wrap_body(body),
            headers=self._headers,
            proxy=self.proxy,
            ssl=self._tls,
            allow_redirects=False,
        )

    def _explain_failure(self, error: BaseException) -> AttemptError:
        where = public_url(str(self._url.origin()))
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return AttemptError(f"timed out connecting to {where}")
        if isinstance(error, TimeoutError):
            return timed_out(self._timeout)
        if isinstance(error, aiohttp.ClientSSLError):
            advice = "For a private certificate authority, set SSL_CERT_FILE"
            return AttemptError(f"no secure connection to {where}: {error}. {advice}", transient=False)
        if isinstance(error, aiohttp.ClientConnectorError):
            return AttemptError(f"cannot connect to {where}{' by its proxy' if self.proxy else ''}: {error.os_error}")
        return AttemptError(f"the connection to {where} broke: {error or type(error).__name__}")


class _EventStream:
    """The events of one response. Comments that keep the line open do not put off the timeout."""

    def __init__(self, content: aiohttp.StreamReader, timeout: float) -> None:
        self._content = content
        self._timeout = timeout
        self._reader = EventReader()
        self._has_ended = False

    async def next_events(self) -> list[bytes]:
        """Wait for one or more events. Return none at the end of the stream."""
        events: list[bytes] = []
        async with asyncio.timeout(self._timeout):
            while not events and not self._has_ended:
                received = await _read_some(self._content)
                self._has_ended = not received
                found = self._reader.feed(received) if received else self._reader.close()
                events = list(filter(None, map(bytes.strip, found)))
        return events

    async def read_to_end(self) -> None:
        """Read the end of the body, since only then does the connection go back to the pool."""
        if not self._content.is_eof():
            with suppress(*_NETWORK_ERRORS):
                async with asyncio.timeout(_WAIT_FOR_END_OF_BODY):
                    await self._content.readany()


def _wrap_body(body: bytes) -> Any:
    """Wrap a request's body for aiohttp, which warns if a large one is given as bytes."""
    if len(body) < 2**20:
        return aiohttp.BytesPayload(body)
    return BytesIO(body)


async def _read_some(content: aiohttp.StreamReader) -> bytes:
    received = await content.readany()
    if content.total_bytes > MAX_REPLY_BYTES:
        raise AttemptError(f"the reply is over {MAX_REPLY_BYTES // 2**20} MB", transient=False)
    return received


async def _read_json(response: aiohttp.ClientResponse) -> Any:
    pieces = []
    while not response.content.at_eof():
        pieces.append(await _read_some(response.content))
    body = b"".join(pieces)
    if response.status == 200:
        return _parse(body)
    try:
        detail = extract_detail(json.loads(body))
    except (ValueError, RecursionError):
        detail = _strip_html(body) or response.reason or "no reason given"
    if 300 <= response.status < 400:
        detail = f"the server redirects to {public_url(response.headers.get('location', ''))!r}. Correct base_url"
    raise refusal(response.status, detail, response.headers)


def _parse(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError:
        return _parse_leniently(body)


def _parse_leniently(body: bytes) -> Any:
    """Read what servers send that is not quite JSON: a raw line break, a byte-order mark, or half of a character."""
    try:
        return encodable_json(json.loads(body.decode("utf-8-sig", "replace"), strict=False))
    except (ValueError, RecursionError):
        raise AttemptError(f"the reply is not JSON: {_strip_html(body) or 'it is empty'}") from None


def _strip_html(page: bytes) -> str:
    return _MARKUP.sub(" ", page[:20_000].decode(errors="replace")).strip()
