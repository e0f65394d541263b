"""A few cheap calls that show what works with a model. `groupchat doctor` prints them."""

from __future__ import annotations

import secrets
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

import groupchat as gc
from groupchat._util.structs import FrozenStruct
from groupchat._util.text import shortened
from groupchat.errors import ModelError
from groupchat.models.config import LLMConfig

_MAX_TOKENS = 4000  # for a reply, with its reasoning
_ROUNDS = 8
_CACHED_LINES = 420  # some 5,000 tokens, since some models cache no less than 4,096
_TOWN = "Tromsdalen"


class Observation(FrozenStruct, frozen=True):
    check: str
    works: bool
    detail: str
    usages: list[gc.Usage]

    @property
    def is_fault(self) -> bool:
        """Return whether something failed that a chat needs.

        A chat can do without the other features that are checked.
        """
        return not self.works and self.check in ("reply", "streaming", "tools", "handoff", "schema")


class _UnmetError(Exception):
    """The model answered, but not as the check needs."""


class _Forecast(BaseModel):
    city: str
    degrees: int


class _Trial:
    """One check's chats, and the orders that their tools were asked about."""

    def __init__(self, config: LLMConfig) -> None:
        self._config = config
        self.usages: list[gc.Usage] = []
        self.tracked: list[int] = []
        self.cancelled: list[int] = []

    def agent(self, name: str, instructions: str, *tools: Callable[..., str], **settings: Any) -> gc.ConversableAgent:
        config = self._config.copy()
        config.update({"steering": config.get("steering") or "default", **settings})  # the model itself is on trial
        return gc.ConversableAgent(name, instructions, llm_config=config, functions=list(tools))

    def chat(self, agents: list[gc.ConversableAgent], messages: Any, **options: Any) -> gc.ChatResult:
        rounds = _ROUNDS + (len(messages) if isinstance(messages, list) else 0)
        result = gc.initiate_group_chat(gc.DefaultPattern(agents[0], agents), messages, rounds, silent=True, **options)[
            0
        ]
        self.usages.append(result.usage)
        return result

    def desk(self) -> list[gc.ConversableAgent]:
        """Build two agents with a tool each, and a handoff from the first to the second."""
        tracking = self.agent("tracking", "You tell customers where their orders are.", self.track_order)
        cancel = gc.tool(self.cancel_order, made_up=["order"])  # so that an invented number shows
        returns = self.agent("returns", "You cancel customers' orders.", cancel)
        tracking.handoffs.add(gc.OnCondition(returns, "The customer wants to cancel an order."))
        return [tracking, returns]

    def track_order(self, order: int) -> str:
        """Find where an order is."""
        self.tracked.append(order)
        return f"Order {order} is in {_TOWN}."

    def cancel_order(self, order: int) -> str:
        """Cancel an order."""
        self.cancelled.append(order)
        return f"Order {order} is cancelled."


def examine(config: LLMConfig, checks: Iterable[str]) -> Iterator[Observation]:
    """Run these of `CHECKS`. When a plain reply fails, so would all the rest, and they are left out."""
    config = config.copy()
    config.update(cache_seed=None, max_retries=config.get("max_retries", 1))
    # These are for the replies of the user's own agents, and would fail the checks of a sound model.
    config.update(response_format=None, tool_choice=None, tools=None, functions=None)
    if not config.get("max_tokens") and not config.get("max_completion_tokens"):
        budget = config.get("thinking_budget") or config.get("thinking", {}).get("budget_tokens", 0)
        config["max_tokens"] = _MAX_TOKENS + budget
    for name in checks:
        visit = _Trial(config)
        try:
            yield Observation(name, True, CHECKS[name](visit), visit.usages)
        except (_UnmetError, ModelError) as error:
            if isinstance(error, ModelError) and error.state:
                visit.usages.append(gc.ChatResult(error.state).usage)
            yield Observation(name, False, str(error), visit.usages)
            if name == "reply":
                return


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise _UnmetError(problem)


def _said(result: gc.ChatResult) -> str:
    return f"It said {shortened(result.summary, 100)!r}."


def _reply(visit: _Trial) -> str:
    result = visit.chat([visit.agent("assistant", "Be brief.")], "Say hello.")
    _require(result.summary.strip(), "Its reply was empty.")
    return _said(result) + (" It reports no token counts." if result.usage.unreported_calls else "")


def _streaming(visit: _Trial) -> str:
    seen: list[object] = []
    visit.chat([visit.agent("assistant", "Be brief.")], "Count from 1 to 20.", stream=True, on_event=seen.append)
    pieces = sum(isinstance(event, gc.events.TextDelta) for event in seen)
    _require(pieces > 1, "The reply came all at once.")
    return f"The reply came in {pieces} pieces."


def _tools(visit: _Trial) -> str:
    result = visit.chat([visit.agent("tracking", "You track orders.", visit.track_order)], "Where is order 4172?")
    _require(visit.tracked, f"It called no tool. {_said(result)}")
    _require(4172 in visit.tracked, f"Asked about order 4172, it looked up {visit.tracked[0]}.")
    _require(_TOWN.lower() in result.summary.lower(), f"It did not pass on the tool's result. {_said(result)}")
    return "It called a tool, and answered from the result."


def _handoff(visit: _Trial) -> str:
    result = visit.chat(visit.desk(), "Please cancel order 5830.")
    _require(any(decision.chosen == "returns" for decision in result.decisions), f"It kept the chat. {_said(result)}")
    return "It handed the chat to the right agent."


def _schema(visit: _Trial) -> str:
    reader = visit.agent("reader", "Take the facts from the text.", response_format=_Forecast)
    result = visit.chat([reader], "It is 17 degrees in Lisbon.")
    try:
        _require(_Forecast.model_validate_json(result.summary).degrees == 17, f"The facts are wrong. {_said(result)}")
    except ValidationError:
        raise _UnmetError(f"Its reply does not match the schema. {_said(result)}") from None
    return "Its reply matched the schema" + (" after a correction." if result.usage.calls > 1 else ".")


def _images(visit: _Trial) -> str:
    question = gc.with_images("Which two colours does this image have? Name only those.", _green_above_yellow())
    result = visit.chat([visit.agent("assistant", "Be brief.")], [question])
    answer = result.summary.lower()
    _require("green" in answer and "yellow" in answer, f"It did not see the image. {_said(result)}")
    return "It named the colours of an image."


def _caching(visit: _Trial) -> str:
    shelves = "\n".join(f"Shelf {number} holds {number * 7} boxes of nails." for number in range(_CACHED_LINES))
    keeper = visit.agent("keeper", f"Stock list {secrets.token_hex(4)}. Answer with a number.\n{shelves}")
    visit.chat([keeper], "How many boxes are on shelf 3?")
    usage = visit.chat([keeper], "How many boxes are on shelf 5?").usage
    _require(usage.cached_prompt_tokens, "A prompt was sent twice, and none of it was reported as read from a cache.")
    return f"{usage.cached_prompt_tokens:,} of {usage.prompt_tokens:,} prompt tokens were read from the cache."


def _steering(visit: _Trial) -> str:
    """Check for two slips of small models: no call once the chat is under way, and a call with an invented value."""
    advice = 'Guided steering is advisable: set "steering": "guided".'
    desk = visit.desk()
    for agent in desk:
        if agent.llm_config:
            agent.llm_config["steering"] = "default"
    first = visit.chat(desk, "Where is order 2946?")
    visit.chat(desk, [*first.chat_history, {"role": "user", "content": "That is too slow. Cancel it."}])
    _require(visit.cancelled == [2946], f"It did not do what a second turn asked for. {advice}")
    visit.chat(desk[1:], "I want to cancel an order.")
    _require(visit.cancelled == [2946], f"It cancelled an order whose number it had made up. {advice}")
    return "It followed a second turn and invented no argument, so it shows no need of guided steering."


def _green_above_yellow(side: int = 64) -> bytes:
    """Build a PNG file whose upper half is green and whose lower half is yellow."""
    rows = [b"\0" + colour * side for colour in (b"\x00\xa0\x00", b"\xff\xff\x00") for _ in range(side // 2)]
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)  # 8 bits for each of red, green and blue
    image = b"\x89PNG\r\n\x1a\n"
    for kind, data in ((b"IHDR", header), (b"IDAT", zlib.compress(b"".join(rows))), (b"IEND", b"")):
        image += struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
    return image


CHECKS: dict[str, Callable[[_Trial], str]] = {
    "reply": _reply,
    "streaming": _streaming,
    "tools": _tools,
    "handoff": _handoff,
    "schema": _schema,
    "images": _images,
    "caching": _caching,
    "steering": _steering,
}
