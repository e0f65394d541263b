"""The system calls that confined code may make, as a seccomp program. Any other call is answered "not implemented"."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
from dataclasses import dataclass
from functools import cache

_ALWAYS = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile copy_file_range splice tee
    open openat creat close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync ftruncate truncate fadvise64
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 getdents getdents64 readlink readlinkat
    getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr getcwd chdir fchdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat symlink symlinkat mknod mknodat
    brk mmap mremap munmap mprotect madvise msync mincore membarrier get_mempolicy
    fork vfork execve execveat exit exit_group wait4 waitid arch_prctl prctl set_tid_address set_robust_list rseq futex
    getpid getppid gettid getuid geteuid getgid getegid getresuid getresgid getgroups capget
    setuid setgid setresuid setresgid getpgid getpgrp getsid setpgid setsid getpriority getrlimit setrlimit getrusage
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack restart_syscall
    signalfd signalfd4 pause alarm getitimer setitimer nanosleep clock_nanosleep
    time times gettimeofday clock_gettime clock_getres timer_create timer_settime timer_gettime timer_delete
    timerfd_create timerfd_settime timerfd_gettime eventfd eventfd2
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min
    uname sysinfo getrandom getcpu
    bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
    sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg
"""
_SIGNALS = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open pidfd_send_signal"
# Landlock does not guard these, so they could reach any file of the user's.
_METADATA = "chmod fchmod fchmodat chown lchown fchown fchownat utime utimes utimensat futimesat"
_XATTRS = "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"
_ON_ITSELF = "prlimit64 sched_setaffinity"  # their first argument names a process

_ALLOW = 0x7FFF0000
_FAIL = 0x00050000
_MASKED_EQUAL = 7
_INT = 0xFFFFFFFF
_NEW_NAMESPACES = 0x7E020000
_SOCKET_KIND = 0xF
# Neither list has a request that sends signals, types into a terminal or sets a file's flags.
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030, 1031, 1032)
_IOCTL_REQUESTS = (0x5401, 0x540F, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451, 0x802C542A)


@dataclass(frozen=True)
class Policy:
    has_network: bool
    has_namespaces: bool  # the host's files and processes are out of sight, not only out of bounds
    has_own_signals: bool  # something else keeps signals from the host's processes


class _Test(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("how", ctypes.c_int), ("mask", ctypes.c_uint64), ("is", ctypes.c_uint64))


class _Filter:
    def __init__(self) -> None:
        self._library = ctypes.CDLL("libseccomp.so.2")
        self._library.seccomp_init.restype = ctypes.c_void_p
        self._filter = ctypes.c_void_p(self._library.seccomp_init(_FAIL | errno.ENOSYS))

    def answer(self, names: str, action: int, *tests: _Test) -> None:
        for name in names.split():
            number = self._library.seccomp_syscall_resolve_name(name.encode())
            if number >= 0:  # not every processor has every call
                conditions = (_Test * len(tests))(*tests)
                self._check(self._library.seccomp_rule_add_array(self._filter, action, number, len(tests), conditions))

    def allow_when(self, names: str, argument: int, values: tuple[int, ...], mask: int = _INT) -> None:
        for value in values:
            self.answer(names, _ALLOW, _Test(argument, _MASKED_EQUAL, mask, value))

    def compile(self) -> bytes:
        with open(os.memfd_create("filter"), "rb") as file:
            self._check(self._library.seccomp_export_bpf(self._filter, file.fileno()))
            self._library.seccomp_release(self._filter)
            file.seek(0)
            return file.read()

    def _check(self, result: int) -> None:
        if result < 0:
            raise OSError(-result, f"libseccomp: {os.strerror(-result)}")


@cache
def program_for(policy: Policy) -> bytes:
    """Build the seccomp program for a policy. Raise `OSError` if libseccomp is missing."""
    calls = _Filter()
    calls.answer(_ALWAYS, _ALLOW)
    calls.allow_when("clone", 0, (0,), mask=_NEW_NAMESPACES)
    calls.allow_when(_ON_ITSELF, 0, (0,))
    calls.allow_when("fcntl", 1, _FCNTL_COMMANDS)
    calls.allow_when("ioctl", 1, _IOCTL_REQUESTS)
    calls.answer(_XATTRS, _FAIL | errno.ENOTSUP)
    calls.answer(_SIGNALS, _ALLOW if policy.has_own_signals else _FAIL | errno.EPERM)
    # Told that they succeeded, `cp`, `touch` and `shutil.copy` still do their main job.
    calls.answer(_METADATA, _ALLOW if policy.has_namespaces else _FAIL | 0)
    # A pair of datagram sockets could be pointed at a socket of the host's.
    calls.allow_when("socketpair", 1, (socket.SOCK_STREAM, socket.SOCK_SEQPACKET), mask=_SOCKET_KIND)
    if policy.has_network or policy.has_namespaces:
        calls.allow_when("socket", 0, (socket.AF_INET, socket.AF_INET6))
    if policy.has_namespaces and not policy.has_network:  # abstract sockets belong to the network's namespace
        calls.allow_when("socket", 0, (socket.AF_UNIX,))
    return calls.compile()
