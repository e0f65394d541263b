"""Makes a run's model calls: checks them against the budgets, counts their usage, and streams their text."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, cast

from groupchat import events
from groupchat._util.text import encodable
from groupchat.engine.effects import CallModel, RequestFingerprint
from groupchat.engine.frame import Frame
from groupchat.engine.requests import record_of
from groupchat.messages.message import UNFINISHED, Message
from groupchat.models.calls import ModelReply, prompt_of, request_for
from groupchat.models.config import LLMConfig
from groupchat.providers.gateway import ModelGateway
from groupchat.runtime.listeners import wrap_call
from groupchat.state.records import ModelCall

if TYPE_CHECKING:
    from groupchat.agents.redactor import Redactor
    from groupchat.runtime.budget import Meter
    from groupchat.runtime.driver import Driver


class ModelCalls:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._gateway = ModelGateway()
        self._meter = None
        if budget := driver.settings.budget:
            from groupchat.runtime.budget import Meter

            self._meter = Meter(budget)
            for _, conversation in driver.run.state.conversation.walk():
                self._meter.add_earlier(conversation.own_model_calls)

    async def check(self, config: LLMConfig, owner: str) -> None:
        await self._gateway.check(config, owner)
        for meter, _ in self._meters():
            meter.check_prices(config, owner)

    def allow_tool(self) -> None:
        for meter, seconds in self._meters():
            meter.allow_tool(seconds)

    async def call(self, frame: Frame, effect: CallModel) -> tuple[ModelReply, float]:
        driver = self._driver
        if driver.run.redactor:
            effect = _redact_call(effect, driver.run.redactor)
        request = effect.request
        meters = self._meters()
        for meter, seconds in meters:
            meter.allow_model(seconds)
        await driver.before_effect(frame, events.ModelCallStarted, request, agent=request.agent)
        started = perf_counter()
        try:
            with wrap_call(frame.run.state.chat_id, frame.path):
                reply = await driver.perform_recorded(frame, effect, partial(self._complete, frame, effect))
        except Exception as error:
            frame.emit(events.ModelCallFinished, None, perf_counter() - started, str(error), agent=request.agent)
            raise
        except asyncio.CancelledError:
            self._note_stopped(frame, effect, perf_counter() - started)
            raise
        seconds = perf_counter() - started
        for meter, _ in meters:
            meter.add(reply.use)
        for outer_frame, _ in self._outer_chats() if driver.settings.outer_frame else ():
            outer_frame.conversation.model_calls.append(record_of(outer_frame, request, reply, seconds))
        if driver.run.outbox is not None:
            frame.emit(events.ModelCallFinished, _copy_of(reply), seconds, agent=request.agent)
        return reply, seconds

    def _note_stopped(self, frame: Frame, effect: CallModel, seconds: float) -> None:
        """Count a call that was cut off. The provider may bill it, so its cost is unknown and not zero."""
        request = effect.request
        for outer_frame in (frame, *(outer for outer, _ in self._outer_chats())):
            stopped = ModelCall(len(outer_frame.log), request.agent, request.purpose, None, seconds, "cancelled")
            outer_frame.conversation.model_calls.append(stopped)

    def _outer_chats(self) -> Iterator[tuple[Frame, ModelCalls]]:
        """Yield each running chat around this one, whose tool or hook started the next.

        A chat that has stopped ends the chain, since a task that a tool left running may outlive that tool's chat.
        """
        outer_frame = self._driver.settings.outer_frame
        if outer_frame and (outer := cast("Driver | None", outer_frame.run.driver)):
            yield outer_frame, outer.models
            yield from outer.models._outer_chats()

    def _meters(self) -> list[tuple[Meter, float]]:
        """Return the meters of this chat, of the chats around it and of their batch, each with its running time."""
        settings = self._driver.settings
        if not (self._meter or settings.outer_frame or settings.shared_meter):
            return []
        spenders = [self, *(models for _, models in self._outer_chats())]
        batches = [one._driver.settings for one in spenders]
        meters = [(one._meter, one._driver.seconds) for one in spenders if one._meter]
        return meters + [(one.shared_meter, perf_counter() - one.shared_since) for one in batches if one.shared_meter]

    def _complete(self, frame: Frame, effect: CallModel) -> Awaitable[ModelReply]:
        if self._driver.run.outbox is None:
            return self._gateway.complete(effect.request, None, partial(_note_retry, frame, effect.request.agent))
        return self._complete_with_events(frame, effect)

    async def _complete_with_events(self, frame: Frame, effect: CallModel) -> ModelReply:
        from groupchat.runtime.stream_relay import StreamRelay  # a chat with no listener never needs it

        driver = self._driver
        request = effect.request
        relay = StreamRelay(driver.tell, frame, request.agent, effect.text_filter)
        if effect.text_filter is None or not (driver.settings.streams or request.config.stream):
            return await self._gateway.complete(request, None, relay.on_retry)
        frame.cursor.unfinished = None
        try:
            reply = await self._gateway.complete(request, relay.on_text, relay.on_retry, relay.on_reasoning)
        except BaseException:
            if not frame.parent and (text := "".join(relay.shown).rstrip()):
                frame.cursor.unfinished = Message("assistant", encodable(text) + UNFINISHED, request.agent)
            raise
        await relay.finish()
        return reply


async def _note_retry(frame: Frame, agent: str, reason: str, wait_seconds: float, model: str) -> None:
    frame.note_retry(agent, reason, wait_seconds)


def _redact_call(effect: CallModel, redactor: Redactor) -> CallModel:
    given = effect.request
    request = request_for(given.agent, given.config, redactor.prompt(prompt_of(given)), given.purpose, given.overrides)
    fingerprint = RequestFingerprint(
        redactor.text(effect.fingerprint.instructions),
        redactor.value(effect.fingerprint.tools),
        effect.fingerprint.history,
    )
    return CallModel(request, fingerprint, effect.text_filter)


def _copy_of(reply: ModelReply) -> ModelReply:
    """Copy a reply for the listeners, so that their edits cannot change the chat."""
    use = reply.use and replace(reply.use)
    return replace(reply, tool_calls=list(reply.tool_calls), use=use, provider_fields=deepcopy(reply.provider_fields))
