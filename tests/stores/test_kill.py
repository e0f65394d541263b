import signal
from random import Random

import pytest

from groupchat import load_chat, open_store, resume_group_chat
from tests.stores import victim
from tests.stores.waiting import until
from tests.support.chats import chat, python

PARTS = [range(first, first + 14) for first in range(2, 100, 14)]  # so that no one test holds up the others


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seeds", [range(2), *(pytest.param(one, marks=pytest.mark.slow) for one in PARTS)], ids=str)
def test_a_killed_process_loses_no_recorded_step_and_repeats_no_recorded_effect(place, tmp_path, seeds):
    unbroken = chat(victim.build(tmp_path / "unbroken.log"), "Pay").chat_history
    store = open_store(place)
    for seed in seeds:
        dice, chat_id, log = Random(seed), f"chat{seed}", tmp_path / f"{seed}.log"
        log.touch()
        point, delay = dice.randint(1, 26), dice.choice([0, dice.uniform(0, 0.003)])
        python(victim.__file__, place, chat_id, log, point, delay, status=-signal.SIGKILL)
        until(lambda chat_id=chat_id: store.info(chat_id).status != "running")
        before, entries = log.read_text().splitlines(), store.entries(chat_id)
        recorded = sum(len(entry.data.get("effects", ())) for entry in entries)
        assert len(before) - 1 <= recorded <= len(before)

        result, context, _ = resume_group_chat(victim.build(log), store=place, chat_id=chat_id, silent=True)
        after = log.read_text().splitlines()[len(before) :]
        assert len(after) == len(set(before + after)) - recorded == 13 - recorded
        assert set(after).isdisjoint(before[:recorded])
        assert store.entries(chat_id)[: len(entries)] == entries
        assert context["paid"] == list(range(victim.PAYMENTS))
        assert result.chat_history == load_chat(place, chat_id).chat_history == unbroken
