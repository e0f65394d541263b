"""A few rules that take a model's place, so that the demo runs with no provider."""

from __future__ import annotations

import json
import re
from datetime import date
from typing import Any

from groupchat import Model, ModelReply, ModelRequest, TokenUse, ToolCall, current_chat
from groupchat.demo.intents import Intent, heard, move_for
from groupchat.models.calls import TextSink

_LONGEST_READ = 1000  # characters; the rules cannot be trusted with a letter


class RuleModel(Model):
    name = "stand-in"

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        chat = current_chat()
        reply = _reply(request, list(chat.messages) if chat else request.messages)
        reply.use = TokenUse(self.name, cost=0.0)
        if on_text:
            for word in re.findall(r"\S+\s*", reply.content):
                await on_text(word)
        return reply


def _reply(request: ModelRequest, messages: list[dict[str, Any]]) -> ModelReply:
    today = date.today()
    wish, untold = _standing(messages, today)
    if wish is None:
        return ModelReply(untold or move_for(Intent(), today).says)
    move = move_for(wish, today)
    if move.desk not in (None, request.agent):
        wanted = f"transfer_to_{move.desk if request.agent == 'Triage' else 'Triage'}"
        handoff = next(name for tool in request.tools if (name := tool["function"]["name"]).startswith(wanted))
        return ModelReply(untold, [ToolCall("", handoff)])
    calls = [ToolCall("", move.tool, json.dumps(move.arguments))] if move.tool else []
    return ModelReply(f"{untold}\n\n{move.says}".strip(), calls)


def _standing(messages: list[dict[str, Any]], today: date) -> tuple[Intent | None, str]:
    """The wish that is open, and the result that the customer has not been told. A tool's call uses a wish up."""
    customer = next((one.get("name") for one in messages if one["role"] == "user"), None)
    wish: Intent | None = None
    set_aside: Intent | None = None
    untold = ""
    has_called = False
    for message in messages:
        text = message["content"] if isinstance(message["content"], str) else ""
        if message["role"] == "user":
            is_readable = message.get("name") == customer and len(text) <= _LONGEST_READ
            wish = heard(text, wish or set_aside or Intent(), today) if is_readable else Intent()
            set_aside = wish.set_aside
        elif message["role"] == "tool":
            untold = _told(text) if has_called else untold
        else:
            names = [call["function"]["name"] for call in message.get("tool_calls", ())]
            has_called = any(not name.startswith("transfer_to_") for name in names)
            wish = None if has_called else wish
            untold = "" if text else untold
    return wish, untold


def _told(result: str) -> str:
    if result.startswith("Error"):
        return "Something went wrong, so I have not done that."
    return "That was not approved, so I have not done it." if result.startswith("Not run") else result
