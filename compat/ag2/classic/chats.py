"""`initiate_chat`, from the opening to the summary."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from compat.ag2.cache import Cache
from compat.ag2.classic import bridge, effects, native
from compat.ag2.classic.dialogue import Dialogue
from compat.ag2.classic.mail import mail_of, own_views
from compat.ag2.classic.messaging import as_dict, override_of, text_in
from compat.ag2.classic.session import Session, running
from compat.ag2.errors import InvalidCarryOverTypeError
from compat.notices import warn_once
from groupchat import DefinitionError, ModelError
from groupchat.api.host import Outcome, RunSettings, StartOptions
from groupchat.messages import text_of
from groupchat.runtime import threads
from groupchat.text import require_count

_SUMMARIES = ("last_msg", "reflection_with_llm", None)
# Those that `initiate_chats` passes on with the rest of an entry.
_OF_A_QUEUE = ("sender", "prerequisites", "finished_chat_indexes_to_exclude_from_carryover", "verbose", "carryover")


async def initiate_chat(
    sender: Any,
    recipient: Any,
    clear_history: bool,
    options: dict[str, Any],
    is_async: bool,
    settings: RunSettings | None = None,
) -> Outcome:
    """`options` holds AG2's keywords, those of a native chat, and any that a `message=` function is to read."""
    message = options.pop("message", None)
    max_turns = options.pop("max_turns", None)
    method = options.pop("summary_method", "last_msg")
    summary_args = options.pop("summary_args", None) or {}
    if not callable(method) and method not in _SUMMARIES:
        raise DefinitionError(f"summary_method is a function or one of {_SUMMARIES}, not {method!r}.")
    if max_turns is not None:
        require_count(max_turns, "max_turns", least=0)
    session = Session(members_of(sender, recipient), is_async, _cache_settings(options.pop("cache", None)))
    terms = {key: options.pop(key) for key in list(options) if key in StartOptions.__annotations__}
    if not callable(message) and not override_of(sender, "generate_init_message", is_async):
        for key in options.keys() - _OF_A_QUEUE:
            warn_once(f"initiate_chat's {key}= has no effect, as in AG2: only a message= function would read it.")
    with own_views():
        sender._prepare_chat(recipient, clear_history, reply_at_receive=max_turns is None)
        opening = await _opening(sender, recipient, message, options, is_async, terms)
        first = {**as_dict(opening or ""), "role": "user", "name": sender.name}
        dialogue = Dialogue(session, sender, recipient, bool(terms.get("silent")), max_turns)
        dialogue.open_with(opening)
        session.orders.append(dialogue)
        session.write_summary = partial(summary_of, sender, recipient, method, dict(summary_args))
        result, context, last_speaker = await bridge.run(session, terms, first, settings)
        result.chat_history = list(mail_of(sender).messages[recipient])
    return result, context, last_speaker


def with_events(sender: Any, recipient: Any, options: dict[str, Any], is_async: bool) -> Any:
    """What `run` starts."""
    clear_history = options.pop("clear_history", True)
    for unused in ("tools", "user_input", "msg_to", "executor_kwargs"):  # they are for a run with no recipient
        options.pop(unused, None)
    return partial(initiate_chat, sender, recipient, clear_history, {**options, "silent": True}, is_async)


def is_classic(sender: Any, recipient: Any, options: Mapping[str, Any]) -> bool:
    """Otherwise the chat is a native one, since it uses something that only those have."""
    if recipient is None or options.get("human") == "pause" or options.get("store") or "start_with" in options:
        return False
    return all(map(native.is_classic, members_of(sender, recipient)))


async def answer_now(agent: Any, sender: Any, silent: bool, is_async: bool) -> None:
    """The chat that follows a message which the program has sent by itself."""
    session = Session(members_of(sender, agent), is_async, _cache_settings(None))
    dialogue = Dialogue(session, sender, agent, silent)
    dialogue.open_with_reply()
    session.orders.append(dialogue)
    await bridge.run(session, {"silent": True} if silent else {}, mail_of(agent).messages[sender][-1])


def members_of(sender: Any, recipient: Any) -> list[Any]:
    groups = [agent.groupchat.agents for agent in (sender, recipient) if hasattr(agent, "groupchat")]
    return list(dict.fromkeys([sender, recipient, *(agent for group in groups for agent in group)]))


def _cache_settings(given: Any) -> Mapping[str, Any] | None:
    cache = Cache.get_current_cache(given)
    if cache is None:
        outer = running.get()
        return outer.cache if outer else None
    if not isinstance(cache, Cache):
        raise DefinitionError("cache= takes a Cache, such as Cache.disk(). A cache of your own is not supported.")
    return cache.config


async def _opening(
    sender: Any, recipient: Any, message: Any, extras: dict[str, Any], is_async: bool, terms: Mapping[str, Any]
) -> Any:
    if callable(message):
        return await threads.call(message, (sender, recipient, extras))
    if own := override_of(sender, "generate_init_message", is_async):
        return await threads.call(own, (message,), extras)
    if message is None and terms.get("human") == "pause":
        raise DefinitionError("With human='pause', initiate_chat needs message=.")
    if message is None and callable(terms.get("human")):
        message = await threads.call(terms["human"], (">",))
    return await init_message(sender, message, extras.get("carryover"))


async def init_message(agent: Any, message: Any, carryover: Any) -> Any:
    if message is None:
        said = await effects.ask_person(agent, ">")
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


async def summary_of(sender: Any, recipient: Any, method: Any, arguments: dict[str, Any]) -> str:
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
            return await effects.summarize(writer, messages, prompt)
        problem = "neither agent has a model"
    except ModelError as error:
        problem = str(error)
    warn_once(f"The summary is empty, since reflection_with_llm failed: {problem}")
    return ""


def _last_said(sender: Any, recipient: Any) -> str:
    """A group's last word, if the sender is outside it. AG2 gave such a sender its own opening."""
    is_outsider = hasattr(recipient, "groupchat") and sender not in recipient.groupchat.agents
    messages = recipient.groupchat.messages if is_outsider else mail_of(recipient).messages[sender]
    return text_of(messages[-1].get("content") or "").replace("TERMINATE", "") if messages else ""
