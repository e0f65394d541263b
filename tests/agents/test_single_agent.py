import subprocess
import sys

import pytest

from groupchat import (
    Autonomous,
    ConversableAgent,
    DefinitionError,
    Loops,
    Memory,
    SamplingPattern,
    StoreError,
    a_ask,
    ask,
    events,
    replay_chat,
    stream_answer,
    with_images,
)
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, said, tool_results

PNG = b"\x89PNG\r\n\x1a\n"


def solo(replies, name="a", **options):
    model = ScriptedModel(replies)
    return ConversableAgent(name, llm_config=model, **options), model


async def test_run_async_run_and_stream():
    agent, model = solo(["One", "Two", "Three four"])
    assert (ask(agent, "Hi").summary, (await a_ask(agent, "Hi")).summary) == ("One", "Two")
    assert [e.text async for e in stream_answer(agent, "Hi") if isinstance(e, events.TextDelta)] == ["Three ", "four"]
    assert not model.requests[0].tools


def test_loops_with_a_plan_work_inside_a_group_and_their_prompts_stay_private():
    model = ScriptedModel(["Plan", "Draft", "Better", "Thanks"])
    worker, other = (
        ConversableAgent("worker", llm_config=model, routine=Loops(2, plan_first=True)),
        *agents(model, "other"),
    )
    worker.handoffs.set_after_work(other)
    assert [one["content"] for one in chat(group(worker, other)).chat_history] == [
        "Hello",
        "Plan",
        "Draft",
        "Better",
        "Thanks",
    ]
    assert [b"numbered plan" in request.messages_json for request in model.requests] == [True, True, True, False]


@pytest.mark.parametrize(("steps", "limit"), [(["Step one", "Step two. DONE"], 9), (["Step one", "Step two"], 2)])
def test_autonomous_work_ends_when_done_or_at_its_limit(steps, limit):
    def lookup():
        return 42

    agent, model = solo(["Plan", call(lookup), *steps, "Answer"], functions=lookup, routine=Autonomous(limit))
    assert ask(agent, "Task").summary == "Answer"
    assert "final answer" in model.requests[-1].messages[-1]["content"]


def test_images_as_paths_urls_and_bytes(tmp_path, server):
    (tmp_path / "chart.JPG").write_bytes(PNG)
    server.script("A chart")
    ask(*agents(server.config(), "a"), with_images("Look", tmp_path / "chart.JPG", f"{server.origin}/a.png", b"GIF89a"))
    urls = [part["image_url"]["url"] for part in server.requests[0]["messages"][1]["content"][1:]]
    assert urls == ["data:image/png;base64,iVBORw0KGgo=", f"{server.origin}/a.png", "data:image/gif;base64,R0lGODlh"]
    for image, message in [
        (tmp_path / "none.png", "cannot be read"),
        (b"text", "not PNG"),
        (PNG + bytes(20 << 20), "20 MB"),
    ]:
        with pytest.raises(DefinitionError, match=message):
            with_images("Look", image)


def test_samples_are_independent():
    agent, model = solo(["4", "5", "4"])
    result = chat(SamplingPattern(agent, 3, "vote"))
    assert (result.summary, list(result.rounds[0].views.values())) == ("4", ["4", "5", "4"])
    assert len({request.messages_json for request in model.requests}) == 1


@pytest.mark.parametrize(
    ("path", "setting", "sent"),
    [
        ("direct", {"reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ("anthropic", {"thinking_budget": 2048}, {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
    ],
)
def test_reasoning_settings_reach_the_wire(server, path, setting, sent):
    server.script("Hi")
    ask(*agents(server.config(path, **setting), "a"), "Hi")
    assert sent.items() <= server.requests[0].items()


def test_delegation_comes_back_and_is_counted():
    expert, _ = solo(["42"], "expert")
    boss, _ = solo([call("ask_expert", task="Sum it"), "It is 42"], functions=expert.as_tool())
    result = ask(boss, "Hi")
    assert (tool_results(result), said(result), set(result.usage.by_agent)) == (
        ["42"],
        [("a", "It is 42")],
        {"a", "expert"},
    )


def test_memory_lasts_across_agents_and_a_replay_leaves_it_alone(tmp_path):
    memory, stored = Memory(tmp_path), {"store": tmp_path / "chats.db", "chat_id": "one"}
    first, _ = solo(["Hello Zoë"], memory=memory)
    chat(group(first), "I am Zoë", **stored)
    second, model = solo(["Zoë"], memory=memory)
    ask(second, "Who am I?")
    assert "User: I am Zoë\n\na: Hello Zoë" in model.requests[0].messages[0]["content"]
    assert replay_chat(group(first), **stored)
    assert memory.path("a").read_text("utf-8").count("I am Zoë") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_memory_file_that_a_person_has_edited(tmp_path, encoding):
    path = Memory(tmp_path).path("a")
    path.parent.mkdir(parents=True)
    path.write_bytes("\r\nLikes café\r\nand tea\r\n".encode(encoding))
    ask(solo(["Yes"], memory=Memory(tmp_path))[0], "Hi")
    assert path.read_text("utf-8") == "<!-- groupchat memory 1 -->\nLikes café\nand tea\n\nUser: Hi\n\na: Yes\n"
    path.write_text("<!-- groupchat memory 2 -->")
    with pytest.raises(StoreError, match="Upgrade"):
        ask(solo([], memory=Memory(tmp_path))[0], "Hi")


def test_no_name_leads_out_of_the_workspace(tmp_path):
    names = ["../../up", "/etc/x", "..", "a/b", "a\\b", "a_b", "x" * 300, "nul\0"]
    for name in names:
        ask(solo(["Hi"], name, memory=Memory(tmp_path / "work"))[0], "Hi")
    assert len(list(tmp_path.rglob("MEMORY.md"))) == len(list(tmp_path.glob("work/agents/*/MEMORY.md"))) == len(names)


@pytest.mark.slow
def test_processes_that_share_a_memory_lose_nothing_and_the_old_part_is_archived(tmp_path):
    program = """
import sys
from groupchat import *
from groupchat.testing import ScriptedModel
agent = ConversableAgent("a", llm_config=ScriptedModel(["ok"] * 30), memory=Memory(".", max_characters=400))
for n in range(30):
    ask(agent, f"<{sys.argv[1]}{n}>")
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, name], cwd=tmp_path) for name in "xy"]
    assert [writer.wait() for writer in writers] == [0, 0]
    kept, archived = ((tmp_path / "agents" / "a" / name).read_text() for name in ("MEMORY.md", "ARCHIVE.md"))
    assert len(kept) < 450 and {(kept + archived).count(f"<{name}{n}>") for name in "xy" for n in range(30)} == {1}
