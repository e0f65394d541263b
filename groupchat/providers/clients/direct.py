"""A model that is called over our own transport, in one of our dialects."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any

from yarl import URL

from groupchat._util.regexes import late_regex
from groupchat.errors import DefinitionError
from groupchat.models.calls import ModelReply, ModelRequest
from groupchat.models.settings import ModelSettings
from groupchat.providers.clients.base import Listeners, MendableError
from groupchat.providers.clients.network import Variable
from groupchat.providers.clients.quirks import build_options
from groupchat.providers.clients.remote import RemoteClient
from groupchat.providers.clients.transport import Transport
from groupchat.providers.dialects.base import Dialect, Endpoint, Outgoing, Quirk, StreamReader, open_object
from groupchat.providers.dialects.failures import AttemptError

_HEADER_VARIABLES = {"openai": "OPENAI_CUSTOM_HEADERS", "anthropic": "ANTHROPIC_CUSTOM_HEADERS"}
_CREDENTIAL = late_regex(r"auth|key|token|secret|cookie|pass|sign|session|credential|jwt|bearer", re.IGNORECASE)
_POINTS_TO_RESPONSES = late_regex(r"v1/responses|responses api", re.IGNORECASE)


class DirectClient(RemoteClient):
    def __init__(
        self,
        settings: ModelSettings,
        endpoint: Endpoint,
        dialect: Dialect,
        variable: Variable,
        find_responses: Callable[[], Endpoint | None] = lambda: None,
    ) -> None:
        """`find_responses` gives the same model on its server's Responses API, in case the server asks for that."""
        super().__init__(settings, endpoint, dialect)
        url = _build_url(endpoint, dialect).update_query(_as_text(settings.get("default_query", {})))
        headers = {**dialect.headers, **_headers(settings, endpoint, url, variable)}
        self._transport = Transport(url.with_user(None), headers, variable, self.timeout)
        self._variable = variable
        self._find_responses = find_responses
        self._credentials = [value for name, value in headers.items() if _CREDENTIAL.search(name)]
        self._on_responses: DirectClient | None = None
        options = build_options(settings, has_tools=True, stream=False, quirks=frozenset())
        open_object(options.fields | options.extra_body)  # so that a field that is not JSON is found now

    def secrets(self) -> list[str]:
        proxy = self._transport.proxy
        found = [*self._credentials, proxy.password if proxy else None]
        return super().secrets() + [secret.removeprefix("Bearer ") for secret in found if secret]

    async def attempt(self, request: ModelRequest, listeners: Listeners, quirks: frozenset[Quirk]) -> ModelReply:
        """Call the model, and move to the Responses API if the server says that this model needs it.

        Behind a gateway or in an Azure deployment, a model's name does not show that, and the API may be missing.
        """
        if self._on_responses:
            return await self._on_responses.attempt(request, listeners, quirks)
        try:
            return await super().attempt(request, listeners, quirks)
        except (AttemptError, MendableError) as refusal:
            endpoint = self._find_responses() if _POINTS_TO_RESPONSES.search(str(refusal)) else None
            if not (endpoint and endpoint.dialect):
                raise
            other = DirectClient(self.settings, endpoint, endpoint.dialect(endpoint, self.settings), self._variable)
            other.is_last_resort = self.is_last_resort
            try:
                reply = await other.attempt(request, listeners, quirks)
            except AttemptError as error:
                raise (refusal if error.status in (400, 403, 404, 405, 501) else error) from None
            self._on_responses = other
            return reply

    def whole(self, request: Outgoing) -> Awaitable[Any]:
        return self._transport.whole(self.dialect.encode(request), request.on_headers)

    def events(self, request: Outgoing, reader: StreamReader) -> AsyncGenerator[Any, None]:
        return self._transport.events(self.dialect.encode(request), reader, request.on_headers)


def _build_url(endpoint: Endpoint, dialect: Dialect) -> URL:
    assert endpoint.base_url
    base = URL(endpoint.base_url)
    path = base.path.rstrip("/").removesuffix(dialect.path)
    if not path.endswith(endpoint.provider.path_prefix):
        path += endpoint.provider.path_prefix
    return base.with_path(path + dialect.path).with_query(base.query)


def _headers(settings: ModelSettings, endpoint: Endpoint, url: URL, variable: Variable) -> dict[str, str]:
    headers = {"Content-Type": "application/json", "User-Agent": "groupchat"}
    if endpoint.api_key and endpoint.key_header == "Authorization":
        headers["Authorization"] = f"Bearer {endpoint.api_key}"
    elif endpoint.api_key:
        headers[endpoint.key_header.title()] = endpoint.api_key
    if url.user is not None:
        headers["Authorization"] = "Basic " + b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
    if endpoint.provider_name == "openai":
        if endpoint.is_trusted:
            headers |= _as_text({"Openai-Organization": variable("OPENAI_ORG_ID")})
            headers |= _as_text({"Openai-Project": variable("OPENAI_PROJECT_ID")})
        headers |= _as_text({"Openai-Organization": settings.get("organization")})
    headers |= _read_header_variable(endpoint, variable)
    headers |= {name.title(): value for name, value in _as_text(settings.get("default_headers", {})).items()}
    for name, value in headers.items():
        if not (name + value).isprintable():
            raise DefinitionError(f"its header {name!r} holds a line break or another control character.")
    return headers


def _read_header_variable(endpoint: Endpoint, variable: Variable) -> dict[str, str]:
    """Read the SDK's variable of custom headers. One that is named like a credential goes only where keys may go."""
    source = _HEADER_VARIABLES.get(endpoint.provider_name)
    lines = [line.partition(":") for line in ((source and variable(source)) or "").splitlines()]
    return {
        name.strip().title(): value.strip()
        for name, colon, value in lines
        if colon and name.strip() and (endpoint.is_trusted or not _CREDENTIAL.search(name))
    }


def _as_text(values: Mapping[Any, Any]) -> dict[str, str]:
    return {str(name): str(value) for name, value in values.items() if value is not None}
