"""An agent's memory: read once in a conversation, and added to when that stops."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

from groupchat.agents.agent import AgentBase
from groupchat.agents.memory import Memory, digest_of
from groupchat.engine.effects import Fetch, RunCode, Step
from groupchat.engine.frame import Frame, Run
from groupchat.engine.history.shared_view import shared_log, transcript
from groupchat.errors import DefinitionError

_EMPTY_KEY = digest_of("")


def recall(frame: Frame) -> Step[bool]:
    """Read the speaker's memory if that is due, and say whether it was. The state keeps it for a resumed chat."""
    agent = frame.member.agent
    assert agent._native_memory
    state = frame.cursor.of(agent.name)
    digest = None
    if _is_keyed(frame, agent._native_memory) and not _has_key(state.memory_key):
        digest = yield from _find_digest(frame, agent._native_memory)
        if digest is None:
            return False
    elif state.remembered is not None:
        return False
    found = yield Fetch("memory", agent.name, "read", partial(_read, agent, digest))
    state.memory = f"Your memory of earlier conversations:\n\n{found['text']}" if found.get("text") else ""
    state.memory_key = digest
    # A history that the chat began with has been remembered before, up to the message that is now being answered.
    opening = frame.log[: frame.conversation.opening]
    state.remembered = max((at for at, message in enumerate(opening) if message.role == "user"), default=0)
    return True


def remember(frame: Frame, only_keyed: bool = False) -> Step[bool]:
    """Write the new messages to the memory of one agent that lacks them, and return whether there was such an agent."""
    if any(run.state.forked_from for run in _runs_outwards(frame)):  # a fork must not change real memories
        return False
    for name, state in list(frame.cursor.agents.items()):
        if state.remembered is None or name not in frame.group.members or (only_keyed and not state.memory_key):
            continue
        agent = frame.group.members[name].agent
        if not agent._native_memory or (_is_keyed(frame, agent._native_memory) and not _has_key(state.memory_key)):
            continue
        if text := "\n\n".join(transcript(shared_log(frame)[state.remembered :])):
            yield Fetch("memory", name, "write", partial(_write, agent, state.memory_key, text))
            state.remembered = len(frame.log)
            return True
    return False


def _runs_outwards(frame: Frame) -> Iterator[Run]:
    """Yield this chat's run, and then those of the chats whose tools have started it."""
    run: Run | None = frame.run
    while run:
        yield run
        run = run.outer


def _owner_of(frame: Frame) -> str | None:
    return next((run.state.owner for run in _runs_outwards(frame) if run.state.owner is not None), None)


def _is_keyed(frame: Frame, memory: Memory) -> bool:
    return memory.key is not None or (not memory.shared and _owner_of(frame) is not None)


def _has_key(digest: str | None) -> bool:
    """Say whether a chat knows whose memory it has. A stored one may hold the hash of an empty key."""
    return digest not in (None, _EMPTY_KEY)


def _find_digest(frame: Frame, memory: Memory) -> Step[str | None]:
    """Return the hash of the key that says whose memory this chat uses, or None while that key is unknown."""
    key = _owner_of(frame)
    if memory.key:
        key = yield RunCode(memory.key, (frame.run_context(),), is_bound=True, is_private=True)
    if key is None or (isinstance(key, str) and not key.strip()):
        return None
    redactor = frame.run.redactor
    if redactor and memory.key and isinstance(key, str) and redactor.has_been_at(key):
        raise DefinitionError(
            f"The key of the memory of {frame.member.name!r} has been redacted, so users would share one memory. "
            "Name its context variable in keep= of the guardrail, or use run.owner."
        )
    return digest_of(key)


async def _read(agent: AgentBase, digest: str | None, on_text: object) -> dict[str, Any]:
    assert agent._native_memory
    return {"text": await asyncio.to_thread(agent._native_memory._recall, [agent.name, *agent.former_names], digest)}


async def _write(agent: AgentBase, digest: str | None, text: str, on_text: object) -> dict[str, Any]:
    assert agent._native_memory
    await asyncio.to_thread(agent._native_memory._remember, [agent.name, *agent.former_names], digest, text)
    return {}
