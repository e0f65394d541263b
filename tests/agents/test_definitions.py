"""A mistake in a definition raises before the first model call, and names the agent and the fix."""

import pytest

from groupchat import (
    AssistantAgent,
    AutoPattern,
    ConversableAgent,
    DefaultPattern,
    DefinitionError,
    OnCondition,
    RevertToUserTarget,
    TerminateTarget,
    UserProxyAgent,
    initiate_group_chat,
)
from groupchat.testing import ScriptedModel, ScriptError, handoff
from tests.support.chats import agents, chat, group, python


def routed(agent, target):
    agent.handoffs.set_after_work(target)
    return agent


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: ConversableAgent("b", sytem_message="x"), "'b' has no option 'sytem_message'.*'system_message'"),
        (lambda a: ConversableAgent("b", llm_config={"model": "m", "temprature": 0}), "'b'.*'temperature'"),
        (lambda a: ConversableAgent("b", human_input_mode="SOMETIMES"), "'b' must be one of"),
        (lambda a: UserProxyAgent("b", code_execution_config={"work_dir": "x"}), "'b' asks for code blocks"),
        (lambda a: a.handoffs.add("b"), "handoffs.add on 'a' takes an OnCondition or an OnContextCondition, not str"),
        (lambda a: a.handoffs.add([OnCondition("b", "Bills")]), "handoffs.add on 'a'.*one rule at a time"),
        (lambda a: a.handoffs.add(TerminateTarget()), "handoffs.add on 'a'.*set_after_work"),
        (lambda a: chat(group(a, ConversableAgent("a"))), "two agents called 'a'"),
        (lambda a: chat(group(routed(a, "biling"), ConversableAgent("billing"))), "'a' leads to 'biling'.*'billing'"),
        (lambda a: chat(group(routed(a, RevertToUserTarget()))), "no user_agent"),
        (lambda a: routed(a, TerminateTarget), r"Call it: TerminateTarget\(\)"),
        (lambda a: chat(DefaultPattern(a, [ConversableAgent("b")])), "'a' is not in agents"),
        (lambda a: chat(AutoPattern(b := ConversableAgent("b"), [b])), "group_manager_args"),
        (lambda a: chat(group(a, AssistantAgent("b", llm_config="gpt-4o"))), "'b' cannot call.*OPENAI_API_KEY"),
        (lambda a: chat(group(a, ConversableAgent("b", handoffs=[OnCondition(a, "x")]))), "'b' has an OnCondition"),
        (lambda a: chat(group(a), max_round=3), "'max_rounds'"),
        (lambda a: chat(group(a), max_rounds=0), "max_rounds must be"),
        (lambda a: chat(group(a), []), "opening message"),
        (lambda a: initiate_group_chat(initial_agent=a, agents=[a], messages="Hi"), r"pattern = DefaultPattern\("),
    ],
)
def test_mistakes(mistake, message):
    model = ScriptedModel(["Hi"])
    with pytest.raises(DefinitionError, match=message):
        mistake(*agents(model, "a"))
    assert not model.requests


def test_a_scripted_model_is_strict():
    with pytest.raises(ScriptError, match="no reply left for 'a'"):
        chat(group(*agents(ScriptedModel([]), "a")))
    with pytest.raises(ScriptError, match="left these replies: 'Two'"), ScriptedModel(["One", "Two"]) as model:
        chat(group(*agents(model, "a")))
    with pytest.raises(ScriptError, match="offered no handoff to 'b'"):
        chat(group(*agents(ScriptedModel([handoff("b")]), "a")))


def test_a_chat_on_the_direct_path_imports_nothing_heavy(server):
    server.script("Hi")
    program = """
import sys, groupchat
a = groupchat.ConversableAgent("a", llm_config="gpt-4o-mini")
assert groupchat.initiate_group_chat(groupchat.DefaultPattern(a, [a]), "Hi", silent=True)[0].usage.cost > 0
print(sorted({"litellm", "networkx", "libcst", "rich", "openai", "sqlite3", "compat"} & set(sys.modules)))
"""
    assert python("-c", program, env=server.environment()).stdout == "[]\n"
