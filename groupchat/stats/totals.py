"""The data of a report on many chats."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from groupchat.stores.figures import MICRO, NANO

MOST_LISTED = 20


@dataclass
class Totals:
    """What the chats of one day, agent, model or tool came to, or all of them together.

    Attributes:
        chats: How many began. Only days and the whole have these.
        failures: The runs that ended in an error, also of chats that have since been resumed.
        model_calls: How many there were.
        prompt_tokens: The tokens that were sent.
        cached_prompt_tokens: The part of those that the provider read from its cache.
        completion_tokens: The tokens that were written.
        cost: In dollars, of the calls whose price is known.
        unpriced_calls: The calls that `cost` leaves out, since their price or their tokens are unknown.
        tool_calls: How many there were, without handoffs.
        failed_tool_calls: Those whose result was an error.
        seconds: For a day and the whole, the chats' running time. For the others, the time of their calls.
    """

    chats: int = 0
    failures: int = 0
    model_calls: int = 0
    prompt_tokens: int = 0
    cached_prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    unpriced_calls: int = 0
    tool_calls: int = 0
    failed_tool_calls: int = 0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        """Return the tokens that were sent and written."""
        return self.prompt_tokens + self.completion_tokens

    @property
    def cached_share(self) -> float:
        """Return the share of the prompt tokens that came from the provider's cache, from 0 to 1."""
        return self.cached_prompt_tokens / self.prompt_tokens if self.prompt_tokens else 0.0

    def _add(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            setattr(self, name, round(getattr(self, name) + amount, 9))

    def _as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "tokens": self.tokens, "cached_share": self.cached_share}


def _totals_by_name() -> dict[str, Totals]:
    return defaultdict(Totals)


@dataclass
class StatsData:
    total: Totals = field(default_factory=Totals)
    outcomes: Counter[str] = field(default_factory=Counter)
    by_day: dict[str, Totals] = field(default_factory=_totals_by_name)
    by_agent: dict[str, Totals] = field(default_factory=_totals_by_name)
    by_model: dict[str, Totals] = field(default_factory=_totals_by_name)
    by_tool: dict[str, Totals] = field(default_factory=_totals_by_name)
    failures: Counter[str] = field(default_factory=Counter)
    paths: Counter[tuple[str, ...]] = field(default_factory=Counter)
    handoffs: Counter[tuple[str | None, str | None, str]] = field(default_factory=Counter)

    def _add_figure(self, key: list[Any], numbers: list[int]) -> None:
        """Add one summed line of the stored figures, which `stores/figures.py` lists."""
        match key, numbers:
            case ["chat", day], [chats]:
                self._add_to(day, (), 0, chats=chats)
            case ["time", day], [time]:
                for totals in (self.total, self.by_day[day]):
                    totals._add(seconds=time / MICRO)
            case ["model", day, agent, model], [calls, prompt, cached, completion, cost, unpriced, time]:
                tokens = {"prompt_tokens": prompt, "cached_prompt_tokens": cached, "completion_tokens": completion}
                parts = self.by_agent[agent], self.by_model[model]
                self._add_to(day, parts, time, model_calls=calls, cost=cost / NANO, unpriced_calls=unpriced, **tokens)
            case ["tool", day, agent, tool], [calls, failed, time]:
                parts = self.by_agent[agent], self.by_tool[tool]
                self._add_to(day, parts, time, tool_calls=calls, failed_tool_calls=failed)
            case ["failure", day, agent, cause], [count]:
                self._add_to(day, (self.by_agent[agent],) if agent else (), 0, failures=count)
                self.failures[cause] += count
            case ["move", source, target, rule], [count]:
                self.handoffs[source, target, rule] += count
            case ["path", *agents], [count]:
                self.paths[tuple(agents)] += count

    def _add_to(self, day: str, parts: tuple[Totals, ...], microseconds: int, **amounts: float) -> None:
        for totals in (self.total, self.by_day[day], *parts):
            totals._add(**amounts)
        for totals in parts:
            totals._add(seconds=microseconds / MICRO)

    def _sort(self) -> None:
        """Put the days in order, and the others with the costliest and busiest first."""

        def ranked(group: dict[str, Totals]) -> dict[str, Totals]:
            return dict(
                sorted(group.items(), key=lambda one: (-one[1].cost, -one[1].tokens, -one[1].tool_calls, one[0]))
            )

        self.by_day = dict(sorted(self.by_day.items()))
        self.by_agent, self.by_model, self.by_tool = map(ranked, (self.by_agent, self.by_model, self.by_tool))
