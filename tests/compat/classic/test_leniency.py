"""What public programs read, write and get wrong without harm on the original."""

from typing import Annotated

import pytest

from compat import (
    BaseContext,
    ChatContext,
    CodeResult,
    ConversableAgent,
    Depends,
    LLMConfig,
    MarkdownCodeExtractor,
    OpenAIClient,
    OpenAIWrapper,
    Teachability,
    register_function,
)
from groupchat import DefinitionError, LastMessages, RegexGuardrail, TerminateTarget
from groupchat.testing import call
from tests.support.chats import chat, group, offered, python
from tests.support.classic import manager_of, speaker, texts
from tests.support.model_server import KEY, calls


def tide(port: str) -> str:
    """Give the next tide."""
    return "At six"


def test_an_agent_runs_its_own_tool_where_nobody_speaks_twice_running():
    a, b = speaker("a"), speaker("b", call("tide", port="Brest"))
    register_function(tide, caller=b, executor=b)
    manager = manager_of(a, b, speaker("c"), max_round=3, allow_repeat_speaker=False)
    a.initiate_chat(manager, message="When?")
    assert texts(manager.groupchat.messages)[-1] == "At six"


def test_a_config_with_functions_keeps_the_older_form_and_sends_the_newer(server):
    server.script(calls("tide", port="Brest"), "Six")
    schema = {"name": "tide", "parameters": {"type": "object", "properties": {"port": {"type": "string"}}}}
    pilot = speaker("pilot", llm_config={**server.config(), "functions": [schema]})
    result = speaker("almanac", function_map={"tide": tide}).initiate_chat(pilot, message="When?", max_turns=2)
    assert (result.chat_history[1]["function_call"]["name"], result.chat_history[2]["role"]) == ("tide", "function")
    assert [one["role"] for one in server.requests[1]["messages"]] == ["system", "user", "assistant", "tool"]


def test_a_new_client_without_tools_is_offered_none_in_that_chat_alone():
    def withdraw(agent, messages):
        if len(messages) > 1:
            assert [one["function"]["name"] for one in agent.llm_config["tools"]] == ["tide"]
            agent.llm_config["tools"] = None
            agent.client = OpenAIWrapper(**agent.llm_config)

    pilot = speaker(
        "a", call("tide", port="Brest"), "Six", "Hi", functions=[tide], update_agent_state_before_reply=withdraw
    )
    for _ in range(2):
        chat(group(pilot))
    assert list(map(offered, pilot.model.requests)) == [["tide"], [], ["tide"]]


def test_a_chat_of_an_agent_with_itself_keeps_to_max_turns():
    judge = speaker("judge", "Thought")
    assert judge.initiate_chat(judge, message="Weigh it", max_turns=1).summary == "Thought"


def test_an_executor_that_speaks_twice_running_runs_the_newest_code_again():
    class Echo:
        code_extractor = MarkdownCodeExtractor()

        def execute_code_blocks(self, blocks):
            return CodeResult(exit_code=0, output=blocks[0].code)

    coder, runner = speaker("coder"), speaker("runner", code_execution_config={"executor": Echo()})
    manager = manager_of(coder, runner, max_round=3, speaker_selection_method=lambda last, chat: runner)
    coder.initiate_chat(manager, message="```sh\nls\n```")
    assert [text.endswith("Code output: ls") for text in texts(manager.groupchat.messages)] == [False, True, True]


def test_the_question_to_a_person_has_the_words_that_pages_look_for():
    asked = []
    guest = speaker("guest", human_input_mode="ALWAYS", is_termination_msg=["never called"])
    guest.initiate_chat(speaker("host", "Hi"), message="Hello", human=lambda prompt: asked.append(prompt) or "exit")
    assert "Press enter to skip and use auto-reply, or type 'exit' to end the conversation" in asked[0]


def test_a_termination_test_of_the_wrong_type_is_named_when_it_is_used():
    with pytest.raises(DefinitionError, match="is_termination_msg must be a function, not list"):
        speaker("a").initiate_chat(speaker("b", is_termination_msg=["bye"]), message="Hello")


def test_loose_types_are_read_as_they_were_meant(server):
    config = {**server.config(), "temperature": "0.5"}
    agent = ConversableAgent("a", ("Be brief.",), max_consecutive_auto_reply=2.0, llm_config=config)
    assert (agent.system_message, agent._max_consecutive_auto_reply, agent.llm_config["temperature"]) == (
        "Be brief.",
        2,
        0.5,
    )


def test_a_key_that_means_nothing_is_dropped_with_a_warning(server):
    with pytest.warns(UserWarning, match="'colour' in llm_config"):
        assert "colour" not in LLMConfig({**server.config(), "colour": "red"}).config_list[0]


@pytest.mark.parametrize("key", ["baseurl", "endpoint", "server"])
def test_an_unknown_key_that_may_be_an_address_is_refused(key, server):
    with pytest.raises(DefinitionError, match=key):
        LLMConfig({"model": "gpt-4o", key: server.url})


def test_writes_to_the_private_tables_take_effect():
    a, b = speaker("a"), speaker("b")
    a._function_map["tide"] = tide
    a._max_consecutive_auto_reply_dict[b] = 3
    assert (a.can_execute_function("tide"), a.max_consecutive_auto_reply(b)) == (True, 3)
    assert a._max_consecutive_auto_reply_dict[a] == 100


def test_a_subclass_can_ask_its_client_and_count_mentions():
    a = speaker("the_pilot", "Ask the pilot")
    text = a._generate_oai_reply_from_client(a.client, [*a._oai_system_message, {"role": "user", "content": "Who?"}])
    assert manager_of(a, speaker("pi")).groupchat._mentioned_agents(text) == {"the_pilot": 1}


def test_an_entry_with_a_client_class_is_found_by_its_model():
    config = LLMConfig(config_list=[{"model": "gpt-4o"}, {"model": "homemade", "model_client_cls": "Homemade"}])
    assert [entry["model"] for entry in config.where(model="homemade").config_list] == ["homemade"]


@pytest.mark.slow
def test_a_model_client_builds_on_the_one_for_openai(server):
    from openai import OpenAI

    class Mine(OpenAIClient):
        def __init__(self, config):
            super().__init__(OpenAI(api_key=KEY, base_url=server.url))

    server.script("Hello")
    agent = speaker("a", llm_config={"config_list": [{"model": "gpt-4o-mini", "model_client_cls": "Mine"}]})
    agent.register_model_client(Mine)
    assert agent.generate_reply([{"role": "user", "content": "Hi"}]) == "Hello"


def test_a_missing_contrib_agent_can_be_imported_and_subclassed(tmp_path):
    (tmp_path / "program.py").write_text(
        "from autogen.agentchat.contrib.gpt_assistant_agent import GPTAssistantAgent\n"
        "class Mine(GPTAssistantAgent): pass\n"
        "print('ready')\n"
        "Mine('a')\n"
    )
    done = python("-m", "compat", tmp_path / "program.py", status=1)
    assert done.stdout == "ready\n"
    assert "gpt_assistant_agent.GPTAssistantAgent is not part of" in done.stderr


def tell_teachable(text, **options):
    keeper = speaker("keeper", "Noted")
    Teachability(path_to_db_dir="memos", **options).add_to_agent(keeper)
    speaker("user").initiate_chat(keeper, message=text, max_turns=1)
    return keeper.model.requests[0].messages[-1]["content"]


def test_a_teachable_agent_recalls_only_what_is_related():
    tell_teachable("The ferry leaves from pier 14.")
    tell_teachable("My cat is called Emma.")
    assert tell_teachable("Where is the ferry?").endswith("help\n- The ferry leaves from pier 14.\n")


def test_reset_db_forgets():
    tell_teachable("The ferry leaves from pier 14.")
    assert tell_teachable("Where is the ferry?", reset_db=True) == "Where is the ferry?"


class Account(BaseContext):
    secret = "1234"


async def fetch_rate():
    return 2


def test_dependencies_are_filled_in_and_hidden_from_the_model():
    def balance(day: str, account: Annotated[Account, Depends(Account())], chat: ChatContext, rate=Depends(fetch_rate)):  # noqa: B008
        return f"{day} {account.secret} {rate} {len(chat.last_message['tool_calls'])}"

    clerk, user = speaker("clerk", call("balance", day="Mon", account="forged"), "Done"), speaker("user")
    register_function(balance, caller=clerk, executor=user, description="Balance")
    assert texts(user.initiate_chat(clerk, message="Hi", max_turns=2).chat_history)[2] == "Mon 1234 2 1"
    assert list(clerk.model.requests[0].tools[0]["function"]["parameters"]["properties"]) == ["day"]


@pytest.mark.parametrize("reason", ["store=", "a guardrail"])
def test_a_chat_that_would_skip_an_override_is_refused(reason):
    class Watched(ConversableAgent):
        def send(self, *values, **options):
            super().send(*values, **options)

    agent = speaker("a", kind=Watched)
    if reason == "a guardrail":
        agent.register_input_guardrail(RegexGuardrail("no", "secret", TerminateTarget()))
    with pytest.raises(DefinitionError, match=f"{reason}.*never call Watched.send"):
        agent.initiate_chat(speaker("b"), message="Hi", **({"store": "chats.db"} if reason == "store=" else {}))


@pytest.mark.parametrize("name", ["memory", "history", "routine", "_llm_config", "_usage", "_generate"])
@pytest.mark.parametrize("is_set_first", [False, True])
@pytest.mark.parametrize("is_native", [False, True])
def test_a_subclass_keeps_its_own_data_under_a_name_that_ag2_left_free(server, name, is_set_first, is_native):
    class Keeper(ConversableAgent):
        def __init__(self):
            if is_set_first:
                setattr(self, name, ["mine"])
            super().__init__("keeper", llm_config=server.config(), human_input_mode="NEVER")
            if not hasattr(self, name):
                setattr(self, name, ["mine"])

    server.script("Hello")
    keeper, user = Keeper(), ConversableAgent("user", human_input_mode="NEVER")
    result = chat(group(keeper)) if is_native else user.initiate_chat(keeper, message="Hi", max_turns=1, silent=True)
    assert (result.summary, getattr(keeper, name)) == ("Hello", ["mine"])
    assert keeper.get_total_usage()["total_cost"] > 0


def test_a_native_feature_can_still_be_assigned(server):
    server.script("Hello")
    agent = ConversableAgent("a", llm_config=server.config(), human_input_mode="NEVER")
    agent.history = LastMessages(1)
    chat(group(agent), [{"role": "user", "content": text} for text in ("Old", "Older", "New")])
    assert "Older" not in str(server.requests[0]["messages"])


def test_a_subclass_may_keep_a_providers_sdk_as_its_client(server):
    class Direct(ConversableAgent):
        def __init__(self):
            super().__init__("direct", llm_config=server.config())
            self.client = {"greeting": "From the SDK"}

        def generate_reply(self, messages=None, sender=None, **options):
            return self.client["greeting"]

    user = ConversableAgent("user", human_input_mode="NEVER")
    assert user.initiate_chat(Direct(), message="Hi", max_turns=1, silent=True).summary == "From the SDK"


def test_a_client_that_ag2_would_have_asked_for_replies_is_refused(server):
    class Wrapper:
        def create(self, **request): ...

    with pytest.raises(DefinitionError, match="register_model_client"):
        ConversableAgent("a", llm_config=server.config()).client = Wrapper()
