"""Lets a program have a module of its own called `groupchat`, as those that began with AG2's examples often do."""

from __future__ import annotations

import builtins
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

_NAME = "groupchat"
_THEIR_NAME = "_own_groupchat"  # in sys.modules, where ours keeps the plain name
_OUR_FILE = Path(__file__).resolve().parents[1] / _NAME / "__init__.py"


def import_ours() -> None:
    """Import our package from beside this one, whatever comes first on the path."""
    loaded = sys.modules.get(_NAME)
    if loaded and not _is_ours(loaded.__spec__):
        sys.modules[_THEIR_NAME] = sys.modules.pop(_NAME)
    if _NAME not in sys.modules and _theirs():
        _load(_NAME, str(_OUR_FILE))


def give_program_its_own() -> None:
    """Make `import groupchat` in the program's files find its own module of that name, if it has one."""
    theirs = _theirs()
    if theirs is None:
        return
    import_ours()
    plain_import = builtins.__import__

    def choosing_import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        root, dot, rest = name.partition(".")
        if root == _NAME and level == 0 and _is_programs(globals):
            if _THEIR_NAME not in sys.modules:
                _load(_THEIR_NAME, theirs)
            name = f"{_THEIR_NAME}{dot}{rest}"
        return plain_import(name, globals, locals, fromlist, level)

    builtins.__import__ = choosing_import


def _theirs() -> str | None:
    """Return the file of the program's own `groupchat`, or None. A folder without `__init__.py` does not count."""
    spec = PathFinder.find_spec(_NAME, sys.path[:1])
    return spec.origin if spec and not _is_ours(spec) else None


def _is_ours(spec: ModuleSpec | None) -> bool:
    return bool(spec and spec.origin and Path(spec.origin).resolve() == _OUR_FILE)


def _is_programs(names: dict[str, Any] | None) -> bool:
    importer = (names or {}).get("__name__")
    return isinstance(importer, str) and importer.partition(".")[0] not in (_NAME, "compat")


def _load(name: str, file: str) -> ModuleType:
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
