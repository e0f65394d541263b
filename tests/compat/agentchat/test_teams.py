"""Teams as AgentChat's programs run them."""

import asyncio
import json
from pathlib import Path

import pytest

from compat import agentchat as ac
from tests.support.agentchat import Counter, assistant, calling, client_of, kinds, lines, shown

STATES = json.loads(Path(__file__).with_name("states.json").read_text())  # as autogen_agentchat 0.7.5 saved them


def look() -> str:
    return "seen"


def speakers(result):
    return [one.source for one in result.messages if isinstance(one, ac.BaseChatMessage)]


async def test_a_second_run_goes_on_round_the_ring():
    team = ac.RoundRobinGroupChat([assistant("a", "1", "3"), assistant("b", "2")], max_turns=1)
    results = [await team.run(task="Go"), await team.run(), await team.run(task="More")]
    assert list(map(lines, results)) == [["user: Go", "a: 1"], ["b: 2"], ["user: More", "a: 3"]]
    assert results[0].stop_reason == "Maximum number of turns 1 reached."


async def test_reset_forgets_the_histories_and_the_place():
    a = assistant("a", "1", "2")
    team = ac.RoundRobinGroupChat([a, assistant("b")], max_turns=1)
    await team.run(task="Old")
    await team.reset()
    await team.run(task="New")
    assert shown(a) == ["New"]


async def test_an_agent_is_shown_anothers_name_and_last_message_alone(server):
    server.script("Thanks")
    members = [assistant("a", calling("look"), tools=[look]), ac.AssistantAgent("b", client_of(server))]
    await ac.RoundRobinGroupChat(members, max_turns=2).run(task="Go")
    assert [one["content"] for one in server.requests[0]["messages"][1:]] == ["Go", "a: seen"]


@pytest.mark.parametrize(
    ("condition", "count", "reason"),
    [
        (lambda: ac.TextMentionTermination("Go"), 1, "Text 'Go' mentioned"),
        (lambda: ac.TextMentionTermination("Go", ["b"]), 5, "Text 'Go' mentioned"),
        (lambda: ac.MaxMessageTermination(2), 4, "Maximum number of messages 2 reached, current message count: 2"),
        (lambda: ac.FunctionCallTermination("look"), 4, "Function 'look' was executed."),
        (lambda: ac.TextMessageTermination("b"), 5, "Text message received from 'b'"),
        (lambda: ac.TimeoutTermination(0), 1, "Timeout of 0 seconds reached"),
        (lambda: ac.FunctionalTermination(lambda new: len(new) == 3), 4, "Functional termination condition met"),
        (
            lambda: ac.TokenUsageTermination(max_prompt_token=1),
            4,
            "Token usage limit reached, total token count: 2, prompt token count: 1, completion token count: 1.",
        ),
        (lambda: ac.SourceMatchTermination(["b"]) & ac.SourceMatchTermination(["a"]), 5, "'a' answered, 'b' answered"),
        (lambda: ac.StopMessageTermination() | ac.SourceMatchTermination(["b"]), 5, "'b' answered"),
    ],
)
async def test_conditions(condition, count, reason):
    members = [assistant("a", calling("look"), tools=[look]), assistant("b", "Go on")]
    result = await ac.RoundRobinGroupChat(members, termination_condition=condition()).run(task="Go")
    assert (len(result.messages), result.stop_reason) == (count, reason)


async def test_a_reader_of_the_stream_can_stop_the_team():
    stop = ac.ExternalTermination()
    async for item in ac.RoundRobinGroupChat([Counter()], termination_condition=stop).run_stream(task="Go"):
        last = item
        stop.set()
    assert last.stop_reason == "External termination requested"


async def test_a_selector_bars_the_last_speaker_and_asks_again_after_a_bad_pick():
    picker = ac.ReplayChatCompletionClient(["b", "b", "a or c", "It is c."])
    team = ac.SelectorGroupChat([assistant(name, "Hi") for name in "abc"], picker, max_turns=2)
    assert speakers(await team.run(task="Go")) == ["user", "b", "c"]
    assert "['a', 'c']" in picker.create_calls[1]["messages"][0].content


async def test_a_selectors_functions_come_before_its_model():
    team = ac.SelectorGroupChat(
        [assistant(name, "Hi") for name in "abc"],
        ac.ReplayChatCompletionClient([]),
        selector_func=lambda messages: "c" if len(messages) == 1 else None,
        candidate_func=lambda messages: ["a"],
        max_turns=2,
    )
    assert speakers(await team.run(task="Go")) == ["user", "c", "a"]


@pytest.mark.filterwarnings("ignore:Of several handoffs")
async def test_the_first_handoff_wins_and_takes_the_other_calls_along():
    a = assistant("a", calling("transfer_to_b", "look", "transfer_to_c"), tools=[look], handoffs=["b", "c"])
    b = assistant("b", "Here")
    assert speakers(await ac.Swarm([a, b, assistant("c")], max_turns=2).run(task="Go")) == ["user", "a", "b"]
    assert shown(b)[2][0].content == "seen"


async def test_a_swarm_that_waits_for_the_user_wants_a_handoff_back():
    a = assistant("a", calling("transfer_to_user"), "Thanks", handoffs=["user"])
    team = ac.Swarm([a], termination_condition=ac.HandoffTermination("user"), max_turns=1)
    assert (await team.run(task="Go")).stop_reason == "Handoff to user from a detected."
    with pytest.raises(ValueError, match="HandoffMessage"):
        await team.run(task="Plain")
    assert lines(await team.run(task=ac.HandoffMessage(content="Back", source="user", target="a")))[-1] == "a: Thanks"


async def test_a_person_hands_the_turn_back_and_exit_is_a_word():
    a = assistant("a", calling("transfer_to_me"), "Bye", handoffs=["me"])
    result = await ac.Swarm([a, ac.UserProxyAgent("me", input_func=lambda prompt: "exit")], max_turns=3).run(task="Go")
    assert kinds(result)[-3:] == ["UserInputRequestedEvent", "HandoffMessage", "TextMessage"]
    assert lines(result)[-2:] == ["me: exit", "a: Bye"]


async def test_a_team_calls_a_subclasss_own_turn():
    class Signed(ac.AssistantAgent):
        async def on_messages_stream(self, messages, cancellation_token):
            async for item in super().on_messages_stream(messages, cancellation_token):
                if isinstance(item, ac.Response):
                    item.chat_message.content += " (signed)"
                yield item

    agent = Signed("a", ac.ReplayChatCompletionClient([calling("look")]), tools=[look])
    assert lines(await ac.RoundRobinGroupChat([agent], max_turns=1).run(task="Go"))[-1] == "a: seen (signed)"


async def test_a_team_within_a_team_speaks_to_the_others():
    inner = ac.RoundRobinGroupChat([assistant("a", "1"), assistant("b", "2")], name="inner", max_turns=2)
    last = assistant("c", "3")
    assert speakers(await ac.RoundRobinGroupChat([inner, last], max_turns=2).run(task="Go")) == ["user", "a", "b", "c"]
    assert shown(last) == ["Go", "1", "2"]


async def test_a_society_shows_the_others_only_its_summary():
    inner = ac.RoundRobinGroupChat([assistant("a", "Draft")], max_turns=1)
    society = ac.SocietyOfMindAgent("all", inner, ac.ReplayChatCompletionClient(["Final"]))
    last = assistant("c", "Thanks")
    await ac.RoundRobinGroupChat([society, last], max_turns=2).run(task="Go")
    assert shown(last) == ["Go", "Final"]


async def test_an_agents_error_is_a_runtime_error_and_frees_the_team():
    team = ac.RoundRobinGroupChat([assistant("a")])
    with pytest.raises(RuntimeError, match="ValueError: No more mock"):
        await team.run(task="Go")
    await team.reset()


async def test_a_running_team_refuses_a_second_run_and_can_be_cancelled():
    token = ac.CancellationToken()
    team = ac.RoundRobinGroupChat([Counter()])
    running = asyncio.create_task(team.run(task="Go", cancellation_token=token))
    await asyncio.sleep(0)
    with pytest.raises(ValueError, match="already running"):
        await team.run()
    token.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


def saved_team(kind, *replies):
    members = [assistant("a", *replies, tools=[look], handoffs=["b"]), assistant("b", *replies)]
    options = {"model_client": ac.ReplayChatCompletionClient([])} if kind == "SelectorGroupChat" else {}
    return getattr(ac, kind)(members, max_turns=1, **options), members[1]


@pytest.mark.parametrize("kind", STATES)
async def test_a_state_that_the_original_saved_goes_on(kind):
    team, b = saved_team(kind, "Next")
    await team.load_state(STATES[kind])
    assert lines(await team.run()) == ["b: Next"]
    assert [one for one in shown(b) if isinstance(one, str)] == [
        "Go",
        "Transferred to b, adopting the role of b immediately.",
    ]


@pytest.mark.parametrize("kind", STATES)
async def test_a_state_is_saved_in_the_originals_shape(kind):
    team, _ = saved_team(kind)
    await team.load_state(STATES[kind])
    assert await team.save_state() == STATES[kind]


async def test_a_state_of_another_team_is_refused():
    with pytest.raises(ValueError, match="state for counter not found"):
        await ac.RoundRobinGroupChat([Counter()]).load_state(STATES["RoundRobinGroupChat"])
