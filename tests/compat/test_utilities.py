"""The helpers in AutoGen's inner modules. The counts of tokens are those that autogen 0.14.1 gives."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import compat
from compat import colored, count_token, get_max_token_limit, token_left, visualize_speaker_transitions_dict
from groupchat import DefinitionError
from groupchat.cli.main import main
from tests.support.chats import python

TEXT = "Größe matters: 你好, world! def f(x):\n    return x**2 🙂"
MESSAGES = [
    {"role": "user", "content": TEXT, "name": "ada"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]},
    {"role": "user", "content": [{"type": "text", "text": TEXT}]},
]
PROGRAM = """
from autogen import ConversableAgent
from autogen.agentchat.contrib.capabilities.agent_capability import AgentCapability
from autogen.formatting_utils import colored
from autogen.graph_utils import visualize_speaker_transitions_dict
from autogen.token_count_utils import get_max_token_limit

class Shouting(AgentCapability):
    def add_to_agent(self, agent):
        agent.register_hook("process_message_before_send", lambda sender, message, recipient, silent: message.upper())

one, other = (ConversableAgent(name, human_input_mode="NEVER") for name in "ab")
Shouting().add_to_agent(one)
result = one.initiate_chat(other, message="hi", max_turns=1, silent=True)
print(colored(result.chat_history[0]["content"], "red"), get_max_token_limit())
"""


@pytest.mark.slow
def test_a_program_that_uses_them_runs_unchanged_and_migrated():
    Path("program.py").write_text(PROGRAM)
    assert python("-m", "compat", "program.py", env={"NO_COLOR": "1"}).stdout == "HI 4096\n"
    CliRunner().invoke(main, ["migrate", "--write", "program.py"])
    assert python("program.py", env={"NO_COLOR": "1"}).stdout == "HI 4096\n"


@pytest.mark.slow
@pytest.mark.parametrize(("model", "counts"), [("gpt-4", [20, 79, 29]), ("gpt-4o", [19, 77, 28])])
def test_tokens_are_counted(model, counts):
    assert [count_token(given, model) for given in (TEXT, MESSAGES, MESSAGES[0])] == counts
    assert token_left(TEXT, model) == get_max_token_limit(model) - counts[0]


def test_what_cannot_be_counted_is_refused():
    with pytest.raises(DefinitionError, match="takes text, a message or a list"):
        count_token(["Hi"])
    with pytest.raises(DefinitionError, match="'my-own' is not known"):
        get_max_token_limit("my-own")


def test_colours_come_from_termcolor_where_there_is_one(monkeypatch):
    monkeypatch.setitem(sys.modules, "termcolor", None)
    assert colored(7, "red") == "7"
    monkeypatch.setitem(sys.modules, "termcolor", SimpleNamespace(colored=lambda text, color: f"{color} {text}"))
    assert colored(7, "red") == "red 7"


@pytest.mark.slow
def test_transitions_are_drawn():
    import matplotlib

    agents = [compat.ConversableAgent(name) for name in ("planner", "coder", "loner")]
    with matplotlib.rc_context({"backend": "svg", "svg.fonttype": "none"}):
        visualize_speaker_transitions_dict({agents[0]: [agents[1]]}, agents, "turns.svg")
    assert all(f">{agent.name}<" in Path("turns.svg").read_text(encoding="utf-8") for agent in agents)


def test_a_star_hides_no_name_of_the_programs_own():
    assert not {"colored", "count_token"} & set(compat.__all__)
