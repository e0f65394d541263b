"""Small helpers that programs import from AutoGen's inner modules. `from autogen import *` leaves them out."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeAlias

from compat.notices import warn_once
from groupchat import DefinitionError, LLMConfig
from groupchat.providers.prices import context_window

Countable: TypeAlias = str | Mapping[str, Any] | Sequence[Mapping[str, Any]]

_DEFAULT_MODEL = "gpt-3.5-turbo-0613"
_DEFAULT_WINDOW = 4096  # that model is retired, so the table of models lacks it
# What OpenAI's chat format adds.
_PER_MESSAGE = 3
_PER_NAME = 1
_PER_REQUEST = 3


def count_token(input: Countable, model: str = _DEFAULT_MODEL) -> int:
    """Count the tokens of a text, or of a request with these messages. For models not OpenAI's, this is an estimate."""
    if isinstance(input, str):
        return _counter(model)(input)
    messages = [input] if isinstance(input, Mapping) else input
    if not isinstance(messages, Sequence) or not all(isinstance(message, Mapping) for message in messages):
        raise DefinitionError(f"count_token takes text, a message or a list of messages, not {input!r:.60}.")
    count = _counter(model)
    return _PER_REQUEST + sum(_in_message(message, count) for message in messages)


def get_max_token_limit(model: str = _DEFAULT_MODEL) -> int:
    """Return the most prompt tokens that a model takes."""
    if model == _DEFAULT_MODEL:
        return _DEFAULT_WINDOW
    limit = context_window(LLMConfig(model=model.replace("gpt-35", "gpt-3.5")))  # as Azure spells it
    if limit is None:
        raise DefinitionError(f"The context window of {model!r} is not known. Write the number in your program.")
    return limit


def token_left(input: Countable, model: str = _DEFAULT_MODEL) -> int:
    return get_max_token_limit(model) - count_token(input, model)


def _in_message(message: Mapping[str, Any], count: Callable[[str], int]) -> int:
    fields = {key: value for key, value in message.items() if value is not None}
    tokens = _PER_MESSAGE + (_PER_NAME if "name" in fields else 0)
    if isinstance(fields.get("content"), list):
        parts = fields.pop("content")
        tokens += sum(count(part["text"]) for part in parts if "text" in part)
        if not all("text" in part for part in parts):
            warn_once("count_token counts a message's text, and leaves out its images and files.")
    texts = [value if isinstance(value, str) else json.dumps(value, default=str) for value in fields.values()]
    return tokens + sum(map(count, texts))


def _counter(model: str) -> Callable[[str], int]:
    from groupchat.providers.clients.via_litellm import import_litellm  # slow, and seldom needed

    litellm = import_litellm()
    # For a name such as "llama-3", LiteLLM would download that model's tokenizer.
    known = model if model.startswith(("gpt-", "o1", "o3", "o4")) else _DEFAULT_MODEL
    return lambda text: int(litellm.token_counter(model=known, text=text))


def colored(text: object, *styles: Any, **options: Any) -> str:
    """Colour the text with termcolor if that is installed. Otherwise return it plain."""
    try:
        termcolor = import_module("termcolor")
    except ImportError:
        return str(text)
    return str(termcolor.colored(text, *styles, **options))


def visualize_speaker_transitions_dict(
    speaker_transitions_dict: Mapping[Any, Sequence[Any]], agents: Sequence[Any], export_path: str | None = None
) -> None:
    """Show the transitions in a window, or save them as an image."""
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("Drawing the transitions needs matplotlib. Run: pip install matplotlib")
    import networkx as nx

    pyplot = import_module("matplotlib.pyplot")
    followers = {agent.name: [one.name for one in speaker_transitions_dict.get(agent, ())] for agent in agents}
    nx.draw_networkx(nx.DiGraph(followers))
    if export_path is None:
        pyplot.show()
    else:
        pyplot.savefig(export_path)


class AgentCapability:
    """The base of a program's capabilities. A subclass registers its hooks and tools in `add_to_agent`."""

    def add_to_agent(self, agent: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define add_to_agent(agent).")
