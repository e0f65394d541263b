"""The two ways to confine a command. Each gives its part of the spec that the supervisor is sent."""

from __future__ import annotations

import ctypes
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from groupchat.sandbox.syscalls import Policy, program_for

Mechanism: TypeAlias = Literal["bubblewrap", "landlock"]
"""How a sandbox confines code."""

_LANDLOCK_CREATE = 444
_ASK_VERSION = 1
_GUARDS_TRUNCATION = 3  # the first version of Landlock that guards truncation
_GUARDS_SIGNALS = 6  # and the first that guards signals
_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


@dataclass(frozen=True)
class Access:
    folder: str
    scratch: str  # for temporary files, during one command
    readable: list[str]
    has_network: bool


def _bubblewrap(access: Access) -> dict[str, Any]:
    program = shutil.which("bwrap")
    if program is None:
        raise OSError("it is not installed")
    options = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--hostname", "sandbox"]
    if access.has_network:
        options.append("--share-net")
    options += ["--proc", "/proc", "--dev", "/dev"]
    for place in ("/tmp", "/dev/shm"):
        options += ["--bind", access.scratch, place]
    for path in access.readable:
        options += ["--ro-bind", path, path]
    for path in (access.scratch, access.folder):
        options += ["--bind", path, path]
    for place in ("/proc", "/dev", "/"):
        options += ["--remount-ro", place]
    policy = Policy(access.has_network, has_namespaces=True, has_own_signals=True)
    return {"bubblewrap": [*options, "--chdir", access.folder], "filter": program_for(policy).hex()}


def _landlock(access: Access) -> dict[str, Any]:
    version = _landlock_version()
    if version < _GUARDS_TRUNCATION:
        raise OSError("this kernel's is off or too old")
    writable = [access.folder, access.scratch, *filter(os.path.exists, _DEVICES)]
    rules = {"version": version, "readable": access.readable, "writable": writable}
    policy = Policy(access.has_network, has_namespaces=False, has_own_signals=version >= _GUARDS_SIGNALS)
    return {"landlock": rules, "filter": program_for(policy).hex()}


def _landlock_version() -> int:
    arguments = map(ctypes.c_long, (_LANDLOCK_CREATE, 0, 0, _ASK_VERSION))
    version: int = ctypes.CDLL(None).syscall(*arguments)
    return version


#: In the order in which they are tried. Each raises `OSError` where it is plainly missing.
MECHANISMS: dict[Mechanism, Callable[[Access], dict[str, Any]]] = {"bubblewrap": _bubblewrap, "landlock": _landlock}
