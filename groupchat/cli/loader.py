"""From `FILE.py:NAME` or `module:NAME` to the pattern that it names."""

from __future__ import annotations

import asyncio
import inspect
import re
import sys
import sysconfig
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import click

import groupchat
from groupchat._util.text import listing, suggest
from groupchat.cli.main import Failure
from groupchat.patterns.pattern import Pattern

_FORM = "Name a chat as FILE.py:NAME or module:NAME, where NAME is a pattern or a function that returns one."
_AGENTCHAT = ("autogen_agentchat", "autogen_core", "autogen_ext")
_IMPORTS_AGENTCHAT = re.compile(rb"^(?:\xef\xbb\xbf)?(?:from|import) autogen_agentchat\b", re.MULTILINE)
deps_option = click.option("--deps", metavar="FILE.py:NAME", help="The object that tools and hooks get as deps.")


def load_pattern(reference: str) -> Pattern:
    found = load(reference, calls=True)
    if type(found).__module__.startswith(_AGENTCHAT):
        raise Failure(f"{reference} gives a team of AutoGen's own. Start the command as python -m compat -m groupchat.")
    if not isinstance(found, Pattern):
        raise Failure(f"{reference} gives {type(found).__name__}, not a pattern. {_FORM}")
    return found


def load(reference: str, calls: bool = False) -> Any:
    """Load the object that a reference names.

    What its file prints while it loads goes to standard error, so that a command's own output can be piped.
    """
    place, colon, name = reference.rpartition(":")
    if not colon or not place or not name.isidentifier():
        raise Failure(f"{reference!r} names no chat. {_FORM}")
    try:
        with redirect_stdout(sys.stderr):
            found = _look_up(_load_program(place), place, name)
            found = found() if calls and callable(found) else found
            found = asyncio.run(found) if inspect.iscoroutine(found) else found
    except Failure:
        raise
    except (Exception, SystemExit) as error:
        raise Failure(f"{reference} could not be loaded.\n{users_lines(error)}") from None
    return found


def _load_program(place: str) -> ModuleType:
    """Load a module. One that is written for AgentChat gets `compat` in its place, whose teams are patterns."""
    path = Path(place).expanduser()
    if path.is_file() and _IMPORTS_AGENTCHAT.search(path.read_bytes()):
        resolve_name("compat:install")()  # by name, since `compat` stands on this package
    try:
        return _load(place)
    except ModuleNotFoundError as error:
        if error.name not in _AGENTCHAT:
            raise
    resolve_name("compat:install")()
    return _load(place)


def _load(place: str) -> ModuleType:
    if not place.lower().endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return import_module(place)
    path = Path(place).expanduser().resolve()
    if not path.is_file():
        raise Failure(f"There is no file {place}.")
    name = path.stem
    if name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name = f"{name}_chat"
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]  # one command may take several names from one file
    spec = spec_from_file_location(name, path, loader=SourceFileLoader(name, str(path)))
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, str(path.parent))  # as for a script, so that it can import its neighbours
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _look_up(module: ModuleType, place: str, name: str) -> object:
    if not hasattr(module, name):
        patterns = [key for key, value in vars(module).items() if isinstance(value, Pattern)]
        hint = suggest(name, vars(module)) or f" Its patterns are: {listing(patterns)}."
        raise Failure(f"{place} has nothing called {name!r}.{hint}")
    return getattr(module, name)


def users_lines(error: BaseException) -> str:
    hidden = (str(Path(groupchat.__file__).parent), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(hidden)]
    return "".join([*traceback.format_list(frames[-5:]), *traceback.format_exception_only(error)]).rstrip()
