"""Runs the rewrites of files, on every core where there is enough to do."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

from compat.migrate.draft import FileContext, Kept
from compat.migrate.report import Unreadable
from compat.migrate.rewrite import Rewritten, rewrite
from compat.migrate.survey import Survey

CHARACTERS_PER_PROCESS = 50_000  # less code than this takes less time than starting a process


@dataclass
class Job:
    """One file to rewrite. Its `around` has an empty survey, since the real one is large and is sent once for all."""

    code: str
    around: FileContext


@dataclass
class Done:
    outcome: Rewritten | Unreadable
    kept: set[Kept]


Rewriter: TypeAlias = Callable[[Iterable[Job]], Iterator[Done]]
_survey = Survey()  # set in each worker process


@contextmanager
def rewriter(survey: Survey, processes: int) -> Iterator[Rewriter]:
    """Yield a function that runs jobs and returns their outcomes in order."""
    pool = _pool(survey, processes) if processes > 1 else None
    if pool is None:
        yield partial(map, partial(_do, survey))
        return
    try:
        with _safe_path():
            yield partial(pool.map, _do_in_worker)
    finally:
        pool.shutdown(cancel_futures=True)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _pool(survey: Survey, processes: int) -> ProcessPoolExecutor | None:
    try:
        with _safe_path():
            return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _start_worker, (survey,))
    except (OSError, NotImplementedError):  # some containers have no semaphores
        return None


@contextmanager
def _safe_path() -> Iterator[None]:
    """Keep new Python processes from importing from the working folder, where a user's `signal.py` would run."""
    before = os.environ.get("PYTHONSAFEPATH")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = before


def _start_worker(survey: Survey) -> None:
    global _survey
    _survey = survey
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to handle


def _do_in_worker(job: Job) -> Done:
    return _do(_survey, job)


def _do(survey: Survey, job: Job) -> Done:
    around = replace(job.around, survey=survey, kept=set(job.around.kept))
    try:
        return Done(rewrite(job.code, around), around.kept)
    except Unreadable as problem:
        return Done(problem, around.kept)
