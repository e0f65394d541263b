"""`python -m compat`: run an old program unchanged."""

from __future__ import annotations

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

from compat.importer import install

USAGE = """\
usage: python -m compat SCRIPT.py [ARGS...]
       python -m compat -m MODULE [ARGS...]

Runs a program written for AutoGen, AG2, OpenAI Swarm, swarms or PyAgent on groupchat, with no edits.
In a notebook or a server, call compat.install() before the old imports. See MIGRATION.md."""


def main(arguments: list[str]) -> int:
    match arguments:
        case ["-h" | "--help", *_]:
            print(USAGE)
            return 0
        case ["-m", module, *rest]:
            return _run_module(module, rest)
        case [script, *rest] if not script.startswith("-"):
            return _run_script(script, rest)
    return _refuse(USAGE)


def _run_module(module: str, arguments: list[str]) -> int:
    sys.argv = [module, *arguments]
    install()
    if not module or module.startswith(".") or find_spec(module.partition(".")[0]) is None:
        return _refuse(f"compat: no module named {module!r}.")
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    return 0


def _run_script(script: str, arguments: list[str]) -> int:
    path = Path(script).resolve()
    if not (path.is_file() or (path / "__main__.py").is_file()):
        return _refuse(f"compat: cannot open {script!r}: no such file. For a module, use -m.")
    if path.suffix.lower() == ".ipynb":
        return _refuse("compat: to run a notebook, put `import compat; compat.install()` in its first cell.")
    sys.argv = [script, *arguments]
    if not sys.flags.safe_path:
        sys.path[0] = str(path.parent if path.is_file() else path)
    install()
    # An absolute path, as Python gives `__file__`, so that it survives a change of directory.
    runpy.run_path(str(Path(script).absolute()), run_name="__main__")
    return 0


def _refuse(message: str) -> int:
    print(message, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
