"""Checks on what reaches an agent and on what it says."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from groupchat._util.overrides import builtin
from groupchat.errors import DefinitionError
from groupchat.handoffs.targets import TargetLike, as_target
from groupchat.messages.message import Message, MessageDict, read_messages
from groupchat.models.config import LLMConfig, LLMConfigLike


@dataclass
class GuardrailResult:
    """What a guardrail's `check` found.

    Args:
        activated: Whether it trips.
        justification: Why, for the chat's decisions.
        guardrail: Which one it was.
    """

    activated: bool
    justification: str = "No justification provided"
    guardrail: Guardrail | None = None


class Guardrail:
    """A check on what reaches an agent, or on what it says. For one of your own, subclass it and define `check`.

    Args:
        name: What decisions and errors call it.
        condition: What it looks for, in the form that the subclass reads.
        target: Where the chat goes when it trips.
        activation_message: What the agent then says.

    Raises:
        DefinitionError: `target` is no target.
    """

    def __init__(self, name: str, condition: str, target: TargetLike, activation_message: str | None = None) -> None:
        self.name = name
        self.condition = condition
        self.target = as_target(target, f"The target of the guardrail {name!r}")
        self.activation_message = activation_message or "Guardrail has been activated."

    def check(self, context: str | list[MessageDict]) -> GuardrailResult:
        """Judge some messages. A subclass may make this async.

        Args:
            context: The agent's reply, or the messages that are new to it.
        """
        raise NotImplementedError(f"{type(self).__name__} must define check(context).")


@builtin
class RegexGuardrail(Guardrail):
    """A guardrail that trips when a regular expression is found, in text or in a tool call's arguments.

    Args:
        name: What decisions and errors call it.
        condition: The regular expression.
        target: Where the chat goes when it trips.
        activation_message: What the agent then says.

    Raises:
        DefinitionError: The expression or the target is not valid.
    """

    def __init__(self, name: str, condition: str, target: TargetLike, activation_message: str | None = None) -> None:
        super().__init__(name, condition, target, activation_message)
        try:
            self.regex = re.compile(condition)
        except re.error as error:
            raise DefinitionError(f"The guardrail {name!r} has a bad regular expression: {error}.") from None

    def check(self, context: str | list[MessageDict]) -> GuardrailResult:
        found = any(map(self._is_in, read_messages(context, "context")))
        # The match is left out: it is often the very secret that the guardrail keeps.
        return GuardrailResult(found, "The pattern was found." if found else "The pattern was not found.", self)

    def _is_in(self, message: Message) -> bool:
        return self.regex.search(checked_text(message)) is not None


@builtin
class LLMGuardrail(Guardrail):
    """A guardrail that trips when a model finds that a condition holds, or gives no readable verdict.

    Args:
        name: What decisions and errors call it.
        condition: In words, such as "The message asks for medical advice."
        target: Where the chat goes when it trips.
        llm_config: The model that judges.
        activation_message: What the agent then says.

    Raises:
        DefinitionError: The config or the target is not valid.
    """

    def __init__(
        self,
        name: str,
        condition: str,
        target: TargetLike,
        llm_config: LLMConfigLike,
        activation_message: str | None = None,
    ) -> None:
        super().__init__(name, condition, target, activation_message)
        if not llm_config:
            raise DefinitionError(f"The guardrail {name!r} needs an llm_config.")
        self.llm_config = LLMConfig.ensure_config(llm_config)

    def check(self, context: str | list[MessageDict]) -> GuardrailResult:
        raise DefinitionError(f"The guardrail {self.name!r} is judged inside a chat. Register it on an agent.")


def checked_text(message: Message) -> str:
    """Return the text of a message that a guardrail checks, which includes the arguments of its tool calls."""
    arguments = [_unescape(call.arguments) for call in message.tool_calls if not call.handoff]
    return "\n".join(filter(None, [message.text, *arguments]))


def _unescape(arguments: str) -> str:
    """Resolve the JSON escapes in a call's arguments, so that a guardrail sees the text that the tool would get."""
    try:
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    except (ValueError, RecursionError):
        return arguments
