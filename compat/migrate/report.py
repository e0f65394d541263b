"""What a migration finds: changed text, places left to the user, and files that cannot be read."""

from __future__ import annotations

import difflib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace


class Unreadable(Exception):
    """A file that must be left as it is. The message says why."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


@dataclass(frozen=True, order=True)
class Note:
    """A place that was not rewritten, and what to do there."""

    line: int
    advice: str


@dataclass
class Section:
    """A file's code, or one cell of a notebook, before and after."""

    before: str
    after: str
    cell: int | None = None
    notes: list[Note] = field(default_factory=list)

    def diff(self, name: str) -> Iterator[str]:
        """Yield a unified diff. For a Python file, it suits `git apply` and `patch -p1`."""
        name += f":cell {self.cell}" if self.cell else ""
        for line in difflib.unified_diff(lines(self.before), lines(self.after), f"a/{name}", f"b/{name}"):
            ending = "\n" if self.cell else "\n\\ No newline at end of file\n"
            yield line if line.endswith("\n") else line + ending

    def notes_after(self) -> list[Note]:
        """Return the notes, with the numbers that their lines have in the new text."""
        if not self.notes or self.before == self.after:
            return self.notes
        old, new = ([line.strip() for line in lines(text)] for text in (self.before, self.after))
        blocks = difflib.SequenceMatcher(None, old, new).get_opcodes()

        def moved(at: int) -> int:
            for kind, start, end, new_start, new_end in blocks:
                if start <= at < end:
                    if kind == "equal":
                        return new_start + at - start
                    near = difflib.get_close_matches(old[at], new[new_start:new_end], n=1, cutoff=0)
                    return new.index(near[0], new_start) if near else new_start
            return at

        return [replace(note, line=moved(note.line - 1) + 1) for note in self.notes]


def lines(text: str) -> list[str]:
    """Split text into lines, with their ends, where Python does: not at a form feed or U+2028."""
    return list(io.StringIO(text, newline=""))
