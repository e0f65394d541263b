"""`BatchResult`: what came of one chat of a batch."""

from __future__ import annotations

from typing import Literal

from groupchat.api.result import ChatResult
from groupchat.errors import GroupChatError
from groupchat.state.chat import ChatState, Conversation


class BatchResult(ChatResult):
    """The `ChatResult` of one chat of a batch. Its `chat_id` is the id that its opening was given under.

    Args:
        state: The chat.
        error: What it raised, if its `stop_reason` is "error". For a chat on a worker, only `stop_detail` says.
        from_store: Whether it had finished or paused in an earlier run, and so made no call in this one.
    """

    def __init__(self, state: ChatState, error: Exception | None = None, from_store: bool = False) -> None:
        super().__init__(state)
        self.error = error
        self.from_store = from_store


def result_of_failure(chat_id: str, error: Exception) -> BatchResult:
    state = getattr(error, "state", None)
    if isinstance(state, ChatState) and state.chat_id == chat_id:
        is_noted = state.stop_reason == "error"  # it is not if the chat's last step could not be stored
        return BatchResult(state if is_noted else state.model_copy(update=_failure_fields(error)), error)
    return BatchResult(result_of_unstarted(chat_id, "error", _failure_fields(error)["stop_detail"]).state, error)


def result_of_unstarted(chat_id: str, reason: Literal["error", "budget"], detail: str) -> BatchResult:
    empty = Conversation(context={})
    return BatchResult(
        ChatState.model_construct(chat_id=chat_id, seed=0, conversation=empty, stop_reason=reason, stop_detail=detail)
    )


def _failure_fields(error: Exception) -> dict[str, str]:
    # The text of a user's exception may hold anything, so only ours are shown.
    detail = str(error) if isinstance(error, GroupChatError) else type(error).__name__
    return {"stop_reason": "error", "stop_detail": detail}
