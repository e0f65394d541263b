"""A step takes the space of what it changed, and gives back exactly what was there."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from groupchat import load_chat, open_store, resume_group_chat
from groupchat.stores.edits import apply_edit, edit_between, exactly_same
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group

LONG = "word " * 60
scalars = st.sampled_from([None, True, 1, 1.0, 0.0, -0.0, "", "a", LONG, LONG + "!", "?" + LONG])
keys = st.sampled_from(["a", "b", "value", "keys", "parts"])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=12) | st.dictionaries(keys, inner), max_leaves=20)


@settings(max_examples=150, deadline=None)
@given(values, values)
def test_an_edit_gives_exactly_the_new_value(one, other):
    for before, after in [(one, other), ([one, other, one], [other, one]), ({"a": one, "b": 1}, {"b": 1, "a": other})]:
        untouched = json.dumps(before)
        edit = json.loads(json.dumps(edit_between(before, after, exactly_same)))
        assert json.dumps(apply_edit(before, edit)) == json.dumps(after)
        assert json.dumps(before) == untouched


def large():
    rows = [{"id": number, "note": f"note {number}" * 10} for number in range(300)]
    return {
        "rows": rows,
        "index": {f"k{n}": f"value {n}" * 10 for n in range(300)},
        "text": LONG * 100,
        "ids": {*range(5000)},
    }


SMALL_CHANGES = {
    "a key": lambda value: value["index"].update(k7="new"),
    "a key moves last": lambda value: value["index"].update(k7=value["index"].pop("k7") + "!"),
    "a field of a row": lambda value: value["rows"][150].update(note="new"),
    "a sliding window": lambda value: value["rows"].append({"id": value["rows"].pop(0)["id"]}),
    "a row in the middle": lambda value: value["rows"].insert(100, {"id": -1}),
    "the middle of a text": lambda value: value.update(text=value["text"][:9000] + "new" + value["text"][9000:]),
    "a set": lambda value: value["ids"].discard(2500),
}


@pytest.mark.parametrize("change", SMALL_CHANGES.values(), ids=SMALL_CHANGES)
def test_a_small_change_in_a_large_variable_is_stored_small(tmp_path, change):
    def work(context_variables):
        change(context_variables["large"])

    where = {"store": tmp_path / "chats.db", "chat_id": "one"}
    pattern = group(*agents(ScriptedModel([call(work), "Done"]), "a", functions=work))
    result = chat(pattern, context_variables={"large": large()}, **where)
    first, *later = open_store(where["store"]).entries("one")
    assert sum(len(entry.text) for entry in later) < 4000 < len(first.text) / 20
    assert load_chat(**where).state.context == result.state.context != {"large": large()}


def test_many_tool_calls_in_one_reply_take_linear_space(tmp_path):
    def fetch(page: int):
        return f"page {page} " * 200

    def space(calls):
        replies = [[call(fetch, page=page) for page in range(calls)], "Done"]
        chat(group(*agents(ScriptedModel(replies), "a", functions=fetch)), store=tmp_path / "s.db", chat_id=str(calls))
        return sum(len(entry.text) for entry in open_store(tmp_path / "s.db").entries(str(calls)))

    assert space(60) < 12 * space(6)


def test_a_list_that_grew_in_format_1_goes_on_growing(tmp_path):
    def note(context_variables):
        context_variables["notes"].append("new")

    where = {"store": tmp_path / "chats.db", "chat_id": "notes"}
    entries = (Path(__file__).parents[1] / "formats" / "1" / "notes.jsonl").read_text().splitlines()
    open_store(where["store"]).create("notes", entries=entries, status="terminated")
    pattern = group(*agents(ScriptedModel([call(note), "Done"]), "a", functions=note))
    result, _, _ = resume_group_chat(pattern, reply="More", silent=True, **where)
    stored = load_chat(**where).state
    assert stored.context == {"notes": ["x" * 150] * 4 + ["new"]}
    assert stored.conversation == result.state.conversation
