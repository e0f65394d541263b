"""Plans the migration of a set of files as one program."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat import agentchat_names
from compat.migrate.catalog import INSIDE_COMPAT, MISSING_LIST
from compat.migrate.draft import FileContext, Kept
from compat.migrate.files import MAX_CODE, TOO_LONG, Script, mentions, read
from compat.migrate.notebooks import Notebook
from compat.migrate.process_pool import CHARACTERS_PER_PROCESS, Job, rewriter, usable_cores
from compat.migrate.report import Note, Section, Unreadable
from compat.migrate.rewrite import Rewritten
from compat.migrate.rules.agents import needs_in_text
from compat.migrate.survey import Survey, words

_OLD_ROOTS = ("autogen", *agentchat_names.ROOTS, "compat", *INSIDE_COMPAT)
_ROOTS = f"(?:{'|'.join(_OLD_ROOTS)})"
_OLD_IMPORT = re.compile(
    rf"(?:^|[;:])[ \t]*(?:from[\s\\]+{_ROOTS}\b[\w.]*[\s\\]+import\b|import[ \t](?:[\w., \t]*,)?[ \t]*{_ROOTS}\b)", re.M
)
_OUR_IMPORT = re.compile(r"\b(?:from|import) (?:groupchat|compat)\b")
# A batch knows what those before it have kept. Its size is fixed, so that the outcome is the same on any machine.
_FILES_PER_BATCH = 32
_OLD_FIELD = "SwarmResult stays on compat: this line reads .values or .agent. ReplyResult has .message and .target."


@dataclass
class File:
    """One file, and what is to become of it."""

    path: Path
    data: bytes = b""
    source: Script | Notebook | None = None
    has_old_import: bool = False
    sections: list[Section] = field(default_factory=list)
    problem: Unreadable | None = None
    text_notes: list[Note] = field(default_factory=list)
    relied_on: set[Kept] = field(default_factory=set)

    @property
    def is_changed(self) -> bool:
        return any(section.before != section.after for section in self.sections)

    @property
    def needs_missing(self) -> bool:
        return any(MISSING_LIST in note.advice for section in self.sections for note in section.notes)


def plan(
    paths: Sequence[Path],
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    checks: bool = False,
    jobs: int | None = None,
) -> list[File]:
    """Plan the rewrite of each file, in at most `jobs` processes.

    With `checks`, the notes also say what compat lacks or does differently.
    """
    files = [_read(path) for path in paths]
    readable = [(file, file.source) for file in files if file.source]
    waiting = [(file, source) for file, source in readable if file.has_old_import]
    if not waiting:
        return files
    survey = Survey()
    for file, source in readable:
        survey.add(file.path, f"{source.code}\n{source.hidden}")
    kept = _needs_in_text(readable, survey)
    size = sum(len(source.code) for _, source in waiting)
    processes = min(jobs or usable_cores(), len(waiting), _FILES_PER_BATCH, size // CHARACTERS_PER_PROCESS)
    done = 0
    with rewriter(survey, processes) as rewrite_all:
        # A file may find that old values are needed after others were rewritten to make none. Those are done again.
        while waiting:
            total = done + len(waiting)
            for start in range(0, len(waiting), _FILES_PER_BATCH):
                batch = waiting[start : start + _FILES_PER_BATCH]
                results = rewrite_all([_job(file, source, survey, kept, checks) for file, source in batch])
                for (file, source), result in zip(batch, results, strict=True):
                    _take(file, source, result.outcome)
                    kept |= result.kept
                    on_progress(done := done + 1, total)
            waiting = [(file, source) for file, source in readable if file.relied_on & kept]
    return files


def _read(path: Path) -> File:
    file = File(path)
    try:
        file.data = read(path)
        file.source = (Notebook if path.suffix.lower() == ".ipynb" else Script)(file.data)
    except OSError as error:
        file.problem = Unreadable(f"It cannot be read: {error.strerror}.")
    except Unreadable as problem:
        if mentions(path, _ROOTS):
            file.problem = problem
    else:
        file.has_old_import = bool(_OLD_IMPORT.search(file.source.code.replace("\r", "\n")))
        for magic in _OLD_IMPORT.finditer(file.source.hidden):
            file.problem = Unreadable(f"A cell with {magic[0].strip(' :;')!r} does not parse as Python.")
        if file.has_old_import and len(file.source.code) > MAX_CODE:
            file.problem = Unreadable(TOO_LONG)
        file.has_old_import &= not file.problem
    if isinstance(file.source, Notebook) and not file.has_old_import:
        file.data = b""  # its outputs can be large
    return file


def _needs_in_text(readable: list[tuple[File, Script | Notebook]], survey: Survey) -> set[Kept]:
    kept: set[Kept] = set()
    has_agents = any(file.has_old_import and re.search(r"autogen|Agent", source.code) for file, source in readable)
    for file, source in readable:
        reads = survey.old_field_reads(source.code) if survey.has_results else []
        needs = list(needs_in_text(source.code, is_parsed=file.has_old_import)) if has_agents else []
        kept.update([Kept.RESULTS] * bool(reads), [Kept.AGENTS] * bool(needs))
        if source.hidden and any(needs_in_text(source.hidden, is_parsed=False)):
            kept.add(Kept.AGENTS)
        file.text_notes = [*(Note(line, _OLD_FIELD) for line in reads), *(Note(*need) for need in needs)]
        if file.text_notes:
            file.sections = source.sections(source.code, file.text_notes)
    return kept


def _job(file: File, source: Script | Notebook, survey: Survey, kept: set[Kept], checks: bool) -> Job:
    around = FileContext(
        Survey(),
        set(kept),
        own_modules={name for name in (*_OLD_ROOTS, "groupchat") if _is_beside(file.path, name)},
        taken=survey.taken_from(file.path) | words(source.hidden),
        shares_all=file.path.name == "__init__.py",
        checks=checks,
        others_start_chats=bool(survey.starters - {file.path}),
    )
    return Job(source.code, around)


def _take(file: File, source: Script | Notebook, outcome: Rewritten | Unreadable) -> None:
    file.sections = []
    file.relied_on = set()
    if isinstance(outcome, Unreadable):
        file.problem = outcome
        return
    imports_ours = len(_OUR_IMPORT.findall(outcome.code)) > len(_OUR_IMPORT.findall(source.code))
    for name in ("groupchat", "compat") if imports_ours else ():
        if _is_beside(file.path, name):
            file.problem = Unreadable(
                f"The program's own module {name!r} beside it would hide ours. Rename that first."
            )
            return
    file.sections = source.sections(outcome.code, sorted({*outcome.notes, *file.text_notes}))
    file.relied_on = outcome.relied_on


def _is_beside(path: Path, module: str) -> bool:
    """Tell whether `import module` finds the program's own code, from the folder that holds this file's top package."""
    folder = path.absolute().parent
    while (folder / "__init__.py").exists() and folder != folder.parent:
        folder = folder.parent
    single = folder / f"{module}.py"
    package = folder / module
    if single.exists():
        return module in ("groupchat", "compat") or single != path.absolute()
    # A copy of OpenAI Swarm has `repl`, one of swarms `structs`, and one of this project `py.typed`.
    mark = {"swarm": "repl", "swarms": "structs/agent.py"}.get(module, "py.typed")
    is_copy = (package / mark).exists() and package not in path.absolute().parents
    return (package / "__init__.py").exists() and not is_copy
