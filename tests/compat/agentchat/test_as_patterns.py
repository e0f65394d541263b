"""A team is a native pattern: it can be stored, approved, served, drawn and replayed."""

import pytest

import groupchat
from compat import agentchat as ac
from groupchat import a_initiate_group_chat, a_resume_group_chat, load_chat
from groupchat.batch.outputs import summarize
from tests.support.agentchat import Counter, assistant, client_of, lines, shown
from tests.support.chats import said
from tests.support.model_server import KEY, Say, calls, failure


@pytest.fixture
def store(tmp_path):
    return tmp_path / "chats.db"


def sent(server, number=-1):
    return [message["content"] for message in server.requests[number]["messages"][1:]]


def desk(server, paid, **options):
    @groupchat.tool(requires_approval=True)
    def refund(amount: int):
        paid.append(amount)
        return "Paid"

    agent = ac.AssistantAgent("desk", client_of(server), tools=[refund], reflect_on_tool_use=True)
    return ac.RoundRobinGroupChat([agent, Counter()], termination_condition=ac.MaxMessageTermination(3), **options)


async def test_a_new_team_goes_on_with_a_stored_chat(server, store):
    server.script("One", "Two")
    await desk(server, []).run(task="First", store=store, chat_id="c")
    result = await desk(server, []).run(task="Second", store=store, chat_id="c")
    assert lines(result) == ["user: Second", "desk: Two", "counter: heard 4"]
    assert sent(server) == ["First", "One", "counter: heard 2", "Second"]


async def test_a_team_keeps_to_its_stored_chat_without_a_task(server, store):
    server.script("One", "Two", "Three")
    team = desk(server, [])
    await team.run(task="First", store=store)
    await team.run(store=store)
    assert sent(server) == ["First", "One", "counter: heard 2", "Two", "counter: heard 3"]
    assert load_chat(store, team.last_result.chat_id).summary == "Three"


async def test_an_approval_waits_in_the_store_and_the_conditions_keep_their_count(server, store):
    server.script(calls("refund", amount=5), "Done")
    paid = []
    first = desk(server, paid)
    await first.run(task="Refund", store=store, chat_id="c", human="pause")
    assert ([one.tool for one in first.last_result.pending], paid) == (["refund"], [])
    result = await desk(server, paid).run(store=store, chat_id="c", approve=True)
    assert (lines(result), paid) == (["desk: Done", "counter: heard 2"], [5])


async def test_a_failed_model_call_is_resumed_without_running_the_tool_again(server, store):
    server.script(calls("refund", amount=5), failure(400), "Done")
    paid = []
    with pytest.raises(RuntimeError, match="ModelError"):
        await desk(server, paid).run(task="Refund", store=store, chat_id="c", human=lambda prompt: "y")
    assert (lines(await desk(server, paid).run(store=store, chat_id="c"))[0], paid) == ("desk: Done", [5])


async def test_a_budget_stops_a_team(server):
    server.respond = lambda body: "More"
    team = ac.RoundRobinGroupChat([ac.AssistantAgent("a", client_of(server))])
    await team.run(task="Go", budget=groupchat.Budget(tokens=30))
    assert (team.last_result.stop_reason, len(server.requests)) == ("budget", 2)


async def test_chats_on_one_team_share_nothing(server):
    server.respond = lambda body: calls("expert", task=body["messages"][-1]["content"]) if "tools" in body else "Noted"
    expert, counter = ac.AssistantAgent("expert", client_of(server)), Counter()
    front = ac.AssistantAgent("front", client_of(server), tools=[ac.AgentTool(expert)])
    team = ac.RoundRobinGroupChat([front, counter], max_turns=2)
    before = await team.save_state()
    for secret in ("Ann's", "Bob's"):
        result, _, _ = await a_initiate_group_chat(team, secret, silent=True)
    assert (sent(server, -2), sent(server), said(result)[-1]) == (["Bob's"], ["Bob's"], ("counter", "heard 2"))
    assert await team.save_state() == before
    await a_resume_group_chat(team, result.state.model_dump_json(), reply="Again", silent=True)
    assert sent(server) == ["Bob's", "Noted", "Again"]


async def test_a_team_forgets_one_stored_chat_before_another(server, store):
    server.respond = lambda body: calls("expert", task=body["messages"][-1]["content"]) if "tools" in body else "Noted"
    front = ac.AssistantAgent(
        "front", client_of(server), tools=[ac.AgentTool(ac.AssistantAgent("expert", client_of(server)))]
    )
    team = ac.RoundRobinGroupChat([front], max_turns=1)
    for user in ("ann", "bob", "ann"):
        await team.run(task=user, store=store, chat_id=user)
    assert (sent(server, 2), sent(server, 3), sent(server, 5)) == (["bob"], ["bob"], ["ann", "Noted", "ann"])


async def test_a_native_chat_waits_for_the_teams_person():
    person = ac.UserProxyAgent("me", input_func=lambda prompt: pytest.fail("the server's console was asked"))
    team = ac.RoundRobinGroupChat(
        [assistant("a", "Draft"), person], termination_condition=ac.TextMentionTermination("OK")
    )
    first, _, _ = await a_initiate_group_chat(team, "Write", human="pause", silent=True)
    result, _, _ = await a_resume_group_chat(team, first.state, reply="OK", human="pause", silent=True)
    assert (first.stop_reason, result.stop_detail) == ("awaiting_input", "Text 'OK' mentioned")


def swarm(server):
    front = ac.AssistantAgent("front", client_of(server), handoffs=["back"])
    back = ac.AssistantAgent("back", client_of(server), handoffs=["user"])
    return ac.Swarm(
        [front, back], termination_condition=ac.HandoffTermination("user") | ac.TextMessageTermination("back")
    )


def test_a_served_swarm_gives_the_users_answer_to_the_agent_that_asked(server, store):
    pytest.importorskip("ag_ui")
    from tests.support.agui import run, serving, text_of

    server.script(calls("transfer_to_back"), calls("transfer_to_user"), "Order 7 is on its way.")
    with serving(groupchat.ChatServer(swarm(server), store=store)) as client:
        run(client, "My order?")
        assert text_of(run(client, "Number 7")) == "Order 7 is on its way."


async def test_a_replay_calls_neither_the_selector_nor_the_programs_agent(server, store):
    class Relay(ac.BaseChatAgent):
        async def on_messages(self, messages, cancellation_token):
            result = await client_of(server).create([messages[-1].to_model_message()])
            return ac.Response(chat_message=ac.TextMessage(content=result.content, source=self.name))

    server.script("a", "Hello", "Passed on")
    members = [ac.AssistantAgent("a", client_of(server)), Relay("relay", "Relays")]
    team = ac.SelectorGroupChat(members, client_of(server), max_turns=2)
    await a_initiate_group_chat(team, "Go", store=store, chat_id="c", silent=True)
    assert groupchat.replay_chat(team, store, "c").difference is None
    assert len(server.requests) == 3


def test_a_swarms_graph_has_its_handoffs(server):
    lines = groupchat.graph(swarm(server), "dot").splitlines()
    edges = [line.split(" [")[0].strip() for line in lines if "->" in line]
    assert edges == ["n0 -> n1", "n1 -> n1", "n1 -> n2", "n1 -> n3", "n2 -> n2", "n2 -> n3"]  # start, front, back, end


async def test_start_with_names_the_first_speaker():
    team = ac.RoundRobinGroupChat([assistant(name, "Hi") for name in "abc"], max_turns=2)
    assert lines(await team.run(task="Go", start_with="b")) == ["user: Go", "b: Hi", "c: Hi"]


def test_evaluate_sees_a_swarms_handoff(server):
    server.script(calls("transfer_to_back"))
    assert groupchat.evaluate(swarm(server), [{"conversation": "My order?", "agent": "back"}]).accuracy == 100


def test_check_finds_nothing_in_a_sound_team(server):
    assert not groupchat.check(swarm(server)).findings


async def test_a_lone_agent_waits_for_an_approval_in_a_store(server, store):
    server.script(calls("refund", amount=5), "Done", "Gladly")
    paid = []
    first, second = (desk(server, paid)._participants[0] for _ in range(2))
    await first.run(task="Refund", store=store, chat_id="c", human="pause")
    assert ([one.tool for one in first.last_result.pending], paid) == (["refund"], [])
    result = await second.run(store=store, chat_id="c", approve=True)
    assert (lines(result), result.stop_reason, paid) == (["desk: Done"], None, [5])
    await ac.Console(second.run_stream(task="Thanks", store=store, chat_id="c"))
    assert sent(server) == ["Refund", None, "Paid", "Done", "Thanks"]


async def test_signed_thinking_outlives_a_wait_for_approval(server, store):
    def team():
        client = ac.AnthropicChatCompletionClient(model="claude-haiku-4-5", base_url=server.origin, api_key=KEY)
        refund = groupchat.tool(name="refund", requires_approval=True)(lambda: "Paid")
        return ac.AssistantAgent("desk", client, tools=[refund], reflect_on_tool_use=True, max_tool_iterations=2)

    server.script(Say(calls=[("refund", {})], thinking="It is due."), "Done")
    await team().run(task="Refund", store=store, chat_id="c", human="pause")
    await team().run(store=store, chat_id="c", approve=True)
    assert server.requests[-1]["messages"][1]["content"][0]["thinking"] == "It is due."


async def test_a_long_stored_chat_comes_back_whole(store):
    def team(turns):
        return ac.RoundRobinGroupChat([assistant("a", *map(str, range(40))), Counter()], max_turns=turns)

    first, second = team(40), team(1)
    await first.run(task="Go", store=store, chat_id="c")
    await second.run(store=store, chat_id="c")
    turns = [text for at in range(20) for text in (str(at), f"heard {at + 2}")]
    assert shown(second._participants[0]) == ["Go", *turns]


def test_a_batchs_rows_leave_out_the_teams_state(server):
    server.script("Hello")
    team = ac.RoundRobinGroupChat([ac.AssistantAgent("a", client_of(server))], max_turns=1)
    assert [summarize(result)["context"] for result in groupchat.run_many(team, [("1", "Hi")])] == [{}]


async def test_a_swarms_summary_is_its_last_answer_and_not_the_sentence_of_its_handoff(server):
    server.script(calls("transfer_to_back"), Say("Which order?", calls=[("transfer_to_user", {})]))
    result, _, last = await a_initiate_group_chat(swarm(server), "My order?", silent=True)
    assert (said(result), result.summary, last.name) == ([("back", "Which order?")], "Which order?", "back")


async def test_a_subclass_of_a_team_keeps_its_own_list_of_agents():
    class Crew(ac.RoundRobinGroupChat):
        def __init__(self):
            self.agents = [assistant("a", "Hi")]
            super().__init__(self.agents, max_turns=1)

    crew = Crew()
    await crew.run(task="Go")
    assert shown(crew.agents[0]) == ["Go"]
