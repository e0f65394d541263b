"""What a journal holds, and when."""

import builtins

import pytest

from groupchat import (
    OnCondition,
    ParallelTarget,
    RevertToUserTarget,
    UserProxyAgent,
    events,
    fork_chat,
    load_chat,
    open_store,
    replay_chat,
    resume_group_chat,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, typed


def desk(agent):
    return group(agent, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())


def note(context_variables):
    context_variables["notes"].append("A note. " * 50)
    context_variables.remove("draft")


def fanning_out(turns, is_nested=False):
    finding = "A finding. " * 50
    fans = [handoff("parallel_work"), finding] * turns
    scripts = {"lead": fans, "inner": fans, "market": [call(note), finding] * turns, "rivals": [finding] * turns}
    lead, inner, *branches = agents(ScriptedModel(scripts), "lead", "inner", "market", "rivals", functions=note)
    inner.register_handoff(OnCondition(ParallelTarget(branches), "Research"))
    lead.register_handoff(OnCondition(ParallelTarget([group(inner)] if is_nested else branches), "Research"))
    return desk(lead)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_chat_that_fans_out_on_each_turn_takes_space_in_step_with_its_turns(tmp_path, is_nested):
    def size(turns):
        stored = {"store": tmp_path / "chats.db", "chat_id": str(turns)}
        options = {"human": typed(*["And now?"] * (turns - 1)), "max_rounds": 999, "context_variables": {"notes": []}}
        state = chat(fanning_out(turns, is_nested), **options, **stored).state
        assert len(state.context["notes"]) == turns
        assert load_chat(*stored.values()).state.conversation == state.conversation
        return sum(len(entry.text) for entry in open_store(stored["store"]).entries(str(turns)))

    assert size(12) < 4.4 * size(3)


def test_branches_that_repeat_earlier_ones_survive_resumes_forks_and_a_replay(tmp_path):
    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    options = {"human": "pause", "max_rounds": 99, "silent": True}
    pattern = fanning_out(4)
    chat(pattern, context_variables={"notes": [], "draft": "x"}, **options, **stored)
    for _ in range(2):
        state = resume_group_chat(pattern, reply="And now?", **options, **stored)[0].state
        assert load_chat(*stored.values()).state.conversation == state.conversation
    journal = "".join(entry.text for entry in open_store(stored["store"]).entries("one"))
    assert journal.count('"content":"Hello"') == 2  # the chat's own, and the first branch's
    assert replay_chat(pattern, **stored)
    fork = {**stored, "chat_id": fork_chat(*stored.values())}
    state = resume_group_chat(pattern, reply="And then?", **options, **fork)[0].state
    assert load_chat(*fork.values()).state.conversation == state.conversation


def test_a_listener_is_told_of_a_message_only_once_it_is_stored(tmp_path):
    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    were_stored = []

    def listen(event):
        if isinstance(event, events.MessageAdded):
            were_stored.append(event.index < len(load_chat(*stored.values()).state.conversation.messages))

    pattern = group(*agents(ScriptedModel([call(note), "Done"]), "a", functions=note))
    chat(pattern, context_variables={"notes": []}, on_event=listen, **stored)
    assert were_stored == [True] * 4


def test_a_stored_chat_pauses_in_a_notebook_that_takes_no_input(tmp_path, monkeypatch):
    def refuse(prompt):
        raise NotImplementedError("This frontend does not support input requests.")

    monkeypatch.setattr(builtins, "input", refuse)
    result = chat(desk(*agents(ScriptedModel(["Hi"]), "a")), store=tmp_path / "chats.db")
    assert result.stop_reason == "awaiting_input"
