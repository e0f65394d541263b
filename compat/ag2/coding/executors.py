"""The executors of `autogen.coding`."""

from __future__ import annotations

import inspect
import os
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, ClassVar, Self

from compat.ag2.coding import environments, scripts
from compat.ag2.coding.blocks import PYTHON_VARIANTS, CodeBlock, CommandLineCodeResult, MarkdownCodeExtractor
from compat.ag2.missing import explains_missing
from compat.notices import warn_ignored
from groupchat import DefinitionError

_PIP_INSTALL = re.compile(r"^pip install(?!.*-qqq)", re.MULTILINE)


class _CommandLineExecutor:
    DEFAULT_EXECUTION_POLICY: ClassVar[dict[str, bool]] = {
        **dict.fromkeys(("bash", "shell", "sh", "pwsh", "powershell", "ps1", "python"), True),
        **dict.fromkeys(("javascript", "html", "css"), False),  # these are only saved
    }
    SUPPORTED_LANGUAGES: ClassVar[list[str]] = list(DEFAULT_EXECUTION_POLICY)

    def __init__(
        self,
        environment: environments.Environment,
        timeout: float,
        work_dir: str | os.PathLike[str] | None,
        execution_policies: Mapping[str, bool] | None,
    ) -> None:
        if not timeout >= 1:
            raise DefinitionError(f"The timeout of an executor must be 1 second or more, not {timeout!r}.")
        self._environment = environment
        self._timeout = timeout
        self._work_dir = Path(work_dir or ".")
        self._work_dir.mkdir(parents=True, exist_ok=True)
        self.execution_policies = {**self.DEFAULT_EXECUTION_POLICY, **(execution_policies or {})}

    @property
    def timeout(self) -> float:
        return self._timeout

    @property
    def work_dir(self) -> Path:
        return self._work_dir

    @property
    def code_extractor(self) -> MarkdownCodeExtractor:
        return MarkdownCodeExtractor()

    def execute_code_blocks(self, code_blocks: list[CodeBlock]) -> CommandLineCodeResult:
        """Run the blocks in order until one fails."""
        whole = CommandLineCodeResult(exit_code=0, output="")
        for block in code_blocks:
            result = self._execute(block)
            whole.exit_code = result.exit_code
            whole.output += result.output
            whole.code_file = whole.code_file or result.code_file
            if result.exit_code:
                break
        return whole

    def restart(self) -> None:
        self._environment.stop()

    def _execute(self, block: CodeBlock) -> CommandLineCodeResult:
        language = block.language.lower()
        language = "python" if language in PYTHON_VARIANTS else language
        if language not in self.SUPPORTED_LANGUAGES:
            return CommandLineCodeResult(exit_code=1, output=f"\nunknown language {language}")
        code = block.code
        if language != "python" and self.DEFAULT_EXECUTION_POLICY.get(language):
            code = _PIP_INSTALL.sub("pip install -qqq", code)  # or its progress fills the model's context
        file = scripts.save(code, language, self._work_dir, scripts.named_file(code))
        if file is None:
            return CommandLineCodeResult(exit_code=1, output=scripts.OUTSIDE_WORKSPACE)
        path = str(self._work_dir.resolve() / file)
        if not self.execution_policies.get(language):
            return CommandLineCodeResult(exit_code=0, output=f"Code saved to {path}\n", code_file=path)
        outcome = self._environment.run(language, file, self._work_dir, self._timeout)
        output = outcome.err + outcome.out + "\nTimeout" * outcome.timed_out
        return CommandLineCodeResult(exit_code=outcome.status, output=output, code_file=path)


@explains_missing
class LocalCommandLineCodeExecutor(_CommandLineExecutor):
    """Runs each block on this machine, unconfined. The code can import `functions` from `functions_module`."""

    FUNCTION_PROMPT_TEMPLATE: ClassVar[str] = (
        "Your Python code can import these functions from the module `$module_name`.\n\n$functions"
    )

    def __init__(
        self,
        timeout: float = 60,
        virtual_env_context: Any = None,
        work_dir: str | os.PathLike[str] = ".",
        functions: Sequence[Callable[..., Any]] = (),
        functions_module: str = "functions",
        execution_policies: Mapping[str, bool] | None = None,
    ) -> None:
        if not functions_module.isidentifier():
            raise DefinitionError(f"functions_module must be the name of a module, not {functions_module!r}.")
        python = os.path.abspath(virtual_env_context.env_exe) if virtual_env_context else None
        super().__init__(environments.LocalEnvironment(python), timeout, work_dir, execution_policies)
        self.functions = list(functions)
        self.functions_module = functions_module

    def format_functions_for_prompt(self, prompt_template: str = FUNCTION_PROMPT_TEMPLATE) -> str:
        stubs = "\n\n".join(map(_stub, self.functions))
        return Template(prompt_template).substitute(module_name=self.functions_module, functions=stubs)

    def execute_code_blocks(self, code_blocks: list[CodeBlock]) -> CommandLineCodeResult:
        if self.functions:
            sources = [textwrap.dedent(inspect.getsource(function)) for function in self.functions]
            module = "\n\n".join(["from __future__ import annotations", *sources])
            scripts.save(module, "python", self.work_dir, f"{self.functions_module}.py")
        return super().execute_code_blocks(code_blocks)


@explains_missing
class DockerCommandLineCodeExecutor(_CommandLineExecutor):
    """Runs each block in a container where there is an engine, and else in the sandbox."""

    def __init__(
        self,
        image: str = environments.DEFAULT_IMAGE,
        container_name: str | None = None,
        timeout: float = 60,
        work_dir: str | os.PathLike[str] | None = None,
        bind_dir: str | os.PathLike[str] | None = None,
        auto_remove: bool = True,
        stop_container: bool = True,
        execution_policies: Mapping[str, bool] | None = None,
        *,
        container_create_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if container_create_kwargs:  # they may hold limits, which must not be dropped
            raise DefinitionError("container_create_kwargs is not supported. See MIGRATION.md.")
        if not stop_container:
            warn_ignored("stop_container=False")
        bound = Path(bind_dir) if bind_dir else None
        environment = environments.confined_environment(image, container_name, bound, is_removed=auto_remove)
        super().__init__(environment, timeout, work_dir, execution_policies)
        self.bind_dir = bound or self.work_dir

    def stop(self) -> None:
        self._environment.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


class CodeExecutorFactory:
    @staticmethod
    def create(code_execution_config: Mapping[str, Any]) -> Any:
        executor = code_execution_config.get("executor")
        if executor == "commandline-local":
            return LocalCommandLineCodeExecutor(**code_execution_config.get("commandline-local", {}))
        if not hasattr(executor, "execute_code_blocks"):
            raise DefinitionError(f"The code executor {executor!r} is not supported. See MIGRATION.md.")
        return executor


def _stub(function: Callable[..., Any]) -> str:
    lines = [f"def {function.__name__}{inspect.signature(function)}:"]
    if described := inspect.getdoc(function):
        lines.append(textwrap.indent(f'"""{described}"""', "    "))
    return "\n".join([*lines, "    ..."])
