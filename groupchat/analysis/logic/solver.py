"""Searches for values that make some conditions true and others false.

"Yes" comes with values that the real evaluator has accepted, "no" only after a complete search, and all else is
"unknown".
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from groupchat.analysis.logic.atoms import FALSE, TRUE, Atom, Formula
from groupchat.analysis.logic.values import Domain, candidates, kind_of
from groupchat.expressions.tree import Node

MAX_STEPS = 50_000  # atoms worked out in one search

Goal = tuple[Formula, int]  # a condition, and the outcome that it must have


@dataclass(frozen=True)
class Solution:
    possible: bool | None
    values: dict[str, Any] = field(default_factory=dict)
    blockers: tuple[Formula, ...] = ()  # after "no": the conditions, of those to avoid, that are to blame


class _OutOfStepsError(Exception):
    pass


class Solver:
    def __init__(self, domain_of: Callable[[str], Domain]) -> None:
        self._domain_of = domain_of
        self._formulas: dict[Node, Formula] = {}
        self._answers: dict[tuple[Goal, ...], Solution] = {}

    def formula(self, node: Node) -> Formula:
        """Return the formula for a tree. Equal trees get the same formula, so that answers about it are shared."""
        if (found := self._formulas.get(node)) is None:
            found = self._formulas[node] = Formula(node)
        return found

    def find(self, wanted: Iterable[Formula], avoided: Sequence[Formula] = ()) -> Solution:
        """Search for values that make all of `wanted` true and all of `avoided` false."""
        goals = tuple((formula, TRUE) for formula in dict.fromkeys(wanted))
        blockers: tuple[Formula, ...] = ()
        unsure: set[Formula] = set()
        # Most conditions to avoid are false anyway, so each joins the search only when it gets in the way.
        while (answer := self.solve(goals + tuple((formula, FALSE) for formula in blockers))).possible:
            values = dict(answer.values)
            blocker = next((f for f in avoided if f not in unsure and not self._is_false(f, values)), None)
            if blocker is None:
                return Solution(None if unsure else True, values)
            if self.solve(((blocker, FALSE),)).possible is None:
                unsure.add(blocker)
            else:
                blockers += (blocker,)
        if answer.possible is None or unsure:
            blockers = tuple(dict.fromkeys(avoided))
            answer = self.solve(goals + tuple((formula, FALSE) for formula in blockers))
        return Solution(answer.possible, answer.values, blockers)

    def solve(self, goals: tuple[Goal, ...]) -> Solution:
        if (answer := self._answers.get(goals)) is None:
            answer = self._answers[goals] = self._solve(goals)
        return answer

    def _is_false(self, formula: Formula, values: dict[str, Any]) -> bool:
        """Return whether a formula is false for these values.

        Each variable that `values` lacks is added to it with its declared value.
        """
        for name in formula.names:
            if name not in values:
                domain = self._domain_of(name)
                if not kind_of(domain.declared):
                    return False
                values[name] = domain.declared
        return formula.outcome(values) == FALSE

    def _solve(self, goals: tuple[Goal, ...]) -> Solution:
        try:
            values = _Search(goals, self._domain_of).run()
        except _OutOfStepsError:
            return Solution(None)
        if values is not None:
            return Solution(True if self._is_real(values) else None, values)
        if all(atom.exact for formula, _ in goals for atom in formula.atoms):
            return Solution(False)
        relaxed = tuple((self.formula(formula.relax()), outcome) for formula, outcome in goals)
        try:
            found = _Search(relaxed, lambda name: Domain() if name[0] == "?" else self._domain_of(name)).run()
        except _OutOfStepsError:
            return Solution(None)
        return Solution(False if found is None else None)

    def _is_real(self, values: dict[str, Any]) -> bool:
        """Return whether a context can hold these values.

        For example, `user` cannot be empty while `user.tier` is set.
        """
        if any(self._domain_of(name).foreign for name in values):
            return False
        return all(values.get(name.rpartition(".")[0], True) for name in values if "." in name)


class _Search:
    """Backtracking over each variable's candidate values."""

    def __init__(self, goals: Sequence[Goal], domain_of: Callable[[str], Domain]) -> None:
        self._goals = goals
        self._domain_of = domain_of
        self._steps = 0
        self._goals_of: dict[str, list[Goal]] = {}
        self._atoms_of: dict[str, list[Atom]] = {}
        for goal in goals:
            for name in goal[0].names:
                self._goals_of.setdefault(name, []).append(goal)
            for atom in goal[0].atoms:
                for name in atom.names:
                    self._atoms_of.setdefault(name, []).append(atom)

    def run(self) -> dict[str, Any] | None:
        if not all(formula.outcome({}) == wanted for formula, wanted in self._goals if not formula.names):
            return None
        values: dict[str, Any] = {}
        for names in self._independent_groups():
            if not self._assign(names, values):
                return None
        return values

    def _independent_groups(self) -> Iterable[list[str]]:
        seen: set[str] = set()
        for first in self._goals_of:
            if first not in seen:
                seen.add(first)
                group = [first]
                for name in group:
                    for formula, _ in self._goals_of[name]:
                        self._spend(1)
                        group += [other for other in formula.names if other not in seen]
                        seen.update(formula.names)
                yield group

    def _assign(self, names: list[str], values: dict[str, Any]) -> bool:
        options = [self._options(name) for name in names]
        trying = [iter(options[0])]
        while trying:
            name = names[len(trying) - 1]
            for values[name] in trying[-1]:
                if all(self._can_meet(goal, values) for goal in self._goals_of[name]):
                    break
            else:
                values.pop(name, None)
                trying.pop()
                continue
            if len(trying) == len(names):
                return True
            trying.append(iter(options[len(trying)]))
        return False

    def _can_meet(self, goal: Goal, values: dict[str, Any]) -> bool:
        formula, wanted = goal
        self._spend(len(formula.atoms))
        outcome = formula.outcome(values)
        return outcome == wanted if all(name in values for name in formula.names) else bool(outcome & wanted)

    def _options(self, name: str) -> list[Any]:
        atoms = self._atoms_of[name]
        partners = [other for atom in atoms for other in atom.names if other != name]
        atoms = [atom for owner in (name, *partners) for atom in self._atoms_of[owner]]
        constants = [value for atom in atoms for value in atom.constants]
        declared = [self._domain_of(other).declared for other in partners]
        constants += [value for value in declared if isinstance(value, str) or type(value) is int]
        found = candidates(self._domain_of(name), constants, measured=any(atom.measured for atom in atoms))
        if partners or len(self._atoms_of) == 1:
            return found
        # Values that no atom tells apart would only repeat the search over the other variables.
        self._spend(len(found) * len(atoms))
        distinct: dict[tuple[int, ...], Any] = {}
        for value in found:
            distinct.setdefault(tuple(atom.outcome({name: value}) for atom in atoms), value)
        return list(distinct.values())

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise _OutOfStepsError
