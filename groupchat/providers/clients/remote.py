"""What is the same for every model on a server, however a request gets there."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from groupchat._util.structs import struct
from groupchat.models.calls import ModelReply, ModelRequest, prompt_of
from groupchat.models.prompt import MADE_BY
from groupchat.models.settings import OPAQUE_KEYS, SECRET_KEYS, ModelSettings
from groupchat.providers.clients.base import Client, Listeners, MendableError
from groupchat.providers.clients.quirks import fitted, is_passing, options_for, quirk_shown_by, with_tools_apart
from groupchat.providers.clients.think_tags import ThinkSplitter, without_thinking
from groupchat.providers.dialects.base import Dialect, Endpoint, Options, Outgoing, Quirk, StreamReader
from groupchat.providers.dialects.failures import AttemptError, read_with

DEFAULT_TIMEOUT = 600.0
DEFAULT_RETRIES = 3


@struct
class WholeBody:
    """What a server that cannot stream sends in place of events."""

    body: Any


class RemoteClient(Client):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, dialect: Dialect) -> None:
        super().__init__(settings, endpoint.label, DEFAULT_RETRIES)
        self.endpoint = endpoint
        self.dialect = dialect
        self.timeout: float = settings.get("timeout", DEFAULT_TIMEOUT)
        self._quirks = frozenset(endpoint.provider.quirks)
        self._passing_quirks: set[Quirk] = set()
        self._thinks_without_opening_tag = False
        self._known_options: dict[object, Options] = {}

    @abstractmethod
    async def whole(self, request: Outgoing) -> Any:
        """The body of a reply that is not streamed."""

    @abstractmethod
    def events(self, request: Outgoing, reader: StreamReader) -> AsyncGenerator[Any, None]:
        """The events of a streamed reply, until `reader` has had the last."""

    def address(self) -> str:
        return self.endpoint.address

    def secrets(self) -> list[str]:
        url = urlsplit(self.endpoint.base_url or "")
        found = [self.endpoint.api_key, url.password, unquote(url.password or "")]
        found += [value for name, value in parse_qsl(url.query) if name != "api-version"]
        for key in SECRET_KEYS | OPAQUE_KEYS:
            value = self.settings.get(key)
            found += value.values() if isinstance(value, dict) else [value]
        return [secret.removeprefix("Bearer ") for secret in found if isinstance(secret, str)]

    def settings_for(self, request: ModelRequest) -> ModelSettings:
        """An override also wins over a field of its name that the config passes on as it stands."""
        if not request.overrides:
            return self.settings
        given = {key: value for key, value in request.overrides.items() if value is not None}
        return _without(self.settings, request.overrides) | given

    async def attempt(self, request: ModelRequest, listeners: Listeners, quirks: frozenset[Quirk]) -> ModelReply:
        stream = bool(listeners.on_text or listeners.on_reasoning or self.settings.get("stream"))
        prompt = prompt_of(request)
        options = self._options(request, bool(prompt.tools), stream, self._quirks | quirks if quirks else self._quirks)
        outgoing = Outgoing(fitted(prompt, options), options, request.agent, request.purpose)
        try:
            if stream:
                reply = await self._streamed(outgoing, listeners)
            else:
                reply = read_with(self.dialect.read, await self.whole(outgoing), outgoing)
            _require_text(*(text for call in reply.tool_calls for text in (call.id, call.name, call.arguments)))
        except AttemptError as error:
            if quirk := quirk_shown_by(error, outgoing):
                if is_passing(quirk, error, self.label):
                    self._passing_quirks.add(quirk)
                raise MendableError(error, quirk) from None
            raise
        if quirks:  # only an answer shows that the refusals were read rightly
            self._quirks |= quirks - self._passing_quirks
        reply.content = without_thinking(reply.content)
        reply.provider = self.endpoint.provider_name
        if reply.provider_fields or any(call.provider_fields for call in reply.tool_calls):
            reply.provider_fields = {**(reply.provider_fields or {}), MADE_BY: self.endpoint.maker}
        return reply

    def _options(self, request: ModelRequest, has_tools: bool, stream: bool, quirks: frozenset[Quirk]) -> Options:
        overrides = request.overrides or {}
        if any(value is not None for value in overrides.values()):  # such as a schema, which may be new each time
            return self._new_options(request, has_tools, stream, quirks)
        key = (has_tools, stream, quirks, *overrides)
        if key not in self._known_options:
            self._known_options[key] = self._new_options(request, has_tools, stream, quirks)
        return self._known_options[key]

    def _new_options(self, request: ModelRequest, has_tools: bool, stream: bool, quirks: frozenset[Quirk]) -> Options:
        options = options_for(self.settings_for(request), has_tools, stream, quirks)
        return with_tools_apart(options) if self.endpoint.dialect else options

    async def _streamed(self, request: Outgoing, listeners: Listeners) -> ModelReply:
        reader = self.dialect.stream_reader(request)
        splitter = ThinkSplitter(holds_back=self._thinks_without_opening_tag)
        splitter.reasoning = reader.reasoning
        reply = None
        async with aclosing(self.events(request, reader)) as events:
            async for event in events:
                if isinstance(event, WholeBody):
                    reply = read_with(self.dialect.read, event.body, request)
                text = reply.content if reply else read_with(reader.add, event)
                _require_text(text, *reader.reasoning)
                if text or reader.reasoning:
                    await self._tell(splitter.add(text), splitter, listeners)
        reply = reply or read_with(reader.finish)
        await self._tell(splitter.flush(), splitter, listeners)
        if reply.content:
            self._thinks_without_opening_tag = splitter.had_lone_tag
        return reply

    async def _tell(self, text: str, splitter: ThinkSplitter, listeners: Listeners) -> None:
        if splitter.takes_back:
            splitter.takes_back = False
            if listeners.on_retry:
                await listeners.on_retry(f"{self.label}: the text so far was its reasoning", 0.0, self.label)
        if listeners.on_reasoning:
            for piece in splitter.reasoning:
                await listeners.on_reasoning(piece)
        splitter.reasoning.clear()
        if text and listeners.on_text:
            await listeners.on_text(text)


def _require_text(*values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise AttemptError(f"the reply is not in the format of its protocol ({type(value).__name__} for text)")


def _without(settings: ModelSettings, keys: Collection[str]) -> ModelSettings:
    kept = {key: value for key, value in settings.items() if key not in keys}
    for holder in ("extra_body", "litellm_params"):
        if isinstance(kept.get(holder), dict):
            kept[holder] = _without(kept[holder], keys)
    return kept
