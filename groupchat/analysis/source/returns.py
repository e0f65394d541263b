"""Where a function can send the chat, from what it returns."""

from __future__ import annotations

import ast
import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from itertools import product
from typing import Any

from groupchat._util.overrides import is_builtin
from groupchat.analysis.source.function import UNKNOWN, Source, source_of
from groupchat.callbacks.active_chat import Agent
from groupchat.errors import DefinitionError
from groupchat.handoffs import targets as known
from groupchat.handoffs.functions import FunctionTargetResult
from groupchat.tools.results import ReplyResult

_DEPTH = 6
_DATA = (ast.JoinedStr, ast.Dict, ast.List, ast.Tuple, ast.Set, ast.BinOp, ast.UnaryOp, ast.Compare)
_COMPREHENSIONS = (ast.ListComp, ast.DictComp, ast.SetComp)
_DATA_MAKERS = (str, int, float, bool, dict, list, tuple, len, round, sorted, sum, repr, format, json.dumps)
_TEXT_METHODS = ("join", "format", "strip", "upper", "lower", "replace", "isoformat", "strftime", "model_dump_json")
_DATA_TYPES = {"str", "int", "float", "bool", "dict", "list", "tuple", "None", "Dict", "List"}
_OPTIONS: dict[str, Callable[[], known.TransitionTarget]] = {
    "TERMINATE": known.TerminateTarget,
    "STAY": known.StayTarget,
    "SWARM_MANAGER": known.GroupManagerTarget,
    "REVERT_TO_USER": lambda: known.RevertToUserTarget(or_terminate=True),
}


def routes_of(function: Callable[..., Any], *, returns_target: bool = False) -> list[Any]:
    """List the targets that a function can return, with UNKNOWN if there may be others.

    Text that it returns is an agent's name only if `returns_target` is true.
    """
    source = source_of(function)
    return list(_Reader(source, _DEPTH).returns(returns_target)) if source else [UNKNOWN]


class _Reader:
    def __init__(self, source: Source, depth: int) -> None:
        self._source = source
        self._depth = depth

    def returns(self, as_target: bool) -> Iterator[Any]:
        source = self._source
        annotation = getattr(source.tree, "returns", None)
        kinds = ast.unparse(annotation).strip("'").split(" | ") if annotation else [""]
        is_data = not as_target and all(kind.partition("[")[0] in _DATA_TYPES for kind in kinds)
        for node in source.returned():
            yield from (
                found for found in self._routes(node, as_target, self._depth) if not (is_data and found is UNKNOWN)
            )
        for inner, parent in source.parents.items():  # `result.target = ...`
            if (
                isinstance(inner, ast.Attribute)
                and inner.attr in ("target", "agent")
                and isinstance(inner.ctx, ast.Store)
            ):
                yield from self._routes(getattr(parent, "value", inner), True, self._depth)

    def _routes(self, node: ast.expr, as_target: bool, depth: int) -> Iterator[Any]:
        for option in self._options(node, depth):
            if isinstance(option, ast.Call):
                yield from self._routes_of_call(option, as_target, depth - 1)
            elif isinstance(option, ast.AST):
                is_argument = isinstance(option, ast.Name) and self._depth == _DEPTH and option.id != "deps"
                if as_target or not (is_argument or isinstance(option, _DATA + _COMPREHENSIONS)):
                    yield UNKNOWN
            else:
                yield from _routes_in(option, as_target)

    def _options(self, node: ast.expr | None, depth: int) -> Iterator[Any]:
        """Yield the values that an expression can have, or the syntax nodes that make them."""
        source = self._source
        if node is None or depth <= 0:
            yield UNKNOWN
        elif (value := source.value_of(node)) is not UNKNOWN:
            yield value
        elif isinstance(node, ast.IfExp | ast.BoolOp | ast.Await):
            for inner in _branches(node):
                yield from self._options(inner, depth)
        elif isinstance(node, ast.Name) and node.id in source.assigned and node.id not in source.parameters:
            for assigned in source.assigned[node.id]:
                yield from self._options(assigned, depth - 1)
        elif isinstance(node, ast.Subscript) and isinstance(table := source.value_of(node.value), Mapping):
            yield from table.values() if table else [UNKNOWN]
        else:
            yield UNKNOWN if isinstance(node, ast.Name) and node.id not in source.parameters else node

    def _routes_of_call(self, call: ast.Call, as_target: bool, depth: int) -> Iterator[Any]:
        called = self._source.value_of(call.func)
        keywords = {one.arg: one.value for one in call.keywords}
        kind = called if isinstance(called, type) else type(None)
        if issubclass(kind, ReplyResult | FunctionTargetResult | known.SpeakerSelectionResult):
            yield from self._in_result(kind, call, keywords, depth)
        elif issubclass(kind, known.TransitionTarget):
            yield from self._rebuild_targets(kind, call, depth)
        elif not as_target and (
            any(called is one for one in _DATA_MAKERS) or getattr(call.func, "attr", "") in _TEXT_METHODS
        ):
            return
        elif inspect.isroutine(called) and depth > 0 and (inner := source_of(called)):
            yield from _Reader(inner, depth).returns(as_target)
        elif as_target or kind is type(None):
            yield UNKNOWN

    def _in_result(self, kind: type, call: ast.Call, keywords: dict[str | None, ast.expr], depth: int) -> Iterator[Any]:
        is_selection = issubclass(kind, known.SpeakerSelectionResult)
        is_ours = is_builtin(kind.__init__)  # type: ignore[misc]
        if not is_ours or None in keywords or any(isinstance(one, ast.Starred) for one in call.args):
            yield UNKNOWN
        if is_selection and (call.args or "speaker_selection_method" in keywords):
            yield UNKNOWN
        if is_selection and "terminate" in keywords:
            yield known.TerminateTarget()
        for node in [
            *call.args[1:2],
            *(keywords[name] for name in ("target", "agent", "agent_name") if name in keywords),
        ]:
            yield from (found for found in self._routes(node, True, depth) if found is not None)

    def _rebuild_targets(self, kind: type[known.TransitionTarget], call: ast.Call, depth: int) -> Iterator[Any]:
        """Yield the targets that a constructor call can make.

        Only our own simple targets are built, and only from arguments whose values are known.
        """
        names = [one.arg for one in call.keywords]
        choices = [list(self._options(node, depth)) for node in [*call.args, *(one.value for one in call.keywords)]]
        for values in product(*choices):
            if kind not in vars(known).values() or any(one is UNKNOWN or isinstance(one, ast.AST) for one in values):
                yield UNKNOWN
                continue
            try:
                yield kind(
                    *values[: len(call.args)], **dict(zip(map(str, names), values[len(call.args) :], strict=True))
                )
            except (DefinitionError, TypeError):
                yield UNKNOWN


def _branches(node: ast.IfExp | ast.BoolOp | ast.Await) -> Iterable[ast.expr]:
    if isinstance(node, ast.IfExp):
        return node.body, node.orelse
    return node.values if isinstance(node, ast.BoolOp) else [node.value]


def _routes_in(value: Any, as_target: bool) -> Iterator[Any]:
    """Yield the targets that a returned value stands for.

    A selector's None, which ends the chat, is yielded as None.
    """
    if isinstance(value, ReplyResult | FunctionTargetResult):
        yield from _routes_in(value.target, True) if value.target else ()
    elif isinstance(value, known.TransitionTarget | Agent) or (as_target and isinstance(value, str)):
        yield known.as_target(value, "A target")
    elif as_target and isinstance(value, Enum) and value.name in _OPTIONS:
        yield _OPTIONS[value.name]()
    elif as_target or value is UNKNOWN:
        yield None if value is None else UNKNOWN
