"""A program's own model client, named by `model_client_cls` in a config, as a native `Model`."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, Self

from groupchat import DefinitionError, Model, ModelReply, ModelRequest, TokenUse
from groupchat.messages.message import read_message
from groupchat.runtime import threads


class ModelClient(Protocol):
    def create(self, params: dict[str, Any]) -> Any: ...

    def message_retrieval(self, response: Any) -> list[Any]: ...

    def cost(self, response: Any) -> float: ...

    @staticmethod
    def get_usage(response: Any) -> dict[str, Any]: ...


class OpenAIClient:
    """A model client around one of OpenAI's library, for a program's own to build on."""

    def __init__(self, client: Any, response_format: Any = None) -> None:
        self._oai_client = client
        self.response_format = response_format

    def create(self, params: dict[str, Any]) -> Any:
        send = self._oai_client.chat.completions.create
        known = inspect.signature(send).parameters.keys() - {"stream"}
        return send(**{key: value for key, value in params.items() if key in known})

    def message_retrieval(self, response: Any) -> list[Any]:
        return [one.message if one.message.tool_calls else one.message.content for one in response.choices]

    def cost(self, response: Any) -> float | None:
        """Leave the price to the model's entry in the price table."""
        return None

    @staticmethod
    def get_usage(response: Any) -> dict[str, Any]:
        counts = {kind: getattr(response.usage, kind, 0) for kind in ("prompt_tokens", "completion_tokens")}
        return {**counts, "total_tokens": sum(counts.values()), "cost": response.cost, "model": response.model}


class ClientModel(str, Model):
    """The model of an entry with `model_client_cls`. It is its own name too, which programs read and filter by.

    It cannot be called until `register_model_client` gives it a client.
    """

    def __new__(cls, entry: Mapping[str, Any], client: ModelClient | None = None) -> Self:
        return super().__new__(cls, entry.get("model") or entry["model_client_cls"])

    def __eq__(self, other: object) -> bool:
        return self is other if isinstance(other, ClientModel) else str(self) == other  # two may have other clients

    __hash__ = str.__hash__

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __init__(self, entry: Mapping[str, Any], client: ModelClient | None = None) -> None:
        self.entry = dict(entry)
        self.client = client
        self.name = str(self)

    async def complete(
        self, request: ModelRequest, on_text: Callable[[str], Awaitable[None]] | None = None
    ) -> ModelReply:
        if self.client is None:
            wanted = self.entry["model_client_cls"]
            raise DefinitionError(f"Call register_model_client({wanted}) on the agent {request.agent!r} first.")
        shared = {key: value for key, value in request.config.resolved()[0].items() if key != "model"}
        params = {**shared, **self.entry, "messages": request.messages}
        if request.tools:
            params["tools"] = request.tools
        response = await threads.call(self.client.create, (params,))
        reply = self._reply(self.client, response)
        if on_text and reply.content:
            await on_text(reply.content)
        return reply

    def _reply(self, client: ModelClient, response: Any) -> ModelReply:
        answer = client.message_retrieval(response)[0]
        if hasattr(answer, "model_dump"):
            answer = answer.model_dump(exclude_none=True)
        elif not isinstance(answer, str | Mapping):
            answer = getattr(answer, "content", None) or ""
        message = read_message(answer, "The reply of a model client")
        response.cost = client.cost(response)  # clients read it back in `get_usage`
        counts = client.get_usage(response) or {}
        tokens = [counts.get(kind) or 0 for kind in ("prompt_tokens", "completion_tokens")]
        use = TokenUse(self.name, tokens[0], tokens[1], cost=response.cost)
        return ModelReply(message.text, list(message.tool_calls), use)


def with_client(config: Any, client_class: Any, options: Mapping[str, Any]) -> Any:
    """Return a copy of a config, in which each entry that names this class has a new client of it."""
    config = config.copy()
    waiting = [entry for entry in config.config_list if _names(entry["model"], client_class.__name__)]
    if not waiting:
        raise DefinitionError(f"No entry of llm_config has 'model_client_cls': {client_class.__name__!r}. Add that.")
    for entry in waiting:
        given = entry["model"].entry
        entry["model"] = ClientModel(given, client_class(dict(given), **options))
    return config


def _names(model: object, name: str) -> bool:
    return isinstance(model, ClientModel) and model.entry["model_client_cls"] == name
