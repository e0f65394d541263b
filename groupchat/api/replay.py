"""Running a stored chat again with today's agents. Models, tools and people answer from the record."""

from __future__ import annotations

from typing import Any

from groupchat._util.generics import NeededDeps
from groupchat.api import launch
from groupchat.api.contexts import upgrade_stored_context
from groupchat.api.stored_chats import load_chat
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.engine.former_names import rename_agents
from groupchat.engine.obstacles import find_obstacles
from groupchat.engine.plan import Plan
from groupchat.engine.submission import Submission
from groupchat.errors import GroupChatError, StoreError
from groupchat.patterns.pattern import Pattern
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.threads import run_blocking
from groupchat.state.phases import Tools
from groupchat.stores import Store, StoreLike, open_store
from groupchat.stores.playback import Playback, Recording, Replay, recordings_in

__all__ = ["Replay", "replay_chat"]


def replay_chat(
    pattern: Pattern[NeededDeps], store: StoreLike, chat_id: str, *, deps: NeededDeps | None = None
) -> Replay:
    """Run a stored chat again with today's agents, and find the first step at which they differ.

    No model is called and no tool is run. Conditions, hooks and function targets are today's, and do run.

    Args:
        pattern: Today's version of the chat's pattern.
        store: The path of a SQLite file, a postgresql:// URL, or a `Store`.
        chat_id: Which chat.
        deps: What conditions and hooks get as `run.deps`.

    Raises:
        StoreError: The store has no such chat, or cannot be read.
    """
    with open_store(store, create=False) as opened:
        entries = opened.entries(chat_id)
    if not entries:
        raise StoreError(f"The chat {chat_id!r} has not been started yet.")
    for recording in recordings_in(chat_id, entries):
        if not (found := run_blocking(_replay, pattern, recording, deps)):
            return found
    return Replay()


async def _replay(pattern: Pattern, recording: Recording, deps: Any) -> Replay:
    plan = Plan(pattern)
    plan.unchecked.clear()  # so no key is needed
    state = recording.start
    for one in (state, recording.end):
        rename_agents(one, plan.new_names)
    context_class, _ = upgrade_stored_context(state, pattern)
    if recording.end.conversation.cursor.context_version < len(pattern.upgrade_context):
        upgrade_stored_context(recording.end, pattern)
    if recording.version < 3:  # the upgrade guesses which calls had started, and these runs made no such guess
        for _, conversation in state.conversation.walk():
            if isinstance(conversation.cursor.phase, Tools):
                conversation.cursor.phase.calls = {}
    playback = Playback(recording, plan.new_names)

    async def journal() -> Playback:
        return playback

    try:
        frame = launch.root_frame(state, plan, ContextVariables(snapshot(state.context)), deps)
        frame.context_class = context_class
        frame.run.repairs_replies = recording.version > 1
        frame.run.has_default_checks = recording.version > 2
        await launch.run(frame, plan, RunSettings(human=lambda prompt: "", skips_last_chat=True), journal)
    except GroupChatError as error:
        playback.fail(error)
    return playback.verdict(state)


def find_resume_problems(plan: Plan, store: Store, chat_id: str) -> list[str]:
    """Return the reasons why a stored chat could not be resumed with this plan, which are none if it could.

    Nothing is written, and the only user code that runs is `upgrade_context`.
    """
    try:
        return list(find_obstacles(launch.reopen_frame(load_chat(store, chat_id).state, plan, {}, Submission())))
    except GroupChatError as error:
        return [str(error)]
