"""A provider's quota, over all of a process's chats. Most of these run on a clock that skips every wait."""

import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from groupchat import (
    AutoPattern,
    ConversableAgent,
    DefinitionError,
    LLMConfig,
    Model,
    ModelError,
    ModelReply,
    TokenUse,
    a_ask,
    a_initiate_group_chat,
    ask,
)
from tests.support.model_server import Raw, failure
from tests.support.quotas import Bucket, FixedWindow, SlidingWindow, run_skipping_waits


class Provider(Model):
    """Answers in two seconds what its quota accepts, and notes when each call came and how many tokens it took."""

    def __init__(self, quota=None, tokens=lambda number: 100, reply="Done"):
        self.quota, self.tokens, self.reply = quota, tokens, reply
        self.calls, self.refusals = [], 0

    async def complete(self, request, on_text=None):
        now = asyncio.get_running_loop().time()
        if self.quota and self.quota.take(now):
            self.refusals += 1
            self.calls.append((now, 0))
            await asyncio.sleep(0.05)
            raise ModelError("Slow down", status=429)
        self.calls.append((now, tokens := self.tokens(len(self.calls))))
        await asyncio.sleep(2)
        return ModelReply(self.reply, use=TokenUse("provider", 20, tokens - 20))

    def busiest_minute(self, weigh=lambda tokens: 1):
        return max(sum(weigh(n) for at, n in self.calls if start <= at < start + 60) for start, _ in self.calls)

    @property
    def minutes(self):
        return (self.calls[-1][0] - self.calls[0][0]) / 60


def agent_on(model, name="desk", **settings):
    return ConversableAgent(name, llm_config=LLMConfig(model, **settings))


async def ask_many(agent, count):
    return await asyncio.gather(*(a_ask(agent, "Hi") for _ in range(count)))


def test_no_minute_has_more_requests_than_rpm():
    run_skipping_waits(ask_many(agent_on(provider := Provider(), rpm=20), 100))
    assert (provider.busiest_minute(), provider.minutes) == (20, pytest.approx(4, rel=0.05))


def test_no_minute_has_more_tokens_than_tpm():
    provider = Provider(tokens=lambda number: 300 + number * 37 % 400)
    run_skipping_waits(ask_many(agent_on(provider, tpm=20_000), 200))
    assert 0.85 * 20_000 < provider.busiest_minute(lambda tokens: tokens) <= 20_000


def test_a_limit_holds_for_other_configs_of_the_model():
    provider = Provider(reply="first")
    first, second = agent_on(provider, "first", rpm=10), agent_on(provider, "second")
    crew = AutoPattern(first, [first, second], group_manager_args={"llm_config": LLMConfig(provider)})

    async def chats():
        return await asyncio.gather(*(a_initiate_group_chat(crew, "Hi", 3, silent=True) for _ in range(10)))

    run_skipping_waits(chats())
    assert (len(provider.calls), provider.busiest_minute()) == (30, 10)


def test_retries_count_towards_rpm():
    provider = Provider(SlidingWindow(5))
    run_skipping_waits(ask_many(agent_on(provider, rpm=8, max_retries=1), 20))
    assert provider.refusals and provider.busiest_minute() == 8


@pytest.mark.parametrize("kind", [Bucket, SlidingWindow, FixedWindow])
def test_refusals_alone_slow_a_batch_to_the_quota_with_no_failure(kind):
    provider = Provider(kind(40))
    results = run_skipping_waits(ask_many(agent_on(provider, max_retries=1), 200))
    assert {result.summary for result in results} == {"Done"}
    assert provider.minutes < 4 / 0.85  # the first 40 go at once


def test_a_model_that_refuses_everything_fails_in_the_end():
    provider = Provider(FixedWindow(0))
    with pytest.raises(ModelError, match="Slow down"):
        run_skipping_waits(ask_many(agent_on(provider, max_retries=1), 5))
    assert 1.5 <= provider.minutes < 2


def test_a_full_quota_falls_back_on_the_next_model(server):
    server.respond = lambda body: failure(429, retry_after="30") if body["model"] == "first" else "Hello"
    config = LLMConfig(server.config(model="first", max_retries=0), server.config(model="second"))
    results = asyncio.run(ask_many(ConversableAgent("desk", llm_config=config), 3))
    assert [result.summary for result in results] == ["Hello"] * 3


def test_a_cancelled_call_leaves_the_queue():
    agent = agent_on(provider := Provider(), rpm=1)

    async def chats():
        _, cancelled, last = (asyncio.create_task(a_ask(agent, "Hi")) for _ in range(3))
        await asyncio.sleep(10)
        cancelled.cancel()
        await last

    run_skipping_waits(chats())
    assert provider.minutes == pytest.approx(1, rel=0.05)


def test_a_prompt_that_can_never_fit_is_refused():
    with pytest.raises(ModelError, match="over its 'tpm' of 100"):
        ask(agent_on(Provider(), tpm=100), "word " * 1000)


@pytest.mark.parametrize("value", [0, -1, "many", 1.5])
def test_a_limit_is_a_whole_number(value):
    with pytest.raises(DefinitionError, match="'rpm' must be a whole number"):
        LLMConfig({"model": "gpt-4o-mini", "rpm": value})


def test_limits_are_not_sent_to_the_provider(server):
    server.script("Hello")
    ask(ConversableAgent("desk", llm_config=server.config(rpm=10, tpm=10_000)), "Hi")
    assert {"rpm", "tpm"}.isdisjoint(server.requests[0])


def test_a_request_that_is_too_large_for_the_quota_is_not_waited_for(server):
    server.script(failure(429, "Request too large for gpt-4o-mini on tokens per min (TPM): Limit 30000"))
    with pytest.raises(ModelError, match="Request too large"):
        ask(ConversableAgent("desk", llm_config=server.config()), "Hi")
    assert len(server.requests) == 1


def test_chats_on_several_threads_wait_without_retries(server):
    quota, lock = FixedWindow(8, seconds=0.2), threading.Lock()

    def respond(body):
        with lock:
            wait = quota.take(time.monotonic())
        return failure(429, retry_after_ms=str(wait * 1000)) if wait else "Hello"

    server.respond = respond
    agent = ConversableAgent("desk", llm_config=server.config(max_retries=0))

    async def chats():
        return await asyncio.gather(ask_many(agent, 10), asyncio.to_thread(asyncio.run, ask_many(agent, 10)))

    assert [result.summary for results in asyncio.run(chats()) for result in results] == ["Hello"] * 20
    assert len(server.requests) > 20


def spent(style):
    fields = {"limit": 1, "remaining": 0, "reset": "1m0s"}
    if style == "openai":
        return {f"x-ratelimit-{name}-requests": value for name, value in fields.items()}
    fields["reset"] = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    return {f"anthropic-ratelimit-requests-{name}": value for name, value in fields.items()}


def answer_with(headers):
    return Raw(200, {"choices": [{"message": {"role": "assistant", "content": "Hello"}}]}, headers)


@pytest.mark.parametrize("style", ["openai", "anthropic"])
async def test_headers_hold_a_call_back_before_it_is_refused(server, style):
    server.script(answer_with(spent(style)), "Too soon")
    agent = ConversableAgent("desk", llm_config=server.config(api_key=f"made-up-{style}"))
    await a_ask(agent, "Hi")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(a_ask(agent, "Hi"), 0.2)
    assert len(server.requests) == 1


@pytest.mark.parametrize("limit, remaining", [("-1", "-1"), ("nan", "0"), ("0", "0"), ("many", "none")])
def test_headers_that_make_no_sense_are_ignored(server, limit, remaining):
    server.script(answer_with({"x-ratelimit-limit-tokens": limit, "x-ratelimit-remaining-tokens": remaining}), "Again")
    agent = ConversableAgent("desk", llm_config=server.config())
    assert [ask(agent, "Hi").summary for _ in range(2)] == ["Hello", "Again"]
