"""The markup in which open models write their reasoning and their tool calls.

A server should turn this markup into fields of its reply. One that lacks the model's parser, or whose parser misses,
passes it on as text. So the providers take the reasoning out of a reply's text, and the engine takes the calls out.
Both go by the table below, and a further family of models needs only a row.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import field

from groupchat._util.structs import FrozenStruct


class Markup(FrozenStruct, frozen=True):
    """One family's markup.

    Attributes:
        family: Who writes it.
        reasoning: Each token that opens reasoning, with the token that closes it.
        lone_closings: Tokens that end reasoning whose opening the chat template wrote.
        framing: Tokens that may stand before the answer.
        endings: Tokens that end an answer which had framing.
        call_openings: Tokens that begin a call. Text that has one is never shown as an answer.
        bare_openings: Plain words that begin a call, but only at the start of a reply.
        call_fillers: A pattern for the other tokens around calls.
        call_head: A pattern for what precedes a call's arguments, whose group is the tool's name. Without it, a call is
            a JSON object with a name and arguments. A call that cannot be read goes back to the model.
        notation: How the arguments behind that head are written.
    """

    family: str
    reasoning: Mapping[str, str] = field(default_factory=dict)
    lone_closings: tuple[str, ...] = ()
    framing: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()
    call_openings: tuple[str, ...] = ()
    bare_openings: tuple[str, ...] = ()
    call_fillers: str = ""
    call_head: str = ""
    notation: Literal["json", "tags", "braces"] = "json"


THINK_TAGS = Markup(
    "Qwen, and most others",
    reasoning={"<think>": "</think>"},
    lone_closings=("</think>",),
    call_openings=("<tool_call>", "<function_call>"),
    call_fillers=r"</?(?:tool_call|function_call)>",
)
MARKUPS = (
    THINK_TAGS,
    Markup(
        "Qwen3-Coder, and Qwen from 3.5 on",
        call_openings=("<function=",),
        call_head=r"<function=([\w.-]++)>(?=\s*+</?(?:parameter|function))",
        notation="tags",
    ),
    Markup(
        "gpt-oss",
        reasoning={"<|channel|>analysis<|message|>": "<|end|>", "<|channel|>commentary<|message|>": "<|end|>"},
        lone_closings=("<|end|><|start|>assistant",),
        framing=(
            "<|start|>assistant",
            "<|channel|>final<|message|>",
            "<|channel|>final <|constrain|>json<|message|>",
            "<|channel|>final <|constrain|>JSON<|message|>",
        ),
        endings=("<|return|>", "<|end|>"),
        call_openings=("<|channel|>", "<|start|>"),
        bare_openings=("to=functions.", "commentary to=functions."),
        call_fillers=r"<\|(?:call|end|return)\|>|<\|start\|>assistant",
        call_head=r"(?:(?:<\|channel\|>)?(?:commentary|analysis) ?)?to=([\w.-]++)[^{]{0,80}+",
    ),
    Markup(
        "Gemma",
        reasoning={"<|channel>thought": "<channel|>"},
        lone_closings=("<channel|>",),
        call_openings=("<|tool_call>", "<start_function_call>", "```tool_code"),
        call_fillers=r"<\|tool_(?:call|response)>|<tool_call\|>|<(?:start|end)_function_(?:call|response)>",
        call_head=r"call:([\w.-]++)",
        notation="braces",
    ),
    Markup(
        "Mistral",
        reasoning={"[THINK]": "[/THINK]"},
        lone_closings=("[/THINK]",),
        call_openings=("[TOOL_CALLS]",),
        call_fillers=r"\[TOOL_CALLS\]|</s>",
        call_head=r"([\w.-]++)(?:\[CALL_ID\]\w++)?(?:\[ARGS\]|(?=\{))",
    ),
    Markup(
        "Llama",
        call_openings=("<|python_tag|>", "<function="),
        call_fillers=r"<\|(?:python_tag|eom_id|eot_id)\|>|</function>",
        call_head=r"<function=([\w.-]++)>",
    ),
    Markup("DeepSeek", call_openings=("<\uff5ctool\u2581call", "<\uff5cDSML\uff5c")),
    Markup("Kimi", call_openings=("<|tool_calls_section_begin|>", "<|tool_call_begin|>")),
)
