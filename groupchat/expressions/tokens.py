"""Splits an expression into tokens, and builds the syntax errors that point into its text."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from groupchat._util.text import printable
from groupchat.errors import ExpressionSyntaxError
from groupchat.expressions.tree import Literal, Node, Variable

MAX_NUMBER_LENGTH = 100
_SHOWN_EACH_SIDE = 60

_TOKEN = re.compile(
    r"""
      (?P<space>    [\s\ufeff]+ | \\\r?\n | \#[^\n]* )
    | (?P<variable> \$\{ [^{}\n]* \}? )
    | (?P<text>     [rRuU]? (?P<quote> '{3} | "{3} | ' | " ) (?P<body> (?: \\. | (?!(?P=quote)) [^\\] )*+ )
                    (?P<closed> (?P=quote) )? )
    | (?P<number>   \.? [0-9] (?: [eE][+-] | [\w.] )*+ )
    | (?P<word>     \w+ )
    | (?P<symbol>   [=!<>]= | && | \|\| | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv]|[0-3][0-7]{2}|[0-7]{1,2}|x\w{0,2}|u\w{0,4}|U\w{0,8}|N(?:\{[\w -]*\})?)""")
_CONSTANTS = {"True": True, "true": True, "False": False, "false": False, "None": None, "null": None}
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or"}

KEYWORDS = frozenset({"and", "or", "not", "in", "is", "len", *_CONSTANTS})


class Token(NamedTuple):
    kind: str  # "value", "text", "name", "end", or the keyword or symbol itself
    text: str
    start: int
    node: Node | None = None


def tokenize(source: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(source):
        text = found[0]
        start = found.start()
        match found.lastgroup:
            case "variable":
                yield Token("value", text, start, _variable(found))
            case "text":
                yield Token("text", text, start, Literal(_text(found)))
            case "number":
                yield Token("value", text, start, Literal(_number(found)))
            case "word" if text in _CONSTANTS:
                yield Token("value", text, start, Literal(_CONSTANTS[text]))
            case "word":
                yield Token(text if text in KEYWORDS else "name", text, start)
            case "symbol":
                yield Token(_SYNONYMS.get(text, text), text, start)
    yield Token("end", "", len(source.rstrip()))


def _variable(found: re.Match[str]) -> Variable:
    if not found[0].endswith("}"):
        raise syntax_error(found.string, found.start(), "Expected '}' to close this variable.")
    name = found[0][2:-1].strip()
    if not all(name.split(".")):
        raise syntax_error(found.string, found.start(), "Expected a name, as in ${user} or ${user.tier}.")
    return Variable(name)


def _text(found: re.Match[str]) -> str:
    if not found["closed"]:
        raise syntax_error(found.string, found.start(), f"Expected {found['quote']} to close this text.")

    def unescape(escape: re.Match[str]) -> str:
        try:
            return escape[0].encode("ascii").decode("unicode_escape")
        except UnicodeError:
            problem = r"Expected an escape such as \n, \x41 or \u00e9. For a backslash, write \\."
            raise syntax_error(found.string, found.start("body") + escape.start(), problem) from None

    return found["body"] if found[0][0] in "rR" else _ESCAPE.sub(unescape, found["body"])


def _number(found: re.Match[str]) -> int | float:
    text = found[0]
    if len(text) > MAX_NUMBER_LENGTH:
        raise syntax_error(found.string, found.start(), f"A number has at most {MAX_NUMBER_LENGTH} characters.")
    try:
        if text[:2].lower() in ("0x", "0o", "0b"):
            number: int | float = int(text, 0)
        else:
            number = int(text) if text.replace("_", "").isdigit() else float(text)
    except ValueError:
        raise syntax_error(found.string, found.start(), "Expected a number. Text goes in quotes.") from None
    if math.isinf(number) or len(repr(number)) > MAX_NUMBER_LENGTH:
        raise syntax_error(found.string, found.start(), "This number is too large.")
    return number


def syntax_error(source: str, position: int, problem: str) -> ExpressionSyntaxError:
    """Build an error that shows the text around `position`, with a caret under it."""
    before = source[source.rfind("\n", 0, position) + 1 : position]
    after = source[position:].partition("\n")[0].rstrip()
    line = source.count("\n", 0, position) + 1
    place = (f"line {line}, " if "\n" in source else "") + f"column {len(before) + 1}"
    if len(before) > _SHOWN_EACH_SIDE:
        before = f"...{before[-_SHOWN_EACH_SIDE:]}"
    if len(after) > _SHOWN_EACH_SIDE:
        after = f"{after[:_SHOWN_EACH_SIDE]}..."
    before, after = (printable(part.replace("\t", " ")) for part in (before, after))
    indent = " " * sum(map(_columns, before))
    return ExpressionSyntaxError(f"Bad context expression at {place}. {problem}\n    {before}{after}\n    {indent}^")


def _columns(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
