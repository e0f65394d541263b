"""`Budget`, and the count of what a chat has spent against it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from groupchat._util.text import listing
from groupchat.engine.effects import Halt
from groupchat.errors import DefinitionError
from groupchat.models.calls import TokenUse
from groupchat.models.config import LLMConfig
from groupchat.providers import prices
from groupchat.state.records import ModelCall


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The most that a chat may spend, over all its runs. A call that has begun may finish, and so overshoot.

    A chat that reaches it stops with "budget", and a resume with a larger one goes on.

    Args:
        tokens: Tokens sent and written, by all its models.
        dollars: What its model calls cost. Every model's price must be known.
        seconds: Its running time, without the waits for a person.

    Raises:
        DefinitionError: A limit is not a number above 0.
    """

    tokens: int | None = None
    dollars: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and (isinstance(limit, bool) or not isinstance(limit, int | float) or not limit > 0):
                raise DefinitionError(f"{name}= of a Budget must be a number above 0, not {limit!r}.")


class Meter:
    def __init__(self, budget: Budget, spender: str = "the chat") -> None:
        self._budget = budget
        self._spender = spender
        self._tokens = 0
        self._dollars = 0.0
        self._why_unknown: str | None = None

    def add_earlier(self, calls: Iterable[ModelCall]) -> None:
        """Count the calls of earlier runs. One of unknown cost does not stop this run."""
        why_unknown = self._why_unknown
        for call in calls:
            self.add(call.use)
        self._why_unknown = why_unknown

    def check_prices(self, config: LLMConfig, owner: str) -> None:
        if self._budget.dollars is not None and (unpriced := prices.unpriced_models(config)):
            raise DefinitionError(
                f"{owner} uses {listing(unpriced)}, whose price is unknown, so a budget in dollars cannot be kept. "
                "Add 'price': [prompt, completion], in dollars per 1,000 tokens, to its config, or limit tokens."
            )

    def add(self, use: TokenUse | None) -> None:
        if use is None or not use.reported:
            self._why_unknown = "a model reported no usage"
            return
        if not use.from_cache:
            self._tokens += use.prompt_tokens + use.completion_tokens
        if self._budget.dollars is not None:
            cost = prices.cost_of(use)
            self._dollars += cost or 0.0
            self._why_unknown = f"the price of {use.model!r} is unknown" if cost is None else self._why_unknown

    def allow_tool(self, seconds: float) -> None:
        limit = self._budget.seconds
        if limit is not None and seconds >= limit:
            raise Halt("budget", f"{self._spender} has run for {seconds:.1f} s of its {limit:g}")

    def allow_model(self, seconds: float) -> None:
        self.allow_tool(seconds)
        tokens = self._budget.tokens
        dollars = self._budget.dollars
        if tokens is not None and self._tokens >= tokens:
            raise Halt("budget", f"{self._spender} has used {self._tokens} tokens of its {tokens}")
        if dollars is not None and self._dollars >= dollars:
            raise Halt("budget", f"{self._spender} has spent ${self._dollars:.4f} of its ${dollars:g}")
        if self._why_unknown and (tokens or dollars):
            raise Halt("budget", f"{self._why_unknown}, so the budget cannot be kept")
