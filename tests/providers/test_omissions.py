"""A part of the history that the provider refuses does not end the chat."""

import json

import pytest

from groupchat import LLMConfig, ModelError, ask, with_files
from tests.providers.calling import complete
from tests.support.chats import agents, tool_results
from tests.support.model_server import Say, calls, failure

FILTERED = "The prompt triggered the content management policy. (content_filter)"
OKAY = {"role": "assistant", "content": "Okay"}


def user(text, *urls):
    images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return {"role": "user", "content": [{"type": "text", "text": text}, *images] if urls else text}


def image(mark):
    return f"data:image/png;base64,iVBOR{mark}"


def refuse(server, mark, reason):
    server.refuse = lambda body: reason if mark in json.dumps(body) else None
    server.respond = lambda body: "Okay"


def last_sent(server):
    return json.dumps(server.requests[-1])


@pytest.mark.parametrize("path", ["direct", "anthropic", "responses"])
def test_only_the_refused_image_is_left_out_and_it_is_not_sent_again(server, path):
    refuse(server, "BAD", "At least one of the image dimensions exceed max allowed size: 8000 pixels")
    config = LLMConfig(server.config(path))
    history = [user("One", image("OLD")), OKAY, user("Two", image("BAD")), OKAY, user("Three", image("NEW"))]
    complete(config, history)
    refusals = len(server.refused)
    complete(config, [*history, OKAY, user("Four")])
    assert all(text in last_sent(server) for text in ("OLD", "NEW", "Two", "the provider refused it"))
    assert len(server.refused) == refusals


def test_an_address_that_the_refusal_names_is_left_out_at_once(server):
    gone, there = "https://files.example/gone.png", "https://files.example/there.png"
    refuse(server, gone, f"Error while downloading {gone}.")
    complete(server.config(), [user("One", gone), OKAY, user("Two", there)])
    assert there in last_sent(server) and len(server.refused) == 1


def test_a_servers_own_trouble_costs_no_image(server):
    server.script(failure(500, "Cannot open file weights.bin"), "Okay")
    complete(server.config(), [user("Look", image("NEW"))])
    assert "NEW" in last_sent(server)


def test_of_too_many_images_the_oldest_go(server):
    server.refuse = lambda body: "Too many images in request" if json.dumps(body).count("iVBOR") > 3 else None
    server.script("Okay")
    complete(server.config(), [user("Look", *map(image, "ABCD"))])
    assert [image(mark) in last_sent(server) for mark in "ABCD"] == [False, False, True, True]


def test_a_filtered_message_fails_once_and_is_left_out_from_then_on(server):
    refuse(server, "rude", FILTERED)
    config, history = LLMConfig(server.config()), [user("Hello"), OKAY, user("Something rude")]
    with pytest.raises(ModelError, match="content_filter"):
        complete(config, history)
    assert len(server.refused) == 1
    complete(config, [*history, user("Sorry")])
    complete(config, [*history, user("Sorry"), OKAY, user("Thanks")])
    assert len(server.refused) == 2
    assert all(text in last_sent(server) for text in ("Hello", "Sorry", "content filter refused"))


def test_a_filtered_result_is_left_out_and_its_call_stays(server):
    refuse(server, "rude", FILTERED)
    call = {"id": "c1", "type": "function", "function": {"name": "fetch", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c1", "content": "A rude page"}
    complete(server.config(), [user("Fetch"), {"role": "assistant", "tool_calls": [call]}, result, user("Well?")])
    assert [one["role"] for one in server.requests[-1]["messages"]] == ["user", "assistant", "tool", "user"]


def test_a_filter_that_blocks_with_an_empty_reply_is_outlasted_and_both_tries_are_counted(server):
    server.respond = lambda body: Say(finish="content_filter") if "rude" in json.dumps(body) else "Okay"
    reply = complete(server.config(), [user("Something rude"), user("Sorry")])
    assert (reply.content, reply.use.prompt_tokens) == ("Okay", 22)


@pytest.mark.parametrize("data", [b"PK\x03\x04\x00\x00", b"x" * (20 * 2**20 + 1)], ids=["kind", "size"])
def test_a_file_that_a_tool_cannot_attach_fails_only_that_call(server, data):
    def fetch():
        return with_files("Here", data)

    server.script(calls("fetch"), "I cannot open it")
    result = ask(agents(server.config(), "desk", functions=fetch)[0], "Fetch")
    assert tool_results(result)[0].startswith("Error: A file is") and result.summary == "I cannot open it"
