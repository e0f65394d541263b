"""What a chat's model calls used and cost."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from groupchat.providers.prices import cost_of
from groupchat.state.chat import ChatState
from groupchat.state.records import ModelCall


class Usage:
    """Totals over some model calls. `result.usage` has those of a whole chat.

    To get the totals of other calls, give `Usage` a list of `ModelCall` records.

    Attributes:
        calls (int): How many calls there were.
        prompt_tokens (int): The tokens that were sent.
        cached_prompt_tokens (int): The part of those that the provider read from its cache.
        completion_tokens (int): The tokens that were written.
        total_tokens (int): The tokens that were sent and written together.
        unreported_calls (int): How many calls came with no counts, and so are missing from the totals.
    """

    def __init__(self, calls: Iterable[ModelCall] = ()) -> None:
        self._calls = list(calls)
        uses = [call.use for call in self._calls if call.use]
        self.calls = len(self._calls)
        self.prompt_tokens = sum(use.prompt_tokens for use in uses)
        self.completion_tokens = sum(use.completion_tokens for use in uses)
        self.cached_prompt_tokens = sum(use.cached_prompt_tokens for use in uses)
        self.total_tokens = self.prompt_tokens + self.completion_tokens
        self.unreported_calls = self.calls - sum(use.reported for use in uses)

    def __repr__(self) -> str:
        return (
            f"Usage(calls={self.calls}, prompt_tokens={self.prompt_tokens}, completion_tokens={self.completion_tokens})"
        )

    def __eq__(self, other: object) -> bool:
        return self._spent() == other._spent() if isinstance(other, Usage) else NotImplemented

    @property
    def cost(self) -> float | None:
        """In dollars, or None if the price of any call is unknown."""
        costs = [call.use and cost_of(call.use) for call in self._calls]
        return None if None in costs else sum((cost for cost in costs if cost), 0.0)

    @property
    def by_agent(self) -> dict[str, Usage]:
        """The same totals for each agent, by its name."""
        return self._grouped(lambda call: call.agent)

    @property
    def by_model(self) -> dict[str, Usage]:
        """The same totals for each model, by its name."""
        return self._grouped(lambda call: call.use.model if call.use else "unknown")

    def _grouped(self, key: Callable[[ModelCall], str]) -> dict[str, Usage]:
        groups = defaultdict(list)
        for call in self._calls:
            groups[key(call)].append(call)
        return {name: Usage(calls) for name, calls in groups.items()}

    def _spent(self) -> list[object]:
        return [(call.agent, call.use) for call in self._calls]


def calls_of(state: ChatState) -> list[ModelCall]:
    return [call for _, conversation in state.conversation.walk() for call in conversation.own_model_calls]


def cost_summary(calls: list[ModelCall]) -> dict[str, Any]:
    """Return tokens and cost in the shape of AG2's `ChatResult.cost`.

    Its first half prices the replies from the `cache_seed` cache as if they had been paid for.
    """
    as_if_paid = [replace(call, use=call.use and replace(call.use, from_cache=False)) for call in calls]
    paid = [call for call in calls if not (call.use and call.use.from_cache)]
    return {
        "usage_including_cached_inference": _by_model(as_if_paid),
        "usage_excluding_cached_inference": _by_model(paid),
    }


def _by_model(calls: list[ModelCall]) -> dict[str, Any]:
    whole = Usage(calls)
    fields = ("cost", "prompt_tokens", "completion_tokens", "total_tokens")
    models = {model: {name: getattr(usage, name) for name in fields} for model, usage in whole.by_model.items()}
    return {"total_cost": whole.cost, **models}
