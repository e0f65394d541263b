"""Routines: an agent that works through several replies before the chat moves on."""

from __future__ import annotations

import re
from dataclasses import dataclass

from groupchat._util.text import require_count
from groupchat.agents.hooks import Routine

_PLAN = "First write a short numbered plan for this task. Do not carry it out yet, and call no tool."
_SAYS_DONE = re.compile(r"\bDONE\W*\Z")


@dataclass(frozen=True)
class Loops(Routine):
    """For an agent's `routine=`: several answers in one turn, each improving on the last.

    Args:
        count: How many answers.
        plan_first: Have a plan written before them.

    Raises:
        DefinitionError: `count` is not a whole number above 0.
    """

    count: int = 1
    plan_first: bool = False

    def __post_init__(self) -> None:
        require_count(self.count, "The count of Loops")

    def next_prompt(self, replies: list[str]) -> str | None:
        answers = len(replies) - self.plan_first
        if answers <= 0:
            return None if not self.plan_first else "Now carry out the plan." if replies else _PLAN
        return "Check your answer, and give a better one in full." if answers < self.count else None


@dataclass(frozen=True)
class Autonomous(Routine):
    """For an agent's `routine=`: a plan, then one reply for each step until the agent is done, then the answer.

    Args:
        max_steps: The most steps.

    Raises:
        DefinitionError: `max_steps` is not a whole number above 0.
    """

    max_steps: int = 20

    def __post_init__(self) -> None:
        require_count(self.max_steps, "max_steps")

    def next_prompt(self, replies: list[str]) -> str | None:
        if not replies:
            return _PLAN
        steps = replies[1:]
        last = next((at for at, step in enumerate(steps, 1) if _SAYS_DONE.search(step)), self.max_steps)
        if len(steps) < min(last, self.max_steps):
            return (
                "Carry out the next step, with your tools where they help. If no step is left after it, end with DONE."
            )
        if len(steps) == min(last, self.max_steps):
            return "Give your final answer to the task in full, and say what, if anything, is left undone."
        return None
