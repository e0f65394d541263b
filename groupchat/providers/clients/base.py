"""A client is one entry of a config list, ready to be called once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from groupchat._util.structs import Struct
from groupchat._util.text import encodable
from groupchat.errors import ContextLengthError, ModelError
from groupchat.models.calls import Model, ModelReply, ModelRequest, TextSink, prompt_of
from groupchat.models.prompt import Prompt
from groupchat.models.settings import ModelSettings
from groupchat.providers.dialects.base import Quirk
from groupchat.providers.dialects.failures import AttemptError, is_transient, redact_detail
from groupchat.providers.quota.queue import QuotaCall, find_quota

RetryListener: TypeAlias = Callable[[str, float, str], Awaitable[None]]


class Listeners(Struct):
    on_text: TextSink | None
    on_retry: RetryListener | None
    on_reasoning: TextSink | None


class MendableError(Exception):
    """A refusal of something that the request can do without."""

    def __init__(self, refusal: AttemptError, quirk: Quirk) -> None:
        super().__init__(str(refusal))
        self.refusal = refusal
        self.quirk = quirk


class Client(ABC):
    def __init__(self, settings: ModelSettings, label: str, account: Hashable, default_retries: int) -> None:
        """Clients with the same `account` share a quota."""
        self.settings = settings
        self.label = label
        self.max_retries: int = settings.get("max_retries", default_retries)
        self.is_last_resort = False  # no model of its config comes after it
        self._quota = find_quota(account, self, settings)

    def _queue_call(self, prompt: Prompt, fields: ModelSettings, listeners: Listeners) -> QuotaCall:
        return QuotaCall(prompt, fields, self.is_last_resort, partial(self.tell_retry, listeners))

    async def tell_retry(self, listeners: Listeners, error: AttemptError, wait: float) -> None:
        if listeners.on_retry:
            await listeners.on_retry(self.describe(error), wait, self.label)

    def describe(self, error: AttemptError) -> str:
        return f"{self.label}: {redact_detail(str(error), self.secrets())}"

    async def check(self) -> None:
        """Raise `DefinitionError`, with a clause that names the fix, if no call could succeed."""
        return

    def settings_for(self, request: ModelRequest) -> ModelSettings:
        return self.settings

    def secrets(self) -> list[str]:
        """Return the texts that errors must not show, such as the key."""
        return []

    @abstractmethod
    def address(self) -> str:
        """Return where the model is. Two clients with the same address, label and request give the same answer."""

    @abstractmethod
    async def attempt(self, request: ModelRequest, listeners: Listeners, quirks: frozenset[Quirk]) -> ModelReply:
        """Call the model once, allowing for the `quirks` that earlier attempts have shown.

        A failure is an `AttemptError` or a `MendableError`. What a listener raises passes through.
        """


class InProcessClient(Client):
    """A `Model` instance. It is retried only when its config asks for that."""

    def __init__(self, settings: ModelSettings) -> None:
        self._model: Model = settings["model"]
        super().__init__(settings, self._model.name, id(self._model), default_retries=0)

    def address(self) -> str:
        return type(self._model).__qualname__

    async def attempt(self, request: ModelRequest, listeners: Listeners, quirks: frozenset[Quirk]) -> ModelReply:
        call = self._queue_call(prompt_of(request), self.settings, listeners)
        call.is_last_resort &= self.max_retries > 0
        return await self._quota.send(call, partial(self._complete, request, listeners))

    async def _complete(self, request: ModelRequest, listeners: Listeners) -> ModelReply:
        try:
            reply = await self._model.complete(request, listeners.on_text)
        except ModelError as error:
            too_long = isinstance(error, ContextLengthError)
            transient = not too_long and (error.status is None or is_transient(error.status))
            raise AttemptError(str(error), status=error.status, transient=transient, too_long=too_long) from error
        calls = [replace(one, name=encodable(one.name), arguments=encodable(one.arguments)) for one in reply.tool_calls]
        return replace(reply, content=encodable(reply.content), tool_calls=calls)
