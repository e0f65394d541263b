"""What one user has told a served or stored team never reaches a model on behalf of another."""

import inspect
import json
import threading

import pytest
from pydantic import BaseModel

import groupchat
from compat import agentchat as ac
from groupchat import a_initiate_group_chat, a_resume_group_chat
from tests.support.agentchat import Counter, client_of
from tests.support.model_server import calls


@pytest.fixture(autouse=True)
def passes_the_task_on(server):
    server.respond = lambda body: calls("expert", task=body["messages"][-1]["content"]) if "tools" in body else "Noted"


def front_desk(server, **options):
    return ac.RoundRobinGroupChat([ac.AssistantAgent("front", client_of(server), **options)], max_turns=1)


def expert_tool(server):
    return ac.AgentTool(ac.AssistantAgent("expert", client_of(server)))


def heard_last(server):
    return [message["content"] for message in server.requests[-1]["messages"][1:]]


async def serve_both(team):
    """Return Bob's chat, which follows Ann's."""
    await a_initiate_group_chat(team, "Ann", silent=True)
    return (await a_initiate_group_chat(team, "Bob", silent=True))[0]


async def test_an_agent_in_a_workbench_has_a_history_for_each_chat(server):
    team = front_desk(server, workbench=ac.StaticWorkbench([expert_tool(server)]))
    bob = await serve_both(team)
    await a_resume_group_chat(team, bob.state.model_dump_json(), reply="Again", silent=True)
    assert heard_last(server) == ["Bob", "Noted", "Again"]


@pytest.mark.parametrize("as_team", [False, True])
async def test_an_agent_that_a_tool_finds_by_name_is_copied_for_each_chat(server, as_team):
    agent = ac.AssistantAgent("expert", client_of(server))
    helper = ac.RoundRobinGroupChat([agent], max_turns=1) if as_team else agent

    async def expert(task: str):
        await helper.run(task="Forget this")
        await (helper.reset() if as_team else helper.on_reset(ac.CancellationToken()))
        await helper.run(task="Listen")
        return (await helper.run(task=task)).messages[-1].content

    await serve_both(front_desk(server, tools=[expert]))
    assert (heard_last(server), await agent.model_context.get_messages()) == (["Listen", "Noted", "Bob"], [])


async def test_an_agent_that_a_tool_makes_is_not_copied(server):
    async def expert(task: str):
        agent = ac.AssistantAgent("expert", client_of(server))
        await agent.run(task=task)
        return len(await agent.model_context.get_messages())

    assert (await serve_both(front_desk(server, tools=[expert]))).summary == "2"


async def test_an_agents_method_as_its_tool_writes_to_that_chats_agent(server):
    class Clerk(ac.AssistantAgent):
        def __init__(self):
            super().__init__("clerk", client_of(server), tools=[self.expert])
            self.notes = []

        def expert(self, task: str):
            self.notes.append(task)
            return self.notes

    assert (await serve_both(ac.RoundRobinGroupChat([Clerk()], max_turns=1))).summary == "['Bob']"


async def test_a_tool_that_saves_a_state_has_one_for_each_chat(server):
    class Task(BaseModel):
        task: str

    class Notes(ac.BaseTool):
        def __init__(self):
            super().__init__(Task, list, "expert", "Takes a note")
            self.notes = []

        async def run(self, args, cancellation_token):
            self.notes.append(args.task)
            return self.notes

        async def save_state_json(self):
            return {"notes": list(self.notes)}

        async def load_state_json(self, state):
            self.notes = list(state["notes"])

    team = front_desk(server, tools=[Notes()])
    bob = await serve_both(team)
    result, _, _ = await a_resume_group_chat(team, bob.state.model_dump_json(), reply="Again", silent=True)
    assert result.summary == "['Bob', 'Again']"


async def test_data_beside_a_lock_is_copied_for_each_chat():
    class Diary:
        def __init__(self):
            self.parts = {"lock": threading.Lock(), "heard": []}

    class Keeper(ac.BaseChatAgent):
        def __init__(self):
            super().__init__("keeper", "Keeps a diary")
            self.diary = Diary()

        async def on_messages(self, messages, cancellation_token):
            self.diary.parts["heard"] += [one.content for one in messages]
            return ac.Response(chat_message=ac.TextMessage(content=json.dumps(self.diary.parts["heard"]), source="k"))

    assert (await serve_both(ac.RoundRobinGroupChat([Keeper()], max_turns=1))).summary == '["Bob"]'


@pytest.mark.parametrize("between", ["reset", "load_state"])
async def test_a_stored_chat_leaves_nothing_behind_a_tool(server, tmp_path, between):
    team = front_desk(server, tools=[expert_tool(server)])
    fresh = await team.save_state()
    await team.run(task="Ann", store=tmp_path / "chats.db", chat_id="ann")
    await (team.reset() if between == "reset" else team.load_state(fresh))
    await team.run(task="Bob", store=tmp_path / "chats.db", chat_id="bob")
    assert heard_last(server) == ["Bob"]


async def test_the_same_id_in_another_store_is_another_chat(server, tmp_path):
    team = front_desk(server)
    for user in ("Ann", "Bob"):
        await team.run(task=user, store=tmp_path / f"{user}.db", chat_id="main")
    assert heard_last(server) == ["Bob"]


async def test_another_owner_cannot_go_on_with_a_stored_chat(server, tmp_path):
    options = {"store": tmp_path / "chats.db", "chat_id": "c"}
    for task in ("Ann", "Again"):
        await front_desk(server).run(task=task, owner="ann", **options)
    with pytest.raises(groupchat.ResumeError, match="another owner"):
        await front_desk(server).run(task="Bob", owner="bob", **options)


async def test_a_context_variable_may_be_called_team(server):
    _, context, _ = await a_initiate_group_chat(front_desk(server), "Ann", context_variables={"team": "sales"})
    assert context["team"] == "sales"


@pytest.mark.parametrize("method", ["on_messages", "note"])
async def test_a_programs_own_agent_that_a_tool_finds_by_name_is_copied_for_each_chat(server, method):
    class Clerk(Counter):
        def note(self, text):
            self.heard.append(text)
            return f"heard {len(self.heard)}"

    clerk = Clerk()

    async def expert(task: str):
        if method == "note":
            return clerk.note(task)
        return (await clerk.on_messages([ac.TextMessage(content=task, source="user")], None)).chat_message.content

    assert ((await serve_both(front_desk(server, tools=[expert]))).summary, clerk.heard) == ("heard 1", [])


async def test_a_society_of_mind_that_a_tool_finds_by_name_is_copied_for_each_chat(server):
    inner = ac.RoundRobinGroupChat([ac.AssistantAgent("inner", client_of(server))], max_turns=1)
    society = ac.SocietyOfMindAgent("society", inner, client_of(server))

    async def expert(task: str):
        return (await society.on_messages([ac.TextMessage(content=task, source="user")], None)).chat_message.content

    await serve_both(front_desk(server, tools=[expert]))
    assert ["Ann" in json.dumps(request) for request in server.requests[3:]] == [False] * 3


def test_an_agents_methods_keep_their_kinds():
    class Clerk(Counter):
        def pages(self):
            yield "One"

    clerk = Clerk()
    assert inspect.isgeneratorfunction(clerk.pages) and list(clerk.pages()) == ["One"]
    assert inspect.iscoroutinefunction(clerk.on_messages) and inspect.isasyncgenfunction(clerk.run_stream)
