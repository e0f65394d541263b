"""The package's errors, split by who must act on them."""

from __future__ import annotations

from typing import Any


class GroupChatError(Exception):
    """The root of the package's errors.

    Attributes:
        state: For one that is raised inside a chat, that chat's `ChatState`, from which it can be resumed.
    """

    state: Any = None


class DefinitionError(GroupChatError, ValueError, TypeError):
    """A mistake in the program: in an agent, tool, handoff, pattern, config or argument."""


class RoutingError(GroupChatError, ValueError):
    """The chat was sent somewhere that it cannot go."""


class ResumeError(GroupChatError, ValueError):
    """A chat cannot go on from this state, with this pattern or with this answer."""


class ModelError(GroupChatError):
    """A model call failed, after every retry and fallback.

    Args:
        message: What went wrong. It holds no key.
        status: The provider's HTTP status, if there was one.
    """

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ContextLengthError(ModelError):
    """The request does not fit the model's context window, and no cut of the history has helped.

    Attributes:
        message: What went wrong.
        status: The provider's HTTP status, if there was one.
    """


class ExpressionSyntaxError(GroupChatError, SyntaxError, ValueError):
    """Text that is not a context expression."""


class ExpressionError(GroupChatError, ValueError):
    """A context expression or template cannot be worked out from the values that it was given."""


class MissingVariableError(ExpressionError, KeyError):
    """The context has no such variable."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would put the sentence in quotes


class StoreError(GroupChatError):
    """A store cannot be opened, read or written."""


class ChatBusyError(StoreError):
    """Another run is advancing this chat."""


class InboxFullError(StoreError):
    """Too many messages are waiting for one chat."""


class MissingExtraError(GroupChatError, ImportError):
    """An optional part of the install is missing.

    Args:
        message: What is missing, and the command that installs it.
        name: The module that could not be imported.
    """

    def __init__(self, message: str, *, name: str | None = None) -> None:
        ImportError.__init__(self, message, name=name)


class ToolServerError(GroupChatError):
    """An MCP server did not start, or failed a call."""


class UnstorableError(StoreError):
    """A value cannot be stored, however often that is tried."""


class SandboxError(GroupChatError):
    """Code cannot be confined on this machine, so none is run."""
