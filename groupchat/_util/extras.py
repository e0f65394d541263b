"""The optional parts of the install."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from groupchat.errors import MissingExtraError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"This needs the {extra!r} extra: {error.name!r} is not installed. Run: {_install_command(extra)}"
        raise MissingExtraError(problem, name=error.name) from error


def _install_command(extra: str) -> str:
    """Return the command that installs an extra.

    It lists the extra's own requirements, so it works however this package was installed.
    """
    import shlex
    import sys
    from importlib.metadata import PackageNotFoundError, requires
    from importlib.util import find_spec
    from shutil import which

    try:
        lines = [line.partition(";") for line in requires("groupchat") or ()]
    except PackageNotFoundError:
        return f'pip install ".[{extra}]" in the checkout'
    wanted = [name.strip() for name, _, marker in lines if f"extra == '{extra}'" in marker.replace('"', "'")]
    if find_spec("pip") is None and which("uv"):  # uv's environments have no pip
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *wanted])
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
