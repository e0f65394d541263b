"""Targets that hold a chat of their own. Its summary becomes one message, and the turn goes back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from msgspec import field

from groupchat._util.structs import FrozenStruct
from groupchat._util.text import listing, refuse_unknown
from groupchat.callbacks.active_chat import Agent, AnyAgent
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TransitionTarget
from groupchat.messages.message import Opening

if TYPE_CHECKING:
    from groupchat.callbacks.hints import NoOptions

SummaryMethod: TypeAlias = Literal["last_msg", "reflection_with_llm"] | Callable[..., Any] | None
"""How a chat is summed up: by its last message, by a model, by a function of yours, or not at all."""
SUMMARY_METHODS = ("last_msg", "reflection_with_llm")
# AG2 needed these to choose between its sync and async code, and to order its async chats. Ours run in order.
_ORDERING_KEYS = ("use_async", "chat_id", "prerequisites")


def check_summary(
    method: object, args: Mapping[str, Any] | None, where: str, names: Collection[str] = SUMMARY_METHODS
) -> None:
    if method is not None and not callable(method) and method not in names:
        raise DefinitionError(f"The summary_method of {where} is {method!r}. Use {listing(names)} or a function.")
    if not callable(method):
        refuse_unknown(args or {}, ("summary_prompt", "summary_role"), f"The summary_args of {where}")


class QueuedChat(FrozenStruct, frozen=True):
    """One entry of a `chat_queue`. Its dict has these keys.

    Attributes:
        recipient: Who answers.
        sender: Who talks with it. Without one, the recipient answers alone.
        message: The opening, or `function(recipient, messages, sender, config)` that writes it. By default, the outer
            chat's last message.
        max_turns: The most replies of the recipient.
        summary_method: "last_msg", "reflection_with_llm", a function, or None.
        summary_args: A "summary_prompt" for the reflection, or what the function is given.
        carryover: Text that is added to the opening.
        carryover_config: What of the outer chat is added to it. Its "summary_method" may also be "all".
        finished_chat_indexes_to_exclude_from_carryover: Earlier entries whose summaries this one is not given.
        silent: Keep it off the console.
        clear_history: Must be True.
    """

    recipient: AnyAgent
    sender: AnyAgent | None = None
    message: str | Mapping[str, Any] | Callable[..., Any] | None = None
    max_turns: int | None = None
    summary_method: SummaryMethod = "last_msg"
    summary_args: Mapping[str, Any] = field(default_factory=dict)
    carryover: str | Sequence[str] = ()
    carryover_config: Mapping[str, Any] | None = None
    finished_chat_indexes_to_exclude_from_carryover: Collection[int] = ()
    silent: bool = False
    clear_history: bool = True


class NestedChatTarget(TransitionTarget):
    """A target that runs chats of two in turn. The last summary becomes one message, and the turn goes back.

    Args:
        nested_chat_config: `{"chat_queue": [{"recipient": agent, "message": "...", "max_turns": 1}, ...]}`.
            `types.QueuedChat` has all of an entry's keys. Each chat's summary is carried over to those after it.

    Raises:
        DefinitionError: The queue is empty, or an entry has no recipient or an unknown key.
    """

    nested_chat_config: dict[str, Any]

    def __init__(self, nested_chat_config: Mapping[str, Any], **fields: Unpack[NoOptions]) -> None:
        super().__init__(nested_chat_config=nested_chat_config, **fields)
        config = {key: value for key, value in self.nested_chat_config.items() if value is not None}
        if config.get("reply_func_from_nested_chats") == "summary_from_nested_chats":
            del config["reply_func_from_nested_chats"]
        refuse_unknown(config, ("chat_queue", "config", *_ORDERING_KEYS), "A nested chat's config")
        queue = config.get("chat_queue")
        if not queue or not isinstance(queue, list | tuple):
            raise DefinitionError("A nested chat needs {'chat_queue': [{'recipient': agent}, ...]}.")
        self._chats = tuple(_read_entry(entry, f"chat_queue[{position}]") for position, entry in enumerate(queue))

    @property
    def chats(self) -> tuple[QueuedChat, ...]:
        """Return the entries of the chat queue."""
        return self._chats

    def display_name(self) -> str:
        return "a nested chat"

    def normalized_name(self) -> str:
        return "nested_chat"


@dataclass
class GroupChatConfig:
    """An inner group, for a `GroupChatTarget`.

    Args:
        pattern: The group.
        messages: Its opening. By default, the outer chat's last message.
        max_rounds: The most rounds that it may take.
    """

    pattern: Any
    messages: Opening | None = None
    max_rounds: int = 20


class GroupChatTarget(TransitionTarget):
    """A target that runs another group chat. Its summary becomes one message, and the turn goes back.

    Args:
        group_chat_config: The group's pattern, or a `GroupChatConfig`.
    """

    group_chat_config: Any

    def __init__(self, group_chat_config: GroupChatConfig | Any, **fields: Unpack[NoOptions]) -> None:
        if not isinstance(group_chat_config, GroupChatConfig):
            group_chat_config = GroupChatConfig(group_chat_config)
        super().__init__(group_chat_config=group_chat_config, **fields)

    def display_name(self) -> str:
        return "a group chat"

    def normalized_name(self) -> str:
        return "group_chat"


def _read_entry(entry: object, where: str) -> QueuedChat:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("recipient"), Agent):
        raise DefinitionError(f"{where} must be a dict whose 'recipient' is an agent.")
    refuse_unknown(entry, [*(known.name for known in fields(QueuedChat)), *_ORDERING_KEYS], where)
    given = {key: value for key, value in entry.items() if value is not None or key == "summary_method"}
    chat = QueuedChat(**{key: value for key, value in given.items() if key not in _ORDERING_KEYS})
    check_summary(chat.summary_method, chat.summary_args, where)
    if not chat.clear_history:
        raise DefinitionError(f"{where} cannot keep an earlier chat's history. Pass it with carryover_config.")
    if (config := chat.carryover_config) is not None:
        where = f"the carryover_config of {where}"
        refuse_unknown(config, ("summary_method", "summary_args"), where)
        check_summary(config.get("summary_method") or "", config.get("summary_args"), where, ("all", *SUMMARY_METHODS))
    return chat
