"""The chats that an agent's own methods start."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Protocol, cast, runtime_checkable

from groupchat._util.overrides import overridden
from groupchat._util.text import refuse_unknown
from groupchat.agents.agent import AgentBase, Reply
from groupchat.agents.transcript import seen_by
from groupchat.api import launch
from groupchat.api.options import StartOptions
from groupchat.api.result import ChatResult, RunOutcome
from groupchat.callbacks.active_chat import Agent, chat_of, last_chats
from groupchat.engine.chat_view import running_frame
from groupchat.engine.frame import Frame
from groupchat.engine.steps.reply import inherited_reply
from groupchat.errors import DefinitionError
from groupchat.messages.message import Message, MessageDict, Opening, read_message, read_messages, with_carryover
from groupchat.patterns.dialogue import DialoguePattern
from groupchat.patterns.pattern import Pattern
from groupchat.runtime import human_input, threads
from groupchat.runtime.settings import RunSettings
from groupchat.state import phases
from groupchat.state.records import Question

_DIALOGUE_OPTIONS = ("message", "max_turns", "summary_method", "summary_args", "carryover", "cache")


@runtime_checkable
class GroupRecipient(Protocol):
    """A recipient that stands for a whole group, so that a message to it starts the group's chat."""

    def _open_group_chat(
        self, sender: AgentBase, opening: MessageDict, clear_history: bool, summary: Mapping[str, Any]
    ) -> tuple[Pattern, list[MessageDict], int]:
        """Return the pattern, the opening messages and the most rounds."""

    def _close_group_chat(self, result: ChatResult, last_speaker: AgentBase) -> None:
        """Take note of how the chat went."""


async def initiate_chat(
    sender: AgentBase, recipient: AgentBase, clear_history: bool, options: dict[str, Any]
) -> ChatResult:
    return (await converse(sender, recipient, clear_history, options, RunSettings()))[0]


async def converse(
    sender: AgentBase, recipient: AgentBase, clear_history: bool, options: dict[str, Any], settings: RunSettings
) -> RunOutcome:
    chat_options = run_options(options)
    opening = await _build_opening(sender, recipient, options, settings)
    summary = {"summary_method": options.get("summary_method", "last_msg"), "summary_args": options.get("summary_args")}
    if isinstance(recipient, GroupRecipient):
        pattern, messages, max_rounds = recipient._open_group_chat(sender, opening, clear_history, summary)
    else:
        pattern = DialoguePattern(recipient, sender, options.get("max_turns"), **summary)
        place = None if clear_history else last_chats.get(sender)
        earlier = place.log_of(sender) if place and place.partner_of(sender) is recipient else []
        messages = [*(one.to_dict() for one in earlier if one.audience is None), opening]
        max_rounds = pattern.max_rounds
    result, context, last_speaker = await launch.start(pattern, messages, max_rounds, chat_options, settings)
    if isinstance(recipient, GroupRecipient):
        recipient._close_group_chat(result, last_speaker)
    result.chat_history = seen_by(sender.name, result.state.conversation.messages)
    return result, context, last_speaker


def run_options(options: Mapping[str, Any]) -> StartOptions:
    """Pick out the keywords that any chat takes. Refuse unknown ones, unless a `message=` function may read them."""
    if options.get("cache") is not None:
        raise DefinitionError("A chat takes no cache=. Set cache_seed in the llm_config.")
    if not callable(options.get("message")):
        refuse_unknown(options, (*_DIALOGUE_OPTIONS, *StartOptions.__annotations__), "initiate_chat")
    return cast(StartOptions, {key: value for key, value in options.items() if key in StartOptions.__annotations__})


async def _build_opening(
    sender: AgentBase, recipient: Agent, options: Mapping[str, Any], settings: RunSettings
) -> MessageDict:
    message = options.get("message")
    carried = options.get("carryover") or []
    if callable(message):
        context = {key: value for key, value in options.items() if key == "carryover" or key not in _DIALOGUE_OPTIONS}
        message = await threads.call(message, (sender, recipient, context))
        carried = []
    elif message is None:
        if (human := options.get("human", "console")) == "pause":
            raise DefinitionError("With human='pause', initiate_chat needs message=.")
        question = Question("", "input", f"{sender.name}: ", sender.name)
        answer = await human_input.ask_question(question, human, sender, settings.console)
        message = answer.text if answer else "exit"
    opening = with_carryover(read_message(message, "message"), [carried] if isinstance(carried, str) else list(carried))
    return replace(opening, role="assistant" if opening.tool_calls else "user", name=sender.name).to_dict()


async def generate_reply(agent: AgentBase, messages: Opening | None, sender: Agent | None) -> Reply:
    frame = running_frame()
    if frame and _is_inside_override(frame, agent):
        return _as_value(await _for_subclass(frame, messages))
    given = agent.chat_messages_for_summary() if messages is None else messages
    partner = sender if isinstance(sender, AgentBase) and sender is not agent else None
    options = StartOptions(silent=True, context_variables=agent.context_variables if chat_of(agent) else None)
    if frame:
        options["deps"] = frame.run.deps
    pattern = DialoguePattern(agent, partner, 1, summary_method=None)
    result, _, _ = await launch.start(pattern, given, 2, options, asked_directly=agent)
    conversation = result.state.conversation
    return _as_value(next((one for one in conversation.messages[conversation.opening :] if one.audience is None), None))


def _is_inside_override(frame: Frame, agent: AgentBase) -> bool:
    is_its_turn = frame.member.agent is agent and isinstance(frame.cursor.phase, phases.Reply)
    return is_its_turn and bool(frame.run.driver and overridden(agent, "a_generate_reply", "generate_reply"))


def _as_value(reply: Message | None) -> Reply:
    if reply is None:
        return None
    return reply.content if isinstance(reply.content, str) and not reply.tool_calls else reply.to_dict()


async def _for_subclass(frame: Frame, messages: Opening | None) -> Message | None:
    """Run `super().generate_reply()` as a step of the running chat, so that it is counted, traced and can pause."""
    driver = frame.run.driver
    assert driver
    caller = threads.calling_thread.get()
    step = inherited_reply(frame, None if messages is None else read_messages(messages, "messages"))
    if driver.loop is not threads.running_loop() and caller and caller.blocked_loop is driver.loop:
        raise DefinitionError(
            "In async code, use `await super().a_generate_reply(...)`. The sync form would block the chat."
        )
    return await driver.take_from_any_loop(frame, step)
