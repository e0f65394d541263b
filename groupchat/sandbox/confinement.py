"""`Confinement`: runs one command in a folder, within limits. There is no way through here to run it unconfined."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from groupchat.errors import SandboxError
from groupchat.sandbox import readable_paths
from groupchat.sandbox.folders import temporary_folder
from groupchat.sandbox.mechanisms import MECHANISMS, Access, Mechanism

_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_CANCEL_SECONDS = 0.1
_ADVICE = (
    "Install the packages bubblewrap and libseccomp2, or use Linux 6.2 or later with Landlock on. "
    "On macOS and Windows, run the program in a Linux container or virtual machine."
)
_working: set[Mechanism] = set()


@dataclass(frozen=True)
class Limits:
    seconds: float = 60
    memory_bytes: int = 2**30
    disk_bytes: int = 2**30
    processes: int = 128  # with their threads
    output_bytes: int = 8 * 2**20


@dataclass(frozen=True)
class Finished:
    """How a command ended.

    `limit` is "time", "memory", "disk", "processes", "output" or "cancel" if that stopped it.
    """

    output: str
    status: int | None
    limit: str | None


@dataclass(frozen=True)
class Confinement:
    limits: Limits
    has_network: bool = False
    readable: Sequence[str] = ()
    mechanism: Mechanism | None = None  # None takes the first that works here

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        *,
        variables: Mapping[str, str] | None = None,
        cancel: threading.Event | None = None,
    ) -> Finished:
        """Run a command confined, and return once it and all its children have ended."""
        return self._run(self.choose(), command, folder, variables or {}, cancel or threading.Event())

    def choose(self) -> Mechanism:
        """Choose a mechanism of confinement.

        One counts only after it has run Python here, since an installed one may be blocked.
        """
        if sys.platform != "linux":
            raise SandboxError(f"Code cannot be confined on this system, so none is run. {_ADVICE}")
        problems = []
        for mechanism in [self.mechanism] if self.mechanism else MECHANISMS:
            problem = None if mechanism in _working else self._problem_with(mechanism)
            if problem is None:
                _working.add(mechanism)
                return mechanism
            problems.append(f"{mechanism}: {problem}")
        raise SandboxError(f"Code cannot be confined here, so none is run ({'; '.join(problems)}). {_ADVICE}")

    def _problem_with(self, mechanism: Mechanism) -> str | None:
        plain = replace(self, limits=Limits(), readable=(), has_network=False)
        try:
            with temporary_folder() as folder:
                tried = plain._run(mechanism, [sys.executable, "-S", "-c", ""], folder, {}, threading.Event())
        except (OSError, SandboxError) as error:
            return str(error)
        return None if tried.status == 0 else tried.output.strip()[-200:]

    def _run(
        self,
        mechanism: Mechanism,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        cancel: threading.Event,
    ) -> Finished:
        with temporary_folder() as scratch:
            readable = [*readable_paths.system_paths(self.has_network), *self.readable]
            access = Access(str(folder.resolve()), str(scratch), readable, self.has_network)
            spec = {
                **MECHANISMS[mechanism](access),
                "command": list(command),
                "folder": access.folder,
                "writable": [access.folder, access.scratch],
                "environment": {**_environment(access), **variables},
                "limits": asdict(self.limits),
            }
            return _carry_out(json.dumps(spec), cancel)


def _environment(access: Access) -> dict[str, str]:
    return {
        "PATH": f"{os.path.dirname(sys.executable)}:/usr/local/bin:/usr/bin:/bin",
        "HOME": access.scratch,
        "TMPDIR": access.scratch,
        "LANG": "C.UTF-8",
        "PYTHONPATH": ":".join([access.folder, *readable_paths.user_packages()]),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "MPLBACKEND": "Agg",
        # A thread for each core of a large machine would pass the limits on processes and memory.
        "OMP_NUM_THREADS": "2",
        "OPENBLAS_NUM_THREADS": "2",
    }


def _carry_out(spec: str, cancel: threading.Event) -> Finished:
    command = [sys.executable, "-I", "-S", str(_SUPERVISOR)]
    # Some builds of Python find their own library only through this.
    environment = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
    with tempfile.TemporaryFile() as report:
        supervisor = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=report, env=environment, start_new_session=True
        )
        assert supervisor.stdin
        try:
            with supervisor.stdin:  # closing it tells the supervisor to stop
                supervisor.stdin.write(f"{spec}\n".encode())
                supervisor.stdin.flush()
                while not (_has_ended(supervisor) or cancel.is_set()):
                    pass
        finally:
            supervisor.wait()
        if supervisor.returncode:
            raise SandboxError(f"The process that watches the code ended with status {supervisor.returncode}.")
        report.seek(0)
        outcome = json.loads(report.readline())
        return Finished(report.read().decode(errors="replace"), **outcome)


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(_CANCEL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True
