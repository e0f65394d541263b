"""What a dialect is given, and what it must do."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias
from urllib.parse import urlsplit

from msgspec import field

from groupchat._util.structs import FrozenStruct, Struct
from groupchat.errors import DefinitionError
from groupchat.models.calls import ModelReply, Purpose
from groupchat.models.prompt import Memoized, Prompt, ToolOffer
from groupchat.models.settings import ModelSettings

# Something that a server cannot take. Its provider's row says so, or one of its refusals does.
Quirk: TypeAlias = Literal[
    "no_stream_options",
    "no_max_tokens",  # it wants max_completion_tokens
    "no_json_schema",  # it has a JSON mode, but takes no schema
    "no_response_format",
    "no_cache_markers",
    "no_images",
    "no_files",
    "no_system_role",
    "strict_roles",  # user and assistant must take turns
    "bound_reasoning",  # reasoning is valid only behind the very prompt that led to it
    "no_reasoning",
    "no_reasoning_with_tools",  # it takes tools only with reasoning_effort="none"
    "no_thinking_budget",  # it wants an effort
    "no_bare_arrays",  # every array in a tool's schema must have `items`
    "plain_parameter_names",  # only ASCII letters, digits, "_", "." and "-"
]
"""Something that a provider refuses, and is therefore sent in another form."""


class Provider(FrozenStruct, frozen=True):
    """One row of the table of providers."""

    dialect: type[Dialect] | str  # or its dotted name, so that it is imported only for a model that speaks it
    base_url: str | None = None
    url_variables: Sequence[str] = ()  # environment variables that give another base URL
    key_variables: Sequence[str] = ()
    key_header: str = "Authorization"  # there the key goes behind "Bearer", and in any other header alone
    path_prefix: str = ""  # added to a base URL that does not end in it
    model_prefix: str = ""  # added to a model's name that has no slash
    quirks: Sequence[Quirk] = ()
    renamed: Mapping[str, str] = field(default_factory=dict)  # request fields that it knows by other names
    call_ids: str = ".{1,64}"  # a pattern for the ids of tool calls that it takes
    wants_reasoning: bool = False  # every assistant message must have `reasoning_content`
    caches_claude: bool = False  # it serves Claude, and passes a request's `cache_control` on
    litellm_keys: Sequence[str] = ()  # config keys that only LiteLLM can translate for it


class Endpoint(FrozenStruct, frozen=True):
    """Where one entry of a config list leads."""

    provider_name: str  # LiteLLM's name for it
    provider: Provider
    dialect: type[Dialect] | None  # None for a model that is reached through LiteLLM
    model: str  # the provider's name for the model
    label: str  # the model's name in usage, prices and errors
    base_url: str | None
    api_key: str | None
    key_header: str
    address: str  # two endpoints with one address and label give the same answers
    is_trusted: bool = True  # whether it may be sent what the environment holds for its provider
    adapts: bool = True  # False under `compat`, where a request changes only after the server has refused it

    def __repr__(self) -> str:
        return f"Endpoint({self.label!r})"  # its other fields may hold a key or a password

    @property
    def maker(self) -> str:
        """Return the wire, model and host that sign a reply. Any other would refuse that reply's reasoning."""
        wire = self.dialect.name if self.dialect else "litellm"
        host = urlsplit(self.base_url or "").hostname or self.provider_name
        return f"{wire}:{self.model}@{host}"


class Options(Memoized):
    """All of a request but its prompt. Many requests share one, so a dialect encodes it through `memoized`."""

    fields: dict[str, Any]  # under the names, and in the shapes, of OpenAI's chat protocol
    extra_body: dict[str, Any]  # in the provider's own shape
    extra_tools: Sequence[ToolOffer]  # those of the config's extra_body, which join the agent's
    litellm_params: dict[str, Any]
    format_in_words: str  # what the instructions must say of a response format that the server cannot enforce
    stream: bool
    quirks: frozenset[Quirk]


class Outgoing(Struct):
    """One request, fitted to its server's quirks."""

    prompt: Prompt
    options: Options
    agent: str
    purpose: Purpose
    on_headers: Callable[[Mapping[str, str]], None] = lambda headers: None  # is given those of the response


class StreamReader(ABC):
    """Joins the events of one streamed reply."""

    is_over = False  # set at the event after which nothing is to come

    def __init__(self) -> None:
        self.reasoning: list[str] = []  # pieces that nobody has been shown yet

    @abstractmethod
    def add(self, event: Any) -> str:
        """Take one event, and return the text in it."""

    @abstractmethod
    def finish(self) -> ModelReply:
        """Return the whole reply. Raise `AttemptError` if the stream was cut short."""

    def end(self) -> None:
        """Note that the server has sent `[DONE]`."""
        self.is_over = True


class Dialect(ABC):
    """One wire format, for one endpoint.

    A failure is an `AttemptError`. Its readers need not check a reply's shape: see `read_with`.
    """

    name: str
    path: str  # behind the base URL
    headers: Mapping[str, str] = {}

    def __init__(self, endpoint: Endpoint, settings: ModelSettings) -> None:
        self.endpoint = endpoint
        self.settings = settings

    @classmethod
    def unsendable(cls, settings: ModelSettings) -> list[str]:
        """Return the keys of a config for which this format has no field."""
        return []

    def must_stream(self, fields: Mapping[str, Any]) -> bool:
        """Return whether a reply may take too long to wait for in one piece."""
        return False

    @abstractmethod
    def encode(self, request: Outgoing) -> bytes:
        """Encode the body of a request."""

    @abstractmethod
    def read(self, body: Any, request: Outgoing) -> ModelReply:
        """Read the reply in a response that was not streamed."""

    @abstractmethod
    def stream_reader(self, request: Outgoing) -> StreamReader: ...


def open_object(fields: Mapping[str, Any]) -> bytes:
    """Encode the fields that are not None as a JSON object without its closing brace."""
    try:
        text = json.dumps({key: value for key, value in fields.items() if value is not None}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise DefinitionError(f"a field of its requests is not JSON: {error}.") from None
    return text[:-1].encode()


def merge_extra_body(fields: dict[str, Any], extra_body: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `extra_body` over our fields. Where both have an object, merge its keys too, unless it has a type."""
    merged = dict(fields)
    for key, value in extra_body.items():
        ours = merged.get(key)
        adds = isinstance(ours, dict) and isinstance(value, dict) and "type" not in value
        merged[key] = ours | value if adds else value
    return merged
