"""Half of a surrogate pair, which UTF-8 cannot hold, becomes "?" wherever it enters a chat."""

import pytest

from groupchat import Attachment, ChatState, ConversableAgent, ask, with_files
from groupchat.testing import ScriptedModel, call

HALF = "half \ud83d"


def assert_is_clean(result):
    stored = result.state.model_dump_json()
    assert "half ?" in stored
    assert ChatState.model_validate_json(stored).model_dump_json() == stored


@pytest.mark.parametrize(
    "message",
    [HALF, {"content": "Hi", "name": HALF}, {"content": [{"type": "text", "text": HALF}]}],
    ids=["text", "name", "part"],
)
def test_in_a_message(message):
    assert_is_clean(ask(ConversableAgent("a", llm_config=ScriptedModel(["Hello"])), message, silent=True))


@pytest.mark.parametrize(
    "value",
    [HALF, {"key": HALF}, with_files(HALF, b"a,b"), Attachment(b"a,b", HALF)],
    ids=["text", "data", "text with a file", "file name"],
)
def test_in_a_tools_result(value):
    def look():
        return value

    agent = ConversableAgent("a", llm_config=ScriptedModel([call("look"), "Done"]), functions=[look])
    assert_is_clean(ask(agent, "Look.", silent=True))


@pytest.mark.parametrize("stream", [False, True])
def test_in_a_providers_reply(server, stream):
    server.script(HALF)
    agent = ConversableAgent("a", llm_config={**server.config(), "stream": stream})
    assert_is_clean(ask(agent, "Hi", silent=True, on_event=lambda event: None))
