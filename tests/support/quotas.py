"""Quotas as providers enforce them, and an event loop whose clock skips every wait."""

import asyncio
import math
import selectors
from collections import deque


class Bucket:
    """Holds up to `limit`, and refills steadily, as OpenAI and Anthropic do."""

    def __init__(self, limit, seconds=60):
        self.limit, self.seconds, self.left, self._time = limit, seconds, limit, None

    def take(self, now, cost=1):
        """Return 0 if the cost is accepted, and otherwise the seconds until it would be."""
        rate = self.limit / self.seconds
        self.left, self._time = min(self.limit, self.left + (now - (self._time or now)) * rate), now
        if self.left < cost:
            return (cost - self.left) / rate
        self.left -= cost
        return 0

    def until_full(self, now):
        return (self.limit - self.left) * self.seconds / self.limit


class SlidingWindow:
    def __init__(self, limit, seconds=60):
        self.limit, self.seconds, self.left, self._taken = limit, seconds, limit, deque()

    def take(self, now, cost=1):
        while self._taken and self._taken[0][0] <= now - self.seconds:
            self.left += self._taken.popleft()[1]
        if self.left < cost:
            return self._taken[0][0] + self.seconds - now
        self.left -= cost
        self._taken.append((now, cost))
        return 0

    def until_full(self, now):
        return self._taken[-1][0] + self.seconds - now


class FixedWindow:
    def __init__(self, limit, seconds=60):
        self.limit, self.seconds, self.left, self._ends = limit, seconds, limit, None

    def take(self, now, cost=1):
        self._ends = self._ends or now + self.seconds
        if now >= self._ends:
            self.left = self.limit
            self._ends += self.seconds * (1 + math.floor((now - self._ends) / self.seconds))
        if self.left < cost:
            return self._ends - now
        self.left -= cost
        return 0

    def until_full(self, now):
        return self._ends - now


class _SkippingSelector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        self.now += max(timeout, 1e-6) if timeout is not None else 0
        return super().select(None if timeout is None else 0)


def run_skipping_waits(coroutine):
    selector = _SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)
