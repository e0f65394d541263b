"""`ScriptedModel`, for testing a chat with no provider."""

from __future__ import annotations

import inspect
import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from groupchat._util.text import listing, shortened, wire_name
from groupchat.callbacks.active_chat import Agent
from groupchat.errors import DefinitionError, GroupChatError
from groupchat.messages.message import ToolCall
from groupchat.models.calls import Model, ModelReply, ModelRequest, TextSink, TokenUse

__all__ = ["ScriptError", "ScriptedModel", "call", "handoff"]


class ScriptError(GroupChatError, AssertionError):
    """The chat did not go as the script says."""


@dataclass(frozen=True)
class ScriptedHandoff:
    """A scripted reply that takes a handoff. `handoff` makes one.

    Attributes:
        target: The name of the agent that it leads to.
    """

    target: str


_Part: TypeAlias = str | ToolCall | ScriptedHandoff
_Fixed: TypeAlias = _Part | list[_Part] | ModelReply | Exception
Scripted: TypeAlias = _Fixed | Callable[[ModelRequest], Any]
"""A reply of a `ScriptedModel`."""


def call(tool: str | Callable[..., Any], /, **arguments: Any) -> ToolCall:
    """Make a scripted reply that calls a tool.

    Args:
        tool: The tool, its function, or its name.
        **arguments: What the model passes.
    """
    name = tool if isinstance(tool, str) else wire_name(getattr(tool, "name", None) or tool.__name__)
    return ToolCall("", name, json.dumps(arguments, default=str))


def handoff(target: Agent | str) -> ScriptedHandoff:
    """Make a scripted reply that takes a handoff. It fails the test if no such handoff is on offer.

    Args:
        target: The agent that it leads to, or its name.
    """
    return ScriptedHandoff(target if isinstance(target, str) else target.name)


class ScriptedModel(Model):
    """A model for tests, which gives prepared replies in order. Use it as an `llm_config`.

    Args:
        replies: One list, or a list for each agent's name. A reply is text, `call(...)`, `handoff(...)`, a list of
            those, an exception to raise, or a function of the request.
        prompt_tokens: What each call reports as sent.
        completion_tokens: What each call reports as written.
        cost: What each call costs, in dollars.

    Attributes:
        requests: All that it has been asked.

    Raises:
        ScriptError: In a chat, no reply is left. On leaving its `with` block, a reply is unused.

    Example:
        >>> from groupchat import ConversableAgent, ask
        >>> from groupchat.testing import ScriptedModel
        >>> with ScriptedModel(["Hello."]) as model:
        ...     result = ask(ConversableAgent("greeter", "Be warm.", llm_config=model), "Hi")
        >>> model.seen_by("greeter")[0].messages[0]
        {'role': 'system', 'content': 'Be warm.'}
    """

    name = "scripted"

    def __init__(
        self,
        replies: Iterable[Scripted] | Mapping[str, Iterable[Scripted]],
        *,
        prompt_tokens: int = 10,
        completion_tokens: int = 5,
        cost: float = 0.0,
    ) -> None:
        scripts: Mapping[Any, Iterable[Scripted]] = replies if isinstance(replies, Mapping) else {None: replies}
        if any(isinstance(script, str) or not isinstance(script, Iterable) for script in scripts.values()):
            raise DefinitionError("A script is a list of replies, such as ScriptedModel(['Hello']).")
        self._scripts = {getattr(agent, "name", agent): deque(script) for agent, script in scripts.items()}
        self._use = TokenUse(self.name, prompt_tokens, completion_tokens, cost=cost)
        self.requests: list[ModelRequest] = []

    def seen_by(self, agent: Agent | str) -> list[ModelRequest]:
        """Return an agent's requests, each with the `messages` and `tools` that its model was shown.

        Args:
            agent: The agent, or its name.
        """
        name = agent if isinstance(agent, str) else agent.name
        return [request for request in self.requests if request.agent == name]

    def assert_finished(self) -> None:
        """Raise `ScriptError` if a reply is unused."""
        if unused := [reply for script in self._scripts.values() for reply in script]:
            raise ScriptError(
                f"The chat made {len(self.requests)} model calls, and left these replies: {listing(unused)}."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.assert_finished()

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        self.requests.append(request)
        script = self._scripts.get(request.agent, self._scripts.get(None))
        if not script:
            last = shortened(str(request.messages[-1].get("content")))
            raise ScriptError(f"The script has no reply left for {request.agent!r} ({request.purpose}), after: {last}")
        scripted: Any = script.popleft()
        if callable(scripted):
            scripted = scripted(request)
            scripted = await scripted if inspect.isawaitable(scripted) else scripted
        if isinstance(scripted, Exception):
            raise scripted
        reply = scripted if isinstance(scripted, ModelReply) else _reply(scripted, request)
        if on_text:
            for piece in re.findall(r"\S+\s*|\s+", reply.content):
                await on_text(piece)
        return replace(reply, use=reply.use or replace(self._use))


def _reply(scripted: object, request: ModelRequest) -> ModelReply:
    reply = ModelReply()
    for part in scripted if isinstance(scripted, list | tuple) else [scripted]:
        if isinstance(part, str):
            reply.content += part
        elif isinstance(part, ToolCall):
            reply.tool_calls.append(part)
        elif isinstance(part, ScriptedHandoff):
            reply.tool_calls.append(ToolCall("", _offered(part.target, request)))
        else:
            raise ScriptError(f"A scripted reply is text, call(...) or handoff(...), not {type(part).__name__}.")
    reply.finish_reason = "tool_calls" if reply.tool_calls else "stop"
    return reply


def _offered(target: str, request: ModelRequest) -> str:
    names = [tool["function"]["name"] for tool in request.tools]
    stem = wire_name(f"transfer_to_{target}", 58)
    found: str | None = next((name for name in names if re.fullmatch(rf"{re.escape(stem)}(_\d+)?", name)), None)
    if found is None:
        raise ScriptError(f"{request.agent!r} was offered no handoff to {target!r}. It was offered: {listing(names)}.")
    return found
