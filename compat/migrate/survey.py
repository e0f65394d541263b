"""What the files of one program need from each other, judged from their text so that none has to be parsed."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

_WORD = re.compile(r"\w+")
_FROM_IMPORT = re.compile(r"\bfrom[ \t]+([\w.]+)[ \t]+import\b[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n])*)")
_MODULE_ALIAS = re.compile(r"\b(\w+)[ \t]+as[ \t]+(\w+)")
_ATTRIBUTE = re.compile(r"\b(\w+)\.(?=(\w+))")
_FUNCTION = re.compile(r"\bdef[ \t]+(\w+)|\b(\w+)[ \t]*=[ \t]*(?:lambda\b|(?:functools\.)?partial\()")
_PROPERTY = re.compile(r"property\s+def[ \t]+(\w+)")
_MADE = re.compile(r"\b(\w+)[ \t]*(?::[^=\n]{1,80})?=[ \t]*(?:await[ \t]+)?(?:\w+\.)*(\w+)\(")
_CAST = re.compile(r"\bagents[ \t]*=[ \t]*\[([^\]]{0,2000})\]")
_DEFINITION = re.compile(r"^([ \t]*)(?:async )?def (\w+).*\n(?:(?:\1[ \t)].*|[ \t\r]*)(?:\n|\Z))*?.*SwarmResult", re.M)
_TYPED_RESULT = re.compile(r"\b(\w+)(?:: *|, *)SwarmResult\b")
_OLD_FIELD = re.compile(r"(?:\b(\w+)|\b(\w+)\([^\n]{0,200}\))\.(?:values\b(?![ \t]*\()|agent\b)")
_STARTS = re.compile(r"(?:initiate_swarm_chat|run_swarm|Pattern)\(")
_TYPED_CONTEXT = re.compile(r"\bfrom autogen[\w.]* import\s*(?:\([^)]*|.*)\bContextVariables\b")


@dataclass
class Survey:
    """What the files need from each other. In doubt a name counts as needed, which leaves working code on `compat`."""

    agents: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    properties: set[str] = field(default_factory=set)
    result_makers: set[str] = field(default_factory=lambda: {"SwarmResult"})
    starters: set[Path] = field(default_factory=set)
    has_results: bool = False
    has_nested_chats: bool = False
    has_typed_context: bool = False
    _taken: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, path: Path, code: str) -> None:
        self.functions.update(a or b for a, b in _FUNCTION.findall(code))
        self.properties.update(_PROPERTY.findall(code))
        self.agents.update(name for name, maker in _MADE.findall(code) if maker.endswith(("Agent", "_agent")))
        self.agents.update(_WORD.findall(" ".join(_CAST.findall(code))))
        if "SwarmResult" in code:
            self.has_results = True
            self.result_makers.update(name for _, name in _DEFINITION.findall(code))
        if _STARTS.search(code):
            self.starters.add(path)
        self.has_nested_chats |= "chat_queue" in code
        self.has_typed_context |= bool(_TYPED_CONTEXT.search(code))
        self._add_imports(path, code)

    def _add_imports(self, path: Path, code: str) -> None:
        for module, names in _FROM_IMPORT.findall(code):
            used = code if names.startswith("*") else names
            self._taken[module.rpartition(".")[2] or path.absolute().parent.name].update(_WORD.findall(used))
        aliases = {alias: name for name, alias in _MODULE_ALIAS.findall(code)}
        for owner, name in set(_ATTRIBUTE.findall(code)):
            self._taken[aliases.get(owner, owner)].add(name)

    def taken_from(self, path: Path) -> set[str]:
        """Return the names that other files may import from this one."""
        return self._taken.get(path.absolute().parent.name if path.stem == "__init__" else path.stem, set())

    def old_field_reads(self, code: str) -> list[int]:
        """Return the numbers of the lines that read `.values` or `.agent` of what may be a SwarmResult."""
        if ".values" not in code and ".agent" not in code:
            return []
        results = {name for name, maker in _MADE.findall(code) if maker in self.result_makers}
        results.update(_TYPED_RESULT.findall(code))
        reads = (read for read in _OLD_FIELD.finditer(code) if read[1] in results or read[2] in self.result_makers)
        return [line_at(code, read.start()) for read in reads]


def words(code: str) -> set[str]:
    return set(_WORD.findall(code))


def line_at(code: str, offset: int) -> int:
    return len(re.findall(r"\r\n?|\n", code[:offset])) + 1
