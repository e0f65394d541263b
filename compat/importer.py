"""The import hook that answers for the old packages' names."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from compat import agentchat_names, names, shadowing
from compat.placeholders import placeholder, unsupported_message

_ALIASED = ("swarm", "swarms", "pyagent_patterns", "pyagent_providers")
# A program may have its own module under these everyday names. A copy of the original library has this subfolder.
_ORIGINAL_HAS = {"swarm": "repl", "swarms": "structs"}


def install() -> None:
    """Make imports of `autogen`, `autogen_agentchat`, `swarm` and the other old libraries resolve to this package."""
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    roots = {root for root in ("autogen", *agentchat_names.ROOTS, *_ALIASED) if not _is_programs_own(root)}
    loaded = [name for name in sys.modules if name.partition(".")[0] in roots]
    if loaded:
        warnings.warn(
            f"{loaded[0]!r} was imported before compat.install(). What was already taken from it stays the "
            "original's and will not work with ours: call compat.install() before those imports.",
            RuntimeWarning,
            stacklevel=2,
        )
    for name in loaded:
        del sys.modules[name]
    shadowing.give_program_its_own()
    sys.meta_path.insert(0, _Finder(roots))


def _is_programs_own(root: str) -> bool:
    spec = PathFinder.find_spec(root, sys.path[:1]) if root in _ORIGINAL_HAS else None
    if spec is None or spec.origin is None or Path(spec.origin).resolve() == Path(sys.argv[0]).resolve():
        return False
    return not any(Path(folder, _ORIGINAL_HAS[root]).exists() for folder in spec.submodule_search_locations or ())


class _Finder(MetaPathFinder):
    def __init__(self, roots: set[str]) -> None:
        self._roots = roots

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        root = name.partition(".")[0]
        if root not in self._roots:
            return None
        if name in names.AG2_MODULES:
            return ModuleSpec(name, _AutogenLoader(), is_package=True)
        if names.has_stand_ins(name):
            return ModuleSpec(name, _StandInLoader(), is_package=True)
        if root in agentchat_names.ROOTS and agentchat_names.has_module(name):
            return ModuleSpec(name, _AgentChatLoader(), is_package=True)
        if own := root == "autogen" and names.OWN_MODULES.get(name.removeprefix("autogen.")):
            return ModuleSpec(name, _AliasLoader(own))
        if root in _ALIASED and _exists(f"compat.{name}"):
            return ModuleSpec(name, _AliasLoader(f"compat.{name}"), is_package=True)
        # With `name=` set, `from autogen import X` would swallow this and raise Python's own bare message.
        raise ModuleNotFoundError(unsupported_message(name))


def _exists(module: str) -> bool:
    return module in sys.modules or find_spec(module) is not None


class _AliasLoader(Loader):
    """Gives one module a second name, so that both names hold the same classes."""

    def __init__(self, real_name: str) -> None:
        self._real_name = real_name

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._real_name)


class _AutogenLoader(Loader):
    """Makes a module of `autogen`. Each offers all the names, since AG2 moved them from release to release."""

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__

        def look_up(name: str) -> object:
            if f"{path}.{name}" in names.AG2_MODULES:
                return import_module(f"{path}.{name}")
            if name == "__all__":
                return names.ag2_names(path)
            found = names.find_ag2(name, swarm_era="group" not in path.split("."))
            return _stand_in(path, name) if found is None else found

        vars(module).update(__getattr__=look_up, __dir__=lambda: names.ag2_names(path), __version__=names.AG2_VERSION)
        if path == "autogen.tools":
            # The `tool` decorator hides the submodule `tool`. Importing that later would replace the decorator.
            import_module("autogen.tools.tool")
            vars(module)["tool"] = names.find_ag2("tool")


class _StandInLoader(Loader):
    """Makes a module of `autogen` that we lack."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_stand_in, module.__name__)


def _stand_in(module: str, name: str) -> type:
    if name.startswith("_") or not names.has_stand_ins(module):
        raise AttributeError(unsupported_message(f"{module}.{name}"))
    return placeholder(f"{module}.{name}")


class _AgentChatLoader(Loader):
    """Makes a module of Microsoft's AutoGen. Each offers all the names that we have, and stand-ins for any other."""

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__

        def look_up(name: str) -> object:
            if agentchat_names.is_module(f"{path}.{name}"):
                return import_module(f"{path}.{name}")
            found = agentchat_names.all_names() if name == "__all__" else agentchat_names.find(path, name)
            if found is None:
                raise AttributeError(unsupported_message(f"{path}.{name}"))
            return found

        vars(module).update(__getattr__=look_up, __dir__=agentchat_names.all_names, __version__=agentchat_names.VERSION)
