"""One run of a chat, from its first step to a stop that is recorded and can be resumed, however it comes about."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from contextvars import Context
from functools import partial

from groupchat import events
from groupchat._util.text import encodable, shortened
from groupchat.engine.effects import Halt
from groupchat.engine.frame import Frame
from groupchat.errors import GroupChatError
from groupchat.runtime import threads
from groupchat.runtime.driver import Driver
from groupchat.runtime.tool_calls import outcome_of
from groupchat.state.chat import WAS_INTERRUPTED, ChatState


async def run_to_stop(driver: Driver, frame: Frame) -> None:
    """Drive a chat until it stops, and commit how it stopped. An error that is raised carries the chat's `state`."""
    state = driver.run.state
    try:
        try:
            await _drive(driver, frame)
        except BaseException as error:
            _note_failure(state, error)
            state.stop_detail = driver.run.redacted(state.stop_detail)
            with suppress(Exception):  # the first failure is the one to report
                await _finish(driver, frame)
            raise
        await _finish(driver, frame)
    except BaseException as error:
        if isinstance(error, GroupChatError) or isinstance(getattr(error, "state", state), ChatState):
            with suppress(AttributeError):
                error.state = state  # type: ignore[attr-defined]
        raise


async def _drive(driver: Driver, frame: Frame) -> None:
    state = driver.run.state
    stopper = driver.settings.stopper
    task = stopper.task = asyncio.current_task()
    try:
        await driver.drive(frame)
        state.stop_reason = frame.cursor.stop_reason
        state.stop_detail = frame.cursor.stop_detail
    except Halt as halt:
        state.stop_reason = halt.reason
        state.stop_detail = halt.detail
    except asyncio.CancelledError:
        if not (task and stopper.has_interrupted and task.uncancel() == 0):
            raise
        state.stop_reason = "cancelled"
        state.stop_detail = stopper.detail
    finally:
        stopper.task = None


def _note_failure(state: ChatState, error: BaseException) -> None:
    if isinstance(error, Exception):
        # The text of a user's exception may hold anything, so only ours are kept.
        detail = str(error) if isinstance(error, GroupChatError) else type(error).__name__
        state.stop_reason = "error"
        state.stop_detail = encodable(shortened(detail, 1000))
    else:
        state.stop_reason = "cancelled"
        state.stop_detail = WAS_INTERRUPTED


async def _finish(driver: Driver, frame: Frame) -> None:
    state = driver.run.state
    frame.emit(events.ChatEnded, state.stop_reason, state.stop_detail)
    await driver.record(frame, final=True)


_log = logging.getLogger("groupchat")
_winding_down: set[object] = set()  # a loop holds its tasks only weakly


async def release(driver: Driver, frame: Frame) -> None:
    """Release the chat's claim.

    If a blocking tool is still running, the claim is kept until its result is stored, which happens in the background.
    """
    if not driver.late_tools:
        if driver.journal:
            await driver.journal.aclose()
        return
    driver.run.outbox = None  # the listeners have been told that the chat has stopped
    if all(late.call.has_ended or late.call.holds_up_caller for late in driver.late_tools):
        await _wind_down(driver, frame)
        return
    # On our own loop, since the caller's may end first.
    future = Context().run(asyncio.run_coroutine_threadsafe, _wind_down(driver, frame), threads.background_loop())
    _winding_down.add(future)
    future.add_done_callback(_winding_down.discard)


async def _wind_down(driver: Driver, frame: Frame) -> None:
    """Wait for the tools that outlived their run, store their results, and release the chat."""
    journal = driver.journal
    assert journal
    for late in driver.late_tools:
        outcome = partial(outcome_of, late.frame, late.effect.call, late.call.outcome, driver.settings.on_tool_error)
        try:
            await driver.take(late.frame, late.step, await driver.perform_recorded(late.frame, late.effect, outcome))
            late.frame.touch()
        except BaseException as error:
            _log.warning("%s failed after its chat had stopped: %s", late.effect.call.name, type(error).__name__)
    try:
        frame.touch()
        await journal.commit(driver.run.state, driver.run.changed, True)
    except Exception:
        _log.exception("A tool's late result could not be stored, so its outcome is unknown.")
    finally:
        await journal.aclose()
