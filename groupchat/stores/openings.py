"""Finding the messages that a new inner conversation has in common with an earlier one."""

from __future__ import annotations

from groupchat.messages.message import Message
from groupchat.state.chat import Conversation, Path


class Openings:
    """The messages that the latest inner conversation of each label began with.

    A branch begins with all that the same branch began with on an earlier turn, and usually with the same messages
    as its neighbour. The outer log is no such match, since a branch is not shown its handoffs or private messages.
    """

    def __init__(self) -> None:
        self._by_label: dict[str, tuple[Path, list[Message]]] = {}
        self._latest_label = ""

    def add(self, path: Path, conversation: Conversation) -> None:
        if path:
            self._by_label[conversation.label] = (path, conversation.messages[: conversation.opening])
            self._latest_label = conversation.label

    def find_longest_match(self, conversation: Conversation) -> tuple[Path, int]:
        """Return an earlier conversation's path, and how many of its first messages this one begins with."""
        opening = conversation.messages[: conversation.opening]
        known = [self._by_label[one] for one in (conversation.label, self._latest_label) if one in self._by_label]
        matches = [(path, _count_common(messages, opening)) for path, messages in known]
        return max(matches, key=lambda match: match[1], default=((), 0))


def _count_common(these: list[Message], those: list[Message]) -> int:
    pairs = enumerate(zip(these, those, strict=False))
    return next((at for at, (one, other) in pairs if one is not other and one != other), min(len(these), len(those)))
