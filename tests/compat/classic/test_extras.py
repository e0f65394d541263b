"""Config lists, caches, logs, model clients and contrib's agents."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import compat
from compat import (
    Cache,
    MultimodalConversableAgent,
    OpenAIWrapper,
    RetrieveUserProxyAgent,
    config_list_from_dotenv,
    config_list_openai_aoai,
    runtime_logging,
)
from compat.ag2 import missing
from groupchat import DefinitionError
from tests.compat.public_names import documented
from tests.support.chats import python
from tests.support.classic import speaker

AS_SAVED = pytest.mark.parametrize(
    "saved",
    [str.encode, lambda text: f"{text}\n\n".replace("\n", "\r\n").encode("utf-8-sig")],
    ids=["plain", "Windows"],
)


@AS_SAVED
def test_keys_come_from_a_dotenv_file_and_from_key_files(saved, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    Path("keys.env").write_bytes(saved("SHOP_KEY=made-up\n"))
    assert config_list_from_dotenv("keys.env", {"small": "SHOP_KEY"}) == [{"api_key": "made-up", "model": "small"}]
    Path("key_openai.txt").write_bytes(saved("one\ntwo"))
    assert config_list_openai_aoai() == [{"api_key": "one"}, {"api_key": "two"}]


@pytest.mark.slow
def test_a_dotenv_file_is_read_alike_under_an_ascii_locale():
    Path(".env").write_text("SHOP_KEY=made-up\nSHOP_USER=Zoë 李\n", encoding="utf-8")
    settings = {"api_key_env_var": "SHOP_KEY", "user": "SHOP_USER", "stop": "Adiós"}
    program = f"import compat; print(ascii(compat.config_list_from_dotenv('.env', {{'small': {settings!a}}})[0]))"
    done = python("-c", program, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.stdout.strip() == ascii({"api_key": "made-up", "user": "Zoë 李", "stop": "Adiós", "model": "small"})


def test_a_cache_answers_only_the_chats_that_ask_for_it(server):
    server.script("First", "Second")
    user, bot = speaker("user"), speaker("bot", llm_config=server.config())

    def summary(**options):
        return user.initiate_chat(bot, message="Hi", max_turns=1, **options).summary

    with Cache.disk(cache_seed=1) as cache:
        assert summary() == "First"
    assert [summary(cache=cache), summary()] == ["First", "Second"]


def test_a_wrapper_calls_a_model(server):
    server.script("Hello")
    client = OpenAIWrapper(config_list=[server.config()])
    response = client.create(messages=[{"role": "user", "content": "Hi"}], temperature=0.5)
    assert client.extract_text_or_completion_object(response) == ["Hello"]
    assert (server.requests[0]["messages"], server.requests[0]["temperature"]) == (
        [{"role": "user", "content": "Hi"}],
        0.5,
    )


def test_a_log_has_each_call_and_no_key(server):
    server.script("Hello")
    session = runtime_logging.start(config={"dbname": "logs.db"})
    bot = speaker("bot", llm_config=server.config(api_key="made-up-secret"))
    try:
        speaker("user").initiate_chat(bot, message="Hi", max_turns=1)
    finally:
        runtime_logging.stop()
    with closing(sqlite3.connect("logs.db")) as database:
        ((logged, response),) = database.execute("SELECT session_id, response FROM chat_completions")
    assert (logged, json.loads(response)["choices"][0]["message"]["content"]) == (session, "Hello")
    assert b"made-up-secret" not in Path("logs.db").read_bytes()


class Echo:
    def __init__(self, config, mark):
        self.mark = mark

    def create(self, params):
        return SimpleNamespace(text=params["messages"][-1]["content"] + self.mark)

    def message_retrieval(self, response):
        return [response.text]

    def cost(self, response):
        return 0.25

    @staticmethod
    def get_usage(response):
        return {"prompt_tokens": 3}


def test_a_programs_own_client_answers_once_it_is_registered():
    user, bot = (
        speaker("user"),
        speaker("bot", llm_config={"config_list": [{"model": "m", "model_client_cls": "Echo"}]}),
    )
    with pytest.raises(DefinitionError, match=r"register_model_client\(Echo\)"):
        user.initiate_chat(bot, message="Hi", max_turns=1)
    bot.register_model_client(Echo, mark="!")
    result = user.initiate_chat(bot, message="Hi", max_turns=1)
    assert (result.summary, result.usage.cost) == ("Hi!", 0.25)


def test_a_multimodal_agent_sees_a_tagged_image():
    Path("a.png").write_bytes(b"\x89PNG and the rest")
    bot = speaker("bot", "A cat", kind=MultimodalConversableAgent)
    speaker("user").initiate_chat(bot, message="What is <img a.png>?", max_turns=1)
    assert [part["type"] for part in bot.model.requests[0].messages[-1]["content"]] == ["text", "image_url", "text"]


@AS_SAVED
def test_retrieval_shows_the_nearest_passage_and_then_the_next(saved):
    Path("docs").mkdir()
    for name, text in {"a.md": "Tandems cost 30.", "b.TXT": "Helmets are free."}.items():
        Path("docs", name).write_bytes(saved(text))

    def embed(texts):
        return [["Helmet" in text, "Tandem" in text] for text in texts]

    proxy = speaker(
        "proxy",
        kind=RetrieveUserProxyAgent,
        code_execution_config=False,
        retrieve_config={"docs_path": "docs", "embedding_function": embed},
    )
    bot = speaker("bot", "UPDATE CONTEXT", "Nothing")
    result = proxy.initiate_chat(bot, message=proxy.message_generator, problem="Helmet price?", n_results=1)
    shown = [request.messages[-1]["content"].partition("Context is: ")[2] for request in bot.model.requests]
    assert (shown, result.summary) == (["Helmets are free.", "Tandems cost 30."], "Nothing")


def test_each_missing_member_says_so_and_is_in_the_guide():
    for owner, members in missing.MEMBERS.items():
        for name in members:
            with pytest.raises(AttributeError, match=re.escape(f"{owner}.{name} is not part")):
                getattr(getattr(compat, owner), name)
            assert name in documented()


@pytest.mark.parametrize("start", ["groupchat.py", "main.py"])
def test_a_programs_own_groupchat_module_hides_nothing(start, tmp_path):
    Path("groupchat.py").write_text("import autogen\nagent = autogen.ConversableAgent('mine')\nprint(agent.name)\n")
    Path("main.py").write_text("import groupchat\nfrom groupchat import agent\nassert groupchat.agent is agent\n")
    assert python("-m", "compat", start, cwd=tmp_path).stdout == "mine\n"
