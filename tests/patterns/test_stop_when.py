"""`stop_when` and `output_of`."""

import pytest
from pydantic import BaseModel

from groupchat import (
    AgentTarget,
    ConsensusPattern,
    ConversableAgent,
    DefaultPattern,
    DefinitionError,
    DialoguePattern,
    LLMConfig,
    ReplyResult,
    RoundRobinPattern,
    check,
    initiate_group_chat,
    load_chat,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel, call


class Verdict(BaseModel):
    approved: bool


def agent(name, *replies, **options):
    return ConversableAgent(name, llm_config=ScriptedModel(list(replies)), **options)


def judge(*verdicts, name="critic"):
    model = ScriptedModel([Verdict(approved=one).model_dump_json() for one in verdicts])
    return ConversableAgent(name, llm_config=LLMConfig(model, response_format=Verdict))


def is_approved(run):
    verdict = run.output_of("critic")
    return verdict and verdict.approved


def crew(*verdicts, stop_when=is_approved):
    writer = agent("writer", *["A draft"] * len(verdicts))
    return RoundRobinPattern(writer, [writer, judge(*verdicts)], stop_when=stop_when)


def run(pattern, **options):
    return initiate_group_chat(pattern, "Write.", silent=True, **options)[0]


def grade(score: int, context_variables):
    context_variables["score"] = score
    return "Noted"


def test_a_function_ends_the_chat_and_is_named():
    result = run(crew(False, True))
    assert (result.stop_reason, result.stop_detail) == ("terminated", "stop_when: is_approved() holds")
    assert (len(result.chat_history), result.decisions[-1].rule) == (5, "stop_when")


def test_it_is_tried_before_max_rounds():
    assert run(crew(True), max_rounds=3).stop_reason == "terminated"


def test_max_rounds_still_holds_and_can_be_resumed():
    pattern = crew(False, True)
    result = run(pattern, max_rounds=3)
    assert result.stop_reason == "max_rounds"
    assert resume_group_chat(pattern, result.state, max_rounds=9, silent=True)[0].output_of("critic").approved


def test_an_expression_waits_for_the_end_of_the_turn():
    first = agent("first", call("grade", score=9), "It is good.", functions=[grade])
    result = run(
        RoundRobinPattern(first, [first, agent("second")], stop_when="${score} >= 8"), context_variables={"score": 0}
    )
    assert (result.summary, result.stop_detail) == ("It is good.", "stop_when: ${score} >= 8 holds (score = 9)")


def test_a_turn_that_ends_in_a_handoff_counts():
    second = agent("second")

    def finish():
        return ReplyResult("Done", target=AgentTarget(second), context_variables={"done": True})

    first = agent("first", call("finish"), functions=[finish])
    assert run(DefaultPattern(first, [first, second], stop_when="done")).stop_detail.startswith("stop_when")


def test_a_dialogue_takes_it():
    pattern = DialoguePattern(agent("writer", "A draft"), judge(True), stop_when=is_approved)
    assert run(pattern).stop_detail.startswith("stop_when")


def test_a_panel_tries_it_after_each_round():
    panel = ConsensusPattern([judge(False, True), judge(False, False, name="other")], stop_when=is_approved)
    result = run(panel)
    assert (len(result.rounds), result.output_of("other")) == (2, Verdict(approved=False))


def test_a_function_may_be_async():
    async def always(run):
        return True

    assert len(run(crew(True, stop_when=always)).chat_history) == 2


def test_a_function_that_fails_is_tried_again_without_the_turn(tmp_path):
    where = {"store": tmp_path / "chats.db", "chat_id": "one"}
    with pytest.raises(ZeroDivisionError):
        run(crew(True, stop_when=lambda run: run.output_of("critic") and 1 / 0), **where)
    assert len(resume_group_chat(crew(), silent=True, **where)[0].chat_history) == 3


def test_a_stored_chat_keeps_its_outputs_and_replays(tmp_path):
    store = tmp_path / "chats.db"
    run(crew(False, True), store=store, chat_id="one")
    loaded = load_chat(store, "one")
    assert (loaded.output_of("critic"), loaded.output_of("writer")) == (Verdict(approved=True), None)
    assert replay_chat(crew(), store, "one")


def test_each_agent_has_its_own_output():
    first, second = judge(True, name="first"), judge(False, name="second")
    result = run(RoundRobinPattern(first, [first, second]), max_rounds=3)
    assert (result.output_of(first).approved, result.output_of(second).approved) == (True, False)


@pytest.mark.parametrize("wrong", [5, lambda: True, lambda agent, messages: True, "score > 8"])
def test_what_is_no_condition_is_refused(wrong):
    with pytest.raises(DefinitionError, match="stop_when"):
        crew(stop_when=wrong)


def test_check_takes_it_as_an_ending():
    assert not check(crew()).findings


def test_check_finds_a_variable_that_nothing_writes():
    (finding,) = check(crew(stop_when="${aproved}")).findings
    assert "stop_when reads the variable 'aproved'" in finding.message
