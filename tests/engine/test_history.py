"""What each agent is shown, and what a chat costs."""

from base64 import b64encode

import pytest

from groupchat import (
    AssistantAgent,
    Attachment,
    AutoPattern,
    ContextLengthError,
    ContextStr,
    ConversableAgent,
    LastMessages,
    MissingVariableError,
    NestedChatTarget,
    OnCondition,
    RoundRobinPattern,
    Summarize,
    TokenLimit,
    UpdateSystemMessage,
    UserProxyAgent,
    with_files,
    with_images,
)
from groupchat.testing import ScriptedModel, call, handoff
from tests.support.chats import agents, chat, group, said, tool_results
from tests.support.model_server import calls
from tests.support.protocol import check_request

LONG = [
    {"role": role, "content": f"{n} " + "word " * 70} for n, role in enumerate(["user", "assistant"] * 10 + ["user"])
]


def shown(request):
    return [(message["role"], message["content"]) for message in request.messages[1:]]


def test_an_opening_without_names_keeps_its_roles():
    model = ScriptedModel(["4"])
    opening = [
        {"role": "user", "content": "1"},
        {"role": "assistant", "content": "2"},
        {"role": "user", "content": "3"},
    ]
    assert chat(group(*agents(model, "a")), opening).summary == "4"
    assert shown(model.requests[0]) == [("user", "1"), ("assistant", "2"), ("user", "3")]


def test_others_turns_come_as_text_with_their_name():
    model = ScriptedModel(["One", "Two", "Three"])
    a, b = agents(model, "a", "b")
    chat(RoundRobinPattern(a, [a, b]), max_rounds=4)
    assert shown(model.requests[2]) == [("user", "Hello"), ("assistant", "One"), ("user", "b: Two")]


@pytest.mark.parametrize("policy", [LastMessages(1), LastMessages(2), TokenLimit(1)])
def test_a_tiny_history_limit_never_parts_a_call_from_its_result(policy):
    def ping():
        return "pong"

    model = ScriptedModel([call(ping), [call(ping), call(ping)], "Done"])
    chat(group(*agents(model, "a", functions=ping, history=policy)))
    for request in model.requests:
        check_request(request.messages)
    assert [role for role, _ in shown(model.requests[2])] == ["user", "assistant", "tool", "tool"]


def test_a_summary_replaces_the_older_part_and_the_log_stays_whole():
    model = ScriptedModel(["The gist", "Done"])
    result = chat(group(*agents(model, "a", history=Summarize(context_length=2000))), LONG)
    assert [request.purpose for request in model.requests] == ["summary", "reply"]
    assert "The gist" in shown(model.requests[1])[0][1]
    assert shown(model.requests[1])[-1][1] == LONG[-1]["content"]
    assert len(model.requests[1].messages) < 10 and len(result.chat_history) == 22


def test_a_context_length_error_compacts_and_retries_once():
    model = ScriptedModel([ContextLengthError("too long"), "Done"])
    assert chat(group(*agents(model, "a")), LONG).summary == "Done"
    assert len(model.requests[1].messages) < len(model.requests[0].messages) / 2
    with pytest.raises(ContextLengthError), ScriptedModel([ContextLengthError("too long")] * 2) as model:
        chat(group(*agents(model, "a")), LONG)


def test_a_system_message_template_keeps_json_braces_and_names_a_missing_variable():
    model = ScriptedModel(["Hi"])
    update = UpdateSystemMessage(ContextStr('Greet {user} as {"json": true}'))
    pattern = group(*agents(model, "a", update_agent_state_before_reply=update))
    chat(pattern, context_variables={"user": "{me}"})
    assert model.requests[0].messages[0]["content"] == 'Greet {me} as {"json": true}'
    with pytest.raises(MissingVariableError, match="user"):
        chat(pattern)


def test_hooks_edit_what_is_seen_and_what_is_sent_but_not_the_log():
    model = ScriptedModel(["reply"])
    (a,) = agents(model, "a")
    a.register_hook("process_last_received_message", str.upper)
    a.register_hook("process_all_messages_before_reply", lambda messages: [*messages, {"content": "Be kind"}])
    a.register_hook("process_message_before_send", lambda sender, message, recipient, silent: f"{message}!")
    assert [message["content"] for message in chat(group(a)).chat_history] == ["Hello", "reply!"]
    assert shown(model.requests[0]) == [("user", "HELLO"), ("user", "Be kind")]


def test_agents_can_be_subclassed():
    class Loud(AssistantAgent):
        def generate_reply(self, messages=None, sender=None):
            return super().generate_reply(messages, sender).upper()

    class Canned(UserProxyAgent):
        def get_human_input(self, prompt):
            return "Thanks"

    loud = Loud("loud", llm_config=ScriptedModel(["hi"]))
    result = chat(RoundRobinPattern(loud, [loud], Canned("me")), max_rounds=3)
    assert (said(result), result.usage.calls) == ([("loud", "HI"), ("me", "Thanks")], 1)


@pytest.mark.parametrize(
    ("method", "summary"),
    [("last_msg", "Hi"), ("reflection_with_llm", "Gist"), (None, ""), (lambda sender, recipient, args: "Mine", "Mine")],
)
def test_summary_methods(method, summary):
    assert chat(group(*agents(ScriptedModel(["Hi", "Gist"]), "a"), summary_method=method)).summary == summary


def test_usage_counts_selection_and_nested_calls_once_for_each_chat():
    script = [handoff("nested_chat"), "Found", "Here", "b", "TERMINATE"]
    model = ScriptedModel(script * 2, prompt_tokens=100, completion_tokens=10, cost=0.5)
    a, b, clerk = agents(model, "a", "b", "clerk")
    a.handoffs.add(OnCondition(NestedChatTarget({"chat_queue": [{"recipient": clerk}]}), "Look"))
    for _ in range(2):
        result = chat(AutoPattern(a, [a, b]))
        by_agent = {name: usage.total_tokens for name, usage in result.usage.by_agent.items()}
        assert by_agent == {"a": 220, "clerk": 110, "chat_manager": 110, "b": 110}
        assert result.usage.total_tokens == 550
        assert result.cost["usage_including_cached_inference"]["total_cost"] == 2.5


def test_two_agents_talk_and_one_answers_alone():
    a, b = agents(ScriptedModel(["1", "2", "3", "Alone"]), "a", "b")
    result = a.initiate_chat(b, message="Start", max_turns=2, silent=True)
    assert [(one["name"], one["content"]) for one in result.chat_history] == [
        ("a", "Start"),
        ("b", "1"),
        ("a", "2"),
        ("b", "3"),
    ]
    assert a.generate_reply([{"role": "user", "content": "Hi"}]) == "Alone"


def test_registered_nested_chats_reply_for_their_agent():
    writer, critic = agents(ScriptedModel(["Reviewed"]), "writer", "critic")
    user = ConversableAgent("user", human_input_mode="NEVER")
    writer.register_nested_chats([{"recipient": critic, "max_turns": 1}], trigger=user)
    assert said(user.initiate_chat(writer, message="Draft", max_turns=1, silent=True)) == [("writer", "Reviewed")]


def refusing_over(size, server):
    server.refuse = lambda body: len(str(body["messages"])) > size and "maximum context length is 2000 tokens"


def test_a_result_larger_than_the_window_keeps_its_start_and_its_end(server):
    def dump():
        return f"First. {'Filler. ' * 5000} Last."

    refusing_over(9000, server)
    server.script(calls("dump"), "Read")
    result = chat(group(*agents(server.config(), "a", functions=dump)))
    sent = server.requests[-1]["messages"][-1]["content"]
    assert sent.startswith("First.") and sent.endswith("Last.") and "left out" in sent
    assert tool_results(result) == [dump()]


@pytest.mark.parametrize("files", [1, 5])
@pytest.mark.parametrize("history", [None, TokenLimit(400)])
def test_a_text_file_larger_than_the_window_keeps_its_start_and_its_end(server, files, history):
    text = f"First. {'Filler. ' * 5000} Last."

    def export():
        return with_files("The export.", *(Attachment(text.encode(), f"{n}.csv") for n in range(files)))

    refusing_over(15000, server)
    server.script(calls("export"), "Read", "Me too")
    a, b = agents(server.config(), "a", "b", functions=export, history=history)
    result = chat(RoundRobinPattern(a, [a, b]), max_rounds=5)
    assert said(result) == [("a", "Read"), ("b", "Me too")]
    sent = str(server.requests[1]["messages"])
    assert [sent.count(word) for word in ("First.", "characters are left out", "Last.")] == [files] * 3
    assert b64encode(text.encode()).decode() in result.state.model_dump_json()


def test_the_task_outlives_a_cut_after_an_overflow(server):
    def page():
        return "Filler. " * 150

    refusing_over(6000, server)
    server.script(*[calls("page")] * 6, "Found")
    chat(group(*agents(server.config(), "a", functions=page)), "Find the serial number")
    assert server.refused and "Find the serial number" in str(server.requests[-1])


def test_other_scripts_are_not_counted_by_their_escapes():
    model = ScriptedModel(["Ναι"])
    chat(group(*agents(model, "a", history=TokenLimit(300))), ["Πότε θα φτάσει η παραγγελία μου; " * 2] * 4)
    assert str(model.requests[0].messages).count("Πότε") == 8


def test_a_nested_chat_is_shown_the_image_that_it_is_asked_about():
    model = ScriptedModel([call("to_expert"), "A bent rim", "Replace it"])
    desk, expert = agents(model, "desk", "expert")
    inner = NestedChatTarget({"chat_queue": [{"recipient": expert, "max_turns": 1}]})
    desk.handoffs.add(OnCondition(inner, "Damage", llm_function_name="to_expert"))
    chat(group(desk), with_images("What is wrong?", b"\x89PNG\r\n\x1a\n0000"))
    assert b"image_url" in model.seen_by("expert")[0].messages_json
