"""What `check` reports."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from groupchat._util.text import printable

Kind: TypeAlias = Literal[
    "unreachable",
    "unknown_target",
    "routing_loop",
    "never_true",
    "shadowed",
    "unknown_variable",
    "type_mismatch",
    "no_ending",
    "definition",
    "unreadable",
]
"""The kind of mistake that a `Finding` is about."""


@dataclass(frozen=True)
class Finding:
    """One thing that `check` has found.

    Attributes:
        kind: Such as "unreachable" or "routing_loop".
        agent: The agent that it is about, if any.
        message: What is wrong.
        values: Context values that cause it, where some do.
    """

    kind: Kind
    agent: str | None
    message: str
    values: dict[str, Any] = field(default_factory=dict)


@dataclass
class CheckReport:
    """What `check` has found. It is true when there is no finding, and prints as the command's report.

    Attributes:
        findings: The mistakes that are certain.
        notes: What could not be decided.
    """

    findings: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.findings

    def __str__(self) -> str:
        labelled = [*(("error", one) for one in self.findings), *(("note", one) for one in self.notes)]
        lines = [printable(f"{label} [{one.kind}]: {one.message}").replace("\n", " ") for label, one in labelled]
        count = len(self.findings)
        return "\n".join([*lines, f"{count} problem{'s' * (count != 1)} found." if count else "No problem found."])

    def _add(self, finding: Finding, certain: bool = True) -> None:
        (self.findings if certain else self.notes).append(finding)
