"""The `threshold` and `margin` at which an agent's semantic routes do best on a user's cases."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from groupchat.engine.group_plan import MemberPlan
from groupchat.engine.plan import Plan
from groupchat.errors import DefinitionError
from groupchat.evals import score
from groupchat.evals.cases import Case
from groupchat.evals.files import Cases, load_cases
from groupchat.patterns.pattern import Pattern
from groupchat.semantic.condition import SemanticCondition, best_and_lead

LEAST_RIGHT = 98.0
MOST_STRAYS = 5.0


@dataclass(frozen=True)
class Setting:
    """One threshold and margin, and how they do.

    The shares are percentages: of in-scope cases that are routed, of those that are routed rightly, and of other cases
    that are routed.
    """

    threshold: float | None
    margin: float | None
    routed: float | None
    right: float | None
    strays: float | None


@dataclass(frozen=True)
class ThresholdSuggestion:
    """What `suggest_thresholds` has found for one agent.

    Attributes:
        agent: Its name.
        in_scope: How many cases should take one of its semantic routes.
        out_of_scope: How many should take none.
        current: Its `threshold` and `margin`, with the percentages `routed`, `right` and `strays`.
        suggested: The same for the best setting, or None if none is good enough.
    """

    agent: str
    in_scope: int
    out_of_scope: int
    current: Setting
    suggested: Setting | None


@dataclass(frozen=True)
class _Scored:
    best: SemanticCondition
    score: float
    lead: float
    in_scope: bool
    is_right: bool


def suggest_thresholds(pattern: Pattern, cases: Cases) -> list[ThresholdSuggestion]:
    """Tune the `threshold` and `margin` of each agent's `SemanticCondition`s on your own cases.

    The best setting routes the most cases while 98% of those go rightly and at most 5% of the others stray.

    Args:
        pattern: The chat. No model is called but the embedder.
        cases: As for `evaluate`. Include some that no route should take.

    Raises:
        CaseError: The cases cannot be read, or do not fit the chat.
        DefinitionError: No case starts with an agent that has a `SemanticCondition`.
    """
    group = Plan(pattern).root
    fitted = [score.resolve_names(case, group, [group]) for case in load_cases(cases) if not case.turn]
    found = []
    for member in group.members.values():
        own = [case for case in fitted if (case.start or pattern.initial_agent.name) == member.name]
        if member.local and own:
            found.append(_suggest(member, [_score_case(member, case) for case in own]))
    if not found:
        raise DefinitionError("No case starts with an agent that has a SemanticCondition, so there is nothing to tune.")
    return found


def _score_case(member: MemberPlan, case: Case) -> _Scored:
    rules = {name: rule for name, rule in member.handoffs.items() if rule in member.local}
    conditions: list[Any] = [rule.condition for rule in rules.values()]
    targets = [rule.target.display_name() for rule in rules.values()]
    wanted = {
        target
        for name, target in zip(rules, targets, strict=True)
        if target == case.agent or case.function in (name, score.short_name(name))
    }
    scores = SemanticCondition.choose(conditions, [True] * len(rules), case.text, targets=targets).scores
    best, lead = best_and_lead(scores, targets)
    return _Scored(conditions[best], scores[best], lead, bool(wanted), targets[best] in wanted)


def _suggest(member: MemberPlan, scored: list[_Scored]) -> ThresholdSuggestion:
    conditions: list[Any] = [rule.condition for rule in member.local]
    thresholds = {one.threshold for one in conditions}
    margins = {one.margin for one in conditions}
    passing = [one for one in scored if one.score >= one.best.threshold and one.lead >= one.best.margin]
    threshold, margin = (next(iter(values)) if len(values) == 1 else None for values in (thresholds, margins))
    current = Setting(threshold, margin, *_shares(scored, passing))
    others = sum(not one.in_scope for one in scored)
    tried = [
        Setting(t / 100, m / 100, *_shares(scored, [s for s in scored if s.score >= t / 100 and s.lead >= m / 100]))
        for t in range(20 if others else round(100 * min(thresholds)), 91, 2)
        for m in range(0, 31, 2)
    ]
    good = [one for one in tried if (one.right or 0) >= LEAST_RIGHT and (one.strays or 0) <= MOST_STRAYS]
    best = max(good, key=lambda one: (one.routed, one.threshold, one.margin), default=None)
    return ThresholdSuggestion(member.name, len(scored) - others, others, current, best)


def _shares(scored: list[_Scored], routed: list[_Scored]) -> tuple[float | None, float | None, float | None]:
    def share(part: int, whole: int) -> float | None:
        return 100 * part / whole if whole else None

    inside = sum(one.in_scope for one in scored)
    taken = sum(one.in_scope for one in routed)
    right = sum(one.is_right for one in routed)
    return share(taken, inside), share(right, taken), share(len(routed) - taken, len(scored) - inside)
