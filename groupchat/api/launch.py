"""From a caller's arguments to a run of the one loop."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

from pydantic import ValidationError

from groupchat._util.text import listing, refuse_unknown, require_count, suggest
from groupchat.agents.agent import AgentBase
from groupchat.api.contexts import first_context, missing_fields, take_pending_updates, upgrade_stored_context
from groupchat.api.options import ResumeOptions, RunOptions, StartOptions, apply_options, check_start
from groupchat.api.result import ChatResult, RunOutcome
from groupchat.api.shared_state import remember_last_chat, reserve_context
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.context import classes, typed
from groupchat.context.variables import ContextVariables, snapshot
from groupchat.engine.chat_view import ReadOnlyChat, running_frame
from groupchat.engine.context_changes import save_context
from groupchat.engine.former_names import rename_agents
from groupchat.engine.frame import Frame, Run
from groupchat.engine.plan import Plan
from groupchat.engine.submission import Submission, reopen
from groupchat.errors import DefinitionError, ResumeError
from groupchat.messages.message import Opening, read_opening
from groupchat.patterns.pattern import Pattern
from groupchat.providers.prices import context_window
from groupchat.runtime import threads
from groupchat.runtime.driver import Driver
from groupchat.runtime.journal import Journal
from groupchat.runtime.run import release, run_to_stop
from groupchat.runtime.settings import RunSettings
from groupchat.state.chat import ChatState, Conversation
from groupchat.state.cursor import Cursor
from groupchat.state.phases import Open
from groupchat.state.records import Route

StateLike: TypeAlias = ChatState | str | bytes | Mapping[str, Any]
"""A `ChatState`, or its JSON as text, bytes or a dict."""


async def start(
    pattern: Pattern,
    messages: Opening,
    max_rounds: int,
    options: StartOptions,
    settings: RunSettings | None = None,
    asked_directly: AgentBase | None = None,
) -> RunOutcome:
    """Build the plan and the state of a new chat, and run it until it stops.

    With `asked_directly`, the chat serves one `generate_reply` of that agent, and does not become its latest chat.
    """
    check_start(pattern, options)
    require_count(max_rounds, "max_rounds")
    settings = _settings(options, settings)
    settings.skips_last_chat |= asked_directly is not None
    plan = _plan_for(pattern, options)
    opening = read_opening(messages, plan.root.opener)
    context, context_class = first_context(pattern, options.get("context_variables"))
    with reserve_context(context):
        for agent in plan.agents.values():
            for key, value in agent._own_context.data.items():
                context.data.setdefault(key, snapshot(value))
        if plan.redactor:
            opening = plan.redactor.value(opening)
            context.update(plan.redactor.variables(context))
        cursor = Cursor(Open(_first_route(plan, options)), max_rounds=max_rounds, defaults=list(_defaults(plan)))
        cursor.context_class = classes.name_of(context_class) if context_class else None
        cursor.context_version = len(pattern.upgrade_context)
        conversation = Conversation(
            label=type(pattern).__name__,
            opening=len(opening),
            context=snapshot(context.data),
            messages=opening,
            cursor=cursor,
        )
        state = _new_state(conversation, options.get("chat_id"), options.get("seed"), pattern.seed)
        state.owner = options.get("owner")
        # A chat that a fork's tool starts counts as a fork too, and so writes no memories.
        state.forked_from = settings.outer_frame.run.state.forked_from if settings.outer_frame else None

        async def begin_journal() -> Journal | None:
            if (store := options.get("store")) is None:
                return settings.journal
            from groupchat.stores.journal import StoredJournal

            return await StoredJournal.start(store, state, options.get("metadata"))

        frame = root_frame(state, plan, context, options.get("deps"))
        frame.context_class = context_class
        frame.run.asked_directly = asked_directly
        return await run(frame, plan, settings, begin_journal)


async def resume(
    pattern: Pattern,
    given: StateLike | None,
    options: ResumeOptions,
    settings: RunSettings | None = None,
    submission: Submission | None = None,
) -> RunOutcome:
    """Go on with a chat. A server passes its `submission`, and any other caller's is read from the options."""
    refuse_unknown(options, ("pattern", "state", *ResumeOptions.__annotations__), "Resuming a chat")
    require_count(options.get("max_rounds", 20), "max_rounds")
    settings = _settings(options, settings)
    settings.can_wait = True
    submission = submission or Submission(
        options.get("reply"), options.get("approve"), options.get("reason"), options.get("by")
    )
    plan = _plan_for(pattern, options)
    state = None if given is None else read_state(given)
    store = options.get("store")
    chat_id = options.get("chat_id") or (state and state.chat_id)
    if state and state.chat_id != chat_id:
        raise ResumeError(
            f"This state is of the chat {state.chat_id!r}, and chat_id= names {chat_id!r}. Pass only one."
        )
    if store is None and state:
        frame = reopen_frame(state, plan, options, submission)
        return await run(frame, plan, settings, partial(_commit_reopening, frame, settings.journal))
    if store is None or not chat_id:
        raise ResumeError("To resume a chat, pass its state, or both store= and chat_id=.")
    from groupchat.stores.journal import StoredJournal

    journal, stored = await StoredJournal.resume(store, chat_id, take_over=options.get("take_over", False))
    settings.journal = journal
    try:
        journal.require_step(submission.after_step)
        if state:
            for one in (state, stored):
                rename_agents(one, plan.new_names)
            _require_same(state, stored)
        frame = reopen_frame(stored, plan, options, submission)
    except BaseException:
        await journal.aclose()
        raise
    return await run(frame, plan, settings, partial(_commit_reopening, frame, journal))


async def run(
    frame: Frame, plan: Plan, settings: RunSettings, journal: Callable[[], Awaitable[Journal | None]]
) -> RunOutcome:
    """Run a frame with a new driver, and release the chat afterwards.

    The journal is opened last, so that a mistake in a definition leaves the store as it was.
    """
    driver = Driver(frame.run, plan, settings)
    try:
        await driver.prepare()
        driver.journal = await journal()
        await run_to_stop(driver, frame)
    finally:
        frame.run.driver = None
        driver.journal = driver.journal or settings.journal
        if not settings.skips_last_chat:
            remember_last_chat(frame)
        try:
            await release(driver, frame)
        finally:
            if driver.connections:
                await driver.connections.aclose()
    last_speaker: AnyAgent = ReadOnlyChat(frame).last_speaker or frame.group.pattern.initial_agent
    context = typed.instance_of(frame.context_class, frame.context) if frame.context_class else frame.context
    return ChatResult(frame.run.state), context, last_speaker


def root_frame(state: ChatState, plan: Plan, context: ContextVariables, deps: Any) -> Frame:
    state.conversation.cursor.redactions = plan.redactor.names if plan.redactor else []
    state.conversation.cursor.user_name = plan.root.opener
    return Frame(Run(state, plan, deps, context_window, plan.redactor), plan.root, state.conversation, context)


def reopen_frame(state: ChatState, plan: Plan, options: ResumeOptions, submission: Submission) -> Frame:
    """Apply a submission and new variables to a stopped chat, and return the frame from which it goes on."""
    rename_agents(state, plan.new_names)
    context_class, updates = upgrade_stored_context(state, plan.root.pattern, options.get("context_variables"))
    updates |= take_pending_updates(state, plan.root.pattern, context_class, replaced=updates)
    frame = root_frame(state, plan, ContextVariables(snapshot(state.context)), options.get("deps"))
    frame.context_class = context_class
    frame.run.changed.update(state.conversation.walk())
    frame.cursor.inbox = frame.run.redacted(frame.cursor.inbox)
    reopen(state, options.get("max_rounds", 20), submission.redacted(plan.redactor))
    updates = _new_defaults(frame, plan) | updates
    updates |= missing_fields(context_class, frame.context.data | updates)
    if plan.redactor:
        updates |= plan.redactor.variables(updates)
    frame.context.update(snapshot(updates))
    _, *branches = state.conversation.with_branches()
    for branch in branches:
        branch.context = {**(branch.context or {}), **snapshot(updates)}
    return frame


async def _commit_reopening(frame: Frame, journal: Journal | None) -> Journal | None:
    save_context(frame, None, len(frame.log))
    if journal:
        await journal.commit(frame.run.state, frame.run.changed, False)
    return journal


def _plan_for(pattern: Pattern, options: RunOptions) -> Plan:
    """Lay a pattern out. A chat that a tool or a hook starts is redacted as the chat around it is."""
    plan = Plan(pattern, options.get("deps") is not None)
    if (outer := running_frame()) and outer.run.redactor:
        from groupchat.agents.redactor import Redactor

        inherited = outer.run.redactor._guardrails
        plan.redactor = Redactor([*inherited, *(one for one in pattern.guardrails if one not in inherited)])
    return plan


def _settings(options: RunOptions, given: RunSettings | None) -> RunSettings:
    threads.forget_caller()
    settings = apply_options(options, given or RunSettings())
    settings.outer_frame = running_frame()
    settings.can_wait = options.get("store") is not None
    return settings


def _new_state(conversation: Conversation, chat_id: str | None, *seeds: int | None) -> ChatState:
    seed = next((one for one in seeds if one is not None), None)
    return ChatState.model_construct(
        chat_id=chat_id or os.urandom(12).hex(),
        nonce=os.urandom(6).hex(),
        seed=int.from_bytes(os.urandom(6)) if seed is None else seed,
        conversation=conversation,
    )


def _defaults(plan: Plan) -> dict[str, Any]:
    of_agents = {key: value for agent in plan.agents.values() for key, value in agent._own_context.data.items()}
    return {key: value for key, value in (of_agents | plan.root.pattern._default_context).items() if type(key) is str}


def _new_defaults(frame: Frame, plan: Plan) -> dict[str, Any]:
    """Return the default variables that the program has gained since this chat last ran.

    A variable that the chat itself has removed is not brought back.
    """
    new = {key: value for key, value in _defaults(plan).items() if key not in frame.cursor.defaults}
    if not new:
        return {}
    frame.cursor.defaults += new
    changed = {change.key for _, inner in frame.conversation.walk() for change in inner.context_changes}
    return {key: value for key, value in new.items() if key not in frame.context and key not in changed}


def _require_same(given: ChatState, stored: ChatState) -> None:
    """Raise if the stored chat differs from the given state, since an answer is meant for the state that was shown."""
    if _comparable_parts(given) != _comparable_parts(stored):
        raise ResumeError(
            f"The stored chat {stored.chat_id!r} has moved on from this state, or differs from it. "
            "Pass store= and chat_id= alone, and any new values in context_variables=."
        )


def _comparable_parts(state: ChatState) -> object:
    from groupchat.context.codec import encode_context

    conversations = [
        (inner.messages, len(inner.decisions), inner.cursor.pending, encode_context(inner.context or {}))
        for _, inner in state.conversation.walk()
    ]
    return state.nonce, conversations


def _first_route(plan: Plan, options: StartOptions) -> Route | None:
    if (first := options.get("start_with")) is None:
        return None
    name = str(getattr(first, "name", first))
    known = plan.root.members
    if name not in known:
        hint = suggest(name, known) or f" Its agents are {listing(known)}."
        raise DefinitionError(f"start_with= names {name!r}, who is not in the chat.{hint}")
    return Route("agent", "initial_agent", "the caller chose the first speaker", name)


def read_state(given: StateLike) -> ChatState:
    """Return a copy of the given state, or parse its JSON. The caller's own object can then be resumed again."""
    if isinstance(given, ChatState):
        return given.model_copy(update={"conversation": given.conversation.copy()})
    if isinstance(given, ChatResult):
        return read_state(given.state)
    try:
        if isinstance(given, str | bytes):
            return ChatState.model_validate(json.loads(given.encode() if isinstance(given, str) else given))
        return ChatState.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        problem = f"{'.'.join(map(str, fault['loc']))} {fault['msg']}".strip()
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise ResumeError(f"This is not a chat's state ({problem}). Pass result.state, or its model_dump_json().")
