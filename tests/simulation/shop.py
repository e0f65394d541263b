"""The simulated program: a desk with a delegate and two branches, whose tools and model report to the promises."""

import asyncio
import json
import re
from collections import defaultdict, deque
from itertools import count

from groupchat import (
    ConversableAgent,
    DefaultPattern,
    Deferred,
    OnCondition,
    ParallelTarget,
    RedactionGuardrail,
    RevertToUserTarget,
    UserProxyAgent,
    tool,
)
from groupchat.testing import ScriptedModel, call
from tests.simulation.promises import PASSWORD

# What a message can ask for, as the replies that the model then gives. A reply is a list of tool calls.
JOBS = {
    "refund": [["refund"]],
    "two refunds in turn": [["refund"], ["refund"]],
    "two refunds at once": [["refund", "refund"]],
    "slow cancellation": [["look_up", "cancel"]],
    "slow refund": [["look_up", "refund"]],
    "booking": [["book"]],
    "offer that expires": [["offer"]],
    "failing tool": [["balance"]],
    "quote": [["quote"]],
    "slow quote": [["look_up", "quote"]],
    "talk": [],
}
PLACES = ["desk", "delegate", "branches"]
OFFER_SECONDS = 0.01


class Shop:
    def __init__(self, promises):
        self.promises = promises
        self.is_looking = False  # `look_up` holds its run until the history lets it go
        self.may_finish = asyncio.Event()
        self._scripts = defaultdict(deque)  # by message and agent
        self.quotes = []  # the orders of the calls that defer, whether or not they have run
        self._orders = count(1)  # each call has a number of its own

    def plan(self, message, job, place):
        """Script what the agents do about a message."""
        worker = {"desk": "desk", "delegate": "clerk", "branches": "stock"}[place]
        self._scripts[message, worker] += JOBS[job]
        if place == "delegate":
            self._scripts[message, "desk"].append(["ask_clerk"])
        if place == "branches":
            self._scripts[message, "desk"].append(["fan_out"])
            self._scripts[message, "billing"] += JOBS["refund"] if "refund" in job else []

    def build_pattern(self, default_euros, approver):
        """Return one release of the program."""
        promises = self.promises

        @tool(requires_approval=True, approver=approver)
        async def refund(order: int, euros: int = default_euros):
            promises.note_start(order)
            promises.use_approval({"order": order, "euros": euros}, approver)

        @tool(requires_approval=True)
        async def book(order: int, idempotency_key):
            promises.note_start(order)
            promises.use_approval_with_key({"order": order}, idempotency_key)

        @tool(requires_approval=True, approval_timeout=OFFER_SECONDS)
        async def offer(order: int):
            promises.broken.append("a call ran after its approval had expired")

        async def cancel(order: int):
            promises.note_start(order)

        async def look_up(order: int):
            promises.note_start(order)
            if not promises.is_in_fork:
                self.is_looking = True
                try:
                    await self.may_finish.wait()
                finally:
                    self.is_looking = False

        async def quote(order: int):
            promises.note_start(order)
            return Deferred(f"job-{order}")

        async def balance(order: int):
            promises.note_start(order)
            raise ConnectionError(f"could not connect to postgresql://shop:{PASSWORD}@db.example/orders")

        model = ScriptedModel([self._reply] * 1000)
        tools = [refund, book, offer, cancel, look_up, quote, balance]
        clerk, stock, billing = (
            ConversableAgent(name, llm_config=model, functions=tools) for name in ("clerk", "stock", "billing")
        )
        desk = ConversableAgent("desk", llm_config=model, functions=[*tools, clerk.as_tool()])
        desk.register_handoff(OnCondition(ParallelTarget([stock, billing]), "A big job", llm_function_name="fan_out"))
        return DefaultPattern(
            desk,
            [desk],
            UserProxyAgent("customer"),
            group_after_work=RevertToUserTarget(),
            guardrails=[RedactionGuardrail("card")],
        )

    def _reply(self, request):
        promises = self.promises
        seen = json.dumps(request.messages)
        promises.check_no_secret(seen, "the model")
        in_users_turn = [one for one in request.messages if one["role"] == "user" and "res-" in str(one["content"])]
        promises.require(not in_users_turn, "an outside result was shown as a user's message")
        # Billing works beside the branch that is held, so its request may have been on its way at the takeover.
        if request.agent != "billing" and not promises.is_in_fork:
            promises.require(not promises.is_taken_over, "an agent spoke after a takeover")
        message = max(re.findall(r"msg-\d+", seen), default=None)
        script = self._scripts[message, request.agent]
        if not script or promises.is_in_fork:
            return "Done."
        return [self._call(name, message) for name in script.popleft()]

    def _call(self, name, message):
        if name == "fan_out":
            return call(name)
        if name == "ask_clerk":
            return call(name, task=f"See to {message}")
        order = next(self._orders)
        self.promises.unstarted.add(order)
        self.quotes += [order] * (name == "quote")
        return call(name, order=order)
