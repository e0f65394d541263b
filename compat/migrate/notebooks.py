"""A notebook's code cells as one program, so that a name is followed from cell to cell."""

from __future__ import annotations

import ast
import json
import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from compat.migrate.files import MAX_CODE, TOO_LONG
from compat.migrate.report import Note, Section, Unreadable, lines
from groupchat._util.text import encoding_of

CELL_END = "__end_of_cell__"
_MAGIC = re.compile(r"([ \t]*)((?:[%!?]|[\w., ]+=[ \t]*[%!]|[\w.]+\?+\s*$)[^\r\n]*)")
_MASK = re.compile(r"__magic_(\d+)__")
_NOT_PYTHON = re.compile(r"\s*%%(?!time|capture|prun)")
_SOURCE = re.compile(r'"source"\s*:\s*')


class Notebook:
    """A notebook file. Only the `source` of a changed cell is rewritten, and every other byte stays."""

    def __init__(self, data: bytes) -> None:
        self.encoding = encoding_of(data)
        try:
            self.text = data.decode(self.encoding)
            cells = json.loads(self.text)["cells"]
            self.sources: list[Any] = [cell["source"] for cell in cells]
            code = {n: "".join(cell["source"]) for n, cell in enumerate(cells, 1) if cell["cell_type"] == "code"}
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"It is not valid JSON ({error}).") from None
        except (KeyError, TypeError):
            raise Unreadable("It is not a notebook of format 4. Open and save it in Jupyter first.") from None
        if sum(map(len, code.values())) > MAX_CODE:
            raise Unreadable(TOO_LONG)
        self.cells = code
        self.magics: list[str] = []
        parts = [f"{self._python(text)}\n{CELL_END}\n" for text in code.values()]
        self.starts = list(accumulate((len(lines(part)) for part in parts), initial=0))
        self.code = "".join(parts)
        self.hidden = "\n".join(self.magics)

    def _python(self, cell: str) -> str:
        """Make a cell parse: put a plain name in place of each magic, or of the whole cell if it is not Python."""
        if _parses(cell):
            return cell
        masked = "".join(self._mask_line(line) for line in lines(cell))
        return masked if _parses(masked) and not _NOT_PYTHON.match(cell) else self._mask(cell)

    def _mask_line(self, line: str) -> str:
        magic = _MAGIC.match(line)
        return magic[1] + self._mask(magic[2]) + line[magic.end() :] if magic else line

    def _mask(self, text: str) -> str:
        self.magics.append(text)
        return f"__magic_{len(self.magics) - 1}__"

    def sections(self, code: str, notes: list[Note]) -> list[Section]:
        # A cell whose only statement was removed has no line break of its own before the marker.
        parts = re.split(rf"\n?{CELL_END}\n", code)
        sections = [
            Section(before, _MASK.sub(lambda mask: self.magics[int(mask[1])], after), number)
            for (number, before), after in zip(self.cells.items(), parts, strict=False)
        ]
        for note in notes:
            index = bisect_right(self.starts, note.line - 1) - 1
            sections[index].notes.append(Note(note.line - self.starts[index], note.advice))
        return sections

    def locate(self, line: int) -> str:
        index = min(bisect_right(self.starts, line - 1), len(self.cells)) - 1
        return f"cell {list(self.cells)[index]}:{line - self.starts[index]}"

    def encode(self, sections: list[Section]) -> bytes:
        changed = {section.cell: section.after for section in sections if section.after != section.before}
        pieces = []
        done = 0
        number = 1
        for key in _SOURCE.finditer(self.text):
            value, end = json.JSONDecoder().raw_decode(self.text, key.end())
            if number > len(self.sources) or value != self.sources[number - 1]:
                continue  # a "source" in some metadata
            if number in changed:
                pieces += [self.text[done : key.end()], self._written_like(self.text[key.end() : end], changed[number])]
                done = end
            number += 1
        return "".join([*pieces, self.text[done:]]).encode(self.encoding)

    def encode_diff(self, section: Section, name: str) -> bytes:
        return "".join(section.diff(name)).encode(errors="replace")

    def _written_like(self, old: str, code: str) -> str:
        def quoted(text: str) -> str:
            return json.dumps(text, ensure_ascii=old.isascii())

        if old.startswith('"'):
            return quoted(code)
        inside = old[1:-1]
        opening = inside[: -len(inside.lstrip())]
        closing = inside[len(inside.rstrip()) :]
        return f"[{opening}{(',' + (opening or ' ')).join(map(quoted, lines(code)))}{closing}]"


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
