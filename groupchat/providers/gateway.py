"""The one way to a model: retries, fallback and the cache, above every kind of client."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.errors import ContextLengthError, DefinitionError, ModelError
from groupchat.models.calls import Model, ModelReply, ModelRequest, TextSink, prompt_of, request_for
from groupchat.models.config import LLMConfig
from groupchat.models.keys import REQUEST_KEYS
from groupchat.models.prompt import ToolOffer
from groupchat.models.settings import ModelSettings, plain_copy, validate_settings
from groupchat.providers.clients.base import Client, InProcessClient, Listeners, MendableError, RetryListener
from groupchat.providers.dialects.base import Quirk
from groupchat.providers.dialects.failures import AttemptError
from groupchat.providers.endpoints import move_to_responses, resolve_endpoint
from groupchat.providers.model_names import Environment
from groupchat.providers.prices import cost_at

LONGEST_WAIT = 60.0
_FIRST_WAIT = 0.5
_ADVICE = {
    401: "Check the API key. One from the environment goes only to its own provider: give another host's as api_key.",
    403: "Check that the API key may use this model.",
    404: "Check the model's name and base_url.",
}
_jitter = random.Random()  # not the global generator, which a program may have seeded


class _Clients(Struct):
    """A config's clients, and what they were built from."""

    entries: list[ModelSettings]
    environment: Environment
    clients: list[Client]
    calls: Iterator[int] = field(default_factory=count)

    def __repr__(self) -> str:
        return "_Clients()"  # its fields hold keys


class _GivenUp(Struct):
    client: Client
    error: AttemptError
    attempts: int

    def __str__(self) -> str:
        tries = f" ({self.attempts} attempts)" if self.attempts > 1 else ""
        wait = self.error.retry_after or 0
        advice = f"It asks for a wait of {wait:.0f} s." if wait > LONGEST_WAIT else _ADVICE.get(self.error.status or 0)
        return f"{self.client.describe(self.error).rstrip('.')}{tries}. {advice or ''}".rstrip()


class ModelGateway:
    """Makes the model calls of one chat. A config and the environment are read when the chat first needs them."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[LLMConfig, _Clients]] = {}
        self._unchanged: list[Environment] = []

    async def check(self, config: LLMConfig, owner: str) -> None:
        """Raise `DefinitionError` if `owner` could not call one of the models of `config`."""
        if id(config) in self._known:
            return
        entries = config.resolved()
        known = config._clients
        if known is None or known.entries != entries or known.environment.has_changed(self._unchanged):
            known = config._clients = await _build_clients(plain_copy(entries), owner, config)
        self._known[id(config)] = config, known

    async def complete(
        self,
        request: ModelRequest,
        on_text: TextSink | None = None,
        on_retry: RetryListener | None = None,
        on_reasoning: TextSink | None = None,
    ) -> ModelReply:
        """Return the first reply that a model of the request's config gives.

        `on_text` and `on_reasoning` are awaited with each piece of the answer, and of the reasoning before it.
        `on_retry(reason, wait_seconds, model)` is awaited before each further attempt, with the model that is tried
        next. What the other two were given until then is void.
        """
        if id(request.config) not in self._known:
            await self.check(request.config, f"Agent {request.agent!r}")
        known = self._known[id(request.config)][1]
        clients = known.clients
        if request.overrides and not request.overrides.keys() <= REQUEST_KEYS:
            clients = await _override_clients(known, request, request.overrides)
            request = _override_tools(request, request.overrides)
        if len(clients) > 1 and clients[0].settings.get("routing_method") == "round_robin":
            first = next(known.calls) % len(clients)
            clients = clients[first:] + clients[:first]
        listeners = Listeners(on_text, on_retry, on_reasoning)
        given_up: list[_GivenUp] = []
        for client in clients:
            if given_up and on_retry:
                await on_retry(given_up[-1].client.describe(given_up[-1].error), 0.0, client.label)
            call = _call_cached if "cache_seed" in client.settings else _call
            outcome = await call(client, request, listeners)
            if not isinstance(outcome, _GivenUp):
                return outcome
            given_up.append(outcome)
        raise _model_error(request, given_up)


async def _override_clients(known: _Clients, request: ModelRequest, overrides: ModelSettings) -> list[Client]:
    """Build new clients for overrides that are more than request fields, such as another model or timeout."""
    # A Model reads the overrides from the request, and is not replaced by one that names a model.
    entries = [entry if isinstance(entry["model"], Model) else {**entry, **overrides} for entry in known.entries]
    return (await _build_clients(entries, f"Agent {request.agent!r}", request.config)).clients


def _override_tools(request: ModelRequest, overrides: ModelSettings) -> ModelRequest:
    if "tools" not in overrides:
        return request
    prompt = replace(prompt_of(request), tools=[ToolOffer(schema) for schema in overrides["tools"] or ()])
    return request_for(request.agent, request.config, prompt, request.purpose, overrides)


async def _build_clients(entries: list[ModelSettings], owner: str, config: LLMConfig) -> _Clients:
    if not entries:
        raise DefinitionError(f"{owner} has an empty config_list. Add a model to it.")
    environment = Environment()
    clients = []
    for entry in entries:
        try:
            clients.append(_build_client(entry, environment, config))
            await clients[-1].check()
        except DefinitionError as error:
            model = getattr(entry.get("model"), "name", entry.get("model"))
            raise DefinitionError(f"{owner} cannot call the model {model!r}: {error}") from None
    takes_turns = clients[0].settings.get("routing_method") == "round_robin"
    for client in clients if takes_turns else clients[-1:]:
        client.is_last_resort = True
    return _Clients(entries, environment, clients)


def _build_client(entry: ModelSettings, environment: Environment, config: LLMConfig) -> Client:
    # Checked again, since programs edit entries in place.
    settings = {key: value for key, value in validate_settings(entry).items() if value is not None}
    if "model" not in settings:
        raise DefinitionError("its entry in config_list has no 'model'.")
    if isinstance(settings["model"], Model):
        return InProcessClient(settings)
    endpoint = resolve_endpoint(settings, environment, config._sends_keys_to_any_host)
    endpoint = replace(endpoint, adapts=config._adapts_requests)
    if endpoint.dialect:
        from groupchat.providers.clients.direct import DirectClient

        find_responses = partial(move_to_responses, endpoint, settings)
        return DirectClient(settings, endpoint, endpoint.dialect(endpoint, settings), environment.get, find_responses)
    from groupchat.providers.clients.via_litellm import LiteLLMClient

    return LiteLLMClient(settings, endpoint)


async def _call(client: Client, request: ModelRequest, listeners: Listeners) -> ModelReply | _GivenUp:
    failures = 0
    quirks: frozenset[Quirk] = frozenset()
    while True:
        wait: float | None = 0.0
        try:
            return _apply_price(await client.attempt(request, listeners, quirks), client)
        except MendableError as error:  # no failure: each quirk is met once, and the next request is a different one
            quirks |= {error.quirk}
            failure = error.refusal
        except AttemptError as error:
            failures += 1
            failure = error
            wait = _wait_after(error, failures, client)
        if wait is None:
            return _GivenUp(client, failure, failures)
        await client.tell_retry(listeners, failure, wait)
        await asyncio.sleep(wait)


async def _call_cached(client: Client, request: ModelRequest, listeners: Listeners) -> ModelReply | _GivenUp:
    from groupchat.providers.cache import CachedReply

    place = CachedReply(client, request)
    if reply := await place.load():
        if listeners.on_text and reply.content:
            await listeners.on_text(reply.content)
        return reply
    outcome = await _call(client, request, listeners)
    # An empty reply is asked for again, and would be found here every time.
    if isinstance(outcome, ModelReply) and (outcome.content.strip() or outcome.tool_calls):
        await place.save(outcome)
    return outcome


def _apply_price(reply: ModelReply, client: Client) -> ModelReply:
    if "price" not in client.settings or not reply.use:
        return reply
    return replace(reply, use=replace(reply.use, cost=cost_at(client.settings["price"], reply.use)))


def _wait_after(error: AttemptError, failures: int, client: Client) -> float | None:
    """Return the seconds until this client's next attempt, or None if there is to be none."""
    if not error.transient or failures > client.max_retries:
        return None
    if error.retry_after is not None:
        return error.retry_after if error.retry_after <= LONGEST_WAIT else None
    longest: float = min(client.settings.get("retry_wait", _FIRST_WAIT) * 2 ** min(failures - 1, 30), LONGEST_WAIT)
    return longest * _jitter.uniform(0.5, 1)  # chats that failed together must not all come back together


def _model_error(request: ModelRequest, given_up: list[_GivenUp]) -> BaseException:
    last = given_up[-1]
    if len(given_up) == 1 and isinstance(last.client, InProcessClient) and last.error.__cause__:
        return last.error.__cause__
    # A failure that a shorter or simpler request could mend matters most, since the caller can act on it.
    error = max(reversed(given_up), key=lambda one: (one.error.too_long, one.error.status == 400)).error
    details = f" {last}" if len(given_up) == 1 else "".join(f"\n  {one}" for one in given_up)
    if error.too_long:
        problem = f"The conversation of {request.agent!r} does not fit the model's context window."
        return ContextLengthError(problem + details, status=error.status)
    return ModelError(f"The model call of {request.agent!r} failed.{details}", status=error.status)
