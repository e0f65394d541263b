"""How much of a long chat an agent's model is shown. The log itself stays whole."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from groupchat._util.structs import FrozenStruct
from groupchat._util.text import require_count
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import text_in
from groupchat.messages.message import to_json
from groupchat.models.prompt import Call, ContentPart, Entry, File, Prompt, Reasoning, Result, Text, ToolOffer

# Counting needs each provider's tokenizer. English runs at about four bytes a token, and JSON and code at less.
BYTES_PER_TOKEN = 3.5
_TOKENS_PER_ENTRY = 8
_TOKENS_PER_FILE = 1000
# A provider's cache holds only while the start of the history stays put, so a cut frees room for many turns.
_KEPT_BY_A_CUT = 0.6


class History(FrozenStruct, frozen=True):
    """A chat as one agent's model would be shown it, with a place for each message of the log.

    Attributes:
        length: How many messages there are.
        entry: Gives the message at an index, with its `role` and `text`, or None if this agent never sees it.
        start: The index at which the model's last request began, or None where that is not kept.
        fixed_tokens: About what the instructions and tools take.
        context_window: Gives the most tokens that the model takes, if that is known.
    """

    length: int
    entry: Callable[[int], Entry | None]
    start: int | None
    fixed_tokens: float
    context_window: Callable[[], int | None]

    def tokens(self, start: int) -> float:
        """Estimate how many tokens the latest messages take.

        Args:
            start: The index of the first one that counts.
        """
        return sum(map(tokens_in, map(self.entry, range(start, self.length))))

    def start_within(self, tokens: float) -> int:
        """Return the earliest index from which the messages fit. The last message is always kept.

        Args:
            tokens: About how much room there is.
        """
        start = None
        spent = 0.0
        for index in reversed(range(self.length)):
            entry = self.entry(index)
            spent += tokens_in(entry)
            if spent > tokens and start is not None:
                return start
            if entry and entry.role != "tool":
                start = index
        return 0


class HistoryPolicy(ABC):
    """Decides where an agent's view of the chat begins. Subclass it, and pass an instance as `history=`."""

    summarizes: ClassVar[bool] = False  # whether the model is to write a summary of what is cut

    @abstractmethod
    def first_shown(self, history: History) -> int:
        """Return the index of the first message to show. It is asked before each call of the model, and must not block.

        System messages are always shown, and so is the call of a tool result that is.

        Args:
            history: The chat as this agent's model would be shown it.
        """

    def longest_result(self, history: History) -> float | None:
        """Return the number of tokens beyond which a tool's result is shown without its middle, or None for no limit.

        Args:
            history: The chat as this agent's model would be shown it.
        """
        return None


@dataclass(frozen=True)
class LastMessages(HistoryPolicy):
    """For an agent's `history=`: its model is shown only the latest messages.

    Args:
        count: How many. There is one more where that keeps a tool result with its call.

    Raises:
        DefinitionError: `count` is not a whole number above 0.
    """

    count: int

    def __post_init__(self) -> None:
        require_count(self.count, "The count of LastMessages")

    def first_shown(self, history: History) -> int:
        missing = self.count
        for index in reversed(range(history.length)):
            missing -= history.entry(index) is not None
            if not missing:
                return index
        return 0


@dataclass(frozen=True)
class TokenLimit(HistoryPolicy):
    """For an agent's `history=`: the latest messages that fit, and always the last one.

    It cuts back to 60% at a time, so that a provider's cache holds for many turns.

    Args:
        tokens: About how much room there is, at 3.5 bytes of UTF-8 for a token.

    Raises:
        DefinitionError: `tokens` is not a whole number above 0.
    """

    tokens: int

    def __post_init__(self) -> None:
        require_count(self.tokens, "The tokens of TokenLimit")

    def first_shown(self, history: History) -> int:
        earliest = history.start_within(self.tokens)
        if history.start is None:
            return earliest
        if earliest <= history.start:
            return history.start
        kept = map(history.entry, range(earliest, history.length))
        has_spoken = any(entry and entry.role == "assistant" for entry in kept)
        return history.start_within(self.tokens * _KEPT_BY_A_CUT) if has_spoken else earliest

    def longest_result(self, history: History) -> float:
        return self.tokens


@dataclass(frozen=True)
class Summarize(HistoryPolicy):
    """For an agent's `history=`: when a request nears the context window, its older part gives way to a summary.

    Args:
        context_length: The window, in tokens. By default, the model's own.
        at: The share of the window at which that happens.

    Raises:
        DefinitionError: A value is out of range, or in a chat, the model's window is unknown.
    """

    context_length: int | None = None
    at: float = 0.9
    summarizes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.context_length is not None:
            require_count(self.context_length, "The context_length of Summarize")
        if not 0 < self.at <= 1:
            raise DefinitionError(f"at= is a share of the context window, such as 0.9, not {self.at!r}.")

    def first_shown(self, history: History) -> int:
        start = history.start or 0
        tokens = history.tokens(start)
        if history.fixed_tokens + tokens < self.at * self._window(history):
            return start
        return history.start_within(tokens / 3)

    def longest_result(self, history: History) -> float:
        return self._window(history) * 2 / 3

    def _window(self, history: History) -> int:
        window = self.context_length or history.context_window()
        if not window:
            raise DefinitionError("The model's context window is unknown. Use Summarize(context_length=...).")
        return window


def tokens_in(entry: Entry | None) -> float:
    return entry.memoized(_estimate) if entry else 0.0


def tokens_in_text(text: str) -> float:
    return len(text.encode(errors="replace")) / BYTES_PER_TOKEN


def tokens_in_offer(offer: ToolOffer) -> float:
    return offer.memoized(_estimate_offer)


def tokens_in_prompt(prompt: Prompt) -> float:
    fixed = tokens_in_text(prompt.instructions) + sum(map(tokens_in_offer, prompt.tools))
    return fixed + sum(map(tokens_in, prompt.entries))


def _estimate_offer(offer: ToolOffer) -> float:
    return tokens_in_text(to_json(offer.schema).decode())


def _estimate(entry: Entry) -> float:
    total = float(_TOKENS_PER_ENTRY)
    for part in entry.parts:
        match part:
            case Text(text):
                total += tokens_in_text(text)
            case Call(name=name, arguments=arguments):
                total += _TOKENS_PER_ENTRY * 2 + tokens_in_text(name + arguments)
            case Result(text=text, attachments=attachments):
                total += _TOKENS_PER_ENTRY + tokens_in_text(text) + sum(map(_tokens_in_file, attachments))
            case Reasoning(provider_fields):
                total += tokens_in_text(str(provider_fields))
            case _:
                total += _tokens_in_file(part)
    return total


def _tokens_in_file(part: ContentPart) -> float:
    text = text_in(part.url) if isinstance(part, File) else None
    return _TOKENS_PER_FILE if text is None else _TOKENS_PER_ENTRY + tokens_in_text(text)
