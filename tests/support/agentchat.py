"""Short ways to make AgentChat's agents, and to read their results."""

import json

from compat.agentchat import (
    AssistantAgent,
    BaseChatAgent,
    CreateResult,
    FunctionCall,
    OpenAIChatCompletionClient,
    ReplayChatCompletionClient,
    RequestUsage,
    Response,
    TextMessage,
)
from tests.support.model_server import KEY


def assistant(name, *replies, **options):
    return AssistantAgent(name, ReplayChatCompletionClient(replies), **options)


def client_of(server, **options):
    return OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=server.url, api_key=KEY, **options)


def calling(*names, **arguments):
    calls = [FunctionCall(f"call_{name}", json.dumps(arguments), name) for name in names]
    return CreateResult(finish_reason="function_calls", content=calls, usage=RequestUsage(1, 1), cached=False)


def kinds(result):
    return [type(message).__name__ for message in result.messages]


def lines(result):
    return [f"{one.source}: {one.content}" for one in result.messages if isinstance(getattr(one, "content", None), str)]


def shown(agent, call=-1):
    """Return what one call of a replay client was sent, after the system message."""
    return [message.content for message in agent._model_client.create_calls[call]["messages"][1:]]


class Counter(BaseChatAgent):
    """A program's own agent, with state."""

    def __init__(self):
        super().__init__("counter", "Counts")
        self.heard = []

    async def on_messages(self, messages, cancellation_token):
        self.heard += [message.to_text() for message in messages]
        return Response(chat_message=TextMessage(content=f"heard {len(self.heard)}", source=self.name))

    async def save_state(self):
        return {"heard": list(self.heard)}

    async def load_state(self, state):
        self.heard = list(state["heard"])
