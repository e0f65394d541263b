"""What all the guided steps do: ask the model one question, and name the step that follows."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from groupchat.engine.effects import Step
from groupchat.engine.replies.guided import questions
from groupchat.engine.replies.guided.questions import Question
from groupchat.engine.replies.guided.transcript import in_one_voice, without_calls
from groupchat.engine.replies.model import Progress, PromptParts
from groupchat.engine.replies.repair import unfenced
from groupchat.engine.replies.source import Again, ReplyContext
from groupchat.engine.requests import ask_model, json_overrides
from groupchat.engine.views import as_turns
from groupchat.models.calls import request_for
from groupchat.models.prompt import Entry, Prompt


def go_to(progress: Progress, step: str, **data: object) -> Again:
    progress.steering = {"step": step, **data}
    return progress.again()


def ask(turn: ReplyContext, parts: PromptParts, question: Question) -> Step[dict[str, Any]]:
    """Return the model's answer, which is empty if it is no JSON object."""
    if opening := question.opening:
        prompt = Prompt(opening.instructions, [*opening.entries, Entry.from_content("user", question.text)])
    else:
        asked = as_prefix(turn, parts, question.text)
        prompt = Prompt(asked.instructions, as_turns(asked.shown.entries))
    overrides = json_overrides("answer", question.schema, strict=False)
    request = request_for(turn.agent.name, parts.config, prompt, "selection", overrides)
    reply = yield from ask_model(turn.frame, request, parts.fingerprint)
    return read_object(reply.content)


def as_prefix(turn: ReplyContext, parts: PromptParts, last: str) -> PromptParts:
    """Return the prompt that all the steps share, with `last` at its end."""
    actions = questions.listed(questions.actions_of(turn.frame, parts.tools, parts.handoffs))
    entries = [*without_calls(in_one_voice(parts.shown.entries)), Entry.from_content("user", last, "chat")]
    shown = replace(parts.shown, entries=entries)
    return replace(
        parts, instructions=f"{parts.instructions}\n\n{actions}".lstrip(), shown=shown, tools=[], handoffs=[]
    )


def read_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(unfenced(text))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
