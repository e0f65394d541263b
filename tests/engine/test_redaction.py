import json
import re
from base64 import b64encode
from collections import ChainMap, Counter, OrderedDict, UserDict, UserList, deque
from decimal import Decimal
from pathlib import PurePosixPath
from random import Random
from types import MappingProxyType, SimpleNamespace

import pytest
from pydantic import BaseModel

from groupchat import (
    Attachment,
    ContextVariables,
    DefinitionError,
    Memory,
    ModelReply,
    OnCondition,
    ParallelTarget,
    RedactionGuardrail,
    RegexGuardrail,
    RevertToUserTarget,
    TerminateTarget,
    UserProxyAgent,
    events,
    open_store,
    replay_chat,
    resume_group_chat,
    stream_group_chat,
    tool,
    with_files,
)
from groupchat.engine.guards import stream_filters
from groupchat.models.calls import Model
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, tool_results, typed
from tests.support.model_server import Say

CARD, EMAIL = "4111 1111 1111 1111", "flyer@mail.test"
ALL = RedactionGuardrail("card", "email", "street", re.compile(r"\bP\d{8}\b"), allow=["help@air.test"])


class InPieces(Model):
    def __init__(self, *pieces):
        self.pieces = pieces

    async def complete(self, request, on_text=None):
        for piece in self.pieces:
            await on_text(piece)
        return ModelReply("".join(self.pieces))


def streamed(pattern, kind=events.TextDelta):
    stream = stream_group_chat(pattern, "Hi")
    return [event.text for event in stream if isinstance(event, kind)], stream.result


def cut_up(text, seed):
    cuts = sorted(Random(seed).sample(range(1, len(text)), len(text) // (1 + seed) - 1))
    return [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]


CASES = {
    f"Card {CARD}.": "Card [card number].",
    "4111-1111-1111-1111 12/28 123": "[card number] 12/28 123",
    "order 1234 4111111111111111 and 3782 822463 10005": "order 1234 [card number] and [card number]",
    "No.4111\u00a01111\u00a01111\u00a01111 or ４１１１１１１１１１１１１１１１": "No.[card number] or [card number]",
    "Write to <first.o'last+x@sub.mail.test>, or help@air.test.": "Write to <[email address]>, or help@air.test.",
    "At 221B Baker Street or 5 elm road, P12345678": "At [street address] or [street address], [redacted]",
    "Card 4111 1111\r\n> 1111 1111 or 3782 822\n463 10005": "Card [card number] or [card number]",
    r"{'to': 'Ada\n221B Baker Street\nada@mail.test\n4111 1111\n1111 1111'}": (
        r"{'to': 'Ada\n[street address]\n[email address]\n[card number]'}"
    ),
    "4111\n1111\n1111\n1111 and 41111 11\n1111 11111 at https://shop.test/bike@2x.png": None,
    "1234 " * 30 + f"and {CARD} " + "x" * 1100 + " P12345678": "1234 " * 30
    + f"and [card number] {'x' * 1100} [redacted]",
    "Ticket 4111 1111 1111 1112, time 1735286400004, 0.4111111111111111, a 2 hour drive, P123456789": None,
}


@pytest.mark.parametrize("text", CASES, ids=lambda text: text[:20])
def test_text_is_redacted_alike_whole_and_however_it_is_streamed(text):
    for seed in range(4):
        pieces, result = streamed(group(*agents(InPieces(*cut_up(text, seed)), "a"), guardrails=ALL))
        assert "".join(pieces) == result.summary == (CASES[text] or text)


def test_only_what_may_become_a_match_is_held_back():
    words = ["Your ", "card ", "4111 ", "1111 ", "1111 ", "1111 ", "was ", "charged ", "today."]
    pieces, _ = streamed(group(*agents(InPieces(*words), "a"), guardrails=RedactionGuardrail("card")))
    assert pieces == ["Your ", "card ", "[card number] was ", "charged ", "today."]


@pytest.mark.parametrize("regex", [r"(?i)secret\b", r"key \bis", r"(?s)The.*\d{3}$", r"(?<=is )\S+ \d+", r"sec\B"])
def test_a_regex_guardrail_streams_up_to_its_match_and_no_further(regex):
    for text in ("Well now. The key is secret 123", "Well now. Nothing of note."):
        for seed in range(3):
            (agent,) = agents(InPieces(*cut_up(text, seed)), "a")
            agent.register_output_guardrail(RegexGuardrail("g", regex, TerminateTarget(), "No."))
            pieces, result = streamed(group(agent))
            found = re.search(regex, text)
            assert ("".join(pieces), result.summary) == ((text[: found.start()], "No.") if found else (text, text))
            assert len(pieces) > 1


def test_a_regex_that_looks_far_ahead_holds_the_whole_reply():
    (agent,) = agents(InPieces("a a", " ab", "a"), "a")
    agent.register_output_guardrail(RegexGuardrail("g", "(?=.*b)", TerminateTarget()))
    assert streamed(group(agent))[0] == []


@pytest.mark.parametrize("wire", ["direct", "anthropic", "responses"])
def test_reasoning_streams_as_events_of_its_own_and_is_redacted(server, wire):
    pattern = group(*agents(server.config(wire), "a"), guardrails=ALL)
    server.script(Say("Charged.", thinking=f"It is {CARD} then"))
    pieces, result = streamed(pattern, events.ReasoningDelta)
    assert ("".join(pieces), result.summary) == ("It is [card number] then", "Charged.")
    assert CARD not in result.state.model_dump_json()


def test_nothing_reaches_a_model_the_store_a_memory_or_an_event(tmp_path):
    @tool(requires_approval=True)
    def look_up(card: int | str, context_variables):
        context_variables["cards"].append({"number": CARD})
        return with_files(json.dumps({"email": EMAIL}), Attachment(CARD.encode(), "cards.txt"))

    def fail():
        raise ValueError(f"no such card: {CARD}")

    calls = [call(look_up, card=4111111111111111), call(fail)]
    model = ScriptedModel({"a": [calls, handoff("parallel_work"), f"Sent to {EMAIL}.", "Bye."], "b": [f"It is {CARD}"]})
    a, b = agents(model, "a", "b", functions=[look_up, fail], memory=Memory(tmp_path))
    a.register_handoff(OnCondition(ParallelTarget([b]), f"Ask {EMAIL}"))
    a.register_hook("update_agent_state", lambda agent, messages: agent.update_system_message(f"Serve {EMAIL}."))
    b.register_hook("process_message_before_send", lambda sender, message, recipient, silent: f"{message} {EMAIL}")
    pattern = group(a, user_agent=UserProxyAgent("user"), group_after_work=RevertToUserTarget(), guardrails=[ALL])
    told = []
    stored = {"store": tmp_path / "chats.db", "chat_id": "one"}
    options = {"on_event": told.append, "stream": True, "silent": True, **stored}
    chat(pattern, f"Mine is {CARD}", human="pause", context_variables={"cards": [CARD]}, **options)
    resume_group_chat(pattern, approve=True, human="pause", context_variables={"to": EMAIL}, **options)
    result = resume_group_chat(pattern, reply=f"Or {CARD}", human=typed(f"{EMAIL} exit"), max_rounds=3, **options)[0]
    assert tool_results(result)[:2] == ['{"email": "[email address]"}', "Error: no such card: [card number]"]
    assert replay_chat(pattern, **stored)
    places = {
        "models": str([(request.messages, request.tools) for request in model.requests]),
        "store": "".join(entry.text for entry in open_store(stored["store"]).entries("one")),
        "memory": "".join(path.read_text() for path in tmp_path.rglob("*.md")),
        "events": str(told),
    }
    for place, text in places.items():
        assert "[card number]" in text, place
        for secret in (CARD, CARD.replace(" ", ""), EMAIL, b64encode(CARD.encode()).decode()):
            assert secret not in text, place


@pytest.mark.parametrize("kind", ["text/csv", "application/xml", "application/x-yaml", "TEXT/plain"])
def test_every_kind_of_file_that_a_model_reads_as_text_is_redacted(kind):
    def sent(text, kind):
        file = {"file_data": f"data:{kind};base64,{b64encode(text.encode()).decode()}", "filename": "card"}
        return [{"type": "file", "file": file}]

    model = ScriptedModel(["Noted"])
    chat(group(*agents(model, "a"), guardrails=ALL), {"content": sent(CARD, kind)})
    assert model.requests[0].messages[1]["content"] == sent("[card number]", "text/plain")


def test_a_chat_from_before_the_guardrail_is_shown_redacted():
    model = ScriptedModel(["One", "Two"])
    (agent,) = agents(model, "a")
    resume_group_chat(group(agent, guardrails=ALL), chat(group(agent), CARD).state, reply="More", silent=True)
    assert [request.messages[1]["content"] for request in model.requests] == [CARD, "[card number]"]


def test_a_memory_is_never_keyed_by_a_redacted_value(tmp_path):
    memory = Memory(tmp_path, key=lambda run: run.context["email"])
    (agent,) = agents(ScriptedModel(["Hi"]), "a", memory=memory)
    with pytest.raises(DefinitionError, match="keep="):
        chat(group(agent, guardrails=ALL), context_variables={"email": EMAIL})
    chat(group(agent, guardrails=RedactionGuardrail("email", keep=["email"])), context_variables={"email": EMAIL})
    assert memory.path("a", EMAIL).exists()


def test_mistakes_are_refused():
    with pytest.raises(DefinitionError, match="Did you mean 'card'"):
        RedactionGuardrail("cards")
    with pytest.raises(DefinitionError, match="would itself be redacted"):
        RedactionGuardrail("email", replacement=EMAIL)
    with pytest.raises(DefinitionError, match="Register others on an agent"):
        group(*agents(None, "a"), guardrails=[RegexGuardrail("g", "x", TerminateTarget())])


def redacted_result(value, guardrail=ALL):
    def look_up():
        return value

    pattern = group(*agents(ScriptedModel([call(look_up), "Done"]), "a", functions=look_up), guardrails=guardrail)
    return tool_results(chat(pattern))[0]


@pytest.mark.parametrize("encode", [dict, json.dumps, lambda data: json.dumps(data, indent=2)])
def test_a_tools_data_is_redacted_by_its_values_and_stays_json(encode):
    data = {"to": "Ada\n221B Baker Street", "mail": "é\nzoë@mail.test", "card": 4111111111111111, "pin": "4417"}
    assert json.loads(redacted_result(encode(data), [ALL, RedactionGuardrail(re.compile(r"^\d{4}$"))])) == {
        "to": "Ada\n[street address]",
        "mail": "é\n[email address]",
        "card": "[card number]",
        "pin": "[redacted]",
    }


def test_an_expression_that_knows_a_value_by_its_key_still_finds_it():
    guardrail = RedactionGuardrail(re.compile(r'(?<="pin": ")\d+'))
    assert redacted_result({"pin": "4417", "order": "5520"}, guardrail) == '{"pin": "[redacted]", "order": "5520"}'


@pytest.mark.parametrize("number", [CARD, CARD.replace(" ", ""), "2223-0031-2200-3222"])
def test_a_card_number_is_found_wherever_it_wraps(number):
    wrapped = [f"{number[:at]}\n{number[at:]}" for at in range(1, len(number))]
    assert redacted_result(" or ".join(wrapped)) == " or ".join(["[card number]"] * len(wrapped))


class Open(BaseModel, extra="allow"):
    pass


@pytest.mark.parametrize(
    "hold",
    [
        lambda text: deque([text], maxlen=5),
        lambda text: OrderedDict(a=frozenset([text])),
        lambda text: Counter([text]),
        lambda text: ContextVariables(message_id=text),
        lambda text: UserDict(a=UserList([text])),
        lambda text: ChainMap({"a": "clean"}, {"a": text}),
        lambda text: MappingProxyType({"a": text}),
        lambda text: SimpleNamespace(a=text),
        lambda text: Open(a=text),
        lambda text: PurePosixPath(text),
        str.encode,
    ],
)
def test_every_container_in_the_context_is_redacted_and_keeps_its_class(hold):
    def keep(context_variables):
        context_variables["later"] = hold(CARD)

    pattern = group(*agents(ScriptedModel([call(keep), "Done"]), "a", functions=keep), guardrails=ALL)
    told = []
    context = chat(pattern, context_variables={"first": hold(CARD)}, on_event=told.append).context
    assert repr(context["first"]) == repr(context["later"]) == repr(hold("[card number]"))
    assert "4111" not in str(told)


def test_numbers_are_redacted_and_keys_that_become_alike_keep_their_values():
    given = {"owed": {EMAIL: 1, "ada@mail.test": 2}, "cards": [4111111111111111.0, Decimal(4111111111111111), 1e999]}
    assert chat(group(*agents(ScriptedModel(["Hi"]), "a"), guardrails=ALL), context_variables=given).context == {
        "owed": {"[email address]": 1, "[email address] 2": 2},
        "cards": ["[card number]", "[card number]", 1e999],
    }


@pytest.mark.parametrize("name", ["4111111111111111.png?by=ada@mail.test", "ada@mail.test/terms.pdf"])
def test_the_address_of_an_attached_file_stays_whole(name):
    url = f"https://shop.test/{name}"

    def fetch():
        return with_files(EMAIL, url)

    model = ScriptedModel([call(fetch), "Done"])
    chat(group(*agents(model, "a", functions=fetch), guardrails=ALL), with_files(EMAIL, url))
    sent = str(model.requests[1].messages)
    assert (sent.count(url), sent.count(EMAIL)) == (2, 0)


@pytest.mark.parametrize("piece", ["1234 ", "abcde"])
def test_what_is_held_back_is_searched_in_step_with_its_length(monkeypatch, piece):
    searched = []
    open_from = stream_filters._open_from

    def counted(pattern, text, start):
        searched.append(len(text) - start)
        return open_from(pattern, text, start)

    monkeypatch.setattr(stream_filters, "_open_from", counted)
    guardrail = RedactionGuardrail("card", "email")
    pieces, _ = streamed(group(*agents(InPieces(*[piece] * 1000), "a"), guardrails=guardrail))
    assert "".join(pieces) == piece * 1000
    assert 0 < sum(searched) < 10 * len(piece) * 1000
