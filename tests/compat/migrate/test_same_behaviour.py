"""An old program prints the same, and asks its model the same, before and after it is migrated."""

from textwrap import dedent

import pytest
from click.testing import CliRunner

from groupchat.cli.main import main
from tests.support.chats import python
from tests.support.model_server import calls

HEAD = """\
import asyncio
import json
from typing import Optional

import autogen
from autogen import *

config = {"model": "gpt-4o-mini"}
a = ConversableAgent("a", llm_config=config)
b = ConversableAgent("b", llm_config=config)
c = ConversableAgent("c", llm_config=config)
"""
NATIVE = {
    "after-work functions": """
        def choose(last, messages, chat):
            last.set_context("turns", last.get_context("turns", 0) + 1)
            return "b" if len(messages) < 3 else AfterWorkOption.TERMINATE

        def then(last, messages, chat) -> AfterWorkOption:
            return c if last is b else AfterWorkOption.STAY

        register_hand_off(a, AfterWork(choose))
        register_hand_off(agent=b, hand_to=[AfterWork(agent=then)])
        result, context, last = initiate_swarm_chat(a, "Hi", [a, b, c], after_work=AfterWork("TERMINATE"))
        print(json.dumps(context), last.name, last.get_context("turns"))
    """,
    "conditional targets": """
        def route(context_variables: Optional[dict] = None):
            context_variables["seen"] = json.dumps(context_variables)
            return SwarmResult(values="Done", agent=b if context_variables["vip"] else AfterWorkOption.TERMINATE)

        a.register_for_llm(description="Route")(route)
        a.register_for_execution()(route)
        vip = True
        register_hand_off(b, [OnCondition(c if vip else a, "Onward"), AfterWork(a if vip else c)])
        ending = AfterWorkOption.TERMINATE if vip else AfterWorkOption.STAY
        outcome = initiate_swarm_chat(a, "Hi", [a, b, c], context_variables={"vip": vip}, after_work=ending)
        print(json.dumps(outcome[1]), outcome[2].name)
    """,
    "lists built up": """
        rules = [OnCondition(b, "First", available="open")]
        rules.append(ON_CONDITION(agent=c, condition="Second"))
        rules.extend(OnContextCondition(one, "never") for one in (b, c))
        register_hand_off(a, rules)
        register_hand_off(b, [OnCondition(one, "Any") for one in [c]] + [OnCondition(a, "Back")])
        state: dict = {"open": False, "never": False}
        print(initiate_swarm_chat(a, "Hi", [a, b, c], context_variables=state)[2].name, state, f"{state}")
    """,
    "a nested chat": """
        inner = {"chat_queue": [{"recipient": c, "message": "Look it up", "max_turns": 1}]}
        register_hand_off(a, [OnCondition(inner, "Ask inside"), OnCondition(b, "Leave")])
        result, _, _ = initiate_swarm_chat(a, "Hi", [a, b], max_rounds=8)
        print(result.summary)
    """,
    "stars from the group chat's modules": """
        from autogen.agentchat import *
        from autogen.agentchat.group import *
        from autogen.agentchat.group.guardrails import *
        from autogen.agentchat.group.patterns import *
        from autogen.events.agent_events import *
        from autogen.tools import *

        @tool(description="Look")
        def look():
            return ReplyResult(message="Seen", target=AgentTarget(b))

        look.register_tool(a)
        b.handoffs.add(OnCondition(target=AgentTarget(c), condition=StringLLMCondition("Always")))
        c.register_input_guardrail(RegexGuardrail("never", "xyz", TerminateTarget()))
        run = run_group_chat(RoundRobinPattern(a, [a, b, c]), "Hi", max_rounds=8)
        print([event.content.speaker for event in run.events if isinstance(event, GroupChatRunChatEvent)])
    """,
    "a manager": """
        register_hand_off(a, AfterWork(AfterWorkOption.SWARM_MANAGER, next_agent_selection_msg="Pick: {agentlist}"))
        arguments = {"llm_config": config, "human_input_mode": "NEVER"}
        print(initiate_swarm_chat(a, "Hi", [a, b, c], swarm_manager_args=arguments, max_rounds=3)[2].name)
    """,
    "an async start": """
        async def go():
            _, context, _ = await a_initiate_swarm_chat(a, "Hi", [a], context_variables=dict(n=1))
            return context

        print(json.dumps(asyncio.run(go())))
        print(asyncio.run(a_initiate_swarm_chat(b, "Hi", [b], after_work=AfterWorkOption.REVERT_TO_USER))[2].name)
    """,
    "hooks on swarm agents": """
        def count(agent, messages):
            agent.update_context({"n": len(messages), "gone": 1})
            agent.pop_context("gone")
            agent.pop_context("never there")
            agent._context_variables["more"] = json.dumps(agent._context_variables)
            return f"You saw {agent.get_context('n')}"

        def note(context_variables: dict) -> "SwarmResult":
            return autogen.SwarmResult(values=sorted(context_variables)[0], context_variables={"noted": True})

        d = SwarmAgent(
            "d",
            llm_config=config,
            functions=[note],
            update_agent_state_before_reply=[UPDATE_SYSTEM_MESSAGE(count)],
        )
        print(initiate_swarm_chat(d, "Hi", [d], context_variables={})[1])
    """,
}
KEPT = {
    "an option that is inspected": """
        ending = AfterWorkOption.TERMINATE
        print(ending.value, initiate_swarm_chat(a, "Hi", [a], after_work=ending)[2].name)
    """,
    "a subclass": """
        class Desk(SwarmAgent):
            def __init__(self, name):
                super().__init__(name, llm_config=config)
                self.register_hand_off(AFTER_WORK(b))

            def count(self):
                return self.get_context("n")

        desk = Desk("desk")
        initiate_swarm_chat(desk, "Hi", [desk, b], context_variables={"n": 2})
        print(desk.count(), desk.human_input_mode)
        b.print_usage_summary("total")
    """,
    "a config that is edited, and code that would run": """
        d = ConversableAgent("d", llm_config=config, code_execution_config={"use_docker": False})
        d.llm_config["temperature"] = 0.5
        print(initiate_swarm_chat(d, "Hi", [d])[0].summary)
    """,
    "rules and results that come from elsewhere": """
        def wire(agent, *rules):
            register_hand_off(agent, [*rules])

        def start(ending):
            return initiate_swarm_chat(a, "Hi", [a, b], context_variables={"n": 1}, after_work=ending)

        wire(a, AfterWork(b))
        print(json.dumps(start(AfterWork(AfterWorkOption.TERMINATE))[1]))
    """,
}


@pytest.mark.parametrize("name", NATIVE | KEPT)
@pytest.mark.slow
def test_a_program(name, server, tmp_path):
    def run(*command):
        called = set()

        def respond(body):
            unused = [one["function"]["name"] for one in body.get("tools", ()) if one["function"]["name"] not in called]
            called.update(unused[:1])
            return calls(unused[0]) if unused else "c"

        server.respond, server.requests = respond, []
        output = python(*command, cwd=tmp_path, env=server.environment()).stdout
        return output, [[(one["role"], one.get("content")) for one in body["messages"]] for body in server.requests]

    path = tmp_path / "program.py"
    path.write_text(HEAD + dedent((NATIVE | KEPT)[name]))
    before = run("-m", "compat", path)
    report = CliRunner().invoke(main, ["migrate", "--write", str(path)]).output
    assert run(path) == before
    assert before[1] and "Error" not in before[0]
    assert ("compat" in path.read_text(), "on compat" in report) == (name in KEPT,) * 2, report + path.read_text()
    assert CliRunner().invoke(main, ["migrate", "--check", str(path)]).exit_code == 0
