"""A program of its own, which starts one command confined, watches it, and ends all that it started.

It reads a spec as one line of JSON, and prints a report. The end of its input tells it to stop. It runs without
site-packages, so it imports only the standard library.
"""

from __future__ import annotations

import ctypes
import json
import os
import resource
import select
import signal
import stat
import struct
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

Spec = dict[str, Any]

_LOOK_SECONDS = 0.02
_DISK_LOOK_SECONDS = 0.5
_LEAST_FILE_BYTES = 4096  # so that empty files count too

_SET_PARENT_DEATH_SIGNAL = 1
_SET_SECCOMP = 22
_SET_SUBREAPER = 36
_SET_NO_NEW_PRIVILEGES = 38
_SECCOMP_FILTER = 2
_CAPABILITY_VERSION = 0x20080522

_LANDLOCK_CREATE = 444
_LANDLOCK_ADD_RULE = 445
_LANDLOCK_RESTRICT = 446
_PATH_BENEATH = 1
_READ = 0b1101  # execute, read a file, list a folder
_OF_FILES = 0b1100_0000_0000_0111  # the rights that mean something for a file that is no folder
_MAKE_DEVICES = 0b1000_0100_0000
_SCOPES = 0b11  # abstract sockets and signals

_libc = ctypes.CDLL(None, use_errno=True)


def _call_libc(name: str, *arguments: Any) -> int:
    values = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = getattr(_libc, name)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}({arguments[0]}): {os.strerror(ctypes.get_errno())}")
    return result


def _apply_landlock(rules: Spec) -> None:
    version = rules["version"]
    everything = (1 << (16 if version >= 5 else 15)) - 1
    handled = struct.pack("QQQ", everything, 0, _SCOPES if version >= 6 else 0)
    ruleset = _call_libc("syscall", _LANDLOCK_CREATE, handled, len(handled), 0)
    for paths, rights in ((rules["readable"], _READ), (rules["writable"], everything & ~_MAKE_DEVICES)):
        for path in paths:
            handle = os.open(path, os.O_PATH)
            allowed = rights if stat.S_ISDIR(os.fstat(handle).st_mode) else rights & _OF_FILES
            _call_libc("syscall", _LANDLOCK_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", allowed, handle), 0)
            os.close(handle)
    _call_libc("syscall", _LANDLOCK_RESTRICT, ruleset, 0)
    os.close(ruleset)
    _call_libc("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))


def _apply_filter(program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    _call_libc("prctl", _SET_SECCOMP, _SECCOMP_FILTER, header, 0, 0)


def _apply_limits(limits: Spec) -> None:
    wanted = {
        resource.RLIMIT_DATA: limits["memory_bytes"],
        resource.RLIMIT_FSIZE: limits["disk_bytes"],
        resource.RLIMIT_NOFILE: 1024,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in wanted.items():
        hard = resource.getrlimit(kind)[1]
        lowest = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (lowest, lowest))
    os.nice(19)  # so that the supervisor gets its turn whatever the code does


def _become_command(spec: Spec, output: int) -> NoReturn:
    """Confine the forked child, and replace it with the command.

    Any failure ends the child before the command starts.
    """
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.setpgid(0, 0)
        os.chdir(spec["folder"])
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        _call_libc("prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGKILL.value, 0, 0, 0)
        _call_libc("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        _apply_limits(spec["limits"])
        program = bytes.fromhex(spec["filter"])
        command = spec["command"]
        if "landlock" in spec:
            _apply_landlock(spec["landlock"])
            _apply_filter(program)
        else:  # bubblewrap needs calls that the filter forbids, so it loads the filter itself
            handle = os.memfd_create("filter", 0)
            os.write(handle, program)
            os.lseek(handle, 0, os.SEEK_SET)
            command = [*spec["bubblewrap"], "--seccomp", str(handle), "--", *command]
        os.execve(command[0], command, spec["environment"])
    except BaseException as error:
        os.write(output, f"The sandbox did not start: {error}\n".encode(errors="replace"))
    os._exit(126)


class _Process:
    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
        self.pid = pid
        self.parent = int(fields[1])
        self.group = int(fields[2])
        self.threads = int(fields[17])
        self.resident_bytes = int(fields[21]) * resource.getpagesize()

    def own_bytes(self) -> int:
        """Return the process's memory, counting only its share of shared pages.

        This is slower to read than its resident size.
        """
        with suppress(OSError), open(f"/proc/{self.pid}/smaps_rollup", "rb") as file:
            return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(b"Pss:"))
        return self.resident_bytes


def _descendants() -> list[_Process]:
    """List all the processes below this one. An orphan becomes the supervisor's child, so none can leave the tree."""
    children: dict[int, list[_Process]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):  # it has just ended
            process = _Process(int(name))
            children.setdefault(process.parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def _end_all() -> None:
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        for process in _descendants():
            with suppress(OSError):
                if process.group != os.getpgrp():
                    os.killpg(process.group, signal.SIGKILL)  # also takes what it has forked since
            with suppress(OSError):
                os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.002)


def _disk_bytes(folders: list[str], deadline: float) -> int:
    total = 0
    waiting = list(folders)
    while waiting and time.monotonic() < deadline:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                total += max(entry.stat(follow_symlinks=False).st_blocks * 512, _LEAST_FILE_BYTES)
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return total


class _Watch:
    def __init__(self, spec: Spec, child: int, output: int) -> None:
        self._limits = spec["limits"]
        self._folders = spec["writable"]
        self._child = child
        self._output = output
        self._sources = [0, output]
        self._starter = os.getppid()
        self._deadline = time.monotonic() + self._limits["seconds"]
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._next_disk_look = time.monotonic() + _DISK_LOOK_SECONDS
        self._disk_at_start = spec["disk_at_start"]
        self.status: int | None = None
        self.printed = bytearray()

    def until_stop(self) -> str | None:
        """Watch the command, and return the limit that it has passed, or None once it has ended by itself."""
        while self.status is None:
            ready = select.select(self._sources, [], [], _LOOK_SECONDS / 4)[0]
            if 0 in ready or os.getppid() != self._starter:
                return "cancel"
            if self._output in ready and not self.read():
                self._sources.remove(self._output)
            self._reap()
            if limit := self._passed_limit():
                return limit
        return None

    def read(self) -> bool:
        chunk = os.read(self._output, 2**16)
        self.printed += chunk
        return bool(chunk)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child:
                    self.status = os.waitstatus_to_exitcode(ended[1])

    def _passed_limit(self) -> str | None:
        now = time.monotonic()
        if len(self.printed) > self._limits["output_bytes"]:
            return "output"
        if self.status is not None or now < self._next_look:
            return None
        if now > self._deadline:
            return "time"
        processes = _descendants()
        self._next_look = time.monotonic() + _LOOK_SECONDS
        if sum(process.threads for process in processes) > self._limits["processes"]:
            return "processes"
        most = self._limits["memory_bytes"]
        if sum(one.resident_bytes for one in processes) > most and sum(one.own_bytes() for one in processes) > most:
            return "memory"
        if now > self._next_disk_look:
            used = _disk_bytes(self._folders, now + _DISK_LOOK_SECONDS) - self._disk_at_start
            self._next_disk_look = time.monotonic() + _DISK_LOOK_SECONDS
            if used > self._limits["disk_bytes"]:
                return "disk"
        return None


def main() -> None:
    spec = json.loads(sys.stdin.buffer.readline())
    spec["disk_at_start"] = _disk_bytes(spec["writable"], float("inf"))
    _call_libc("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    output, childs_end = os.pipe()
    child = os.fork()
    if child == 0:
        _become_command(spec, childs_end)
    os.close(childs_end)
    watch = _Watch(spec, child, output)
    try:
        limit = watch.until_stop()
    finally:
        _end_all()
    while watch.read():
        pass
    report = json.dumps({"status": watch.status, "limit": limit})
    sys.stdout.buffer.write(report.encode() + b"\n" + watch.printed)


if __name__ == "__main__":
    main()
