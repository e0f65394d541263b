"""A model that is called over our own transport, in one of our dialects."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

from yarl import URL

from groupchat.errors import DefinitionError
from groupchat.models.settings import ModelSettings
from groupchat.providers.clients.quirks import options_for
from groupchat.providers.clients.remote import RemoteClient
from groupchat.providers.clients.transport import Transport, proxy_for
from groupchat.providers.dialects.base import Dialect, Endpoint, Outgoing, StreamReader, open_object

Variable = Callable[[str], str | None]


class DirectClient(RemoteClient):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, dialect: Dialect, variable: Variable) -> None:
        super().__init__(settings, endpoint, dialect)
        url = _url(endpoint, dialect).update_query(_as_text(settings.get("default_query", {})))
        headers = {**dialect.headers, **_headers(settings, endpoint, url, variable)}
        self._proxy = proxy_for(url, variable)
        self._transport = Transport(url.with_user(None), headers, self._proxy, self.timeout)
        options = options_for(settings, has_tools=True, stream=False, quirks=frozenset())
        open_object(options.fields | options.extra_body)  # so that a field that is not JSON is found now

    def secrets(self) -> list[str]:
        password = self._proxy and self._proxy.password
        return [*super().secrets(), password] if password else super().secrets()

    async def whole(self, request: Outgoing) -> Any:
        return await self._transport.whole(self.dialect.encode(request))

    def events(self, request: Outgoing, reader: StreamReader) -> AsyncGenerator[Any, None]:
        return self._transport.events(self.dialect.encode(request), reader)


def _url(endpoint: Endpoint, dialect: Dialect) -> URL:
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
    headers |= {name.title(): value for name, value in _as_text(settings.get("default_headers", {})).items()}
    for name, value in headers.items():
        if not (name + value).isprintable():
            raise DefinitionError(f"its header {name!r} holds a line break or another control character.")
    return headers


def _as_text(values: Mapping[Any, Any]) -> dict[str, str]:
    return {str(name): str(value) for name, value in values.items() if value is not None}
