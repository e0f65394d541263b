"""Learns from a refusal what a server cannot take, and fits the next request to that."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat._util.structs import FrozenStruct
from groupchat.models.catalog import facts_about
from groupchat.models.prompt import (
    GO_ON,
    ContentPart,
    Entry,
    File,
    Image,
    Prompt,
    Reasoning,
    Result,
    Text,
    ToolOffer,
    memoized_each,
)
from groupchat.models.settings import ModelSettings
from groupchat.providers.clients.tool_schemas import add_items, apply_aliases, find_aliases
from groupchat.providers.dialects.audience import plain_part
from groupchat.providers.dialects.base import Options, Outgoing, Quirk
from groupchat.providers.dialects.failures import AttemptError
from groupchat.providers.dialects.fields import drop_tool_fields, format_in_words, request_fields, schema_in

_REFUSALS = (400, 404, 415, 500)  # a chat template that raises is a 500 on some servers
_CANNOT = r"(?=.*(unsupported|unavailable|(not|n't|only) (be )?support|not (permitted|allowed)|unknown|unrecognized))"
_FORMAT = r"(?!.*invalid schema)(?=.*(response.format|json.schema|json.object|output_config|text\.format))" + _CANNOT
# It has response formats, but not with tools, not for this schema, or not for a prompt that leaves JSON unsaid.
_FORMAT_NOT_HERE = (
    r"(?=.*(response.format|json.mode|response.type))(?=.*tool)(?=.*(compatible|combined|cannot|can't))"
    r"|.*(response.mime.type|circular reference|grammar is too large|schemas? contains too many|schema is too complex"
    r"|must contain the word .json)"
)
_ABILITIES = {"no_images": "supports_vision", "no_files": "supports_pdf_input"}  # columns of the catalog
_BLAMES_THE_ATTACHMENT = late_regex(r"corrupt|is valid|valid (image|file|pdf)|mime|\burls?\b", re.IGNORECASE)
_RESULTS_SEEN = Entry.from_content("assistant", "I have the results.")


class _Sign(FrozenStruct, frozen=True):
    """A refusal that matches `words` shows `quirk`, if the request had the thing that is refused."""

    quirk: Quirk
    words: str
    had: Callable[[Outgoing], object]


def detect_quirk(error: AttemptError, request: Outgoing) -> Quirk | None:
    if error.status not in _REFUSALS or error.too_long:
        return None
    said = str(error)[:2000]
    for sign in _SIGNS:
        is_new = sign.quirk not in request.options.quirks
        if is_new and re.match(sign.words, said, re.IGNORECASE | re.DOTALL) and sign.had(request):
            return sign.quirk
    return None


def is_passing(quirk: Quirk, error: AttemptError, model: str) -> bool:
    """Return whether a refusal is about one conversation, so that its quirk must not be remembered."""
    if quirk in _ABILITIES:
        return bool(facts_about(model).get(_ABILITIES[quirk]) or _BLAMES_THE_ATTACHMENT.search(str(error)))
    return quirk == "no_reasoning"


def build_options(settings: ModelSettings, has_tools: bool, stream: bool, quirks: frozenset[Quirk]) -> Options:
    fields = request_fields(settings)
    extra_body = settings.get("extra_body", {})
    litellm_params = settings.get("litellm_params", {})
    if not has_tools:
        fields = drop_tool_fields(fields)
        extra_body = extra_body if "tools" in extra_body else drop_tool_fields(extra_body)
    elif "no_reasoning_with_tools" in quirks:
        fields.setdefault("reasoning_effort", "none")
    in_words = ""
    wanted = fields.get("response_format")
    if wanted and "no_response_format" in quirks:
        in_words = format_in_words(fields.pop("response_format"))
    elif wanted and "no_json_schema" in quirks and schema_in(wanted):
        in_words = format_in_words(wanted)
        fields["response_format"] = {"type": "json_object"}
    return Options(
        fields=fields,
        extra_body=extra_body,
        extra_tools=(),
        litellm_params=litellm_params,
        format_in_words=in_words,
        stream=stream,
        quirks=quirks,
    )


def separate_extra_tools(options: Options) -> Options:
    """Move the tools out of `extra_body`. A request has only one list of tools, so they must join the agent's."""
    extra_body = dict(options.extra_body)
    if not isinstance(extra_body.get("tools"), list):
        return options
    extra_tools = [ToolOffer(schema) for schema in extra_body.pop("tools")]
    return replace(options, extra_body=extra_body, extra_tools=extra_tools)


def fit_prompt(prompt: Prompt, options: Options) -> Prompt:
    if options.extra_tools:
        prompt = replace(prompt, tools=[*prompt.tools, *options.extra_tools])
    if "no_bare_arrays" in options.quirks and prompt.tools:
        tools = memoized_each(add_items, prompt.tools)
        prompt = prompt if tools == prompt.tools else replace(prompt, tools=tools)
    if "plain_parameter_names" in options.quirks:
        prompt = apply_aliases(prompt)
    if options.format_in_words:
        prompt = replace(prompt, instructions=f"{prompt.instructions}\n\n{options.format_in_words}".strip())
    if "strict_roles" in options.quirks or "no_system_role" in options.quirks:
        prompt = _alternate_turns(prompt, has_system_role="no_system_role" not in options.quirks)
    return prompt


def _alternate_turns(prompt: Prompt, has_system_role: bool = True) -> Prompt:
    """Rearrange a prompt into one system message, and then user and assistant in turn.

    Only an assistant's turn may follow a tool's result.
    """
    system = [prompt.instructions, *(entry.text for entry in prompt.entries if entry.role == "system")]
    instructions = "\n\n".join(filter(None, system))
    runs: list[list[Entry]] = []
    if instructions and not has_system_role:
        runs.append([Entry.from_content("user", instructions)])
        instructions = ""
    for entry in _drop_system(prompt.entries):
        before = runs[-1][0].role if runs else None
        if entry.role == before:
            runs[-1].append(entry)
            continue
        if (before, entry.role) == ("tool", "user"):
            runs.append([_RESULTS_SEEN])
        runs.append([entry])
    if runs and runs[-1][0].role == "assistant":
        runs.append([GO_ON])
    return Prompt(instructions, [_join_entries(run) for run in runs], prompt.tools)


def _drop_system(entries: Sequence[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if entry.role == "tool":
            yield from entry.memoized(_separate_attachments)
        elif entry.role != "system":
            yield entry


def _separate_attachments(entry: Entry) -> list[Entry]:
    results = [part for part in entry.parts if isinstance(part, Result)]
    shown: list[ContentPart] = []
    for result in results:
        if result.attachments:
            shown += [Text(f"The tool {result.name} returned this:"), *result.attachments]
    bare = Entry("tool", tuple(replace(result, attachments=()) for result in results))
    return [bare, Entry("user", tuple(shown))] if shown else [bare]


def _join_entries(run: list[Entry]) -> Entry:
    if len(run) == 1:
        return run[0]
    parts = [part for entry in run for part in entry.parts if entry is run[-1] or not isinstance(part, Reasoning)]
    others = [part for part in parts if not isinstance(part, Text)]
    if any(isinstance(part, ContentPart) for part in others):
        return Entry(run[0].role, tuple(parts))
    text = "\n\n".join(part.text for part in parts if isinstance(part, Text))
    return Entry(run[0].role, (Text(text), *others) if text else tuple(others))


def _has_part(kind: type) -> Callable[[Outgoing], bool]:
    def has(request: Outgoing) -> bool:
        parts = [part for entry in request.prompt.entries for part in entry.parts]
        parts += [one for part in parts if isinstance(part, Result) for one in part.attachments]
        return any(isinstance(plain_part(part) if isinstance(part, ContentPart) else part, kind) for part in parts)

    return has


def _response_format(request: Outgoing) -> Mapping[str, Any]:
    """Return the request's format, unless it asks for a speaker: the manager has other ways to ask for that."""
    wanted: Mapping[str, Any] = request.options.fields.get("response_format", {})
    is_pick = request.purpose == "selection" and wanted.get("json_schema", {}).get("name") == "next_speaker"
    return {} if is_pick else wanted


def _is_out_of_turn(request: Outgoing) -> bool:
    return list(_alternate_turns(request.prompt).entries) != list(request.prompt.entries)


_SIGNS = (
    _Sign("no_stream_options", r".*(stream_options|include_usage)", lambda request: request.options.stream),
    _Sign("no_max_tokens", r".*max_completion_tokens", lambda request: "max_tokens" in request.options.fields),
    _Sign("no_cache_markers", r"(?=.*(cache_control|prompt_cache_key|prompt caching))" + _CANNOT, lambda request: True),
    _Sign(
        "no_reasoning_with_tools",
        r".*reasoning.effort.{0,12}none",
        lambda request: request.prompt.tools and "reasoning_effort" not in request.options.fields,
    ),
    _Sign("no_thinking_budget", r".*thinking\.type\.enabled", lambda request: request.options.fields.get("thinking")),
    _Sign(
        "no_bare_arrays",
        r".*(missing.{0,3}items|items.{0,3}missing|not of type .object., .boolean)",
        lambda request: any(tool.memoized(add_items) is not tool for tool in request.prompt.tools),
    ),
    _Sign(
        "plain_parameter_names",
        r".*property keys should match",
        lambda request: any(tool.memoized(find_aliases) for tool in request.prompt.tools),
    ),
    _Sign("bound_reasoning", r".*bound to a different conversation", _has_part(Reasoning)),
    _Sign(
        "no_reasoning",
        r".*(signature|thinking.{0,3}block|encrypted.content|reasoning.{0,3}(content|details|item)|bound to a)"
        r"|(?=.*(['\".]reasoning\b))" + _CANNOT,
        _has_part(Reasoning),
    ),
    _Sign("no_response_format", _FORMAT_NOT_HERE, _response_format),
    _Sign("no_json_schema", _FORMAT, lambda request: _response_format(request).get("json_schema")),
    _Sign("no_response_format", _FORMAT, _response_format),
    _Sign(
        "no_system_role",
        r"(?=.*(system.{0,3}(role|message|prompt)|role.{0,20}system))" + _CANNOT,
        lambda request: request.prompt.instructions,
    ),
    _Sign(
        "strict_roles", r".*(\broles?\b|alternat|consecutive|successive|system message|tool.?result)", _is_out_of_turn
    ),
    _Sign(
        "no_files",
        r"(?=.*(file|pdf|document|content))" + _CANNOT + r"|.*(invalid (value: .file|message format)|must be a string)",
        _has_part(File),
    ),
    _Sign(
        "no_images",
        r"(?!.*(format|media.type))(?=.*(image|vision))"
        + _CANNOT
        + r"|.*(not a? ?(multimodal|vision)|found that support image|must be a string)",
        _has_part(Image),
    ),
)
