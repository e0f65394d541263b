"""The loop's own cost. With PYTHON_WITH_AUTOGEN, a context handoff is also compared with AG2's.

python tests/benchmarks/engine.py [PYTHON_WITH_AUTOGEN]
"""

import asyncio
import gc
import logging
import os
import subprocess
import sys
from contextlib import redirect_stdout
from importlib import import_module
from itertools import pairwise

from measuring import WORDS, cpu_seconds, finish, model_config, report

HOPS = 100


def seconds_per_context_handoff(*modules, **options):
    """The difference between a line of agents that each pass the chat on, and the same line left at its first."""
    names = {key: getattr(module, key) for module in map(import_module, modules) for key in module.__all__}

    def run(goes):
        line = [names["ConversableAgent"](f"a{n}", llm_config=False, human_input_mode="NEVER") for n in range(HOPS + 1)]
        for agent, following in pairwise(line):
            condition = names["ExpressionContextCondition"](names["ContextExpression"]("${goes} and ${count} < 5"))
            target = names["AgentTarget"](following)
            agent.handoffs.add_context_condition(names["OnContextCondition"](target=target, condition=condition))
        context = names["ContextVariables"]({"goes": goes, "count": 1})
        pattern = names["DefaultPattern"](line[0], line, context_variables=context)
        assert names["initiate_group_chat"](pattern, "Hi", 3 * HOPS, **options)[2] is line[-1 if goes else 0]

    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        passed, stayed = cpu_seconds(lambda: run(True), lambda: run(False))
    return (passed - stayed) / HOPS


def main(autogen=None):
    from groupchat import ConversableAgent, Model, ModelReply, RoundRobinPattern, a_ask, a_initiate_group_chat

    ours = seconds_per_context_handoff("groupchat", silent=True)
    print(f"a context handoff: {ours * 1e6:.0f} us")
    if autogen:
        report("  against AG2", ours / float(subprocess.check_output([autogen, __file__, "--as-autogen"])), 0.1)

    def ring(size, config, calls):
        members = [ConversableAgent(f"a{n}", llm_config=config) for n in range(size)]
        pattern = RoundRobinPattern(members[0], members)
        return lambda: runner.run(a_initiate_group_chat(pattern, "Hi", calls + 1, silent=True))

    async def bare_litellm():
        import litellm

        messages = [{"role": "system", "content": "You are a helpful AI Assistant."}]
        for _ in range(40):
            messages.append({"role": "user", "content": "".join(WORDS)})
            await litellm.acompletion(messages=messages, **config)

    class Instant(Model):
        async def complete(self, request, on_text=None):
            return ModelReply("Hi")

    async def blocks_after(chats):
        for _ in range(chats):
            await a_ask(agent, "Hi")
        gc.collect()
        return sys.getallocatedblocks()

    with asyncio.Runner() as runner, model_config() as config:
        few, many = cpu_seconds(ring(5, config, 200), ring(50, config, 200), runs=9)
        report("CPU a call, 50 agents against 5", many / few, 1.5)
        agent = ConversableAgent("a", llm_config=Instant())
        report(
            "memory after 10,000 more chats", 1 / runner.run(blocks_after(100)) * runner.run(blocks_after(10_000)), 1.01
        )
        through, bare = cpu_seconds(
            ring(5, {**config, "transport": "litellm"}, 40), lambda: runner.run(bare_litellm()), runs=15
        )
        report("the LiteLLM path against bare LiteLLM", through / bare, 1.1)
    finish()


if __name__ == "__main__":
    if sys.argv[1:] == ["--as-autogen"]:
        logging.disable()
        print(
            seconds_per_context_handoff(
                "autogen", "autogen.agentchat", "autogen.agentchat.group", "autogen.agentchat.group.patterns"
            )
        )
    else:
        main(*sys.argv[1:])
