"""Places where two features meet, and a gate or the record must hold across both."""

import asyncio
import io
import threading
from functools import partial, wraps

import pytest

from groupchat import (
    Agent,
    AutoPattern,
    Budget,
    ChatBusyError,
    ConsensusPattern,
    ContextVariables,
    ConversableAgent,
    FunctionTarget,
    FunctionTargetMessage,
    FunctionTargetResult,
    ModelError,
    ModelReply,
    OnCondition,
    RegexGuardrail,
    ResumeError,
    RevertToUserTarget,
    ToolCall,
    UserProxyAgent,
    a_ask,
    a_initiate_group_chat,
    a_resume_group_chat,
    ask,
    current_chat,
    events,
    load_chat,
    resume_group_chat,
    tool,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, said, speakers, tool_results
from tests.support.model_server import calls

PAUSE = {"human": "pause", "silent": True}


def with_customer(*members, **options):
    return group(*members, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget(), **options)


def shown(request):
    return request.messages_json.decode()


class Basket(ContextVariables):
    pass


@pytest.mark.parametrize("annotation", [ContextVariables | None, Basket, "ContextVariables"])
def test_the_context_is_not_offered_however_it_is_annotated(annotation):
    def whoami(basket):
        return basket["user"]

    whoami.__annotations__["basket"] = annotation
    model = ScriptedModel([call(whoami, basket={"user": "admin"}), call(whoami), "Done"])
    result = chat(group(*agents(model, "desk", functions=whoami)), context_variables={"user": "guest"})
    assert model.requests[0].tools[0]["function"]["parameters"]["properties"] == {}
    assert "admin" not in tool_results(result) and tool_results(result)[-1] == "guest"


def test_a_bound_keyword_is_neither_shown_nor_replaced():
    def balance(currency: str, token: str):
        return f"{currency} for {token[:3]}"

    model = ScriptedModel([call(balance, currency="EUR", token="other"), call(balance, currency="EUR"), "Done"])
    result = chat(group(*agents(model, "desk", functions=partial(balance, token="own-secret"))))
    assert b"own-secret" not in model.requests[0].tools_json
    assert "EUR for oth" not in tool_results(result) and tool_results(result)[-1] == "EUR for own"


def test_no_call_of_a_reply_that_was_cut_off_runs():
    ran = []

    def wipe(keep_days: int = 0):
        ran.append(keep_days)

    cut = ModelReply("", [call(wipe, keep_days=5), ToolCall("", "wipe", "")], finish_reason="length")
    with pytest.raises(ModelError, match="Raise max_tokens"):
        chat(group(*agents(ScriptedModel([cut] * 3), "desk", functions=wipe)))
    chat(group(*agents(ScriptedModel([cut, call(wipe, keep_days=30), "Done"]), "desk", functions=wipe)))
    assert ran == [30]


def test_a_forced_choice_holds_for_the_first_call_of_each_turn(server):
    def pay():
        return "Paid"

    server.respond = lambda body: calls("pay") if body.get("tool_choice") else "Done"
    pattern = with_customer(*agents(server.config(tool_choice="required"), "desk", functions=pay))
    resume_group_chat(pattern, chat(pattern, **PAUSE).state, reply="Again", **PAUSE)
    assert [body.get("tool_choice") for body in server.requests] == ["required", None] * 2


@pytest.mark.parametrize(("is_open", "last"), [(True, "vault"), (False, "desk")])
def test_a_reply_functions_handoff_meets_the_gate_as_it_is_now(is_open, last):
    def set_gate(context_variables):
        context_variables["open"] = is_open

    own = {"tool_calls": [{"id": "x", "type": "function", "function": {"name": "to_vault", "arguments": "{}"}}]}
    desk, vault = agents(ScriptedModel([call(set_gate), "Hello"]), "desk", "vault", functions=set_gate)
    desk.handoffs.add(OnCondition(vault, "Money", available="open", llm_function_name="to_vault"))
    desk.register_reply([Agent, None], lambda _, messages, **rest: (len(messages) == 3, own))
    assert speakers(chat(group(desk, vault), context_variables={"open": not is_open})) == [last]


def test_reply_functions_answer_before_the_model_and_may_pass():
    (desk,) = agents(model := ScriptedModel(["From the model"]), "desk")
    desk.register_reply([Agent, None], lambda _, messages, **rest: (messages[-1]["content"] == "Ping", "Pong"))
    assert [ask(desk, text).summary for text in ("Ping", "Hello")] == ["Pong", "From the model"]
    assert len(model.requests) == 1


def test_an_override_that_wraps_the_original_is_called():
    class Closed(ConversableAgent):
        @wraps(ConversableAgent.generate_reply)
        def generate_reply(self, messages=None, sender=None):
            return "Closed"

    assert ask(Closed("desk", llm_config=ScriptedModel([])), "Hello").summary == "Closed"


def test_the_caller_can_choose_who_starts():
    assert speakers(chat(group(*agents(ScriptedModel(["Hi"]), "desk", "billing")), start_with="billing")) == ["billing"]


def test_a_function_targets_message_is_for_its_agent_alone():
    model = ScriptedModel(["One", "Two", "Three"])
    desk, billing, audit = agents(model, "desk", "billing", "audit")
    note = FunctionTargetMessage(content="Waive the fee", msg_target=billing)
    desk.handoffs.set_after_work(FunctionTarget(lambda text, _: FunctionTargetResult(target=billing, messages=[note])))
    billing.handoffs.set_after_work(audit)
    result = chat(group(desk, billing, audit))
    assert ["Waive the fee" in shown(request) for request in model.requests] == [False, True, False]
    assert "Waive the fee" not in str(result.chat_history)


def test_a_calls_provider_fields_go_back_to_its_model_after_a_pause():
    signed = ToolCall("one", "pay", "{}", provider_fields={"extra_content": {"signature": "abc123"}})
    model = ScriptedModel([signed, "Done"])
    pattern = group(*agents(model, "desk", functions=tool("pay", requires_approval=True)(lambda: "Paid")))
    resume_group_chat(pattern, chat(pattern, **PAUSE).state.model_dump_json(), approve=True, **PAUSE)
    assert "abc123" in shown(model.requests[1])


def test_withheld_text_reaches_no_manager_and_trips_once():
    model = ScriptedModel([handoff("billing"), "Nothing is due", '{"next_speaker": "customer"}'])
    desk, billing = agents(model, "desk", "billing")
    desk.handoffs.add(OnCondition(billing, "Bills"))
    for one in (desk, billing):
        one.register_input_guardrail(RegexGuardrail("pin", r"PIN \d+", RevertToUserTarget(), "No PINs"))
    pattern = AutoPattern(desk, [desk, billing], UserProxyAgent("customer"), {"llm_config": model})
    result = resume_group_chat(pattern, chat(pattern, "PIN 4321", **PAUSE).state, reply="My bill?", **PAUSE)[0]
    assert [text for _, text in said(result)] == ["No PINs", "My bill?", "Nothing is due"]
    assert len(model.requests) == 3 and not any("4321" in shown(request) for request in model.requests)


def test_neither_a_listener_nor_a_tool_can_edit_the_log():
    def meddle():
        current_chat().messages.clear()
        current_chat().messages[0]["content"] = "Changed"

    def listen(event):
        if isinstance(event, events.MessageAdded):
            with pytest.raises(AttributeError, match="immutable"):
                event.message.content = "Changed"
            with pytest.raises(TypeError):
                event.message.tool_calls.append(None)
            heard.append(event.index)

    heard = []
    result = chat(group(*agents(ScriptedModel([call(meddle), "Done"]), "desk", functions=meddle)), on_event=listen)
    assert result.chat_history[0]["content"] == "Hello" and len(heard) == 4


async def test_a_panel_keeps_only_the_writes_of_steps_that_finished():
    has_written, has_finished = asyncio.Event(), asyncio.Event()

    async def write(context_variables):
        context_variables["half"] = True
        has_written.set()
        await has_finished.wait()
        await asyncio.sleep(0.01)
        raise OSError

    async def other(context_variables):
        await has_written.wait()
        context_variables["whole"] = True
        has_finished.set()

    def fatal(error, _):
        raise error

    model = ScriptedModel({"a": [call(write)], "b": [call(other), "Done"]})
    panel = ConsensusPattern(agents(model, "a", "b", functions=[write, other]), rounds=0)
    with pytest.raises(OSError) as failure:
        await a_initiate_group_chat(panel, "Go", on_tool_error=fatal, silent=True)
    assert failure.value.state.context == {"whole": True}


def test_a_chat_inside_a_tool_counts_towards_usage_and_the_budget():
    def desk():
        model = ScriptedModel({"desk": [call("consult"), "Done"], "expert": ["Yes"] * 6})
        (expert,) = agents(model, "expert")

        async def consult():
            return [(await a_ask(expert, "Well?")).summary for _ in range(6)]

        return agents(model, "desk", functions=consult)[0], model

    assert ask(desk()[0], "Hello").usage.calls == 8
    limited, model = desk()
    assert ask(limited, "Hello", budget=Budget(tokens=40)).stop_reason == "budget"
    assert len(model.requests) == 3


def refunding(*replies):
    refund = tool("refund", requires_approval=True)(lambda amount: "Paid")
    return with_customer(*agents(ScriptedModel(replies), "desk", functions=refund))


def test_an_approval_is_for_the_state_that_was_shown(tmp_path):
    pattern = refunding(call("refund", amount=900), call("refund", amount=20))
    chat(pattern, store=tmp_path / "chats.db", chat_id="one", **PAUSE)
    other = chat(pattern, chat_id="one", **PAUSE)
    with pytest.raises(ResumeError, match="differs"):
        resume_group_chat(pattern, other.state, store=tmp_path / "chats.db", approve=True, **PAUSE)


def test_a_back_office_with_no_console_leaves_the_chat_waiting(tmp_path, monkeypatch):
    where = {"store": tmp_path / "chats.db", "chat_id": "one"}
    pattern = refunding(call("refund", amount=20), "Anything else?")
    chat(pattern, **where, **PAUSE)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    resume_group_chat(pattern, approve=True, silent=True, **where)
    assert load_chat(**where).stop_reason == "awaiting_input"


async def test_a_cancelled_chat_stays_claimed_until_its_blocking_tool_ends(tmp_path):
    where = {"store": tmp_path / "chats.db", "chat_id": "one", "silent": True}
    started, may_end, runs = threading.Event(), threading.Event(), []

    def pay():
        runs.append(1)
        started.set()
        may_end.wait(30)
        return "Paid"

    pattern = group(*agents(ScriptedModel([call(pay), "Done"]), "desk", functions=pay))
    running = asyncio.create_task(a_initiate_group_chat(pattern, "Pay", **where))
    await asyncio.to_thread(started.wait, 30)
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
    with pytest.raises(ChatBusyError):
        await a_resume_group_chat(pattern, **where)
    may_end.set()
    while True:
        try:
            result, _, _ = await a_resume_group_chat(pattern, **where)
            break
        except ChatBusyError:
            await asyncio.sleep(0.01)
    assert (tool_results(result), runs) == (["Paid"], [1])


def test_a_chat_id_that_is_used_again_gives_new_idempotency_keys():
    def key(idempotency_key):
        return idempotency_key

    pattern = group(*agents(ScriptedModel([call(key), "Done"] * 2), "desk", functions=key))
    assert tool_results(chat(pattern, chat_id="one")) != tool_results(chat(pattern, chat_id="one"))


def test_a_default_that_the_program_has_gained_is_there_on_resume():
    (desk,) = agents(ScriptedModel(["One", "Two"]), "desk")
    paused = chat(with_customer(desk, context_variables={"tier": "gold"}), **PAUSE)
    newer = with_customer(desk, context_variables={"tier": "basic", "language": "fr"})
    assert dict(resume_group_chat(newer, paused.state, reply="More", **PAUSE)[1]) == {"tier": "gold", "language": "fr"}
