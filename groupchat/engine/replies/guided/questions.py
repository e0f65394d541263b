"""The questions that a guided model is asked, and the schemas of its answers.

The requests of a guided reply have the same instructions and the same conversation. Only their last entry differs, so a
server that caches prompts reads the conversation once. Three short questions have a fixed prompt of their own.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from groupchat._util.structs import Struct
from groupchat._util.text import shortened
from groupchat.engine.frame import Frame
from groupchat.engine.guards.identifiers import words_of
from groupchat.engine.requests import object_of
from groupchat.models.prompt import Entry, Prompt, ToolOffer

NO_ACTION = "none"
TELL_THE_USER = "tell_the_user"
_TOOL_SORTER = (
    "Say whether a function only reads information (it finds, checks, lists or calculates), or acts in the world (it "
    "books, buys, sends, cancels, starts or changes something). Answer in JSON, on one line."
)
_WISH_JUDGE = (
    "You read the end of a conversation, and say whether the user wants the action to be done now. Answer in JSON."
)
_WISHES = (
    ("Agent: So I renew Emma until Monday?\nUser: Yes. And when do you close?", "Renew a library book", True),
    ("User: How much is it if I renew Emma?", "Renew a library book", False),
    ("Agent: Which file?\nUser: The one called notes.", "Delete a file", True),
    ("Agent: It is deleted.\nUser: Great, thank you!", "Delete a file", False),
    ("Agent: What are you looking for?\nUser: I would like to eat near the park.", "Reserve a table", False),
    ("Agent: It opens at six.\nUser: Sounds good. I want to get a table.", "Reserve a table", True),
    ("Agent: It is renewed.\nUser: Thanks. One more thing, delete draft 12.", "Delete a file", True),
    ("User: Could you order me a large one?", "Order a pizza", True),
    ("User: What happens if I close my membership?", "Close a membership", False),
    ("User: Do not delete notes yet.", "Delete a file", False),
)
_CLAIM_JUDGE = "Say whether a message claims that an action has just been carried out, or is under way. Answer in JSON."
_CLAIMS = (
    ("I have renewed your book.", True),
    ("Sure. Let me know if you need anything else.", False),
    ("Your table is reserved for six. Anything else?", True),
    ("The library is at 4 Mill Road.", False),
    ("Shall I order a large one?", False),
    ("I am deleting the file now.", True),
    ("Nothing was done yet.", False),
)
LONGEST_QUOTE = 400


class Question(Struct):
    text: str
    schema: dict[str, Any]
    opening: Prompt | None = None  # what stands before it, where that is not the conversation


class Action(Struct):
    """Something that the model can choose: one of the agent's tools, or a handoff that leads to it."""

    description: str
    tool: ToolOffer | None = None
    handoff: ToolOffer | None = None
    colleague: str | None = None  # whose tool it is, if the handoff leads to one


def actions_of(frame: Frame, tools: Sequence[ToolOffer], handoffs: Sequence[ToolOffer]) -> dict[str, Action]:
    """List the actions by name. A small model overlooks a handoff beside its tools, so colleagues' tools show too."""
    actions = {tool.name: Action(tool.description, tool=tool) for tool in tools}
    for handoff in handoffs:
        target = frame.member.handoffs[handoff.name].target
        for colleague in filter(None, map(frame.group.members.get, target.named_agents())):
            for tool in colleague.tool_offers:
                actions.setdefault(tool.name, Action(tool.description, handoff=handoff, colleague=colleague.name))
        name = f"ask_{target.normalized_name()}_team"
        actions[handoff.name if name in actions else name] = Action(
            f"Anything else about: {handoff.description}", handoff=handoff
        )
    return actions


def listed(actions: Mapping[str, Action]) -> str:
    return "\n".join(
        ["The actions that can be taken:", *(f"- {name}: {one.description}" for name, one in actions.items())]
    )


def which_action(message: str, names: Sequence[str]) -> Question:
    text = (
        f'(Which action does the user want or agree to with "{_quoted(message)}"? Choose {NO_ACTION} if they only '
        "decline, thank, or ask about something that is already known. Answer in JSON.)"
    )
    return Question(text, object_of(action={"enum": [*names, NO_ACTION]}))


def which_action_fits(message: str, names: Sequence[str]) -> Question:
    """Ask this after a handoff. A colleague has found a request in the message, so a "Thanks" must not hide it."""
    text = (
        f'(Which action fits the request in "{_quoted(message)}"? Choose {NO_ACTION} if none of them fits. '
        "Answer in JSON.)"
    )
    return Question(text, object_of(action={"enum": [*names, NO_ACTION]}))


def which_next(message: str, names: Sequence[str], unused_numbers: Sequence[str]) -> Question:
    """Ask what follows a tool's result. A small model overlooks a second request, unless its number is pointed out."""
    hint = f" Nothing has been done yet about {', '.join(unused_numbers)}." if unused_numbers else ""
    text = (
        f'(The user asked: "{_quoted(message)}"{hint} What is the next step? Choose {TELL_THE_USER} unless they asked '
        "for something that is not done yet. Answer in JSON, on one line.)"
    )
    return Question(text, object_of(next={"enum": [TELL_THE_USER, *names]}))


def whether_it_acts(tool: ToolOffer) -> Question:
    """Ask this apart from the conversation, beside which a small model takes any lookup for a change."""
    text = f"{tool.name}: {shortened(tool.description, LONGEST_QUOTE)}"
    return Question(text, object_of(function={"enum": ["reads", "acts"]}), Prompt(_TOOL_SORTER, []))


def whether_wanted(before: str, message: str, tool: ToolOffer) -> Question:
    """Ask this of the last exchange alone. Shown the whole conversation, a small model always says yes."""
    exchange = f"Agent: {_quoted(before)}\n" * bool(before) + f"User: {_quoted(message)}"
    examples = [(f"{said}\nAction: {action}", is_wanted) for said, action, is_wanted in _WISHES]
    return _yes_or_no(
        _WISH_JUDGE, examples, "wanted_now", f"{exchange}\nAction: {summary_of(tool)} ({in_words(tool.name)})"
    )


def _yes_or_no(instructions: str, examples: Sequence[tuple[str, bool]], key: str, text: str) -> Question:
    entries = []
    for example, answer in examples:
        entries += [Entry.from_content("user", example), Entry.from_content("assistant", json.dumps({key: answer}))]
    return Question(text, object_of(**{key: {"type": "boolean"}}), Prompt(instructions, entries))


def whether_agreed(message: str) -> Question:
    text = f'(With "{_quoted(message)}", what does the user say to your question? Answer in JSON.)'
    return Question(text, object_of(answer={"enum": ["yes", "yes_but_with_a_change", "no", "something_else"]}))


def which_values(tool: ToolOffer, hints: Mapping[str, str], dates: Sequence[str]) -> Question:
    """Ask for the arguments. Each may be null, since a schema that demands a value gets an invented one."""
    properties = tool.parameters.get("properties", {})
    lines = [f"(Copy the values for {tool.name} word for word from the conversation. Write null if one was not said."]
    for name, described in properties.items():
        lines.append(f"- {name}{_hint(described)}" + (f'. See: "{_quoted(hints[name])}"' if name in hints else ""))
    text = "\n".join([*lines, *dates])
    schema = object_of(
        **{name: {"anyOf": [one, *_other_notations(one), {"type": "null"}]} for name, one in properties.items()}
    )
    definitions = {"$defs": tool.parameters["$defs"]} if "$defs" in tool.parameters else {}
    return Question(f"{text}\nAnswer in JSON, on one line.)", schema | definitions)


def whether_claimed(reply: str) -> Question:
    return _yes_or_no(_CLAIM_JUDGE, _CLAIMS, "claims_done", _quoted(reply))


def summary_of(tool: ToolOffer) -> str:
    return tool.description.partition("\n")[0].rstrip(". ") or in_words(tool.name)


def in_words(name: str) -> str:
    return " ".join(words_of(name)) if name.isascii() and name.replace("_", "").isalpha() else name


def _other_notations(schema: object) -> list[dict[str, Any]]:
    """A model that wants to write 2 or true, where the schema has only "2" or "True", would be left with null."""
    choices = _choices_in(schema)
    numbers = [int(one) for one in choices if isinstance(one, str) and one.isascii() and one.isdigit()]
    flags = [one.lower() == "true" for one in choices if isinstance(one, str) and one.lower() in ("true", "false")]
    if numbers or flags:
        return [{"enum": [*numbers, *flags]}]
    return [{"type": "number"}] if _is_text(schema) and not choices else []


def in_own_notation(tool: ToolOffer, given: Mapping[str, Any]) -> dict[str, Any]:
    """Turn each number or truth value back into text, where the tool takes text."""
    arguments = dict(given)
    for name, schema in tool.parameters.get("properties", {}).items():
        if isinstance(value := given.get(name), int | float) and _is_text(schema):
            spellings = (one for one in _choices_in(schema) if str(one).lower() == str(value).lower())
            arguments[name] = next(spellings, str(value))
    return arguments


def variants_of(schema: object) -> list[Mapping[str, Any]]:
    described = [schema, *schema.get("anyOf", ())] if isinstance(schema, Mapping) else []
    return [one for one in described if isinstance(one, Mapping)]


def _choices_in(schema: object) -> list[Any]:
    return [choice for one in variants_of(schema) for choice in one.get("enum", ())]


def _is_text(schema: object) -> bool:
    return {str(one["type"]) for one in variants_of(schema) if "type" in one} - {"null"} == {"string"}


def _hint(schema: object) -> str:
    """A server holds the model to the schema, but does not show it."""
    described = schema if isinstance(schema, Mapping) else {}
    choices = _choices_in(schema)
    hints = [described.get("description"), " or ".join(map(str, choices)) if len(choices) <= 4 else ""]
    return "".join(f": {hint}" for hint in hints if hint)


def _quoted(message: str) -> str:
    """Return a message on one line. A long one loses its middle, since its end may take back its beginning."""
    line = " ".join(message.split())
    return line if len(line) <= LONGEST_QUOTE else f"{line[: LONGEST_QUOTE // 2]} ... {line[-LONGEST_QUOTE // 2 :]}"
