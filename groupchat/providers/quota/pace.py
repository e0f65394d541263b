"""When the next call to one model may be sent. This file does no I/O, and is told the time.

The problem. A provider allows so many requests and tokens a minute, for all of a program's chats together. Chats that
each retry by themselves come back at the same moment, use up their retries, and fail.

Three things can hold a call back, and it waits for the latest of them.

1. The limits in the config. Each call is logged for a minute, and the next waits until it fits beside them. Its tokens
   are a generous guess while it runs, and the provider's count afterwards.
2. The provider's headers, which say how much is left and how fast that grows.
3. A refusal, with status 429. Nothing is sent for as long as the provider asks. Calls then start at about the rate
   that was accepted in the last minute, and that rate keeps rising until the next refusal.

The usual rate-limiting libraries do not fit. A leaky bucket lets twice the limit into one minute, and none of them can
correct a call's tokens once they are known.
"""

from __future__ import annotations

import math
from collections import deque

from groupchat._util.structs import Struct

MINUTE = 60.0
_LATEST_ARRIVAL = 3.0  # the provider counts a call when it arrives, which may be this long after it was sent
_FIRST_EXTRA_TOKENS = 4096  # expected of a reply before any has been seen
_REPLIES_REMEMBERED = 100
_MOST_LOGGED = 1000  # where no limit is set, and the log only shows the recent rate
_ESTIMATE_MARGIN = 1.25
_FIRST_PAUSE = 0.02  # where the provider names no wait. Each further one in a row is half as long again.
_LONGEST_PAUSE = 3.0
_LONGEST_GAP = 1.0
_RESTART_SHARE = 1.15  # of the accepted rate
_DOUBLING_SECONDS = 15.0


class SentCall(Struct):
    started: float
    expires: float
    estimate: float  # of its prompt's tokens
    tokens: float
    requests_before: int  # all that had been sent, with this one
    tokens_before: float
    is_logged: bool = True
    was_refused: bool = False


class Allowance(Struct):
    """What a provider's headers have said of its requests or its tokens."""

    limit: float
    remaining: float
    seconds_until_full: float
    time: float = 0.0
    spent: float = 0.0  # how much had been sent by then

    def ready_at(self, spent: float, cost: float) -> float:
        missing = spent - self.spent + min(cost, self.limit) - self.remaining
        return self.time + self.seconds_until_full * min(missing / max(self.limit - self.remaining, 1), 1)


class Pace:
    def __init__(self) -> None:
        self.rpm = math.inf
        self.tpm = math.inf
        self.answered_at = -math.inf
        self.refused_since = math.inf  # the first refusal after that answer
        self._log: deque[SentCall] = deque()
        self._logged_tokens = 0.0
        self._logged_refusals = 0
        self._requests_sent = 0
        self._tokens_sent = 0.0
        self._last_start = -math.inf
        self._extra_tokens: deque[float] = deque(maxlen=_REPLIES_REMEMBERED)
        self._requests_left: Allowance | None = None
        self._tokens_left: Allowance | None = None
        self._paused_at = self._paused_until = -math.inf
        self._pauses_in_a_row = 0
        self._gap = 0.0

    @property
    def counts_tokens(self) -> bool:
        return self.tpm < math.inf or self._tokens_left is not None

    def is_idle(self, now: float) -> bool:
        return now > max(self._last_start, self._paused_until) + 2 * MINUTE

    def allowed_at(self, now: float, estimate: float, longest_reply: float) -> float:
        """Return the time from which a call fits the limits of the config."""
        self._forget(now)
        requests = len(self._log) + 1 - self.rpm
        tokens = self._logged_tokens + self._reserve(estimate, longest_reply) - self.tpm if self.tpm < math.inf else 0
        time = now
        for call in self._log:
            if requests <= 0 and tokens <= 0:
                break
            requests -= 1
            tokens -= call.tokens
            time = max(time, call.expires)
        return time

    def welcome_at(self, now: float, estimate: float) -> float:
        """Return the time from which the provider is likely to accept a call, by what it has answered so far."""
        time = self._paused_until
        if self._gap:
            doublings = (max(now - time, 0) / _DOUBLING_SECONDS) ** 2  # slowly near the known rate, and then fast
            time = max(time, self._last_start + self._gap * 0.5**doublings)
        if self._requests_left:
            time = max(time, self._requests_left.ready_at(self._requests_sent, 1))
        if self._tokens_left:
            time = max(time, self._tokens_left.ready_at(self._tokens_sent, self._usual_tokens(estimate)))
        return min(time, max(self._paused_until, self._last_start + MINUTE))  # a header may be wrong

    def note_start(self, now: float, estimate: float, longest_reply: float) -> SentCall:
        tokens = self._reserve(estimate, longest_reply) if self.tpm < math.inf else 0
        self._requests_sent += 1
        self._tokens_sent += self._usual_tokens(estimate) if self._tokens_left else 0
        call = SentCall(now, now + _LATEST_ARRIVAL + MINUTE, estimate, tokens, self._requests_sent, self._tokens_sent)
        self._log.append(call)
        self._logged_tokens += tokens
        self._last_start = max(self._last_start, now)
        return call

    def note_answer(self, now: float, call: SentCall, tokens: int | None) -> None:
        self.answered_at = now
        self.refused_since = math.inf
        if call.started > self._paused_at:
            self._pauses_in_a_row = 0
        if tokens is not None and call.estimate:
            self._extra_tokens.append(max(tokens - call.estimate, 0))
        self._settle(now, call, call.tokens if tokens is None else tokens)

    def note_refusal(self, now: float, call: SentCall, wait: float | None) -> float:
        """Pause all calls after a 429, and return for how many seconds. `wait` is what the provider asked for."""
        self._settle(now, call, 0)
        call.was_refused = True
        self._logged_refusals += call.is_logged
        self.refused_since = min(self.refused_since, now)
        if call.started >= self._paused_at:  # the calls that were under way at a refusal tell nothing new
            self._paused_at = now
            self._pauses_in_a_row += 1
            if wait is None:
                wait = min(_FIRST_PAUSE * 1.5 ** min(self._pauses_in_a_row, 100), _LONGEST_PAUSE)
            self._forget(now)
            accepted = len(self._log) - self._logged_refusals
            seconds = min(now + wait - self._log[0].started, MINUTE) if self._log else MINUTE
            self._gap = min(seconds / accepted / _RESTART_SHARE, _LONGEST_GAP) if accepted else min(wait, 0.01)
        self._paused_until = max(self._paused_until, now + (wait or 0))
        return max(self._paused_until - now, 0)

    def note_allowances(self, call: SentCall, requests: Allowance | None, tokens: Allowance | None) -> None:
        """Take up what a reply's headers say. It was true when the call arrived, so later calls count against it."""
        if requests and call.started >= (self._requests_left.time if self._requests_left else -math.inf):
            requests.time, requests.spent = call.started, call.requests_before
            self._requests_left = requests
        if tokens and call.started >= (self._tokens_left.time if self._tokens_left else -math.inf):
            tokens.time, tokens.spent = call.started, call.tokens_before
            self._tokens_left = tokens

    def _reserve(self, estimate: float, longest_reply: float) -> float:
        """Guess generously at a call's tokens. No guess is over the limit, so that such a call can go alone."""
        seen = self._extra_tokens
        doubt = _FIRST_EXTRA_TOKENS / (len(seen) + 1)  # a few replies say little about the longest
        return min(math.ceil((estimate + max(seen, default=0)) * _ESTIMATE_MARGIN + (longest_reply or doubt)), self.tpm)

    def _usual_tokens(self, estimate: float) -> float:
        return estimate + sum(self._extra_tokens) / max(len(self._extra_tokens), 1)

    def _settle(self, now: float, call: SentCall, tokens: float) -> None:
        if call.is_logged:
            self._logged_tokens += tokens - call.tokens
        call.tokens = tokens
        call.expires = min(call.expires, now + MINUTE)

    def _forget(self, now: float) -> None:
        log = self._log
        most = _MOST_LOGGED if self.rpm == self.tpm == math.inf else math.inf
        while log and (log[0].expires <= now or len(log) > most):
            call = log.popleft()
            call.is_logged = False
            self._logged_tokens -= call.tokens
            self._logged_refusals -= call.was_refused
