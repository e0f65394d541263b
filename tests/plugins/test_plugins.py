"""Each of these plug-ins is one file, and gets the engine's checks, pauses and replays with no edit to it."""

import pytest

from groupchat import (
    DefinitionError,
    ModelError,
    RegexGuardrail,
    TerminateTarget,
    ask,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel
from tests.plugins.revising_source import RevisingAgent
from tests.plugins.rota_target import OnDutyTarget
from tests.plugins.topic_history import SinceNewTopic
from tests.support.chats import agents, chat, group, said, speakers


def test_a_target_is_checked_explained_and_replayed(tmp_path):
    on_duty = ["night"]

    async def look_up():
        return on_duty.pop()

    desk, day, night = agents(ScriptedModel(["One moment", "Hello"]), "desk", "day", "night")
    desk.handoffs.set_after_work(OnDutyTarget(look_up=look_up, among=["day", "night"]))
    with pytest.raises(DefinitionError, match="'night', who is not in the chat"):
        chat(group(desk, day))
    result = chat(group(desk, day, night), store=tmp_path / "chats.db", chat_id="one")
    assert (speakers(result), result.decisions[1].reason) == (["desk", "night"], "night is on duty")
    assert replay_chat(group(desk, day, night), tmp_path / "chats.db", "one")


def test_a_speaker_resumes_between_its_steps():
    model = ScriptedModel(["A very long answer", ModelError("Away"), "Short"])
    pattern = group(RevisingAgent("writer", llm_config=model))
    with pytest.raises(ModelError) as failure:
        chat(pattern)
    result, _, _ = resume_group_chat(pattern, failure.value.state.model_dump_json(), silent=True)
    assert (said(result), result.usage.calls) == ([("writer", "Short")], 2)
    assert model.requests[-1].messages[-1]["content"] == "A very long answer"


def test_a_speakers_reply_meets_the_guardrails():
    writer = RevisingAgent("writer", llm_config=ScriptedModel(["The code is 1234", "1234"]))
    writer.register_output_guardrail(RegexGuardrail("digits", r"\d", TerminateTarget(), "No codes"))
    assert said(chat(group(writer))) == [("writer", "No codes")]


def test_a_history_policy_decides_where_the_view_begins():
    (desk,) = agents(model := ScriptedModel(["Yes"]), "desk", history=SinceNewTopic())
    result = ask(desk, ["About tyres", "New topic: bells", "Are they loud?"])
    assert "tyres" not in str(model.requests[0].messages) and "bells" in str(model.requests[0].messages)
    assert len(result.chat_history) == 4
