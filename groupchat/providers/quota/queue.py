"""The queue in which all of a process's calls to one model wait for its quota. `pace.py` says for how long."""

from __future__ import annotations

import asyncio
import math
import os
import threading
from bisect import insort
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import suppress
from operator import attrgetter
from time import monotonic
from weakref import WeakKeyDictionary

from msgspec import field

from groupchat._util.structs import Struct
from groupchat.agents.history import tokens_in_prompt
from groupchat.models.calls import ModelReply
from groupchat.models.prompt import Prompt
from groupchat.models.settings import ModelSettings
from groupchat.providers.dialects.failures import AttemptError
from groupchat.providers.quota.pace import Pace, SentCall

PATIENCE = 90.0  # a quota of a minute has reopened by then, so a model that still refuses everything is failing
LONGEST_REFUSED = 600.0  # for one call, while others are answered
_MOST_IDLE_QUOTAS = 100
_SIGNS_OF_LIMITS = ("x-ratelimit-limit-requests", "x-ratelimit-limit-tokens", "anthropic-ratelimit-requests-limit")


class QuotaCall(Struct):
    """One call on its way through the queue."""

    prompt: Prompt
    fields: ModelSettings  # of the request
    is_last_resort: bool  # no other model can take the call, so it waits for the provider and does not fail
    on_wait: Callable[[AttemptError, float], Awaitable[None]]
    headers: Mapping[str, str] | None = None  # of the latest response
    refused_since: float = math.inf

    def keep_headers(self, headers: Mapping[str, str]) -> None:
        self.headers = headers


class _Waiter(Struct):
    since: float
    is_woken: asyncio.Event = field(default_factory=asyncio.Event)


class Quota:
    """Safe from any thread and any event loop. A loop's calls go in the order in which they first came."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pace = Pace()
        self._is_paced = False  # until a limit is set or the provider speaks of one, calls go straight out
        self._limits: WeakKeyDictionary[object, tuple[float, float]] = WeakKeyDictionary()
        # A queue for each loop, since one that is blocked by a sync chat must not hold up that chat's own calls.
        self._waiting: dict[asyncio.AbstractEventLoop, list[_Waiter]] = {}
        self._calls: dict[int, None] = {}  # those under way, by id

    def add_user(self, user: object, settings: ModelSettings) -> None:
        """Note a client of this model. The lowest limit of any client that is alive holds for all of them."""
        with self._lock:
            self._limits[user] = (settings.get("rpm", math.inf), settings.get("tpm", math.inf))
            self._pace.rpm, self._pace.tpm = map(min, zip(*self._limits.values(), strict=True))
            self._is_paced |= "rpm" in settings or "tpm" in settings

    @property
    def is_unused(self) -> bool:
        return not self._limits and self._pace.is_idle(monotonic())

    async def send(self, call: QuotaCall, send: Callable[[], Awaitable[ModelReply]]) -> ModelReply:
        """Send a call when its turn comes, and again for as long as the provider only asks it to wait."""
        loop = asyncio.get_running_loop()
        since = loop.time()
        self._calls[id(call)] = None
        try:
            while True:
                sent = await self._take_turn(call, since, loop) if self._is_paced else None
                try:
                    reply = await send()
                except AttemptError as error:
                    wait = self._note_failure(call, sent, since, error, now := loop.time())
                    call.refused_since = min(call.refused_since, now)
                    if wait is None or now - call.refused_since > LONGEST_REFUSED:
                        raise
                    await call.on_wait(error, wait)
                else:
                    if sent or self._is_paced or _has_limits(call.headers):
                        self._note_answer(call, sent, since, reply, loop.time())
                    else:
                        self._pace.answered_at = since
                    return reply
        finally:
            self._calls.pop(id(call), None)

    async def _take_turn(self, call: QuotaCall, since: float, loop: asyncio.AbstractEventLoop) -> SentCall:
        pace = self._pace
        estimate, longest_reply = self._estimate(call) if pace.counts_tokens else (0.0, 0)
        waiter = None
        try:
            while True:
                with self._lock:
                    now = loop.time()
                    ready = None
                    if loop not in self._waiting or self._waiting[loop][0] is waiter:
                        ready = pace.allowed_at(now, estimate, longest_reply)
                        ready = max(ready, pace.welcome_at(now, estimate)) if call.is_last_resort else ready
                        if ready <= now:
                            return pace.note_start(now, estimate, longest_reply)
                    if waiter is None:
                        insort(self._waiting.setdefault(loop, []), waiter := _Waiter(since), key=attrgetter("since"))
                        continue
                    waiter.is_woken.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(ready):
                        await waiter.is_woken.wait()
        finally:
            if waiter:
                with self._lock:
                    self._waiting[loop].remove(waiter)
                    if not self._waiting[loop]:
                        del self._waiting[loop]
                    self._wake_first()

    def _estimate(self, call: QuotaCall) -> tuple[float, int]:
        """Return the likely tokens of a call's prompt, and the most that its reply may have, or 0 if that is open."""
        estimate = tokens_in_prompt(call.prompt)
        if estimate > self._pace.tpm:
            problem = f"its prompt of about {estimate:,.0f} tokens is over its 'tpm' of {self._pace.tpm:,.0f}"
            raise AttemptError(f"{problem}. Raise that, or shorten the history", transient=False)
        return estimate, call.fields.get("max_completion_tokens") or call.fields.get("max_tokens") or 0

    def _note_answer(self, call: QuotaCall, sent: SentCall | None, since: float, reply: ModelReply, now: float) -> None:
        use = reply.use
        tokens = use.prompt_tokens + use.completion_tokens if use and use.reported else None
        with self._lock:
            sent = sent or self._begin_pacing(since)
            self._pace.note_answer(now, sent, tokens)
            self._note_headers(sent, call.headers)
            self._wake_first()

    def _note_failure(
        self, call: QuotaCall, sent: SentCall | None, since: float, error: AttemptError, now: float
    ) -> float | None:
        """Return how long the provider wants this call to wait, or None if the failure is to use up a retry."""
        if error.status != 429 or not error.transient or (error.retry_after or 0) > PATIENCE:
            return None
        pace = self._pace
        with self._lock:
            sent = sent or self._begin_pacing(since)
            self._note_headers(sent, call.headers)
            wait = pace.note_refusal(now, sent, error.retry_after)
            self._wake_first()
            # A lone call that has never been answered may just as well have met a broken account.
            is_crowded = len(self._calls) > 1 or pace.refused_since - pace.answered_at < PATIENCE
            return wait if call.is_last_resort and is_crowded and now - pace.refused_since < PATIENCE else None

    def _begin_pacing(self, since: float) -> SentCall:
        """Pace the calls from now on, and log one that went straight out."""
        self._is_paced = True
        return self._pace.note_start(since, 0, 0)

    def _note_headers(self, sent: SentCall, headers: Mapping[str, str] | None) -> None:
        if headers and _has_limits(headers):
            from groupchat.providers.quota.headers import read_allowance

            self._pace.note_allowances(sent, read_allowance(headers, "requests"), read_allowance(headers, "tokens"))

    def _wake_first(self) -> None:
        for loop, waiting in self._waiting.items():
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(waiting[0].is_woken.set)


def _has_limits(headers: Mapping[str, str] | None) -> bool:
    return any(map(headers.__contains__, _SIGNS_OF_LIMITS)) if headers else False


_quotas: dict[Hashable, Quota] = {}


def find_quota(account: Hashable, user: object, settings: ModelSettings) -> Quota:
    """Return the process's one `Quota` for a model of one account, and note that `user` calls it."""
    if account not in _quotas and len(_quotas) % _MOST_IDLE_QUOTAS == 0:
        for unused in [key for key, quota in list(_quotas.items()) if quota.is_unused]:
            _quotas.pop(unused, None)
    quota = _quotas.setdefault(account, Quota())
    quota.add_user(user, settings)
    return quota


def _empty_queues() -> None:
    """Forget, in a forked child, the calls that wait in its parent's threads."""
    for quota in _quotas.values():
        quota._lock = threading.RLock()
        quota._waiting = {}
        quota._calls = {}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_empty_queues)
