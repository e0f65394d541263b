"""Figures across chats."""

import json
import shutil
import sqlite3
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from groupchat import (
    ConversableAgent,
    DefaultPattern,
    ModelError,
    ModelReply,
    OnCondition,
    TokenUse,
    chat_stats,
    explain,
    fork_chat,
    initiate_group_chat,
    load_chat,
    open_store,
    resume_group_chat,
)
from groupchat.cli.main import main
from groupchat.testing import ScriptedModel, call, handoff

TODAY = datetime.now(UTC).date()


def look_up(order: int):
    if order == 13:
        raise ValueError("No such order")
    return "In Porto"


def shop(*replies, billing="billing"):
    model = ScriptedModel(replies)
    desk, other = (
        ConversableAgent("desk", llm_config=model),
        ConversableAgent(billing, llm_config=model, functions=[look_up]),
    )
    desk.handoffs.add(OnCondition(other, "Bills"))
    return DefaultPattern(desk, [desk, other])


def priced(text, cost=0.25):
    return ModelReply(text, use=TokenUse("large", 100, 20, cached_prompt_tokens=50, cost=cost))


def run(store, chat_id, *replies, **options):
    return initiate_group_chat(shop(*replies), "Orders 7 and 13", store=store, chat_id=chat_id, silent=True, **options)[
        0
    ]


@pytest.fixture
def filled(store):
    run(store, "plain", priced("Hello"), owner="u1", metadata={"batch": "may"})
    run(store, "tools", handoff("billing"), call("look_up", order=7), call("look_up", order=13), priced("Porto"))
    with pytest.raises(ModelError):
        run(store, "mended", handoff("billing"), ModelError("The model is down."))
    resume_group_chat(shop(priced("Back")), store=store, chat_id="mended", silent=True)
    return store


def test_the_totals_are_those_of_the_chats(filled):
    total = chat_stats(filled).total
    usages = [load_chat(filled, chat.id).usage for chat in filled.chats()]
    assert (total.chats, total.model_calls, total.cost) == (3, sum(one.calls for one in usages), 0.75)
    assert total.tokens == sum(one.total_tokens for one in usages)


def test_a_failure_counts_after_its_chat_was_resumed(filled):
    stats = chat_stats(filled)
    assert (stats.outcomes, stats.failures) == ({"terminated": 3}, {"The model is down.": 1})
    assert stats.by_agent["billing"].failures == 1


def test_the_figures_are_split_by_day_agent_model_and_tool(filled):
    stats = chat_stats(filled)
    assert sum(day.chats for day in stats.by_day.values()) == 3
    assert (stats.by_agent["desk"].cost, stats.by_agent["billing"].cost) == (0.25, 0.5)
    assert (stats.by_model["large"].tokens, stats.by_model["large"].cached_share) == (360, 0.5)
    assert [(name, one.tool_calls, one.failed_tool_calls) for name, one in stats.by_tool.items()] == [("look_up", 2, 1)]


def test_the_paths_and_handoffs_are_counted(filled):
    stats = chat_stats(filled)
    assert stats.paths.most_common() == [(("desk", "billing"), 2), (("desk",), 1)]
    assert stats.handoffs["desk", "billing", "handoff"] == 2


@pytest.mark.parametrize(
    "filters, chats",
    [
        ({"owner": "u1"}, 1),
        ({"metadata": {"batch": "may"}}, 1),
        ({"status": "failed"}, 0),
        ({"since": TODAY}, 3),
        ({"before": TODAY - timedelta(days=1)}, 0),
    ],
)
def test_the_usual_filters_hold(filled, filters, chats):
    assert chat_stats(filled, **filters).total.chats == chats


def test_no_journal_is_read(filled):
    before = chat_stats(filled).to_dict()
    filled.write("DELETE FROM groupchat_journal")
    assert chat_stats(filled).to_dict() == before


def test_a_chat_whose_process_died_counts_what_it_had_spent(filled):
    steps = [entry.text for entry in filled.entries("tools")[:-1]]
    filled.create("killed", entries=steps, status="running")
    stats = chat_stats(filled, status="interrupted")
    assert (stats.outcomes, stats.total.model_calls) == ({"interrupted": 1}, 3)


def test_a_fork_counts_only_its_own_calls(filled):
    resume_group_chat(
        shop(priced("Again", 1)), store=filled, chat_id=fork_chat(filled, "plain"), reply="Hm", silent=True
    )
    fork_chat(filled, "mended")
    total = chat_stats(filled).total
    assert (total.chats, total.cost, total.failures) == (5, 1.75, 1)


def test_an_unknown_price_is_never_shown_as_free(tmp_path):
    run(store := tmp_path / "chats.db", "one", priced("Hello", None))
    stats = chat_stats(store)
    assert (stats.total.unpriced_calls, "cost: unknown" in str(stats)) == (1, True)


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_releases_store_is_counted_and_left_as_it_was(version, tmp_path):
    store = shutil.copy(Path(__file__).parents[1] / f"formats/{version}/stops/chats.db", tmp_path)
    total = chat_stats(store).total
    assert total.model_calls == sum(load_chat(store, chat.id).usage.calls for chat in open_store(store).chats()) > 0
    assert sqlite3.connect(store).execute("PRAGMA user_version").fetchone() == (version,)


def test_the_command_prints_text_json_and_html(tmp_path):
    store, page = str(tmp_path / "chats.db"), tmp_path / "stats.html"
    name = "<script>\x1b[2J"
    initiate_group_chat(shop(handoff(name), priced("Hi"), billing=name), "Hi", store=store, silent=True)
    text = CliRunner().invoke(main, ["chats", "stats", store]).stdout
    data = CliRunner().invoke(main, ["chats", "stats", store, "--json", "--html", str(page)]).stdout
    assert "desk → <script>\\x1b[2J" in text
    assert json.loads(data)["paths"] == [{"agents": ["desk", name], "chats": 1}]
    assert "<script>" not in page.read_text(encoding="utf-8") and "1 ×" in page.read_text(encoding="utf-8")


def test_an_empty_store_has_a_report(store):
    assert "chats: 0" in str(chat_stats(store)) and "<b>0</b>" in chat_stats(store).to_html()


def test_an_explanation_draws_itself_in_a_notebook():
    explanation = explain(run(None, None, "<b>Hello</b>"))
    drawn = explanation._repr_html_()
    assert isinstance(explanation, str) and "<svg" in drawn and "&lt;b&gt;Hello" in drawn and "body {" not in drawn
