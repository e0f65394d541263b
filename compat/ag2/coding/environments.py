"""Where a block's file is run: on this machine, in a container, or in the sandbox."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from compat.notices import warn_once
from groupchat import DefinitionError, SandboxError
from groupchat.sandbox.confinement import Confinement, Limits
from groupchat.sandbox.report import describe_ending

DEFAULT_IMAGE = "python:3-slim"
CONTAINER_WORK_DIR = "/workspace"  # where a container has the working folder
TIMED_OUT = 124

_ENGINES = ("docker", "podman")
_PULL_SECONDS = 600
_INTERPRETERS = {"shell": "sh", "javascript": "node", "ps1": "pwsh", "powershell": "pwsh"}


@dataclass(frozen=True)
class ProcessResult:
    status: int
    out: str
    err: str = ""
    timed_out: bool = False


class Environment(Protocol):
    def run(self, language: str, file: Path, folder: Path, seconds: float) -> ProcessResult:
        """Run a script for at most `seconds`. `file` is relative to `folder`, which is the working folder."""

    def stop(self) -> None: ...


class LocalEnvironment:
    def __init__(self, python: str | None = None) -> None:
        self._python = python or sys.executable
        warn_once(
            "This program runs a model's code on this machine, unconfined, as it asks to. "
            "With use_docker=True, or with groupchat.Sandbox, the code runs in a sandbox. See docs/sandbox.md."
        )

    def run(self, language: str, file: Path, folder: Path, seconds: float) -> ProcessResult:
        path = os.pathsep.join([os.path.dirname(os.path.abspath(self._python)), os.environ.get("PATH", os.defpath)])
        return _run(_command(language, self._python, file), seconds, folder, {**os.environ, "PATH": path})

    def stop(self) -> None:
        """Do nothing, since each run has ended its own processes."""


class SandboxEnvironment:
    def run(self, language: str, file: Path, folder: Path, seconds: float) -> ProcessResult:
        warn_once("There is no container engine here, so a model's code runs in the sandbox, which has no network.")
        limits = Limits(seconds=seconds)
        finished = Confinement(limits).run(["/usr/bin/env", *_command(language, sys.executable, file)], folder)
        if finished.limit == "time":
            return ProcessResult(TIMED_OUT, finished.output, timed_out=True)
        if finished.limit:
            return ProcessResult(1, f"{finished.output}\n{describe_ending(finished, limits)}")
        return ProcessResult(finished.status or 0, finished.output)

    def stop(self) -> None:
        """Do nothing, since each run has ended its own processes."""


class ContainerEnvironment:
    """Runs all blocks in one container, so that what one block installs is there for the next."""

    def __init__(self, engine: str, image: str, name: str | None, bound: Path | None, *, is_removed: bool) -> None:
        self._engine = engine
        self._image = image
        self._name = name or f"groupchat-code-{uuid4().hex}"
        self._bound = bound
        self._is_removed = is_removed
        self._finalizer: weakref.finalize[..., ContainerEnvironment] | None = None

    def run(self, language: str, file: Path, folder: Path, seconds: float) -> ProcessResult:
        self._start(self._bound or folder)
        inside = ["timeout", f"{seconds:g}", *_command(language, "python", file)]
        outcome = _run([self._engine, "exec", self._name, *inside], seconds + 10, errors_to=subprocess.STDOUT)
        if outcome.timed_out:  # it ignored the signal
            self.stop()
        return ProcessResult(outcome.status, outcome.out, outcome.err, timed_out=outcome.status == TIMED_OUT)

    def stop(self) -> None:
        if self._finalizer:
            self._finalizer()

    def _start(self, folder: Path) -> None:
        if self._finalizer and self._finalizer.alive:
            return
        options = ["--interactive", "--name", self._name, "--entrypoint", "/bin/sh"]
        options += ["--stop-timeout", "0"]  # the waiting shell ignores a request to end
        options += ["--volume", f"{folder.resolve()}:{CONTAINER_WORK_DIR}", "--workdir", CONTAINER_WORK_DIR]
        if self._finalizer is None or self._is_removed:
            self._require("create", *options, "--", self._image)
        # Only now, since a name that was taken is somebody else's container.
        end = ["rm", "--force"] if self._is_removed else ["kill"]
        self._finalizer = weakref.finalize(self, _run, [self._engine, *end, self._name], 60)
        try:
            self._require("start", self._name)
        except SandboxError:
            self.stop()
            raise

    def _require(self, *arguments: str) -> None:
        outcome = _run([self._engine, *arguments], _PULL_SECONDS)
        if outcome.status:
            raise SandboxError(
                f"{self._engine} did not start the image {self._image!r}: {outcome.err.strip()[-300:]} "
                "With GROUPCHAT_CONTAINER_ENGINE=none, the code runs in the sandbox instead."
            )


def confined_environment(
    image: str = DEFAULT_IMAGE, name: str | None = None, bound: Path | None = None, *, is_removed: bool = True
) -> Environment:
    """Return a container if Docker or Podman is available, and otherwise the sandbox."""
    wanted = os.environ.get("GROUPCHAT_CONTAINER_ENGINE", "").strip().lower()
    if wanted not in ("", "none", *_ENGINES):
        raise DefinitionError(f"GROUPCHAT_CONTAINER_ENGINE is docker, podman or none, not {wanted!r}.")
    for engine in _ENGINES:
        if wanted == engine or (not wanted and _is_available(engine)):
            return ContainerEnvironment(engine, image, name, bound, is_removed=is_removed)
    return SandboxEnvironment()


@cache
def _is_available(engine: str) -> bool:
    return shutil.which(engine) is not None and _run([engine, "info"], 20).status == 0


def _command(language: str, python: str, file: Path) -> list[str]:
    interpreter = python if language == "python" else _INTERPRETERS.get(language, language)
    name = file.as_posix()
    return [interpreter, f"./{name}" if name.startswith(("-", "+")) else name]  # or it is taken for an option


def _run(
    command: list[str],
    seconds: float,
    folder: Path | None = None,
    variables: dict[str, str] | None = None,
    errors_to: int = subprocess.PIPE,
) -> ProcessResult:
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors_to,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except FileNotFoundError:
        return ProcessResult(127, "", f"{command[0]} is not installed.")
    with process:
        try:
            out, err = process.communicate(timeout=seconds)
        except BaseException as error:
            if hasattr(os, "killpg"):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            if isinstance(error, subprocess.TimeoutExpired):
                return ProcessResult(TIMED_OUT, "", timed_out=True)
            raise
    return ProcessResult(process.returncode, out, err or "")
