"""`ContextStr`: text that is filled from context variables."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time
from typing import Any

from groupchat._util.regexes import late_regex
from groupchat.errors import DefinitionError, ExpressionError
from groupchat.expressions.lookup import clip, look_up, reason, show_value

MAX_LENGTH = 2_000_000
MAX_WIDTH = 10_000

_STEP = r"\.[\w-]++|\[[^\[\]{}]++\]"
_FIELD = late_regex(
    r"""\{
    (?P<name> (?P<root> [^{}\[\].!:"'\n]++ ) (?P<steps> (?:STEP)*+ ) )
    (?: ! (?P<conversion> [rsa] ) )?
    (?: : (?P<spec> (?: [^{}] | \{ \w++ (?:STEP)*+ \} )*+ ) )?
    \}""".replace("STEP", _STEP),
    re.VERBOSE,
)
_BRACE = late_regex(r"[{}]")
# Python's format mini-language, or a date format. A space after the colon is more often an object: `{id: 7}`.
_SURE_SPEC = late_regex(r"(?:.?[<>=^])?[-+]?z?#?\d*+[,_]?(?:\.\d++)?[bcdeEfFgGnosxX%]?|%.*", re.DOTALL)
_CONVERSIONS: dict[str, Callable[[Any], str]] = {"r": repr, "s": str, "a": ascii}


class ContextStr:
    """A template that is filled from the context. Braces that hold no variable, as in JSON, stay.

    Args:
        template: Text with fields as `str.format` has them. A field may name a part, as `{user.tier}` does.

    Raises:
        DefinitionError: It is not text, or is over a limit.

    Example:
        >>> from groupchat import ContextStr
        >>> ContextStr("{user.name} owes {due:.2f}.").format({"user": {"name": "Ada"}, "due": 12.5})
        'Ada owes 12.50.'
    """

    def __init__(self, template: str) -> None:
        if not isinstance(template, str):
            raise DefinitionError(f"ContextStr takes text such as 'Hello {{name}}', not {type(template).__name__}.")
        if len(template) > MAX_LENGTH:
            raise DefinitionError(f"A template has at most {MAX_LENGTH:,} characters; this one has {len(template):,}.")
        self._template = template
        self._parts = _parse(template)

    @property
    def template(self) -> str:
        """Return the text that the template was made from."""
        return self._template

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the variables that the template needs, in order of first use. `{user.tier}` needs "user"."""
        return tuple(dict.fromkeys(_variables_needed(self._parts)))

    def format(self, context_variables: Mapping[str, Any]) -> str:
        """Fill the template from the context variables.

        Args:
            context_variables: The values.

        Raises:
            MissingVariableError: A variable is not there.
            ExpressionError: A value does not fit its format.
        """
        return _fill(self._parts, context_variables)

    def __eq__(self, other: object) -> bool:
        return self._template == other._template if isinstance(other, ContextStr) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._template)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._template!r})"


class _Field:
    """One pair of braces to fill.

    An ambiguous pair, such as `{first name}` or `{id: 7}`, stays as text unless it can be filled.
    """

    def __init__(self, found: re.Match[str]) -> None:
        spec = found["spec"] or ""
        self.text = found[0]
        self.name = found["name"]
        self.root = found["root"]
        self.steps: list[str] = re.findall(_STEP, found["steps"])
        self.convert = _CONVERSIONS.get(found["conversion"])
        self.opening = self.text[: -len(spec) - 1]
        self.spec = _parse(spec) if spec else []
        outline = "".join(part if isinstance(part, str) else "1" for part in self.spec)
        self.sure = self.root.isidentifier() and _SURE_SPEC.fullmatch(outline) is not None
        if self.sure and any(isinstance(part, str) and _too_wide(part) for part in self.spec):
            raise DefinitionError(f"In {clip(self.text)}, a width or precision is over the limit of {MAX_WIDTH:,}.")

    def fill(self, context: Mapping[str, Any]) -> str:
        spec = _fill(self.spec, context) if self.spec else ""
        if self.sure:
            return self._format_value(look_up(context, self.name, self.root, self.steps), spec)
        if self.root in context or self.name in context:
            with suppress(ExpressionError):
                value = look_up(context, self.name, self.root, self.steps)
                # A date takes any text as its format, and would turn `{due: string}` into " string".
                if not spec or "%" in spec or not isinstance(value, date | time):
                    return self._format_value(value, spec)
        return f"{self.opening}{spec}}}"

    def _format_value(self, value: Any, spec: str) -> str:
        if spec and _too_wide(spec):
            raise ExpressionError(f"In {clip(self.text)}, a width or precision is over the limit of {MAX_WIDTH:,}.")
        try:
            return format(self.convert(value) if self.convert else value, spec)
        except Exception as error:
            problem = f"Cannot fill {clip(self.text)} when {self.name!r} is {show_value(value)}: {reason(error)}."
            raise ExpressionError(problem) from error


def _parse(template: str) -> list[str | _Field]:
    """Split a template into text and fields.

    Doubled braces are escapes, as in `str.format`, except where `}}` closes two single braces, as in JSON.
    """
    parts: list[str | _Field] = []
    text: list[str] = []
    opened: list[str] = []  # each "{" or "{{" that is not closed yet
    has_single_braces = False
    at = 0
    while brace := _BRACE.search(template, at):
        text.append(template[at : brace.start()])
        at = brace.start()
        if field := _FIELD.match(template, at):
            parts += ["".join(text), _Field(field)]
            text = []
            at = field.end()
            continue
        text.append(brace[0])
        doubled = template.startswith(brace[0], at + 1)
        if brace[0] == "{":
            opened.append("{{" if doubled else "{")
            has_single_braces |= not doubled
        elif opened:
            doubled &= opened.pop() == "{{"
        else:
            doubled &= not has_single_braces
        at += 2 if doubled else 1
    parts.append("".join(text) + template[at:])
    return [part for part in parts if part]


def _fill(parts: Sequence[str | _Field], context: Mapping[str, Any]) -> str:
    return "".join([part if isinstance(part, str) else part.fill(context) for part in parts])


def _variables_needed(parts: Sequence[str | _Field]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, _Field):
            if part.sure:
                yield part.root
            yield from _variables_needed(part.spec)


def _too_wide(spec: str) -> bool:
    return any(float(digits) > MAX_WIDTH for digits in re.findall(r"\d+", spec))
