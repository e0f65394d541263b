"""Programs in AutoGen's classic style, and what `--check` tells before any run."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from groupchat.cli.main import main


def migrate(code, option):
    Path("a.py").write_text(code)
    result = CliRunner().invoke(main, ["migrate", option, "a.py"])
    return result.exit_code, result.output, Path("a.py").read_text()


@pytest.mark.parametrize(
    "body",
    [
        "ConversableAgent('a').initiate_chat(ConversableAgent('b'), message='Hi')",
        "class Runner(ConversableAgent):\n    pass\nRunner('a', code_execution_config={'work_dir': 'x'})",
        "class Runner(UserProxyAgent):\n    pass",
        "UserProxyAgent('a')",
        "class Shown(ConversableAgent):\n    def receive(self, *given):\n        pass",
        "print(ConversableAgent('a').llm_config['tools'])",
    ],
)
def test_agents_that_need_the_classic_style_stay_on_compat(body):
    status, output, code = migrate(f"from autogen import ConversableAgent, UserProxyAgent\n{body}\n", "--write")
    assert (status, code) == (0, f"from compat import ConversableAgent, UserProxyAgent\n{body}\n")
    assert "Agents stay on compat" in output


def test_a_proxy_that_runs_no_code_becomes_native():
    code = "from autogen import UserProxyAgent\nUserProxyAgent('a', code_execution_config=False)\n"
    assert migrate(code, "--write")[2] == code.replace("autogen", "groupchat")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("from swarms import Agent", "from compat.swarms import Agent"),
        ("from swarms.structs.agent import Agent", "from compat.swarms.structs.agent import Agent"),
        ("import swarms", "from compat import swarms"),
        ("from pyagent_patterns.advanced import Swarm", "from compat.pyagent_patterns.advanced import Swarm"),
        (
            "import autogen\nautogen.runtime_logging.stop()",
            "from compat import runtime_logging\nruntime_logging.stop()",
        ),
    ],
)
def test_an_import_is_pointed_at_compat(old, new):
    assert migrate(f"{old}\n", "--write")[2] == f"{new}\n"
    exec(new, {})  # noqa: S102


@pytest.mark.parametrize(
    ("line", "told", "status"),
    [
        ("from swarms import SwarmRouter", "swarms.SwarmRouter has no counterpart", 1),
        ("from autogen.agentchat.contrib.gpt_assistant_agent import GPTAssistantAgent", "has no counterpart", 1),
        ("agent.sequential_run([])", "ConversableAgent.sequential_run is missing. Use initiate_chats.", 1),
        ("config = {'executor': 'ipython-embedded'}", "The executor ipython-embedded is missing", 1),
        ("GroupChat([], enable_clear_history=True)", "differs: enable_clear_history has no effect", 0),
        ("config = {'use_docker': True}", "differs: Code blocks run in a container", 0),
        ("def pick(last, group): last.update_system_message('')", "holds for that chat alone", 0),
    ],
)
def test_check_names_the_line_of_what_is_missing_or_differs(line, told, status):
    code = f"from compat import GroupChat\n{line}\nGroupChat([], speaker_selection_method=pick)\n"
    found, output, after = migrate(code, "--check")
    assert any(one.startswith("a.py:2: ") and told in one for one in output.splitlines()), output
    assert (found, after) == (status, code)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_has_one_number_whatever_ends_the_lines(end):
    lines = ["from autogen import ConversableAgent", "", "ConversableAgent('a', code_execution_config={})", ""]
    assert "a.py:3: Agents stay on compat" in migrate(end.join(lines), "--check")[1]


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("agent.check_termination_and_human_reply(iostream=page)", "(iostream=) is missing"),
        ("OpenAIWrapper().create(context={})", "create(context=) is missing"),
        ("LLMConfig.model_validate_json(text)", "LLMConfig.model_validate_json is missing"),
        ("agent.llm_config.model_dump_json(exclude_none=True)", "model_dump_json(exclude_none=) is missing"),
        ("LLMConfig(http_client=client)", "http_client in llm_config is missing"),
        ("print(look_up.function_schema)", "function_schema is missing"),
        ("LLMConfig(model='open-mistral-7b')", "differs: This model gets the system message"),
        ("config = {'model': 'mistral-large'}", "differs: This model gets the system message"),
        ("ContextExpression('${items} == True')", "differs: ${name} == True holds only for True"),
        ("print([key for key, value in context])", "differs: Iterating a ContextVariables"),
        ("for key, value in agent.context_variables: pass", "differs: Iterating a ContextVariables"),
        ("for key, value in context.items(): pass", None),
        ("ContextExpression('${items}')", None),
        ("order.model_dump_json(exclude_none=True), Order.model_validate({}), shop.create(context={})", None),
    ],
)
def test_check_tells_our_objects_from_others_of_the_same_shape(line, told):
    imports = "from autogen import ContextExpression, ContextVariables, LLMConfig, OpenAIWrapper"
    output = migrate(f"{imports}\ncontext = ContextVariables()\n{line}\n", "--check")[1]
    notes = [one for one in output.splitlines() if "is missing" in one or "differs" in one]
    assert [one.startswith("a.py:3: ") and told in one for one in notes] == ([True] if told else []), output
