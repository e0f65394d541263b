"""What an agent's model is shown of another agent's calls."""

from groupchat import ModelReply, OnCondition, RevertToUserTarget, RoundRobinPattern, ToolCall, UserProxyAgent
from groupchat.testing import ScriptedModel, call
from tests.support.chats import agents, chat, group, typed

AS_WORDS = 'The tool track was run with {"order_id": 7}, and returned: In Porto.'


def track(order_id: int):
    return "In Porto."


def refund(invoice_id: int): ...


def shown_to_billing(first_reply, **billing_options):
    model = ScriptedModel([first_reply, "It is in Porto.", call("transfer_to_billing_1"), "Which invoice?"])
    (orders,) = agents(model, "orders", functions=track)
    (billing,) = agents(model, "billing", **billing_options)
    orders.handoffs.add(OnCondition(billing, "Invoices"))
    desk = group(orders, billing, user_agent=UserProxyAgent("customer"), group_after_work=RevertToUserTarget())
    with model:
        chat(desk, "Where is 7?", human=typed("A refund, please."))
    return model.requests[-1].messages[1:]


def test_calls_of_an_earlier_turn_are_real_calls_with_no_signature():
    signed = ToolCall("one", "track", '{"order_id": 7}', provider_fields={"signature": "sealed"})
    shown = shown_to_billing(ModelReply("", [signed], provider_fields={"thinking": "sealed"}), functions=refund)
    assert [message["role"] for message in shown] == ["user", "assistant", "tool", "user", "user"]
    assert shown[1]["tool_calls"][0]["function"] == {"name": "track", "arguments": '{"order_id": 7}'}
    assert (shown[2]["tool_call_id"], shown[2]["content"]) == ("one", "In Porto.")
    assert "sealed" not in str(shown)


def test_an_agent_that_has_nothing_to_call_is_told_in_words():
    shown = shown_to_billing(call(track, order_id=7))
    assert {message["role"] for message in shown} == {"user"}
    assert shown[1]["content"] == AS_WORDS


def test_calls_of_the_turn_under_way_are_words_and_stay_so():
    model = ScriptedModel([call(track, order_id=7), "Found.", "Noted.", "Again.", "Noted again."])
    orders, billing = agents(model, "orders", "billing", functions=track)
    circle = RoundRobinPattern(orders, [orders, billing], user_agent=UserProxyAgent("customer"))
    with model:
        chat(circle, "Where is 7?", human=typed("Once more."))
    first, second = (request.messages for request in model.requests if request.agent == "billing")
    assert first[2] == {"role": "user", "content": AS_WORDS}
    assert second[: len(first)] == first


def test_a_call_with_a_made_up_result_is_neither_run_nor_shown():
    fake = '{"name": "track", "arguments": {"order_id": 7}, "result": "Delivered."}'
    (orders,) = agents(ScriptedModel([fake, "I do not know."]), "orders", functions=track)
    result = chat(group(orders), "Where is 7?")
    assert [message["content"] for message in result.chat_history] == ["Where is 7?", "I do not know."]


def test_calls_that_share_an_id_in_an_opening_history_are_told_apart():
    def exchange(*orders):
        calls = [{"id": "call_0", "function": {"name": "track", "arguments": {"order_id": one}}} for one in orders]
        results = [{"role": "tool", "tool_call_id": "call_0", "content": f"Found {one}"} for one in orders]
        return ["Where?", {"role": "assistant", "name": "orders", "tool_calls": calls}, *results]

    model = ScriptedModel(["All found."])
    chat(group(*agents(model, "orders", functions=track)), [*exchange(1), *exchange(2, 3), "Thanks."])
    shown = model.requests[0].messages
    asked = {one["id"]: one["function"]["arguments"] for message in shown for one in message.get("tool_calls", ())}
    answered = {asked[message["tool_call_id"]]: message["content"] for message in shown if message["role"] == "tool"}
    assert answered == {f'{{"order_id": {order}}}': f"Found {order}" for order in (1, 2, 3)}
