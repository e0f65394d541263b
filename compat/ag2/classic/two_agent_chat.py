"""`initiate_chat` from the opening to the summary, and the order of turns between its two agents."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from compat.ag2.cache import Cache
from compat.ag2.classic import host_calls, messaging, native_chats, replies
from compat.ag2.classic.histories import chat_local_histories, histories_of
from compat.ag2.classic.messaging import as_dict, deliver, override_of, text_in
from compat.ag2.classic.scheduler import ClassicScheduler, Delivery, run_classic_chat, running_scheduler
from compat.ag2.errors import InvalidCarryOverTypeError
from compat.notices import warn_once
from groupchat import DefinitionError, ModelError
from groupchat._util.text import require_count
from groupchat.api.host import Ending, Outcome, RunSettings, StartOptions, Turn
from groupchat.messages.message import text_of
from groupchat.runtime import threads

_SUMMARIES = ("last_msg", "reflection_with_llm", None)
# Keys of a queue's entry that reach `initiate_chat`, and deserve no warning.
_QUEUE_KEYS = ("sender", "prerequisites", "finished_chat_indexes_to_exclude_from_carryover", "verbose", "carryover")


async def initiate_chat(
    sender: Any,
    recipient: Any,
    clear_history: bool,
    options: dict[str, Any],
    is_async: bool,
    settings: RunSettings | None = None,
) -> Outcome:
    """Run a classic chat between two agents.

    `options` holds AG2's keywords, those of a native chat, and any that a `message=` function is to read.
    """
    message = options.pop("message", None)
    max_turns = options.pop("max_turns", None)
    method = options.pop("summary_method", "last_msg")
    summary_args = options.pop("summary_args", None) or {}
    if not callable(method) and method not in _SUMMARIES:
        raise DefinitionError(f"summary_method is a function or one of {_SUMMARIES}, not {method!r}.")
    if max_turns is not None:
        require_count(max_turns, "max_turns", least=0)
    scheduler = ClassicScheduler(members_of(sender, recipient), is_async, _cache_settings(options.pop("cache", None)))
    chat_options = {key: options.pop(key) for key in list(options) if key in StartOptions.__annotations__}
    if not callable(message) and not override_of(sender, "generate_init_message", is_async):
        for key in options.keys() - _QUEUE_KEYS:
            warn_once(f"initiate_chat's {key}= has no effect, as in AG2: only a message= function would read it.")
    with chat_local_histories():
        sender._prepare_chat(recipient, clear_history, reply_at_receive=max_turns is None)
        opening = await _build_opening(sender, recipient, message, options, is_async, chat_options)
        first = {**as_dict(opening or ""), "role": "user", "name": sender.name}
        dialogue = TwoAgentOrder(scheduler, sender, recipient, bool(chat_options.get("silent")), max_turns)
        dialogue.open_with(opening)
        scheduler.turn_orders.append(dialogue)
        scheduler.write_summary = partial(summarize_chat, sender, recipient, method, dict(summary_args))
        result, context, last_speaker = await run_classic_chat(scheduler, chat_options, first, settings)
        result.chat_history = list(histories_of(sender).messages[recipient])
    return result, context, last_speaker


def prepare_run(sender: Any, recipient: Any, options: dict[str, Any], is_async: bool) -> Any:
    """Return the function that starts the chat of `run`, which the response calls when it is first read."""
    clear_history = options.pop("clear_history", True)
    for unused in ("tools", "user_input", "msg_to", "executor_kwargs"):  # they are for a run with no recipient
        options.pop(unused, None)
    return partial(initiate_chat, sender, recipient, clear_history, {**options, "silent": True}, is_async)


def is_classic(sender: Any, recipient: Any, options: Mapping[str, Any]) -> bool:
    """Tell whether the classic scheduler can run this chat."""
    return recipient is not None and _why_native(sender, recipient, options) is None


def refuse_overrides(sender: Any, recipient: Any, options: Mapping[str, Any]) -> None:
    """Raise if a chat that has to be a native one counts on a method that only the classic scheduler calls."""
    if recipient is None or (reason := _why_native(sender, recipient, options)) is None:
        return
    for owner in members_of(sender, recipient):
        if skipped := native_chats.skipped_overrides(owner):
            raise DefinitionError(
                f"This chat follows the native rules, since {reason}, and those never call {skipped[0]}. "
                "Move that code to on_event=, a hook or a speaker_selection_method. See MIGRATION.md."
            )


def _why_native(sender: Any, recipient: Any, options: Mapping[str, Any]) -> str | None:
    if options.get("human") == "pause" or options.get("store") or "start_with" in options:
        return "it has store=, start_with= or human='pause'"
    for member in members_of(sender, recipient):
        if not native_chats.is_classic(member):
            return f"{getattr(member, 'name', member)!r} is native, or has a native feature such as a guardrail"
    return None


async def answer_now(agent: Any, sender: Any, silent: bool, is_async: bool) -> None:
    """Start a chat in which the agent replies to a message that the program sent with `send`."""
    scheduler = ClassicScheduler(members_of(sender, agent), is_async, _cache_settings(None))
    for member in scheduler.members:
        if member.input_guardrails or member.output_guardrails:
            warn_once(f"The guardrails of {member.name!r} do not check a chat that send starts. Use initiate_chat.")
    dialogue = TwoAgentOrder(scheduler, sender, agent, silent)
    dialogue.open_with_reply()
    scheduler.turn_orders.append(dialogue)
    await run_classic_chat(scheduler, {"silent": True} if silent else {}, histories_of(agent).messages[sender][-1])


def members_of(sender: Any, recipient: Any) -> list[Any]:
    """Return the two agents, and the members of a group that either of them manages."""
    groups = [agent.groupchat.agents for agent in (sender, recipient) if hasattr(agent, "groupchat")]
    return list(dict.fromkeys([sender, recipient, *(agent for group in groups for agent in group)]))


def _cache_settings(given: Any) -> Mapping[str, Any] | None:
    cache = Cache.get_current_cache(given)
    if cache is None:
        outer = running_scheduler.get()
        return outer.cache if outer else None
    if not isinstance(cache, Cache):
        raise DefinitionError("cache= takes a Cache, such as Cache.disk(). A cache of your own is not supported.")
    return cache.config


async def _build_opening(
    sender: Any, recipient: Any, message: Any, extras: dict[str, Any], is_async: bool, chat_options: Mapping[str, Any]
) -> Any:
    if callable(message):
        return await threads.call(message, (sender, recipient, extras))
    if own := override_of(sender, "generate_init_message", is_async):
        return await threads.call(own, (message,), extras)
    if message is None and chat_options.get("human") == "pause":
        raise DefinitionError("With human='pause', initiate_chat needs message=.")
    if message is None and callable(chat_options.get("human")):
        message = await threads.call(chat_options["human"], (">",))
    return await build_init_message(sender, message, extras.get("carryover"))


async def build_init_message(agent: Any, message: Any, carryover: Any) -> Any:
    """Return the opening with its carryover. If there is no message, ask the agent's person for one."""
    if message is None:
        said = await host_calls.ask_person(agent, ">")
        message = said if isinstance(said, str) else {"content": said}
    if not carryover:
        return message
    if not isinstance(carryover, str | list):
        raise InvalidCarryOverTypeError(f"carryover is text or a list, not {type(carryover).__name__}.")
    items = [carryover] if isinstance(carryover, str) else carryover
    texts = [text_in(item) if isinstance(item, Mapping) and "content" in item else str(item) for item in items]
    added = "\n".join(["\nContext: ", *texts])
    if isinstance(message, str):
        return message + added
    content = message.get("content")
    if isinstance(content, list):
        return {**message, "content": [{"type": "text", "text": added}, *content]}
    return {**message, "content": content + added} if isinstance(content, str) else message


async def summarize_chat(sender: Any, recipient: Any, method: Any, arguments: dict[str, Any]) -> str:
    if method is None:
        return ""
    if method == "last_msg":
        return _last_said(sender, recipient)
    if method == "reflection_with_llm":
        return await reflect(sender, recipient, recipient.chat_messages_for_summary(sender), arguments)
    summary = await threads.call(method, (sender, recipient, arguments))
    if isinstance(summary, Mapping) and "content" in summary:
        return text_in(summary)
    return "" if summary is None else str(summary)


async def reflect(sender: Any, recipient: Any, messages: list[dict[str, Any]], arguments: Mapping[str, Any]) -> str:
    prompt = arguments.get("summary_prompt") or sender.DEFAULT_SUMMARY_PROMPT
    writer = recipient if recipient.llm_config else sender
    try:
        if writer.llm_config:
            return await host_calls.summarize(writer, messages, prompt)
        problem = "neither agent has a model"
    except ModelError as error:
        problem = str(error)
    warn_once(f"The summary is empty, since reflection_with_llm failed: {problem}")
    return ""


def _last_said(sender: Any, recipient: Any) -> str:
    """Return the text of the last message, without "TERMINATE".

    A sender outside a group gets the group's last message. AG2 gave such a sender its own opening.
    """
    is_outsider = hasattr(recipient, "groupchat") and sender not in recipient.groupchat.agents
    messages = recipient.groupchat.messages if is_outsider else histories_of(recipient).messages[sender]
    return text_of(messages[-1].get("content") or "").replace("TERMINATE", "") if messages else ""


class TwoAgentOrder:
    """Gives each agent a turn for as long as the other asks it for a reply.

    With `max_turns`, only the sender asks for replies, and only that many times.
    """

    def __init__(
        self, scheduler: ClassicScheduler, sender: Any, recipient: Any, silent: bool, max_turns: int | None = None
    ) -> None:
        self._scheduler = scheduler
        self._sender = sender
        self._recipient = recipient
        self._silent = silent
        self._max_turns = max_turns
        self._turns = 0
        self._opening: Any = None
        self._last: Delivery | None = None
        self._ending: Ending | None = None

    def open_with(self, message: Any) -> None:
        self._opening = message

    def open_with_reply(self) -> None:
        """Begin with the recipient's reply, because it has already received the opening."""
        self._last = Delivery(self._sender, self._recipient, wants_reply=True)

    async def next_turn(self) -> Turn | Ending:
        last = self._last
        if self._ending:
            return self._ending
        if last and last.wants_reply:
            reply = partial(self._reply, last.recipient, last.sender)
            return Turn(last.recipient, f"{last.sender.name} asked for a reply", reply)
        if self._max_turns is not None and (ending := await self._limit(self._max_turns)):
            return ending
        if self._opening is not None:
            await self._open()
            return await self.next_turn()
        if self._max_turns is None:
            return Ending("no reply was asked for")
        self._turns += 1
        return Turn(
            self._sender,
            f"turn {self._turns} of {self._max_turns}",
            partial(self._reply, self._sender, self._recipient, is_senders=True),
        )

    async def _limit(self, max_turns: int) -> Ending | None:
        histories = histories_of(self._sender)
        if self._turns >= max_turns:
            return Ending(f"the chat has had its {max_turns} turns")
        if histories.auto_replies[self._recipient] >= self._recipient._reply_limit(None):
            return Ending(f"the limit on replies of {self._recipient.name} is reached")
        last = histories.messages[self._recipient][-1:] if self._turns else []
        if last and last[0].get("content") is not None and await replies.ends_chat(self._recipient, last[0]):
            return Ending(f"the last message ends the chat for {self._recipient.name}")
        return None

    async def _open(self) -> None:
        message = self._opening
        self._opening = None
        self._turns = 1
        await self._send(Delivery(self._sender, self._recipient, is_logged=True), message, is_senders=True)

    async def _reply(self, agent: Any, partner: Any, is_senders: bool = False) -> None:
        scheduler = self._scheduler
        self._last = None
        is_ours = not messaging.override_of(agent, "generate_reply", scheduler.is_async)
        scheduler.replying_agent = agent if is_ours else None
        reply = await replies.ask_for_reply(agent, partner, scheduler.is_async, with_messages=True)
        scheduler.replying_agent = None
        if reply is not None:
            await self._send(Delivery(agent, partner), reply, is_senders)
        elif agent is self._sender or not hasattr(agent, "groupchat"):  # a manager's reply is its group's chat
            self._ending = Ending(f"{agent.name} gave no reply")

    async def _send(self, delivery: Delivery, message: Any, is_senders: bool) -> None:
        """Send a message. `is_senders` cannot be told from the delivery, since an agent may talk with itself."""
        asks = True if self._max_turns is not None and is_senders else None
        self._last = delivery
        is_async = self._scheduler.is_async
        is_watched = messaging.override_of(delivery.recipient, "receive", is_async)
        if asks and is_watched and not hasattr(delivery.recipient, "groupchat"):
            delivery.answer_at_once = partial(self._reply, delivery.recipient, delivery.sender)
        await deliver(self._scheduler, delivery, message, asks, self._silent)
