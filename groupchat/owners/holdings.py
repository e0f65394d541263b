"""Finds the chats and memories of one owner."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from groupchat.agents.memory import Memory, digest_of
from groupchat.engine.plan import Plan
from groupchat.errors import DefinitionError, StoreError
from groupchat.patterns.pattern import Pattern
from groupchat.stores import ChatInfo, JournalEntry, Store, UnknownChatError
from groupchat.stores.base import check_name
from groupchat.stores.entries import builder_from


@dataclass
class OwnerData:
    """What was exported or erased of one owner.

    Attributes:
        chats: The ids of their chats, and of the forks of those, which hold their words too.
        memories: How many memories they had, counting one for each agent.
        shared_memories: How many memories their chats wrote to that were left alone, since others use them too.
    """

    chats: list[str] = field(default_factory=list)
    memories: int = 0
    shared_memories: int = 0


class Holdings:
    def __init__(self, store: Store, owner: str, pattern: Pattern | None) -> None:
        self._store = store
        self._owner = check_name(owner, "An owner")
        agents = Plan(pattern).agents.values() if pattern else ()
        self._agent_names = {name for agent in agents for name in (agent.name, *agent.former_names)}
        # Memories under the default key need no pattern to be found, if they are in the store or the default folder.
        places = [Memory(store=store)] * store._coordination.has_inbox + [Memory()]
        places += [agent._native_memory for agent in agents if agent._native_memory]
        self.places = list({place._location: place for place in places}.values())
        self.chats = store.chats(owner=owner)
        self.digests = {digest_of(owner)}
        self._shared: set[tuple[str | None, str]] = set()
        used = self._read_chats()
        if pattern is None and any(not self._has_memory(digest) for digest in used):
            raise DefinitionError(
                f"The chats of {owner!r} have used a Memory that is not in this store or in the default folder. "
                "Name the chat's pattern, with --pattern FILE.py:NAME or pattern=, so that it is found."
            )

    def summary(self) -> OwnerData:
        return OwnerData([chat.id for chat in self.chats], sum(1 for _ in self.memories()), len(self._shared))

    def memories(self) -> Iterator[tuple[str, str, str]]:
        """Yield the agent, text and archive of each of the owner's memories."""
        for place in self.places:
            for digest in sorted(self.digests):
                yield from place._list(digest, self._agent_names)

    def _has_memory(self, digest: str) -> bool:
        return any(place._list(digest, ()) for place in self.places)

    def _read_chats(self) -> set[str]:
        """Add the forks and the memory keys of the owner's chats. Return the keys under which they have remembered."""
        nonces = set()
        written: set[tuple[str | None, str]] = set()
        for chat in self.chats:
            with suppress(StoreError):  # a chat that is damaged must still be erased
                entries = self._store.entries(chat.id)
                nonces |= {run.get("nonce") for run in _runs_in(entries)}
                written |= set(_memories_written(chat.id, entries))
        self.chats += self._find_forks(nonces - {None, ""})
        ours = {chat.id for chat in self.chats}
        for digest, agent in written:
            is_own = digest in self.digests or (digest and ours.issuperset(self._store._find_mentions(digest)))
            if digest and is_own:
                self.digests.add(digest)
            else:
                self._shared.add((digest, agent))
        return {digest for digest, _ in written if digest and digest in self.digests}

    def _find_forks(self, nonces: set[str | None]) -> Iterator[ChatInfo]:
        """Yield the copies of the owner's chats. A fork has no owner, but its first steps are those of the original."""
        for chat_id in self._store._find_mentions('"forked_from":'):
            with suppress(UnknownChatError):
                info = self._store.info(chat_id)
                runs = _runs_in(self._store.entries(chat_id)) if info.owner is None else []
                if any(run.get("owner") == self._owner or run.get("nonce") in nonces for run in runs):
                    yield info


def _runs_in(entries: list[JournalEntry]) -> list[dict[str, str]]:
    return [run for entry in entries if '"run":' in entry.text and (run := entry.data.get("run"))]


def _memories_written(chat_id: str, entries: list[JournalEntry]) -> Iterator[tuple[str | None, str]]:
    """Yield the key's hash and the agent for each memory that a chat has added to. A shared one has no key."""
    builder = builder_from(chat_id, entries)
    for entry in entries:
        for record in entry.data.get("effects", ()) if '"kind":"memory"' in entry.text else ():
            asked = record["asked"]
            if (asked["kind"], asked.get("purpose")) == ("memory", "write"):
                agents = builder.cursor(tuple(record["path"])).get("agents", {})
                states = [agents[asked["name"]]] if asked["name"] in agents else agents.values()  # it was renamed
                yield from ((one.get("memory_key"), asked["name"]) for one in states if "remembered" in one)
