"""Running a model's code: the executors, which are the classic style's, and the agent and the tool that use them."""

from __future__ import annotations

import asyncio
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from compat.ag2.coding import blocks, executors
from compat.agentchat.agents import StreamingAgent, state_of
from compat.agentchat.clients import ChatCompletionClient
from compat.agentchat.components import ComponentBase
from compat.agentchat.contexts import ChatCompletionContext, UnboundedChatCompletionContext
from compat.agentchat.copies import Shared
from compat.agentchat.core import CancellationToken, call
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    CodeBlock,
    CodeExecutionEvent,
    CodeGenerationEvent,
    CodeResult,
    ModelClientStreamingChunkEvent,
    Response,
    TextMessage,
    add_to_context,
)
from compat.agentchat.model_messages import AssistantMessage, CreateResult, LLMMessage, SystemMessage, UserMessage
from compat.agentchat.tools import BaseTool
from compat.notices import warn_ignored


@dataclass
class CommandLineCodeResult(CodeResult):
    code_file: str | None


class CodeExecutor(ABC, Shared, ComponentBase[BaseModel]):
    @abstractmethod
    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult: ...

    async def start(self) -> None:
        """Prepare to run code."""

    async def stop(self) -> None:
        """Release what running code has taken."""

    async def restart(self) -> None:
        await self.stop()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.stop()


class _CommandLineExecutor(CodeExecutor):
    def __init__(self, make: Callable[[str | Path], Any], work_dir: str | Path | None, deletes_scripts: bool) -> None:
        self._temporary = None if work_dir else tempfile.TemporaryDirectory()
        self._executor = make(self._temporary.name if self._temporary else work_dir or "")
        self._deletes_scripts = deletes_scripts
        self.work_dir: Path = self._executor.work_dir
        self.timeout: float = self._executor.timeout

    async def execute_code_blocks(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CommandLineCodeResult:
        whole = CommandLineCodeResult(0, "", None)
        for block in code_blocks:
            result = await cancellation_token.link_future(asyncio.ensure_future(asyncio.to_thread(self._run, block)))
            whole.exit_code = result.exit_code
            whole.output += result.output
            whole.code_file = whole.code_file or result.code_file
            if result.exit_code:
                break
        return whole

    def _run(self, block: CodeBlock) -> Any:
        result = self._executor.execute_code_blocks([blocks.CodeBlock(code=block.code, language=block.language)])
        if self._deletes_scripts and Path(result.code_file or "").name.startswith("tmp_code_"):
            Path(result.code_file).unlink(missing_ok=True)
        return result

    async def stop(self) -> None:
        await asyncio.to_thread(self._executor.restart)


class LocalCommandLineCodeExecutor(_CommandLineExecutor):
    def __init__(
        self, timeout: float = 60, work_dir: str | Path | None = None, cleanup_temp_files: bool = True, **options: Any
    ) -> None:
        def make(folder: str | Path) -> Any:
            return executors.LocalCommandLineCodeExecutor(timeout, work_dir=folder, **options)

        super().__init__(make, work_dir, cleanup_temp_files)


class DockerCommandLineCodeExecutor(_CommandLineExecutor):
    """Runs each block in a container where there is an engine, and else in the sandbox."""

    def __init__(
        self,
        image: str = "python:3-slim",
        container_name: str | None = None,
        *,
        work_dir: str | Path | None = None,
        delete_tmp_files: bool = False,
        **options: Any,
    ) -> None:
        for key in options.keys() - {"timeout", "bind_dir", "auto_remove", "stop_container"}:
            if options.pop(key):  # each of the others would give the code more than it gets without
                warn_ignored(f"{key} of DockerCommandLineCodeExecutor")

        def make(folder: str | Path) -> Any:
            return executors.DockerCommandLineCodeExecutor(image, container_name, work_dir=folder, **options)

        super().__init__(make, work_dir, delete_tmp_files)


class CodeExecutionInput(BaseModel):
    code: str = Field(description="The Python code to run.")


class CodeExecutionResult(BaseModel):
    success: bool
    output: str


class PythonCodeExecutionTool(BaseTool[CodeExecutionInput, CodeExecutionResult]):
    def __init__(self, executor: CodeExecutor) -> None:
        super().__init__(CodeExecutionInput, CodeExecutionResult, "CodeExecutor", "Run Python code.")
        self._executor = executor

    async def run(self, args: CodeExecutionInput, cancellation_token: CancellationToken) -> CodeExecutionResult:
        result = await self._executor.execute_code_blocks([CodeBlock(args.code, "python")], cancellation_token)
        return CodeExecutionResult(success=result.exit_code == 0, output=result.output)

    def return_value_as_string(self, value: CodeExecutionResult) -> str:
        return value.output


class ApprovalRequest(BaseModel):
    code: str
    context: list[LLMMessage]


class ApprovalResponse(BaseModel):
    approved: bool
    reason: str


class RetryDecision(BaseModel):
    reason: str
    retry: bool


class CodeExecutorAgent(StreamingAgent):
    """Runs the code blocks in the others' messages or, if it has a model, writes code itself and reports on it."""

    DEFAULT_SYSTEM_MESSAGE = "You solve tasks by writing code, which is then run. Put it in ```python or ```sh blocks."
    NO_CODE_BLOCKS_FOUND_MESSAGE = "No code blocks found in the thread. Put code in a ```python or ```sh block."

    def __init__(
        self,
        name: str,
        code_executor: CodeExecutor,
        *,
        model_client: ChatCompletionClient | None = None,
        model_context: ChatCompletionContext | None = None,
        model_client_stream: bool = False,
        max_retries_on_error: int = 0,
        description: str | None = None,
        system_message: str | None = DEFAULT_SYSTEM_MESSAGE,
        sources: Sequence[str] | None = None,
        supported_languages: Sequence[str] | None = None,
        approval_func: Callable[[ApprovalRequest], Any] | None = None,
    ) -> None:
        does = (
            "writes and runs code"
            if model_client
            else "only runs the code that others give in ```python or ```sh blocks"
        )
        super().__init__(name, description or f"A terminal that {does}.")
        self._code_executor = code_executor
        self._model_client = model_client
        self.model_context = model_context or UnboundedChatCompletionContext()
        self._model_client_stream = model_client_stream
        self._max_retries_on_error = max_retries_on_error
        self._system_messages = [] if system_message is None else [SystemMessage(content=system_message)]
        self._sources = sources
        languages = "|".join(map(re.escape, supported_languages or ("python", "sh")))
        self._block = re.compile(rf"```[ \t]*({languages})\r?\n(.*?)```", re.IGNORECASE | re.DOTALL)
        self._approval_func = approval_func

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[AnyMessage | Response]:
        if self._model_client is None:
            found = await self.extract_code_blocks_from_messages(messages)
            ran = await self.execute_code_block(found, cancellation_token) if found else None
            text = ran.output if ran else self.NO_CODE_BLOCKS_FOUND_MESSAGE
            yield Response(chat_message=TextMessage(content=text, source=self.name))
            return
        await add_to_context(self.model_context, messages)
        attempt, may_run = 0, True
        while True:
            async for item in self._ask_model(self._model_client, cancellation_token):
                if isinstance(item, str):
                    yield ModelClientStreamingChunkEvent(content=item, source=self.name)
                else:
                    text, usage = str(item.content), item.usage
            await self.model_context.add_message(AssistantMessage(content=text, source=self.name))
            if not (may_run and (found := self._extract_markdown_code_blocks(text))):
                break
            yield CodeGenerationEvent(retry_attempt=attempt, content=text, code_blocks=found, source=self.name)
            ran = await self.execute_code_block(found, cancellation_token)
            await self.model_context.add_message(UserMessage(content=ran.output, source=self.name))
            yield CodeExecutionEvent(retry_attempt=attempt, result=ran, source=self.name)
            may_run = ran.exit_code != 0 and attempt < self._max_retries_on_error
            if may_run and (may_run := (decision := await self._decide_retry(self._model_client)).retry):
                plan = f"Attempt number: {attempt + 1}\nProposed correction: {decision.reason}"
                yield CodeGenerationEvent(retry_attempt=attempt, content=plan, code_blocks=[], source=self.name)
            attempt += 1
        yield Response(chat_message=TextMessage(content=text, source=self.name, models_usage=usage))

    async def _ask_model(
        self, client: ChatCompletionClient, token: CancellationToken
    ) -> AsyncGenerator[str | CreateResult]:
        shown = [*self._system_messages, *await self.model_context.get_messages()]
        if self._model_client_stream:
            async for item in client.create_stream(shown, cancellation_token=token):
                yield item
        else:
            yield await client.create(shown, cancellation_token=token)

    async def _decide_retry(self, client: ChatCompletionClient) -> RetryDecision:
        question = UserMessage(content="The code failed. Say whether to retry, and why or how.", source=self.name)
        result = await client.create([*await self.model_context.get_messages(), question], json_output=RetryDecision)
        return RetryDecision.model_validate_json(str(result.content))

    async def extract_code_blocks_from_messages(self, messages: Sequence[BaseChatMessage]) -> list[CodeBlock]:
        trusted = [one for one in messages if self._sources is None or one.source in self._sources]
        texts = [one.content for one in trusted if isinstance(one, TextMessage)]
        return [block for text in texts for block in self._extract_markdown_code_blocks(text)]

    def _extract_markdown_code_blocks(self, markdown_text: str) -> list[CodeBlock]:
        return [CodeBlock(code, language) for language, code in self._block.findall(markdown_text)]

    async def execute_code_block(
        self, code_blocks: list[CodeBlock], cancellation_token: CancellationToken
    ) -> CodeResult:
        if self._approval_func:
            code = "\n\n".join(f"```{one.language}\n{one.code}\n```" for one in code_blocks)
            request = ApprovalRequest(code=code, context=await self.model_context.get_messages())
            if not (answer := await call(self._approval_func, request)).approved:
                return CodeResult(1, f"Code execution was not approved. Reason: {answer.reason}")
        result = await self._code_executor.execute_code_blocks(code_blocks, cancellation_token=cancellation_token)
        status = result.exit_code
        if not result.output.strip():
            result.output = f"The script ran but produced no output to console. The POSIX exit code was: {status}."
        elif status:
            heading = f"The script ran, then exited with an error (POSIX exit code: {status})"
            result.output = f"{heading}\nIts output was:\n{result.output}"
        return result

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self.model_context.clear()

    async def save_state(self) -> Mapping[str, Any]:
        return state_of("BaseState", llm_context=await self.model_context.save_state())

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self.model_context.load_state(state.get("llm_context", {}))
