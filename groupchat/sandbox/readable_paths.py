"""What confined code may read of the host: programs and libraries, and nothing where secrets are kept."""

from __future__ import annotations

import os
import site
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_OF_A_PREFIX = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include")
_SHARED = ("/usr/share", "/usr/local/share", "/var/cache/fontconfig", "/sys/devices/system/cpu", "/nix/store")
_SETTINGS = "alternatives fonts group ld.so.cache localtime matplotlibrc mime.types nsswitch.conf os-release passwd"
_NETWORK_SETTINGS = "gai.conf hosts pki/ca-trust pki/tls/certs protocols resolv.conf services ssl/cert.pem ssl/certs"
_MOST_LINKS = 40


def system_paths(has_network: bool) -> list[str]:
    """List the system's paths that confined code may read.

    That is not all of /usr, since container images keep their application and its settings in /usr/src.
    """
    prefixes = ["/", "/usr", "/usr/local", sys.base_prefix, sys.base_exec_prefix, sys.prefix]
    prefixes += [str(link.parent.parent) for link in _links_from(Path(sys.executable))]
    settings = _SETTINGS.split() + (_NETWORK_SETTINGS.split() if has_network else [])
    paths = [os.path.join(prefix, name) for prefix in prefixes for name in _OF_A_PREFIX]
    paths += [*_SHARED, *(f"/etc/{name}" for name in settings)]
    paths += [os.path.join(sys.prefix, "pyvenv.cfg"), *site.getsitepackages(), *user_packages()]
    return _outermost(filter(os.path.exists, paths))


def user_packages() -> list[str]:
    """Return the folder in which `pip install --user` puts packages, if this Python looks there."""
    return [site.getusersitepackages()] if site.ENABLE_USER_SITE else []


def _links_from(path: Path) -> Iterator[Path]:
    for _ in range(_MOST_LINKS):
        yield path
        if not path.is_symlink():
            return
        path = Path(os.path.normpath(path.parent / path.readlink()))


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths)):
        if not any(path.startswith(f"{outer}/") for outer in kept):
            kept.append(path)
    return kept
