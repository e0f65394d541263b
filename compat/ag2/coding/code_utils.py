"""`execute_code`, which runs each block when a `code_execution_config` has no executor."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
import venv
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from compat.ag2.coding import environments, scripts
from compat.ag2.coding.blocks import PYTHON_VARIANTS
from groupchat import DefinitionError

_DEFAULT_SECONDS = 600
_NO = ("0", "false", "no", "f")


def execute_code(
    code: str | None = None,
    timeout: float | None = None,
    filename: str | None = None,
    work_dir: str | os.PathLike[str] | None = None,
    use_docker: bool | str | Sequence[str] | None = None,
    lang: str = "python",
) -> tuple[int, str, None]:
    """Run code, and return its exit code, what it printed, and None in place of AG2's image name.

    As in AG2, code that fails on this machine gives only its standard error.
    """
    if code is None and filename is None:
        raise DefinitionError("execute_code needs code= or filename=.")
    language = "python" if lang in PYTHON_VARIANTS or lang.startswith("python") else lang
    folder = Path(work_dir) if work_dir else _default_folder()
    file = Path(filename or "") if code is None else scripts.save(code, language, folder, filename)
    if file is None:
        return 1, scripts.OUTSIDE_WORKSPACE, None
    environment = environment_for(use_docker)
    try:
        outcome = environment.run(language, file, folder, timeout or _DEFAULT_SECONDS)
    finally:
        environment.stop()
        if filename is None:
            (folder / file).unlink(missing_ok=True)
    if outcome.timed_out:
        return 1, "Timeout", None
    if not outcome.status:
        return 0, outcome.out, None
    printed = outcome.err if isinstance(environment, environments.LocalEnvironment) else outcome.out + outcome.err
    root = (
        environments.CONTAINER_WORK_DIR
        if isinstance(environment, environments.ContainerEnvironment)
        else folder.resolve()
    )
    printed = printed.replace(f"{root}/", "")
    return outcome.status, printed if filename else printed.replace(str(file), ""), None


def environment_for(use_docker: bool | str | Sequence[str] | None) -> environments.Environment:
    """Choose where code runs. `use_docker` may name an image, or list several, of which the first is used."""
    if use_docker is None:
        use_docker = os.environ.get("AUTOGEN_USE_DOCKER", "").strip().lower() not in _NO
    if not use_docker:
        return environments.LocalEnvironment()
    if isinstance(use_docker, str):
        return environments.confined_environment(use_docker)
    return environments.confined_environment(
        use_docker[0] if isinstance(use_docker, Sequence) else environments.DEFAULT_IMAGE
    )


def create_virtual_env(dir_path: str, **options: Any) -> SimpleNamespace:
    builder = venv.EnvBuilder(**options or {"with_pip": True})
    builder.create(dir_path)
    return builder.ensure_directories(dir_path)


@cache
def _default_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="groupchat-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
