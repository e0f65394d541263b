"""Taking bracketed lists apart and laying them out again, with each comment beside the item that it was beside."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst

WIDTH = 100
_NO_SPACE = cst.SimpleWhitespace("")
_EQUALS = cst.AssignEqual(_NO_SPACE, _NO_SPACE)


@dataclass(frozen=True)
class Item:
    """An argument, an element or an imported name. `indent` is its line's indentation, relative to the statement."""

    value: Any
    keyword: str | None = None
    above: tuple[cst.Comment, ...] = ()
    beside: cst.Comment | None = None
    indent: str = ""

    @property
    def has_comments(self) -> bool:
        return bool(self.above or self.beside)


def items_of(node: cst.Call | cst.List | cst.Tuple | cst.ImportFrom, indent: str = "") -> list[Item]:
    parts: Any
    if isinstance(node, cst.Call):
        parts = node.args
        opening = node.whitespace_before_args
        closing = parts[-1].whitespace_after_arg if parts else _NO_SPACE
    elif isinstance(node, cst.List):
        parts = node.elements
        opening = node.lbracket.whitespace_after
        closing = node.rbracket.whitespace_before
    elif isinstance(node, cst.ImportFrom) and node.lpar and node.rpar:
        parts = node.names
        opening = node.lpar.whitespace_after
        closing = node.rpar.whitespace_before
    else:
        parts = node.elements if isinstance(node, cst.Tuple) else node.names
        opening = _NO_SPACE
        closing = _NO_SPACE
    items = []
    for part in parts:
        after = part.comma.whitespace_after if isinstance(part.comma, cst.Comma) else _NO_SPACE
        if part is parts[-1] and not isinstance(after, cst.ParenthesizedWhitespace):
            after = closing
        above: tuple[cst.Comment, ...] = ()
        if isinstance(opening, cst.ParenthesizedWhitespace):
            above = tuple(x.comment for x in opening.empty_lines if x.comment)
            indent = opening.last_line.value
        beside = after.first_line.comment if isinstance(after, cst.ParenthesizedWhitespace) else None
        keyword = part.keyword.value if getattr(part, "keyword", None) else None
        items.append(Item(getattr(part, "value", part), keyword, above, beside, indent))
        opening = after
    return items


class Layout:
    """Builds code in one file's own indentation."""

    def __init__(self, module: cst.Module) -> None:
        self.module = module
        self.step = module.default_indent

    def fits(self, items: Sequence[Item], taken: int) -> bool:
        """Tell whether the items fit on a line of which `taken` columns are used."""
        text = ", ".join(f"{item.keyword or ''}={self.module.code_for_node(item.value)}" for item in items)
        return not any(item.has_comments for item in items) and "\n" not in text and taken + len(text) <= WIDTH

    def call(self, function: cst.BaseExpression, items: Sequence[Item], broken: bool) -> cst.Call:
        opening, values, commas, closing = self._spread(items, broken)
        arguments = [
            cst.Arg(value, cst.Name(item.keyword), _EQUALS, comma) if item.keyword else cst.Arg(value, comma=comma)
            for item, value, comma in zip(items, values, commas, strict=True)
        ]
        if arguments:
            arguments[-1] = arguments[-1].with_changes(whitespace_after_arg=closing)
        return cst.Call(function, arguments, whitespace_before_args=opening)

    def list(self, items: Sequence[Item], broken: bool) -> cst.List:
        opening, values, commas, closing = self._spread(items, broken)
        elements = [cst.Element(value, comma) for value, comma in zip(values, commas, strict=True)]
        return cst.List(elements, cst.LeftSquareBracket(opening), cst.RightSquareBracket(closing))

    def from_import(self, module: str, items: Sequence[Item]) -> cst.ImportFrom:
        broken = not self.fits(items, len(f"from {module} import ") - len(items))
        opening, values, commas, closing = self._spread(items, broken)
        names = [alias.with_changes(comma=comma) for alias, comma in zip(values, commas, strict=True)]
        statement = cst.ImportFrom(path(module), names)
        return (
            statement.with_changes(lpar=cst.LeftParen(opening), rpar=cst.RightParen(closing)) if broken else statement
        )

    def _spread(self, items: Sequence[Item], broken: bool) -> tuple[Any, Sequence[Any], Sequence[Any], Any]:
        """Lay out the items.

        Return the space after the opening bracket, the values, their commas and the closing space.
        """
        if not broken or not items:
            return _NO_SPACE, [moved(item, "") for item in items], [cst.MaybeSentinel.DEFAULT] * len(items), _NO_SPACE
        pairs = zip([None, *items], [*items, None], strict=True)
        opening, *between, closing = (self._line_break(before, after) for before, after in pairs)
        commas = [*(cst.Comma(whitespace_after=space) for space in between), cst.Comma()]
        return opening, [moved(item, self.step) for item in items], commas, closing

    def _line_break(self, before: Item | None, after: Item | None) -> cst.ParenthesizedWhitespace:
        indent = cst.SimpleWhitespace(self.step if after else "")
        comment = before.beside if before else None
        return cst.ParenthesizedWhitespace(
            first_line=cst.TrailingWhitespace(cst.SimpleWhitespace("  " if comment else ""), comment),
            empty_lines=[cst.EmptyLine(whitespace=indent, comment=above) for above in (after.above if after else ())],
            indent=True,
            last_line=indent,
        )


def moved(item: Item, indent: str) -> Any:
    """Return the item's value, with its later lines indented to suit a first line at `indent`."""
    return item.value if item.indent == indent else item.value.visit(_Shift(item.indent, indent))


class _Shift(cst.CSTTransformer):
    def __init__(self, old: str, new: str) -> None:
        self.old = old
        self.new = new

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.ParenthesizedWhitespace | cst.Name | cst.BaseString) or isinstance(
            node, cst.ConcatenatedString
        )

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if not isinstance(updated_node, cst.ParenthesizedWhitespace):
            return updated_node
        return updated_node.with_changes(
            last_line=self._shifted(updated_node.last_line),
            empty_lines=[
                line.with_changes(whitespace=self._shifted(line.whitespace)) if line.comment else line
                for line in updated_node.empty_lines
            ],
        )

    def _shifted(self, space: cst.SimpleWhitespace) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(self.new + space.value[len(self.old) :])


def path(name: str) -> cst.Name | cst.Attribute:
    owner, _, last = name.rpartition(".")
    return cst.Attribute(path(owner), cst.Name(last)) if owner else cst.Name(name)


def attribute(owner: cst.BaseExpression, name: str) -> cst.Attribute:
    return cst.Attribute(owner, cst.Name(name))


def argument(value: cst.BaseExpression, keyword: str | None = None) -> cst.Arg:
    return cst.Arg(value, cst.Name(keyword), _EQUALS) if keyword else cst.Arg(value)


def in_place_of(old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
    """Return the new expression, inside the parentheses that the old one had."""
    return new.with_changes(lpar=old.lpar, rpar=old.rpar) if old.lpar else new


def indent_of(call: cst.Call) -> str:
    """Return the indentation of the line on which a call starts, judged by its closing parenthesis."""
    last = call.args[-1]
    spaces = [last.whitespace_after_arg, getattr(last.comma, "whitespace_after", None)]
    return next((space.last_line.value for space in spaces if isinstance(space, cst.ParenthesizedWhitespace)), "")
