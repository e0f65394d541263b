"""A blocking tool cannot be interrupted. Its chat stays claimed until it ends, and its outcome is then stored."""

from __future__ import annotations

import asyncio
import logging
from contextvars import Context
from functools import partial

from groupchat.engine.core.frame import Frame
from groupchat.runtime import threads
from groupchat.runtime.driver import Driver
from groupchat.runtime.tool_calls import outcome_of

_log = logging.getLogger("groupchat")
_winding_down: set[object] = set()  # a loop holds its tasks only weakly


async def release(driver: Driver, frame: Frame) -> None:
    """Free the chat: now, or else when its late tools have ended. The caller does not wait for those."""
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
    journal = driver.journal
    assert journal
    for late in driver.late_tools:
        outcome = partial(outcome_of, late.frame, late.effect.call, late.call.outcome, driver.settings.on_tool_error)
        try:
            await driver.take(late.frame, late.step, await driver.recorded(late.frame, late.effect, outcome))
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
