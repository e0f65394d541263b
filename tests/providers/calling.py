"""One call through the gateway, with no chat around it."""

import asyncio

from groupchat import LLMConfig, ModelRequest
from groupchat.messages.message import to_json
from groupchat.providers.gateway import ModelGateway

HELLO = [{"role": "user", "content": "Hello"}]
ADD = {"type": "function", "function": {"name": "add", "parameters": {"type": "object", "properties": {}}}}


def complete(config, messages=HELLO, tools=None, overrides=None, **listeners):
    config = config if isinstance(config, LLMConfig) else LLMConfig(config)
    request = ModelRequest("a", config, to_json(messages), tools and to_json(tools), "reply", overrides)
    return asyncio.run(ModelGateway().complete(request, **listeners))


def into(pieces):
    async def keep(piece, *_):
        pieces.append(piece)

    return keep
