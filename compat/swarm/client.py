"""An OpenAI client that a program hands to `Swarm`, as a model."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from groupchat import Model, ModelError, ModelReply, ModelRequest
from groupchat.providers.dialects.chat_replies import ChunkReader, read_reply
from groupchat.providers.dialects.failures import AttemptError, read_with

if TYPE_CHECKING:
    from groupchat.types import TextSink


class ClientModel(Model):
    """Calls the program's OpenAI client. The client does its own retries, and its errors pass through."""

    def __init__(self, client: Any, settings: dict[str, Any]) -> None:
        self._client = client
        self._settings = settings
        self.name = settings["model"]

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        fields = {**self._settings, "tools": request.tools} if request.tools else {"model": self.name}
        create = self._client.chat.completions.create
        answer = await asyncio.to_thread(create, messages=request.messages, stream=bool(on_text), **fields)
        try:
            if on_text is None:
                return read_with(read_reply, _plain(answer), self.name)
            reply = ChunkReader(self.name)
            chunks = iter(answer)
            while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
                if text := read_with(reply.add, _plain(chunk)):
                    await on_text(text)
            reply.end()
            return read_with(reply.finish)
        except AttemptError as error:
            raise ModelError(f"The client's answer cannot be read: {error}") from None
        finally:
            if on_text and hasattr(answer, "close"):
                answer.close()


def _plain(value: Any) -> Any:
    """Convert OpenAI's response types, or a test's stand-ins for them, to JSON data."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return _plain(vars(value)) if hasattr(value, "__dict__") else value
