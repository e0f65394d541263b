import pytest

import compat
import groupchat
from compat import (
    AFTER_WORK,
    ON_CONDITION,
    AfterWork,
    AfterWorkOption,
    ContextExpression,
    ContextVariables,
    ConversableAgent,
    OnCondition,
    OnContextCondition,
    OpenAIWrapper,
    SwarmAgent,
    SwarmResult,
    UserProxyAgent,
    a_initiate_swarm_chat,
    initiate_swarm_chat,
    register_hand_off,
    run_swarm,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import python, said, speakers, typed
from tests.support.model_server import calls

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def swarm(replies, *names):
    model = ScriptedModel(replies)
    return [SwarmAgent(name, llm_config=model) for name in names]


@pytest.mark.parametrize("kind", [dict, ContextVariables])
def test_results_gates_and_after_works(kind):
    def log_in(context_variables: dict):
        context_variables["logged_in"] = True
        return SwarmResult(values="Welcome", agent="desk", context_variables=context_variables)

    desk, login, orders = swarm(
        [handoff("login"), call(log_in), handoff("orders"), "Which?", "Found"], "desk", "login", "orders"
    )
    login.add_functions([log_in])
    register_hand_off(desk, [OnCondition(login, "Log in", ContextExpression("!${logged_in}"))])
    desk.register_hand_off(ON_CONDITION(orders, "Orders", lambda agent, messages: agent.get_context("logged_in")))
    orders.register_hand_off(AFTER_WORK(AfterWorkOption.REVERT_TO_USER))
    mine = kind({"logged_in": False})
    options = {"context_variables": mine, "human": typed("42"), "silent": True}
    result, context, last = initiate_swarm_chat(desk, "Hi", [desk, login, orders], UserProxyAgent("me"), **options)
    assert speakers(result) == ["orders", "me", "orders"]
    assert context is mine and mine["logged_in"] and last is orders


async def test_old_and_new_styles_mix_with_nested_chats_and_callable_after_works():
    model = ScriptedModel([handoff("nested_chat"), "Looked", "Passing on", "Done"])
    old, clerk = SwarmAgent("old", llm_config=model), SwarmAgent("clerk", llm_config=model)
    new, skipped = groupchat.ConversableAgent("new", llm_config=model), groupchat.ConversableAgent("skipped")
    nested = OnCondition({"chat_queue": [{"recipient": clerk, "max_turns": 1}]}, "Look")
    register_hand_off(old, [nested, AfterWork(lambda last, messages, chat: chat.agent_by_name("skipped"))])
    register_hand_off(skipped, OnContextCondition(new, "busy"))
    result, _, _ = await a_initiate_swarm_chat(
        old, "Hi", [old, new, skipped], context_variables={"busy": 1}, silent=True
    )
    assert speakers(result) == ["clerk (nested chat)", "old", "new"]


def test_the_swarm_manager_and_run_swarm():
    a, b = swarm(["First", "b", "TERMINATE"], "a", "b")
    response = run_swarm(a, "Hi", [a, b], after_work=AfterWorkOption.SWARM_MANAGER)
    assert [event.content.speaker for event in response.events if event.type == "group_chat_run_chat"] == ["a", "b"]


def test_a_model_changed_in_mid_chat_holds_for_that_chat_alone(server):
    def upgrade():
        agent.llm_config["config_list"][0]["model"] = "large"
        agent.client = OpenAIWrapper(**agent.llm_config)

    server.script(calls("upgrade"), "Done", "Again")
    agent = ConversableAgent("a", llm_config=server.config(model="small"), functions=upgrade)
    for _ in range(2):
        initiate_swarm_chat(agent, "Hi", [agent], silent=True)
    assert [request["model"] for request in server.requests] == ["small", "large", "small"]


def test_a_program_runs_unchanged_with_one_warning_for_each_name(tmp_path):
    (tmp_path / "neighbour.py").write_text("from autogen.agentchat.contrib.swarm_agent import SwarmResult\n")
    (tmp_path / "old.py").write_text(
        "import sys, autogen\nfrom neighbour import SwarmResult\n"
        "for _ in range(2):\n    SwarmResult()\n"
        "    autogen.UserProxyAgent('me', code_execution_config={'executor': 'commandline-local'})\n"
        "print(__name__, sys.argv[1:])\n"
    )
    for start in (["old.py"], ["-m", "old"]):
        done = python("-m", "compat", *start, "--flag", cwd=tmp_path)
        assert done.stdout == "__main__ ['--flag']\n"
        assert (
            done.stderr.count("old.py:4: DeprecationWarning: SwarmResult is deprecated: use groupchat.ReplyResult") == 1
        )
        assert done.stderr.count("old.py:5: UserWarning: This program runs a model's code on this machine") == 1


def test_module_paths_and_what_is_lacking():
    program = """
import compat, importlib.util
assert importlib.util.find_spec("autogen") is None and importlib.util.find_spec("swarm") is None
compat.install()
from autogen import OnCondition, AssistantAgent, ConversableAgent
from autogen.agentchat import initiate_group_chat, run_group_chat
from autogen.agentchat.group import AgentTarget, StringLLMCondition
from autogen.agentchat.group.patterns.auto import AutoPattern
from autogen.agentchat.group.targets.transition_target import StayTarget
from autogen.events.agent_events import TextEvent
from autogen.tools import tool
from swarm.repl import run_demo_loop
from swarms.structs.agent import Agent
assert isinstance(AssistantAgent("a"), ConversableAgent)
assert OnCondition(StayTarget(), StringLLMCondition("x")).target == StayTarget()
from autogen.agents import DocAgent
for line in ("from autogen import DEFAULT_MODEL", "DocAgent()", "from swarms import SwarmRouter"):
    try:
        exec(line)
    except ImportError as error:
        print(error)
"""
    lines = python("-c", program).stdout.splitlines()
    assert [line.split()[0] for line in lines] == [
        "autogen.DEFAULT_MODEL",
        "autogen.agents.DocAgent",
        "swarms.SwarmRouter",
    ]
    assert all("MIGRATION.md" in line for line in lines)


def test_every_name_can_be_imported():
    assert all(getattr(compat, name) for name in compat.__all__)


@pytest.mark.slow
def test_history_transforms_change_only_what_the_model_sees():
    model = ScriptedModel(["Done"])
    agent = ConversableAgent("a", llm_config=model)
    limits = [compat.MessageHistoryLimiter(2), compat.MessageTokenLimiter(max_tokens_per_message=2)]
    compat.TransformMessages(transforms=limits, verbose=False).add_to_agent(agent)
    result, _, _ = initiate_swarm_chat(agent, ["one", "two", "three is too long"], [agent], silent=True)
    assert [message["content"] for message in model.requests[0].messages[1:]] == ["two", "three is"]
    assert len(result.chat_history) == 4 and said(result) == [("a", "Done")]


def test_a_variable_that_is_missing_counts_as_false_as_it_did_in_the_swarm():
    model = ScriptedModel(["From b"])
    a, b, c = (ConversableAgent(name, llm_config=model) for name in "abc")
    unset = groupchat.ContextExpression("!${blocked} and len(${orders}) == 0")
    register_hand_off(a, [OnContextCondition(c, groupchat.ContextExpression("${vip}")), OnContextCondition(b, unset)])
    assert initiate_swarm_chat(a, "Hi", [a, b, c], silent=True)[2] is b
    with pytest.raises(groupchat.MissingVariableError):
        unset.evaluate({})


def test_the_sender_that_a_nested_chats_functions_get_has_the_old_methods():
    model = ScriptedModel(["Inner", "Outer"])
    a, helper = ConversableAgent("a", llm_config=model), ConversableAgent("helper", llm_config=model)
    nested = {
        "recipient": helper,
        "message": lambda recipient, messages, sender, config: sender.get_context("task"),
        "summary_method": lambda sender, recipient, args: sender.pop_context("task"),
        "max_turns": 1,
    }
    register_hand_off(a, OnContextCondition({"chat_queue": [nested]}, "task"))
    result, context, _ = initiate_swarm_chat(a, "Hi", [a], context_variables={"task": "Count"}, silent=True)
    assert (model.seen_by(helper)[0].messages[-1]["content"], result.summary, context) == ("Count", "Outer", {})
