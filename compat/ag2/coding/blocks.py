"""Finding the code blocks in a message, and the types for the results of running them."""

from __future__ import annotations

import ast
import re
import warnings
from typing import Any, Protocol, runtime_checkable

from pydantic import BaseModel

UNKNOWN = "unknown"
PYTHON_VARIANTS = ("python", "Python", "py")

_OPENING = re.compile(r"```[ \t]*+(\w*+)[ \t]*+\r?\n")
_CLOSING = re.compile(r"\r?\n[ \t]*+```")
_INLINE = re.compile(r"`([^`]+)`")


class CodeBlock(BaseModel):
    code: str
    language: str


class CodeResult(BaseModel):
    exit_code: int
    output: str


class CommandLineCodeResult(CodeResult):
    code_file: str | None = None


@runtime_checkable
class CodeExtractor(Protocol):
    def extract_code_blocks(self, message: Any) -> list[CodeBlock]: ...


@runtime_checkable
class CodeExecutor(Protocol):
    @property
    def code_extractor(self) -> CodeExtractor: ...

    def execute_code_blocks(self, code_blocks: list[CodeBlock]) -> CodeResult: ...

    def restart(self) -> None: ...


class MarkdownCodeExtractor:
    def extract_code_blocks(self, message: Any) -> list[CodeBlock]:
        blocks = []
        for language, code in fenced_blocks(content_str(message)):
            language = language or infer_lang(code)
            blocks.append(CodeBlock(code=code, language="" if language == UNKNOWN else language))
        return blocks


def content_str(content: Any) -> str:
    """Return the text of a message's content, with a placeholder for each image."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise TypeError(f"A message's content is text, a list of parts or None, not {type(content).__name__}.")
    return "\n".join(part.get("text", "<image>") for part in content)


def fenced_blocks(text: str) -> list[tuple[str, str]]:
    """Return the language and the code of each fenced block. The language may be empty."""
    blocks = []
    position = 0
    while (opening := _OPENING.search(text, position)) and (closing := _CLOSING.search(text, opening.end())):
        blocks.append((opening[1], text[opening.end() : closing.start()].replace("\r\n", "\n")))
        position = closing.end()
    return blocks


def extract_code(text: Any, pattern: str | None = None, detect_single_line_code: bool = False) -> list[tuple[str, str]]:
    """Return the language and the code of each block. Text without a block counts as one in an unknown language."""
    text = content_str(text)
    blocks = re.findall(pattern, text, re.DOTALL) if pattern else fenced_blocks(text)
    if detect_single_line_code:
        outside = " ".join(text.split("```")[::2])
        return blocks + [("", code.strip()) for code in _INLINE.findall(outside)]
    return blocks or [(UNKNOWN, text)]


def infer_lang(code: str) -> str:
    if code.startswith(("pip", "python ", "python3 ")):
        return "sh"
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return UNKNOWN
    return "python"
