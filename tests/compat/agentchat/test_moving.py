"""AgentChat's imports: unchanged, migrated, and in the command line."""

import pytest
from click.testing import CliRunner

from groupchat.cli.main import main
from tests.support.chats import python

PROGRAM = """\
import asyncio
import autogen_agentchat.conditions
from autogen_agentchat import ui
from autogen_agentchat.agents import AssistantAgent  # the usual one
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient as Replay

stop = autogen_agentchat.conditions.MaxMessageTermination(2)
team = RoundRobinGroupChat([AssistantAgent("poet", Replay(["Rain"]))], termination_condition=stop)
if __name__ == "__main__":
    asyncio.run(ui.Console(team.run_stream(task="A word")))
"""
MISSING = """\
from autogen_agentchat.teams import GraphFlow, Swarm
from autogen_core import RoutedAgent
from autogen_ext.agents.web_surfer import MultimodalWebSurfer

class Mine(RoutedAgent):
    pass

for part in (GraphFlow, Mine, MultimodalWebSurfer):
    try:
        part()
    except ImportError as error:
        print(str(error).split()[0])
Swarm([], runtime=None) if False else None
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.py"


@pytest.mark.slow
def test_a_program_runs_unchanged_and_migrated(path):
    path.write_text(PROGRAM)
    unchanged = python("-m", "compat", path).stdout
    assert CliRunner().invoke(main, ["migrate", "--write", str(path)]).exit_code == 0
    assert "from compat.agentchat import AssistantAgent  # the usual one" in path.read_text()
    assert python(path).stdout == unchanged
    assert unchanged.endswith("Rain\n")


def test_a_missing_part_is_named_when_it_is_used(path):
    path.write_text(MISSING)
    assert python("-m", "compat", path).stdout.split() == [
        "autogen_agentchat.teams.GraphFlow",
        "autogen_core.RoutedAgent",
        "autogen_ext.agents.web_surfer.MultimodalWebSurfer",
    ]


def test_check_lists_what_is_missing_by_line(path):
    path.write_text(MISSING)
    done = CliRunner().invoke(main, ["migrate", "--check", str(path)])
    listed = [
        line.removeprefix(f"{path}:").split()[:2] for line in done.output.splitlines() if line.startswith(f"{path}:")
    ]
    assert done.exit_code == 1
    assert listed == [
        ["1:", "autogen_agentchat.teams.GraphFlow"],
        ["2:", "autogen_core.RoutedAgent"],
        ["3:", "autogen_ext.agents.web_surfer.MultimodalWebSurfer"],
        ["13:", "runtime="],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("place", ["program.py", "neighbour.py"])
def test_a_command_takes_the_team_of_an_unchanged_program(path, place):
    path.write_text(PROGRAM)
    path.with_name("neighbour.py").write_text("from program import team\n")
    assert "poet" in python("-m", "groupchat", "graph", f"{place}:team", cwd=path.parent).stdout
