"""What takes a model's place when there is none. It understands no English, and leads by the choices of a menu."""

from __future__ import annotations

import json
import re
from datetime import date
from typing import Any

from groupchat import Model, ModelReply, ModelRequest, TokenUse, ToolCall, current_chat
from groupchat.demo.menu import BACK, Ask, Service, build_menu
from groupchat.demo.shop import SAMPLE_RESERVATION
from groupchat.demo.workshop import REMINDER
from groupchat.messages.message import attachments_of, is_late, text_of
from groupchat.models.calls import TextSink

_NOT_UNDERSTOOD = "I am a stand-in with no model, so I understand only these choices."
_FOLLOW_UP = "Have you seen the workshop's quote? There is no hurry: it stays in this chat."
_CANCEL_BY_NUMBER = re.compile(r"(?:i want to |please )?cancel (?:reservation )?([0-9]{4,9})", re.IGNORECASE)


class StandIn(Model):
    """With `buttons`, the choices are written as the web page's buttons. Otherwise they are numbered."""

    name = "stand-in"

    def __init__(self, buttons: bool = False) -> None:
        self._buttons = buttons

    async def complete(self, request: ModelRequest, on_text: TextSink | None = None) -> ModelReply:
        chat = current_chat()
        reply = self._reply(request, _Visit(list(chat.messages) if chat else request.messages))
        reply.use = TokenUse(self.name, cost=0.0)
        if on_text and reply.content:
            await on_text(reply.content)
        return reply

    def _reply(self, request: ModelRequest, visit: _Visit) -> ModelReply:
        service = visit.service
        if service and service.agent != request.agent and visit.has_answered:
            wanted = f"transfer_to_{service.agent if request.agent == 'Triage' else 'Triage'}"
            handoff = next(name for tool in request.tools if (name := tool["function"]["name"]).startswith(wanted))
            return ModelReply("", [ToolCall("", handoff)])
        ask = visit.next_ask
        if ask is None:
            assert service
            return ModelReply("\n\n".join(visit.news), [ToolCall("", service.tool, json.dumps(visit.arguments))])
        labels = list(enumerate(ask.choices, 1)) + ([(0, BACK)] if service else [])
        choices = [f"- [{label}](reply:)" if self._buttons else f"  {number}. {label}" for number, label in labels]
        return ModelReply("\n\n".join([*visit.news, "\n".join([ask.question, *choices])]))


class _Visit:
    """Where the customer stands in the menu. A model keeps nothing between calls, so this reads the chat again."""

    def __init__(self, messages: list[dict[str, Any]]) -> None:
        self.service: Service | None = None
        self.answers: list[Any] = []
        self.news: list[str] = []  # what the customer has not been told yet
        self.has_answered = False  # the customer has spoken since the desk last did
        self._reservations = [SAMPLE_RESERVATION]
        self._has_photo = False
        tools: dict[str, str] = {}
        customer = next((one.get("name") for one in messages if one["role"] == "user"), None)
        for message in messages:
            content = message["content"] or ""
            if message["role"] == "tool":
                for result in message.get("tool_responses", [message]):
                    if not tools.get(result["tool_call_id"], "").startswith("transfer_to_"):
                        self._note_result(result["content"])
            elif message["role"] == "assistant":
                tools = {call["id"]: call["function"]["name"] for call in message.get("tool_calls", ())}
                self._note_reply(text_of(content), tools)
            elif message.get("name") == customer:
                self._note_answer(text_of(content).strip(), bool(attachments_of(content)))
            elif message.get("name") == REMINDER:
                self.news.append(_FOLLOW_UP)

    @property
    def next_ask(self) -> Ask | None:
        """Return the open question, or None if the service has all its values."""
        if self.service is None:
            return Ask(None, "What can I do for you?", self._menu)
        waiting = self.service.asks[len(self.answers) :]
        return next((ask for ask in waiting if ask.argument or not self._has_photo), None)

    @property
    def arguments(self) -> dict[str, Any]:
        asks = self.service.asks if self.service else []
        return {ask.argument: value for ask, value in zip(asks, self.answers, strict=False) if ask.argument}

    @property
    def _menu(self) -> dict[str, Service]:
        return build_menu(self._reservations, date.today())

    def _begin(self, service: Service | None, *answers: Any) -> None:
        self.service = service
        self.answers = list(answers)

    def _note_answer(self, text: str, has_file: bool) -> None:
        self.has_answered = True
        self._has_photo |= has_file
        ask = self.next_ask
        if text in self._menu:
            self._begin(self._menu[text])
        elif text.casefold() in ("0", "back", BACK.casefold()):
            self._begin(None)
        elif not self.service and (found := _CANCEL_BY_NUMBER.fullmatch(text)):
            self._begin(self._menu["Cancel a reservation"], int(found[1]))
        elif ask and (value := ask.value_in(text)) is not None:
            if self.service:
                self.answers.append(value)
            else:
                self._begin(value)
        elif has_file:
            self._begin(self.service or self._menu["Report damage"], *self.answers)
        elif ask and _NOT_UNDERSTOOD not in self.news:
            self.news.append(_NOT_UNDERSTOOD)

    def _note_reply(self, text: str, tools: dict[str, str]) -> None:
        if text:
            self.news = []
            self.has_answered = False
        if self.service and any(name == self.service.tool and not is_late(key) for key, name in tools.items()):
            self._has_photo &= self.service.tool != "report_damage"
            self._begin(None)

    def _note_result(self, result: str) -> None:
        if found := re.match(r"Reservation (\d+) ", result):
            self._reservations = list(dict.fromkeys([*self._reservations, int(found[1])]))
        if result.startswith("Not run: "):
            self.news.append("That was not approved, so I have not done it.")
        elif result.startswith("No result has come"):
            self.news.append("The workshop has not answered yet.")
        else:  # what follows the first line of a result is for a model
            self.news.append(result.removeprefix("Not run. ").removeprefix("Error: ").partition("\n")[0])
