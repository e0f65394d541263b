"""The program that wrote the files in the numbered folders. Those files never change.

For a new format: python -m tests.formats.shop tests/formats/NUMBER
"""

import os
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from uuid import UUID

from pydantic import BaseModel

from compat.swarms import Agent
from groupchat import (
    ConversableAgent,
    DefaultPattern,
    LLMConfig,
    Memory,
    OnCondition,
    ask,
    evaluate,
    initiate_group_chat,
    open_store,
    tool,
)
from groupchat.stores.base import TABLES_VERSION
from groupchat.stores.sql import TABLES, UPGRADES
from groupchat.testing import ScriptedModel, call, handoff


class Customer(BaseModel):
    name: str


CONTEXT = {
    "customer": Customer(name="Zoë"),
    "since": datetime(2024, 5, 1, 9, 30, tzinfo=UTC),
    "due": Decimal("12.50"),
    "ids": (UUID(int=7), {1, 2}),
}


@tool(requires_approval=True)
def refund(amount: int, context_variables):
    context_variables["refunded"] = amount
    return "Paid"


def pattern(*replies):
    model = ScriptedModel(replies)
    desk, clerk = ConversableAgent("desk", llm_config=model), ConversableAgent("clerk", llm_config=model)
    billing = ConversableAgent("billing", llm_config=model, functions=[refund, clerk.as_tool("ask_clerk")])
    desk.handoffs.add(OnCondition(billing, "Refunds"))
    return DefaultPattern(desk, [desk, billing])


def cached(*replies):
    return ConversableAgent(
        "a", "Be brief.", llm_config=LLMConfig(ScriptedModel(replies), cache_seed=1, cache_path_root="cache")
    )


def write():
    shop = pattern(handoff("billing"), call("ask_clerk", task="Is it paid?"), "Yes", call("refund", amount=250))
    options = {"context_variables": dict(CONTEXT), "human": "pause", "store": "chats.db", "chat_id": "refund"}
    Path("state.json").write_text(initiate_group_chat(shop, "Refund me", **options)[0].state.model_dump_json(indent=1))
    open_store("chats.db").close()
    version = f"CREATE TABLE groupchat_format AS SELECT {TABLES_VERSION} AS version"
    statements = [version, *TABLES, *(statement for step in UPGRADES.values() for statement in step)]
    Path("postgres.sql").write_text("".join(f"{statement};\n" for statement in statements))
    evaluate(pattern(handoff("billing")), [{"conversation": "Refund me", "agent": "billing"}]).save("report.json")
    ask(ConversableAgent("a", llm_config=ScriptedModel(["Noted."]), memory=Memory(".")), "My bike is red.")
    ask(cached("From the cache"), "Hi")
    (old := Agent(llm=lambda task: "Hello")).run("Hi")
    old.save("swarms_agent.json")


if __name__ == "__main__":
    from tests.formats import shop  # so that Customer is stored under a name that the tests have

    os.makedirs(sys.argv[1])
    os.chdir(sys.argv[1])
    shop.write()
