"""`SemanticCondition`: a handoff that is taken when the user's message resembles some examples."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

from groupchat.errors import DefinitionError
from groupchat.handoffs.conditions import LocalChoice, LocalCondition
from groupchat.semantic.embedders import Embedder, as_embedder

THRESHOLD = 0.54
MARGIN = 0.19
MAX_EXAMPLES = 5000
MAX_CHARACTERS = 4000


class SemanticCondition(LocalCondition):
    """For an `OnCondition`: it is taken with no model call when the user's message clearly resembles some examples.

    Otherwise the model is offered it as an ordinary handoff.

    Args:
        prompt: What that model is told. It also counts as an example.
        examples: Messages that should take this handoff.
        threshold: The least score, out of 1.
        margin: By how much it must lead every route to another target.
        embedder: An `OnnxEmbedder`, a `LiteLLMEmbedder`, or a function from texts to vectors. The default is a small
            English model, which needs the `semantic` extra.

    Raises:
        DefinitionError: The prompt is empty, or an option is not valid.
    """

    prompt: str
    examples: tuple[str, ...]
    threshold: float
    margin: float
    embedder: Any

    def __init__(
        self,
        prompt: str,
        examples: Iterable[str] = (),
        *,
        threshold: float = THRESHOLD,
        margin: float = MARGIN,
        embedder: Embedder | None = None,
    ) -> None:
        if isinstance(examples, str) or not isinstance(examples, Iterable):
            raise DefinitionError(
                "examples= of SemanticCondition is a list of messages, such as ['Where is my order?']."
            )
        fields = {"threshold": threshold, "margin": margin, "embedder": as_embedder(embedder)}
        super().__init__(prompt=prompt, examples=tuple(examples), **fields)
        self._texts = tuple(dict.fromkeys(text.strip() for text in (prompt, *self.examples) if text.strip()))
        if not prompt.strip():
            raise DefinitionError(
                "SemanticCondition needs a prompt, which the model reads when the examples do not decide."
            )
        if not (0 < self.threshold <= 1 and 0 <= self.margin <= 1):
            raise DefinitionError("threshold= and margin= of SemanticCondition are numbers from 0 to 1.")

    def get_prompt(self, agent: object, messages: object) -> str:
        return self.prompt

    @classmethod
    def validate_together(cls, conditions: Sequence[Self]) -> None:
        if any(one.embedder != conditions[0].embedder for one in conditions):
            raise DefinitionError(
                "One agent's SemanticConditions are compared with each other, so give them one embedder."
            )
        if sum(len(one.examples) for one in conditions) > MAX_EXAMPLES:
            raise DefinitionError(
                f"One agent's SemanticConditions take at most {MAX_EXAMPLES} examples in all. Use fewer."
            )

    @classmethod
    def choose(
        cls, conditions: Sequence[Self], available: Sequence[bool], text: str, *, targets: Sequence[str] | None = None
    ) -> LocalChoice:
        from groupchat.semantic.classifier import score

        labels: Sequence[object] = targets or range(len(conditions))
        routes = tuple(one._texts for one in conditions)
        scores, overall = score(conditions[0].embedder, routes, available, text[:MAX_CHARACTERS])
        index, lead = best_and_lead([one if shown else 0 for one, shown in zip(scores, available, strict=True)], labels)
        best = conditions[index]
        # A message that is meant for a hidden route must not fall to the next best one.
        hidden = [one for at, one in enumerate(overall) if not available[at] and labels[at] != labels[index]]
        is_clear = scores[index] >= best.threshold and lead >= best.margin and overall[index] >= max(hidden, default=0)
        return LocalChoice(index if is_clear and available[index] else None, scores)


def best_and_lead(scores: Sequence[float], labels: Sequence[object]) -> tuple[int, float]:
    """Return the index of the best route, and its lead over the best route that has another label."""
    index = max(range(len(scores)), key=scores.__getitem__)
    others = [score for score, label in zip(scores, labels, strict=True) if label != labels[index]]
    return index, scores[index] - max(others, default=0)
