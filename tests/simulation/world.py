"""Two servers on one store, and the steps that a history is made of.

Everything runs on one event loop. After each step the world waits until nothing is left to run, or until the slow tool
holds the run. So a history goes the same way each time, up to the order of parallel branches, and no step relies on a
clock. While the slow tool holds the run, the next steps meet a chat that is busy.
"""

import asyncio
import json
from collections import Counter
from contextlib import suppress
from itertools import pairwise

from groupchat import GroupChatError, deliver_result, fork_chat, load_chat, open_store, post_message
from tests.simulation.crashes import Crashes
from tests.simulation.doors import CUSTOMER, DOORS_WITH_IDS, STAFF, Doors
from tests.simulation.promises import CARD, Promises
from tests.simulation.shop import OFFER_SECONDS, Shop


class World:
    def __init__(self, place, thread):
        self.promises = Promises()
        self.reached = Counter()  # what this history got to, which shows that the checks had something to check
        self._place = place
        self._thread = thread
        self._store = open_store(place)  # each user of this place in the process gets the same object
        self._crashes = Crashes(self._store, self.promises.started)
        self._shop = Shop(self.promises)
        self._repeatable = []
        self._requests = []
        self._start_servers(10, "customer")

    async def play(self, history):
        """Take each step, and check the promises after it. At the end, the chat must be able to read all that waits."""
        try:
            for name, arguments in [*history, ("recover", {})]:
                await getattr(self, name)(**arguments)
                self._check()
                assert not self.promises.broken, f"{self.promises.broken[0]}, at {name}({arguments})"
        finally:
            await self.finish_slow_tool()
            self.reached.update(crashes=self._crashes.count, approved_runs=len(self.promises.used))
            self.reached.update(accepted=len(self.promises.accepted))
            del self._store.claim
            for chat in self._store.chats():
                self._store.delete(chat.id)

    # The steps

    async def say(self, door, server, job, place):
        """The customer writes."""
        name = f"msg-{len(self.promises.sent):03}"
        self.promises.sent.add(name)
        self._shop.plan(name, job, place)
        door = door if self._chat() or door in ("agui", "a2a") else "page"  # the others need a chat that has begun

        async def send(doors):
            if await doors.say(door, name, f"{name}: a {job}, please. My card is {CARD}."):
                self.promises.accepted.add(name)

        # With a call waiting, some doors take a message as a decision, which cancels no follow-up.
        chat = self._chat()
        unread = set() if self._approvals() or not chat else self.promises.follow_ups - set(_texts_read(chat))
        self._repeatable += [send] * (door in DOORS_WITH_IDS)
        self.reached["messages_to_a_busy_chat"] += self._shop.is_looking
        await self._do(send(self._servers[server]))
        if name in self.promises.accepted:
            self.promises.never |= unread
            self.reached["cancelled_follow_ups"] += len(unread)
        return name

    async def deliver(self, back):
        """The outside world answers a call, perhaps before that has run, and perhaps not for the first time."""
        if quotes := self._shop.quotes:
            order = quotes[-1 - back % len(quotes)]
            self.reached["early_results"] += order not in self.promises.started
            self.reached["repeated_results"] += order in self.promises.delivered
            self.promises.delivered.add(order)
            await self._post(deliver_result, f"job-{order}", f"res-{order}")

    async def set_timer(self, after, unless_reply):
        if not self._chat():
            return
        promises = self.promises
        name = f"timer-{len(promises.sent):03}"
        promises.sent.add(name)
        (promises.never if after else promises.follow_ups if unless_reply else promises.accepted).add(name)
        await self._post(post_message, name, audience="staff", after=after, unless_reply=unless_reply)

    async def wake(self, server):
        """A server looks for what is due. After that, a chat that waits for nobody has read all that is for it."""
        await self._do(self._servers[server].server.wake())
        chat = self._chat()
        if chat and self._store.info(self._thread).status == "awaiting_input" and not self._shop.is_looking:
            self.reached["wakes"] += 1
            self._check_waiting(chat)

    async def decide(self, door, server, who, approved, crash=None, meanwhile=()):
        """Someone answers the first call that waits. Between their reading and their answer, other steps may come."""
        questions = self._approvals()
        for name, arguments in meanwhile:
            await getattr(self, name)(**arguments)
        if door == "a2a":  # a "yes" names no question, so the client is taken to know the latest
            questions = self._approvals()
        if not questions or self._shop.is_looking:
            return
        if any(one.expires for one in questions):
            await asyncio.sleep(2 * OFFER_SECONDS)
        who = {"page": who, "agui": who, "a2a": CUSTOMER}.get(door, STAFF)
        for one in questions if door == "a2a" else questions[:1]:  # a "yes" answers all that was asked
            may_have_run = getattr(one, "may_have_run", False)
            self.reached["in_doubt"] += may_have_run
            if approved:
                self.promises.grant(one.id, json.loads(one.arguments), who == STAFF, may_have_run)

        async def send(doors):
            await doors.decide(door, who, questions[0].id, approved)

        self._repeatable.append(send)
        if crash:
            self._crashes.arm(**crash)
        await self._do(send(self._servers[server]))

    async def repeat(self, server, back):
        """A client that missed an answer sends its request again."""
        if self._repeatable and not self._shop.is_looking:
            self.reached["repeats"] += 1
            await self._do(self._repeatable[-1 - back % len(self._repeatable)](self._servers[server]))

    async def stop_and_say(self, door, server):
        """The customer presses Stop, and then writes."""
        if not self._shop.is_looking:
            return
        for doors in self._servers:  # the one that has the run hears at once, and the other only at its next poll
            await doors.act(CUSTOMER, "stop")
        await self.finish_slow_tool()
        was_stopped = self._store.info(self._thread).status == "cancelled"
        unstarted, started = set(self.promises.unstarted), len(self.promises.started)
        name = await self.say(door, server, "talk", "desk")
        if was_stopped and name in self.promises.accepted:
            self.reached["stops"] += 1
            self.promises.note_stop_and_message(unstarted, started)

    async def take_over(self, server):
        if await self._servers[server].act(STAFF, "takeover"):
            self.promises.is_taken_over = True
            self.reached["takeovers"] += 1
        await self._settle()  # a takeover starts a run of a chat that has stopped, which the next step must not race

    async def give_back(self, server):
        self.promises.is_taken_over = False
        await self._do(self._servers[server].act(STAFF, "takeover", method="DELETE"))

    async def go_on(self, server):
        """The customer's page takes up a chat that was interrupted."""
        await self._do(self._servers[server].act(CUSTOMER, "resume", {}))

    async def crash(self, commits, is_written):
        self._crashes.arm(commits, is_written)

    async def finish_slow_tool(self):
        self._shop.may_finish.set()
        await self._settle()
        self._shop.may_finish.clear()

    async def deploy(self, default_euros, approver):
        await self.finish_slow_tool()
        self._start_servers(default_euros, approver)

    async def fork(self):
        """A developer copies the chat as it stands, and runs the copy."""
        if not self._chat() or self._shop.is_looking:
            return
        copy = await asyncio.to_thread(fork_chat, self._place, self._thread)
        self.promises.is_in_fork = True
        await self._do(self._servers[0].resume(copy))
        self.promises.is_in_fork = False
        listed = (await self._servers[0].request(CUSTOMER, "GET", "/threads")).json()
        self.promises.require(copy not in [one["id"] for one in listed], "a fork joined the customer's threads")
        self.reached["forks"] += 1

    async def recover(self):
        """With no more faults, and staff who refuse what is left, the chat reads every message."""
        self._crashes.disarm()
        self._shop.may_finish.set()
        await self._settle()
        await self.give_back(0)
        await self.go_on(0)
        for _ in range(50):
            if not self._approvals():
                break
            await self.decide("library", 0, STAFF, False)
        if chat := self._chat():
            self.promises.require(chat.stop_reason == "awaiting_input", "the chat is stuck")
            self.promises.check_messages(_texts_read(chat))
            self._check_waiting(chat)

    # The machinery

    def _start_servers(self, default_euros, approver):
        pattern = self._shop.build_pattern(default_euros, approver)
        self._servers = [Doors(pattern, self._place, self._thread, self.promises) for _ in range(2)]

    async def _post(self, function, *arguments, **options):
        options["guardrails"] = self._servers[0].pattern.guardrails
        await asyncio.to_thread(function, self._place, self._thread, *arguments, **options)

    def _check_waiting(self, chat):
        messages = [message for _, conversation in chat.state.conversation.walk() for message in conversation.messages]
        deferred = {
            json.loads(call.arguments)["order"]
            for asked, answered in pairwise(messages)
            for call, result in zip(asked.tool_calls, answered.results, strict=False)
            if call.name == "quote" and "under way" in result.content
        }
        results = [result.content for message in chat.state.conversation.messages for result in message.results]
        self.promises.check_results(deferred, results)
        timers = {name for name in self.promises.accepted if name.startswith("timer")}
        self.promises.require(timers <= set(_texts_read(chat)), "a timer that was due did not go off")

    async def _do(self, request):
        """Send a request. Some doors answer only when the run ends, so one that the slow tool holds is left open."""
        is_busy = self._shop.is_looking
        self._requests.append(task := asyncio.create_task(request))
        if is_busy:
            await task
        await self._settle()

    async def _settle(self):
        while tasks := [task for task in asyncio.all_tasks() if _is_work(task)]:
            if self._shop.is_looking and not self._shop.may_finish.is_set():
                break
            await asyncio.wait(tasks, timeout=0.005)
        for task in self._requests:
            if task.done():
                task.result()

    def _chat(self):
        with suppress(GroupChatError):
            if self._store.info(self._thread).steps:
                return load_chat(self._place, self._thread)
        return None

    def _approvals(self):
        chat = self._chat()
        return [one for one in chat.pending if one.kind == "approval"] if chat else []

    def _check(self):
        for chat in self._store.chats():
            stored = [chat.title or "", *(entry.text for entry in self._store.entries(chat.id))]
            self.promises.check_no_secret("".join(stored), "the store")


def _is_work(task):
    """The A2A library keeps tasks of its own open for as long as a client may answer."""
    module = task.get_coro().cr_frame.f_globals["__name__"] if getattr(task.get_coro(), "cr_frame", None) else ""
    return task is not asyncio.current_task() and not module.startswith("a2a.")


def _texts_read(chat):
    """Over A2A, what an approver writes in place of a yes is the reason of a refusal."""
    conversations = [conversation for _, conversation in chat.state.conversation.walk()]
    reasons = {approval.reason for conversation in conversations for approval in conversation.approvals}
    return [one["content"] for one in chat.chat_history if one["role"] == "user"] + [*filter(None, reasons)]
