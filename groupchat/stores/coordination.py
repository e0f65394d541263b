"""What the processes that share a store tell each other about a chat, without holding its claim.

The SQL stores do all of this. The defaults here are for a program's own `Store`, which keeps only journals: its chats
have no inbox, and no other process can watch or stop their runs.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import datetime

from groupchat.errors import StoreError


class Coordination:
    has_inbox = False

    # The inbox. Each post is JSON text under a key.

    def add_post(self, chat_id: str, key: str, text: str, most_posts: int, most_bytes: int) -> bool:
        """Add a post unless it is there already. Return False if it would take the inbox over a limit."""
        raise StoreError("This store has no inbox. Use a SQLite file or Postgres.")

    def read_posts(self, chat_id: str) -> dict[str, str]:
        """Return the posts, oldest first."""
        return {}

    def may_have_posts(self, chat_id: str) -> bool:
        """Return False if there are surely none. This never blocks, so an event loop may call it."""
        return False

    def remove_posts(self, chat_id: str, keys: Collection[str]) -> None:
        """Remove the posts that the chat has taken."""

    # Runs that are under way

    def share_writing(self, texts: Mapping[str, str | None]) -> None:
        """Store, by chat, the reply that is being written."""

    def read_writing(self, chat_id: str) -> str | None:
        return None

    def ask_to_stop(self, chat_id: str) -> None:
        """Ask the run that is under way or queued to stop. No later run is affected."""

    def asked_to_stop(self) -> list[str]:
        return []

    def beat(self) -> None:
        """Record a heartbeat on each chat that this process holds, to show that the process is not frozen."""

    def last_beat(self, chat_id: str) -> int | None:
        return None

    # Chats that wait

    def owe_wake(self, chat_id: str, queue: str) -> None:
        """Note that the workers of a Temporal queue are yet to be told about this chat."""

    def owed_wakes(self, queue: str, chat_id: str | None = None) -> dict[str, int]:
        """Return the chats whose wake is still owed, each with a stamp for `settle_wake`."""
        return {}

    def settle_wake(self, chat_id: str, stamp: int) -> None:
        """Note that the workers have been told, unless another wake has come to be owed since."""

    def note_runner(self, chat_id: str, queue: str, has_own_deps: bool) -> None:
        """Note who runs a chat: the workers of a queue or, with none, a server, and whether with its owner's deps."""

    def has_own_deps(self, chat_id: str) -> bool:
        return False

    def ring_alarm(self, chat_id: str) -> None:
        """Have a chat looked at as soon as no run holds it. `stores/due.py` explains the alarm."""

    def read_alarm(self, chat_id: str) -> int | None:
        return None

    def set_alarm(self, chat_id: str, was: int | None, moment: datetime | None) -> None:
        """Set or clear a chat's alarm, unless it has changed since `read_alarm` gave `was`."""

    def ringing(self, queue: str, before: datetime) -> list[str]:
        """Return the chats of a queue that no run holds, and whose alarm was rung or is set before this time."""
        return []

    def abandoned(self, before: datetime) -> list[str]:
        """Return the served chats whose run began before this time and has died, less those that die each time."""
        return []

    def count_revival(self, chat_id: str) -> None:
        """Note an attempt to take up an abandoned chat. The count starts again once a run has ended."""

    def hide(self, chat_id: str) -> None:
        """Keep a chat for staff only."""

    def awaiting(self, names: Collection[str], limit: int, after: str | None) -> list[str] | None:
        """Return the ids of the latest chats that may be waiting for a message from one of these people.

        None means that the store cannot tell them from other chats that await input.
        """
        return None

    def held(self, limit: int, after: str | None) -> list[str] | None:
        """Return the ids of the latest chats that staff have taken over, less those that are noted as answered.

        None means that the store keeps no such notes.
        """
        return None

    def note_answered(self, chat_id: str, updated: datetime, posts: int) -> None:
        """Note that staff have the last word. The note holds until the chat runs, or gets a post beyond this many."""

    def note_awaited(self, chat_id: str, updated: datetime, name: str) -> None:
        """Note whom a chat from before version 3 of the tables waits for, unless it has run since `updated`."""
