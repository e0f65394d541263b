"""The chat that the workers run. Every model call and tool run leaves a line in a log."""

import asyncio
import os
import time

from groupchat import ConversableAgent, DefaultPattern, Model, ModelError, ModelReply, ToolCall, current_chat, tool

PAYMENTS = 4


def note(effect):
    with open(os.environ["EFFECTS"], "a") as log:
        print(current_chat().context_variables["name"], effect, os.getpid(), time.time(), file=log)


class Slow(Model):
    async def complete(self, request, on_text=None):
        if request.messages[-1]["content"] == "Fail":
            raise ModelError("down")
        done = sum(message["role"] == "tool" for message in request.messages)
        note(f"model{done}")
        await asyncio.sleep(current_chat().context_variables["delay"])
        return (
            ModelReply("Done")
            if done == PAYMENTS
            else ModelReply(tool_calls=[ToolCall("", "pay", f'{{"number": {done}}}')])
        )


@tool(requires_approval=lambda number: number == PAYMENTS - 1)
def pay(number: int, context_variables):
    note(f"tool{number}")
    context_variables["paid"].append(number)


@tool(requires_approval=True)
def wire():
    """Runs until the test lets it end."""
    note("wire")
    while not os.path.exists(os.environ["EFFECTS"] + ".go"):
        time.sleep(0.05)


class Wiring(Model):
    async def complete(self, request, on_text=None):
        is_done = request.messages[-1]["role"] == "tool"
        return ModelReply("Done") if is_done else ModelReply(tool_calls=[ToolCall("", "wire")])


banker = ConversableAgent("banker", llm_config=Wiring(), functions=wire)
wiring = DefaultPattern(banker, [banker])


class Writer(Model):
    """Calls a tool when it is asked who it serves. Otherwise it writes word by word, and without end if told to."""

    async def complete(self, request, on_text=None):
        asked = request.messages[-1]["content"]
        if asked == "Who am I?":
            return ModelReply(tool_calls=[ToolCall("", "account")])
        for word in ("About ", asked):
            await on_text(word)
            await asyncio.sleep(600 if asked == "Hang" else 0.4)
        return ModelReply(f"About {asked}")


@tool(requires_approval=True)
def account(deps):
    return deps


def deps_for(owner):
    return f"{owner}'s account"


writer = ConversableAgent("writer", llm_config=Writer(), functions=account)
writing = DefaultPattern(writer, [writer])
agent = ConversableAgent("desk", llm_config=Slow(), functions=pay)
pattern = DefaultPattern(agent, [agent], context_variables={"paid": [], "delay": 0, "name": "nameless"})
