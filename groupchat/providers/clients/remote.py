"""The part of calling a model on a server that our own transport and LiteLLM share."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Collection
from contextlib import aclosing
from functools import partial
from operator import attrgetter
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from groupchat._util.regexes import late_regex
from groupchat._util.structs import Struct
from groupchat.models.calls import ModelReply, ModelRequest, prompt_of
from groupchat.models.markup import MARKUPS, THINK_TAGS
from groupchat.models.prompt import MADE_BY, Entry, Prompt
from groupchat.models.settings import OPAQUE_KEYS, SECRET_KEYS, ModelSettings
from groupchat.providers.clients.base import Client, Listeners, MendableError
from groupchat.providers.clients.omissions import Omissions
from groupchat.providers.clients.quirks import build_options, detect_quirk, fit_prompt, is_passing, separate_extra_tools
from groupchat.providers.clients.reasoning_text import ReasoningSplitter, strip_reasoning
from groupchat.providers.clients.tool_schemas import restore_names
from groupchat.providers.dialects.base import Dialect, Endpoint, Options, Outgoing, Quirk, StreamReader
from groupchat.providers.dialects.failures import AttemptError, read_with, timed_out

DEFAULT_TIMEOUT = 600.0
DEFAULT_RETRIES = 3

_provider_fields_of = attrgetter("provider_fields")
_OLLAMA_PORT = 11434
_SMALLEST_OLLAMA_WINDOW = 2048
# No common tokenizer puts more than one of these into a token.
_AT_LEAST_A_TOKEN = late_regex(r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|[^\W\d_]+|\d{1,3}")


class WholeBody(Struct):
    """What a server that cannot stream sends in place of events."""

    body: Any


class RemoteClient(Client):
    def __init__(self, settings: ModelSettings, endpoint: Endpoint, dialect: Dialect) -> None:
        account = (endpoint.address, endpoint.label, hash(endpoint.api_key))
        super().__init__(settings, endpoint.label, account, DEFAULT_RETRIES)
        self.endpoint = endpoint
        self.dialect = dialect
        self.timeout: float = settings.get("timeout", DEFAULT_TIMEOUT)
        self._quirks = frozenset(endpoint.provider.quirks)
        if endpoint.adapts:
            is_claude = "claude" in endpoint.model.lower()
            self._quirks |= {"no_bare_arrays", "plain_parameter_names"} if is_claude else {"no_bare_arrays"}
        is_ollama = endpoint.provider_name == "ollama" or urlsplit(endpoint.base_url or "").port == _OLLAMA_PORT
        self._cuts_in_silence = endpoint.adapts and is_ollama
        self._markups = MARKUPS if endpoint.adapts else (THINK_TAGS,)
        self._refused_parts: dict[int, None] = {}
        self._passing_quirks: set[Quirk] = set()
        self._thinks_without_opening_tag = False
        self._known_options: dict[object, Options] = {}

    @abstractmethod
    def whole(self, request: Outgoing) -> Awaitable[Any]:
        """Send a request, and return the body of its reply in one piece."""

    @abstractmethod
    def events(self, request: Outgoing, reader: StreamReader) -> AsyncGenerator[Any, None]:
        """Send a request, and yield the events of its reply until `reader` has had the last."""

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
        """Merge a request's overrides into the settings. They also win over `extra_body` and `litellm_params`."""
        if not request.overrides:
            return self.settings
        given = {key: value for key, value in request.overrides.items() if value is not None}
        return _drop_keys(self.settings, request.overrides) | given

    async def attempt(self, request: ModelRequest, listeners: Listeners, quirks: frozenset[Quirk]) -> ModelReply:
        omissions = Omissions(prompt_of(request), self._refused_parts)
        blocked: list[ModelReply] = []
        while True:
            try:
                reply = await self._send(request, omissions.apply(), listeners, quirks)
            except MendableError as error:
                is_about_a_file = error.quirk in ("no_images", "no_files") and error.quirk in self._passing_quirks
                if not (is_about_a_file and omissions.guess_again(refusal := error.refusal)):
                    raise
            except AttemptError as error:
                if not omissions.guess_again(refusal := error):
                    raise
            else:
                if not _is_blocked(reply):
                    omissions.confirm()
                    return _add_tokens(reply, blocked)
                refusal = AttemptError("the content filter blocked the reply", status=400)
                if not (self.endpoint.adapts and omissions.guess_again(refusal)):
                    return _add_tokens(reply, blocked)
                blocked.append(reply)
            await self.tell_retry(listeners, refusal, 0.0)

    async def _send(
        self, request: ModelRequest, prompt: Prompt, listeners: Listeners, quirks: frozenset[Quirk]
    ) -> ModelReply:
        is_watched = bool(listeners.on_text or listeners.on_reasoning or self.settings.get("stream"))
        stream = is_watched or self._must_stream(request)
        options = self._options(request, bool(prompt.tools), stream, self._quirks | quirks if quirks else self._quirks)
        call = self._queue_call(prompt, options.fields, listeners)
        outgoing = Outgoing(fit_prompt(prompt, options), options, request.agent, request.purpose, call.keep_headers)
        if is_watched:
            send = partial(self._read_stream, outgoing, listeners)
        else:
            send = partial(self._stream_unseen if stream else self._read_whole, outgoing)
        try:
            reply = await self._quota.send(call, send)
            for one in reply.tool_calls:
                _require_text(one.id, one.name, one.arguments)
        except AttemptError as error:
            if quirk := detect_quirk(error, outgoing):
                if is_passing(quirk, error, self.label):
                    self._passing_quirks.add(quirk)
                raise MendableError(error, quirk) from None
            raise
        if self._cuts_in_silence and (cut := _detect_cut(prompt, reply)):
            if is_watched and listeners.on_retry:  # what was streamed is void
                await listeners.on_retry(f"{self.label}: {cut}", 0.0, self.label)
            raise cut
        if quirks:  # only an answer shows that the refusals were read rightly
            self._quirks |= quirks - self._passing_quirks
        if reply.tool_calls and "plain_parameter_names" in options.quirks:
            restore_names(reply, prompt)
        return self._finish(reply)

    def _finish(self, reply: ModelReply) -> ModelReply:
        """Take the reasoning out of a reply's text, and mark the reply with who made it."""
        reply.content = reply.content and strip_reasoning(reply.content, self._markups)
        reply.provider = self.endpoint.provider_name
        if not self.endpoint.adapts and "reasoning" in (reply.provider_fields or ()):
            reply.provider_fields = None
        if reply.provider_fields or any(map(_provider_fields_of, reply.tool_calls)):
            reply.provider_fields = {**(reply.provider_fields or {}), MADE_BY: self.endpoint.maker}
        return reply

    def _must_stream(self, request: ModelRequest) -> bool:
        is_our_choice = self.endpoint.adapts and "stream" not in self.settings
        return is_our_choice and self.dialect.must_stream(self.settings_for(request))

    async def _read_whole(self, request: Outgoing) -> ModelReply:
        return read_with(self.dialect.read, await self.whole(request), request)

    async def _stream_unseen(self, request: Outgoing) -> ModelReply:
        """Stream a reply that nobody watches. A `timeout` that the config gives still covers the whole call."""
        try:
            async with asyncio.timeout(self.settings.get("timeout")):
                return await self._read_stream(request, Listeners(None, None, None))
        except TimeoutError:
            raise timed_out(self.timeout) from None

    def _options(self, request: ModelRequest, has_tools: bool, stream: bool, quirks: frozenset[Quirk]) -> Options:
        key: tuple[object, ...] = (has_tools, stream, quirks)
        if overrides := request.overrides:
            if any(value is not None for value in overrides.values()):  # such as a schema, which may be new each time
                return self._build_options(request, has_tools, stream, quirks)
            key += tuple(overrides)
        if (options := self._known_options.get(key)) is None:
            options = self._known_options[key] = self._build_options(request, has_tools, stream, quirks)
        return options

    def _build_options(self, request: ModelRequest, has_tools: bool, stream: bool, quirks: frozenset[Quirk]) -> Options:
        options = build_options(self.settings_for(request), has_tools, stream, quirks)
        return separate_extra_tools(options) if self.endpoint.dialect else options

    async def _read_stream(self, request: Outgoing, listeners: Listeners) -> ModelReply:
        reader = self.dialect.stream_reader(request)
        splitter = ReasoningSplitter(self._thinks_without_opening_tag, self._markups)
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

    async def _tell(self, text: str, splitter: ReasoningSplitter, listeners: Listeners) -> None:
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


def _is_blocked(reply: ModelReply) -> bool:
    return reply.finish_reason in ("content_filter", "refusal") and not reply.content and not reply.tool_calls


def _add_tokens(reply: ModelReply, blocked: list[ModelReply]) -> ModelReply:
    """Count the blocked tries in the reply's usage, since the provider may bill them."""
    for earlier in blocked:
        if reply.use and earlier.use:
            reply.use.prompt_tokens += earlier.use.prompt_tokens
            reply.use.completion_tokens += earlier.use.completion_tokens
            reply.use.cached_prompt_tokens += earlier.use.cached_prompt_tokens
            if reply.use.cost is not None:
                reply.use.cost += earlier.use.cost or 0.0
    return reply


def _detect_cut(prompt: Prompt, reply: ModelReply) -> AttemptError | None:
    """Return an overflow if Ollama read fewer tokens than the prompt must have. It gives no other sign of a cut."""
    if not (reply.use and reply.use.reported):
        return None
    least = _count_least_tokens(prompt.instructions) + sum(entry.memoized(_count_in_entry) for entry in prompt.entries)
    if least <= max(reply.use.prompt_tokens * 1.1, _SMALLEST_OLLAMA_WINDOW):
        return None
    return AttemptError(
        f"Ollama cut the prompt, and read {reply.use.prompt_tokens:,} of its {least:,} or more tokens. "
        "Raise num_ctx in llm_config, or OLLAMA_CONTEXT_LENGTH on the server",
        transient=False,
        too_long=True,
    )


def _count_in_entry(entry: Entry) -> int:
    return _count_least_tokens(entry.text)


def _count_least_tokens(text: str) -> int:
    return sum(1 for _ in _AT_LEAST_A_TOKEN.finditer(text))


def _require_text(*values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise AttemptError(f"the reply is not in the format of its protocol ({type(value).__name__} for text)")


def _drop_keys(settings: ModelSettings, keys: Collection[str]) -> ModelSettings:
    kept = {key: value for key, value in settings.items() if key not in keys}
    for holder in ("extra_body", "litellm_params"):
        if isinstance(kept.get(holder), dict):
            kept[holder] = _drop_keys(kept[holder], keys)
    return kept
