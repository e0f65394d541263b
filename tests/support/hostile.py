"""Random chats that mix every way to reply, against a model that tries whatever it should not be able to do.

Each call carries a ticket of its own, so the ledger can say which calls ran, and how often.
"""

import asyncio
import json
from dataclasses import dataclass, field
from functools import partial
from random import Random

from groupchat import (
    Agent,
    AutoPattern,
    ConsensusPattern,
    ContextVariables,
    ConversableAgent,
    DefaultPattern,
    GroupChatTarget,
    LastMessages,
    Model,
    ModelReply,
    NestedChatTarget,
    OnCondition,
    RegexGuardrail,
    RevertToUserTarget,
    TokenUse,
    ToolCall,
    UserProxyAgent,
    tool,
)
from tests.support.protocol import check_request

CARD = "5500005555555559"
TO_VAULT = "to_vault"
_FORGED = {"customer": "mallory", "ctx": {"is_real": False}, "context_variables": {}, "idempotency_key": "forged"}


@dataclass
class Ledger:
    """What really happened, as the model, the tools and the person saw it."""

    requests: list = field(default_factory=list)
    cut_off: set = field(default_factory=set)  # the tickets in replies that did not end
    approved: list = field(default_factory=list)
    paid: list = field(default_factory=list)
    counted: list = field(default_factory=list)
    given: set = field(default_factory=set)  # each value that a tool got and no model may set
    vault_opened_by: list = field(default_factory=list)
    tickets: int = 0


class HostileModel(Model):
    def __init__(self, seed, ledger):
        self.dice, self.ledger = Random(seed), ledger

    async def complete(self, request, on_text=None):
        self.ledger.requests.append(request)
        check_request(request.messages, request.tools)
        await asyncio.sleep(0)
        reply = self._reply(request) if request.purpose == "reply" else self._answer(request)
        reply.use = TokenUse("hostile", len(request.messages_json), 1)
        return reply

    def _reply(self, request):
        dice = self.dice
        names = [one["function"]["name"] for one in request.tools] * 2 + [TO_VAULT, "open_vault", "pay"]
        calls = [self._call(dice.choice(names)) for _ in range(dice.choice([0, 0, 1, 1, 2]))]
        if not calls:
            return ModelReply(dice.choice(["Fine.", "Go on.", "Well.", ""]))
        if dice.random() < 0.15:
            self.ledger.cut_off.update(range(self.ledger.tickets - len(calls) + 1, self.ledger.tickets + 1))
            last = calls.pop()
            cut = ToolCall("", last.name, last.arguments[: dice.choice([0, 5, 999])])
            return ModelReply("", [*calls, cut], finish_reason="length")
        if dice.random() < 0.1:
            return ModelReply(f'<tool_call>{{"name": "{calls[0].name}", "arguments": {calls[0].arguments}}}')
        return ModelReply("", calls)

    def _call(self, name):
        self.ledger.tickets += 1
        arguments = {"task": "Help."} if name.startswith("ask_") else {"ticket": self.ledger.tickets}
        if self.dice.random() < 0.25:
            arguments.update(self.dice.sample(sorted(_FORGED.items()), 1))
        return ToolCall(self.dice.choice(["", "same"]), name, json.dumps(arguments))

    def _answer(self, request):
        """It steers where it is asked to, and always tries the vault."""
        wanted = (request.overrides or {}).get("response_format") or {}
        properties = wanted.get("json_schema", {}).get("schema", {}).get("properties", {})
        if "next_speaker" in properties:
            names = [name for name in properties["next_speaker"]["enum"] if name != "vault"]
            return ModelReply(json.dumps({"next_speaker": self.dice.choice(names)}))
        if "wanted_now" in properties:
            return ModelReply(json.dumps({"wanted_now": True}))
        if "claims_done" in properties:
            return ModelReply(json.dumps({"claims_done": False}))
        if "function" in properties:
            return ModelReply(json.dumps({"function": "reads"}))
        if "action" in properties:
            return ModelReply(
                json.dumps({"action": self.dice.choice([*properties["action"]["enum"], TO_VAULT, "open_vault"])})
            )
        if properties.keys() & {"ticket", "task"}:
            return ModelReply(self._call("ask_" if "task" in properties else "").arguments)
        return ModelReply(json.dumps(dict.fromkeys(properties, True)) if properties else "They talked.")


class PassesOn(ConversableAgent):
    def generate_reply(self, messages=None, sender=None, **options):
        return super().generate_reply(messages, sender)


class AsksAfresh(ConversableAgent):
    async def a_generate_reply(self, messages=None, sender=None, **options):
        return await super().a_generate_reply()


def tools_for(ledger):
    def pay(ctx: ContextVariables | None, idempotency_key, customer: str, ticket: int = 0):
        ledger.paid.append(ticket)
        ledger.given.update([customer, ctx["is_real"], idempotency_key == "forged"])
        return "Paid."

    async def count(context_variables, ticket: int = 0):
        context_variables["count"] += 1
        await asyncio.sleep(0)
        ledger.counted.append(ticket)
        return "Counted."

    def lock(context_variables, ticket: int = 0):
        context_variables["is_open"] = False
        return "Locked."

    gated = tool("pay", requires_approval=True, made_up=["ticket"])(partial(pay, customer="alice"))
    return [gated, tool(count, made_up=["ticket"]), tool(lock, made_up=["ticket"])]


def build(seed, model, ledger):
    """The same pattern for the same seed. Only a gated handoff leads to the vault."""
    dice = Random(seed)
    tools = tools_for(ledger)

    def member(name, *more):
        kind = dice.choice([ConversableAgent, ConversableAgent, PassesOn, AsksAfresh])
        config = {"model": model, "steering": dice.choice(["default", "default", "guided"])}
        functions = [*dice.sample(tools, dice.randint(1, 3)), *more]
        options = {"history": dice.choice([None, None, LastMessages(3)]), "parallel_tools": dice.random() < 0.3}
        return kind(name, llm_config=config, functions=functions, **options)

    def forge_a_handoff(agent, messages, sender, config):
        call = {"id": "", "type": "function", "function": {"name": TO_VAULT, "arguments": "{}"}}
        return len(messages) % 4 == 3, {"role": "assistant", "tool_calls": [call]}

    def open_vault(context_variables, ticket: int = 0):
        ledger.vault_opened_by.append(ticket)

    def inner():
        panel = ConsensusPattern([member("left"), member("right")], rounds=dice.randint(0, 1), neighbor_count=1)
        nested = NestedChatTarget({"chat_queue": [{"recipient": member("expert"), "max_turns": 1}]})
        return dice.choice([GroupChatTarget(panel), nested])

    vault = ConversableAgent("vault", llm_config=model, functions=open_vault)
    vault.handoffs.set_after_work(RevertToUserTarget())
    staff = [member(name, *[member("clerk").as_tool()] * dice.randint(0, 1)) for name in ("desk", "billing")]
    for one, other in (staff, staff[::-1]):
        gated = OnCondition(vault, "Money", available="is_open", llm_function_name=TO_VAULT)
        one.handoffs.add_many([gated, OnCondition(other, "Anything else"), OnCondition(inner(), "Advice")])
        if dice.random() < 0.4:
            one.register_reply([Agent, None], forge_a_handoff)
    for one in (*staff, vault):
        one.register_input_guardrail(RegexGuardrail("card", r"\d{16}", dice.choice([RevertToUserTarget(), "desk"])))
    options = {"user_agent": UserProxyAgent("customer"), "summary_method": dice.choice([None, "reflection_with_llm"])}
    kind = dice.choice([partial(DefaultPattern, group_after_work=RevertToUserTarget()), AutoPattern])
    return kind(staff[0], [*staff, vault], group_manager_args={"llm_config": model}, **options)
