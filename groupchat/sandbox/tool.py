"""`Sandbox`: the tool `run_code`, for an agent's `functions`."""

from __future__ import annotations

import asyncio
import math
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from groupchat._util.text import encodable, listing, require_count
from groupchat.callbacks.run_context import RunContext
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import ChatFile
from groupchat.sandbox import folders
from groupchat.sandbox.confinement import Confinement, Limits
from groupchat.sandbox.mechanisms import MECHANISMS, Mechanism
from groupchat.sandbox.report import report
from groupchat.tools.tool import Tool, ToolSource

PathLike: TypeAlias = str | os.PathLike[str]

RUNS_AT_ONCE = 16
_MEGABYTE = 2**20
_LEAST_MEMORY_MB = 32  # Python itself needs most of that


class Sandbox(ToolSource):
    """Lets an agent run Python and shell code, confined by the operating system.

    The files that the chat has been sent appear in the working folder under their names, to be read.

    Args:
        timeout: The seconds that one piece of code may take.
        folder: Where the chats' working folders are made. By default, in the user's cache folder.
        files: Files or folders that the code may read. Each appears in the working folder under its own name, or
            under its key if this is a dict.
        memory_mb: The memory that the code and its children may use together.
        disk_mb: How much one piece of code may write.
        processes: How many processes and threads it may have at once.
        network: Whether it may reach all that this machine can, its own ports included.
        requires_approval: True, or a function of `code` and `language` that says whether a person must agree.
        approver: Who may approve on a server: "staff", or the "customer" too.
        approval_timeout: The seconds after which an approval that nobody has given expires.
        mechanism: "bubblewrap" or "landlock". By default, the first of these that works.

    Raises:
        DefinitionError: An option has a bad value, or a file is not there.
        SandboxError: When a chat starts, if nothing on this machine can confine the code.
    """

    name = "sandbox"

    def __init__(
        self,
        *,
        timeout: float = 60,
        folder: PathLike | None = None,
        files: Iterable[PathLike] | Mapping[str, PathLike] = (),
        memory_mb: int = 1024,
        disk_mb: int = 1024,
        processes: int = 128,
        network: bool = False,
        requires_approval: bool | Callable[..., Any] = False,
        approver: Literal["staff", "customer"] = "staff",
        approval_timeout: float | None = None,
        mechanism: Mechanism | None = None,
    ) -> None:
        if not isinstance(network, bool):
            raise DefinitionError(f"network= of a Sandbox is True or False, not {network!r}.")
        if mechanism not in (None, *MECHANISMS):
            raise DefinitionError(f"mechanism= of a Sandbox is one of {listing(MECHANISMS)}, not {mechanism!r}.")
        self.folder = _root(folder)
        self._mounts = _mounts(files)
        limits = _limits(timeout, memory_mb, disk_mb, processes)
        self._confinement = Confinement(limits, network, [str(path) for path in self._mounts.values()], mechanism)
        self._tool = Tool(
            func_or_tool=self._run_code,
            name="run_code",
            description=self._description(),
            requires_approval=requires_approval,
            approver=approver,
            approval_timeout=approval_timeout,
        )
        self._turns = threading.BoundedSemaphore(RUNS_AT_ONCE)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Sequence[Tool]]:
        await asyncio.to_thread(self._confinement.choose)  # refuse before any model call is paid for
        yield [self._tool]

    async def _run_code(self, code: str, language: Literal["python", "shell"] = "python", *, run: RunContext) -> Any:
        """Run code.

        Args:
            code: The whole program.
            language: What it is written in.
        """
        cancel = threading.Event()
        thread = ThreadPoolExecutor(1, thread_name_prefix="groupchat-sandbox")
        running = asyncio.wrap_future(thread.submit(self._run_in_folder, code, language, run, cancel))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            cancel.set()
            await asyncio.wait([running])  # no code outlives its chat
            raise

    def _run_in_folder(self, code: str, language: str, run: RunContext, cancel: threading.Event) -> Any:
        with (
            self._turns,
            folders.temporary_folder() as source,
            folders.working_folder(self.folder, run.chat_id, run.chat_key, self._mounts) as folder,
            folders.linked_files(folder, source / "files", self._attachments(run)),
        ):
            if cancel.is_set():
                return None
            script = source / ("code.sh" if language == "shell" else "code.py")
            script.write_text(encodable(code), encoding="utf-8")
            confinement = replace(self._confinement, readable=[*self._confinement.readable, str(source)])
            before = folders.versions(folder)
            finished = confinement.run([*_interpreter(language), str(script)], folder, cancel=cancel)
            made = [name for name, version in folders.versions(folder).items() if before.get(name) != version]
            # The script's path differs from run to run, and would spoil caches and comparisons.
            finished = replace(finished, output=finished.output.replace(f"{source}/", ""))
            return report(finished, confinement.limits, folder, sorted(made))

    def _attachments(self, run: RunContext) -> list[ChatFile]:
        """Return the chat's files, less those that the code has made itself."""
        return [file for file in run.files if file.is_stored and file.tool != self._tool.name]

    def _description(self) -> str:
        sentences = [
            "Run a Python or shell program, and get what it prints and the files that it writes.",
            "Files in the working folder are kept from call to call, and variables are not.",
            "Save a plot to a file to show it.",
            f"A call may take {self._confinement.limits.seconds:g} seconds.",
        ]
        if not self._confinement.has_network:
            sentences.append("There is no network.")
        if self._mounts:
            sentences.append(f"The working folder has these to read: {listing(self._mounts, most=100)}.")
        return " ".join(sentences)


def _interpreter(language: str) -> list[str]:
    if language == "python":
        return [sys.executable, "-P"]  # else the script would hide the standard library's module `code`
    return ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"]


def _limits(timeout: float, memory_mb: int, disk_mb: int, processes: int) -> Limits:
    if type(timeout) not in (int, float) or not 0 < timeout < math.inf:
        raise DefinitionError(f"timeout= of a Sandbox must be seconds above 0, not {timeout!r}.")
    require_count(memory_mb, "memory_mb= of a Sandbox", least=_LEAST_MEMORY_MB)
    require_count(disk_mb, "disk_mb= of a Sandbox")
    require_count(processes, "processes= of a Sandbox")
    return Limits(timeout, memory_mb * _MEGABYTE, disk_mb * _MEGABYTE, processes)


def _root(folder: PathLike | None) -> Path:
    root = folders.default_root() if folder is None else _path(folder, "folder=")
    if root.exists() and not root.is_dir():
        raise DefinitionError(f"folder= of a Sandbox names the file {str(root)!r}. To offer a file, use files=.")
    return root


def _mounts(files: Iterable[PathLike] | Mapping[str, PathLike]) -> dict[str, Path]:
    if isinstance(files, str | os.PathLike):
        files = [files]
    mounts: dict[str, Path] = {}
    named = files.items() if isinstance(files, Mapping) else ((None, given) for given in files)
    for key, given in named:
        source = _path(given, "files=")
        name = os.path.basename(os.path.abspath(given)) if key is None else str(key)
        if not source.exists():
            raise DefinitionError(f"files= of a Sandbox names {str(source)!r}, which is not there.")
        if name in ("", ".", "..") or "/" in name or "\0" in name:
            raise DefinitionError(f"A name in files= of a Sandbox must be a plain file name, not {name!r}.")
        if name in mounts:
            raise DefinitionError(f"files= of a Sandbox has two called {name!r}. Pass a dict that names each.")
        mounts[name] = source
    return mounts


def _path(given: object, option: str) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise DefinitionError(f"{option} of a Sandbox takes paths, not {type(given).__name__}.")
    return Path(given).expanduser().resolve()
