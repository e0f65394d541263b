"""Context dicts become `ContextVariables`, wherever nothing relies on their being dicts."""

from __future__ import annotations

import re
from contextlib import suppress

import libcst as cst

from compat.migrate import catalog
from compat.migrate.draft import Draft, Unsafe
from compat.migrate.layout import argument, attribute
from compat.migrate.rules.kinds import is_dict
from compat.migrate.tree import dotted, last_word

_METHODS = {"get", "items", "keys", "values", "update", "pop", "setdefault", "clear"}
_OWN_METHODS = {"to_dict", "set", "data", "contains", "remove"}
_TAKE_ANY_MAPPING = {
    "len",
    "dict",
    "list",
    "sorted",
    "bool",
    "set",
    "update",
    "SwarmResult",
    "ReplyResult",
    *catalog.STARTS,
}
_ONLY_READ = {"print", "pprint", "str", "repr", "dump", "dumps", "json", "write", "info", "debug"}
_DICT_TYPE = re.compile(r"(typing\.)?[dD]ict(\[.*\])?", re.DOTALL)


class Contexts:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.tree = draft.tree
        self.done: set[cst.CSTNode] = set()

    def take_argument(self, value: cst.BaseExpression | None) -> None:
        """Convert the dict that is passed as a chat's context, if that is safe. A pattern also accepts a plain dict."""
        if isinstance(value, cst.Name):
            with suppress(Unsafe):
                self._convert_variable(value)
        elif value is not None and is_dict(value):
            self.draft.wrap(value, "ContextVariables", "data")

    def take_result(self, call: cst.Call, given: cst.BaseExpression | None) -> None:
        """Adapt the uses of the context that a call returns, which was a dict and is now `ContextVariables`."""
        values = self.tree.values(given) if isinstance(given, cst.Name) else [given]
        if self.draft.survey.has_typed_context or any(self.draft.refs.called(v) == "ContextVariables" for v in values):
            return
        node: cst.CSTNode = call
        while self._passes_on(node):
            node = self.tree.call_given(node) or self.tree.parents[node]
        self._take_tuple(node)

    def _passes_on(self, node: cst.CSTNode) -> bool:
        runner = self.tree.call_given(node)
        is_run = runner is not None and last_word(runner) in ("run", "run_until_complete", "wait_for")
        return is_run or isinstance(self.tree.parents[node], cst.Await)

    def _take_tuple(self, node: cst.CSTNode, follow: bool = True) -> None:
        parent = self.tree.parents[node]
        if isinstance(parent, cst.Expr) or last_word(self.tree.call_given(node) or node) in ("print", "pprint"):
            return
        if isinstance(parent, cst.Subscript) and (index := self.tree.code(parent.slice[0])) in ("0", "1", "2", "-1"):
            if index == "1" and not self._takes_any_mapping(parent):
                self.draft.edit(parent, lambda old: attribute(old, "data"))
            return
        target = parent.targets[0].target if isinstance(parent, cst.Assign) and len(parent.targets) == 1 else None
        if isinstance(target, cst.Tuple | cst.List) and len(target.elements) > 1:
            second = target.elements[1]
            if len(target.elements) == 3 and isinstance(second, cst.Element):
                self._take_context(second.value, parent)
                return
            if dotted(second.value) == "_":
                return
        if follow and isinstance(target, cst.Name) and not self._is_shared(target):
            for read in self.tree.reads(target.value, target):
                self._take_tuple(read, follow=False)
            return
        raise Unsafe(node, "its result goes to code that may need the context, its second item, to be a dict")

    def _take_context(self, target: cst.BaseExpression, statement: cst.CSTNode) -> None:
        if dotted(target) == "_":
            return
        if isinstance(target, cst.Name) and not self._is_shared(target):
            reads = self.tree.reads(target.value, target)
            if self._can_be_mapping(reads):
                self._copy_for_readers(reads)
                return
        assert isinstance(target, cst.BaseAssignTargetExpression)
        unwrap = cst.Assign([cst.AssignTarget(target.deep_clone())], attribute(target.deep_clone(), "data"))
        self.draft.edit(statement, lambda old: [old, unwrap])

    def _convert_variable(self, name: cst.Name) -> None:
        bindings = self.tree.bindings(name)
        if not bindings or self._is_shared(name):
            return
        reads = self.tree.reads(name.value, bindings[0])
        dicts = [value for value in map(self.tree.assigned, bindings) if value is not None and is_dict(value)]
        if not dicts or not self._can_be_mapping(reads) or not self.done.isdisjoint(dicts):
            return
        context_class, *_ = [self.draft.need("ContextVariables", value) for value in dicts]
        for value in dicts:
            self.done.add(value)
            self.draft.wrap(value, "ContextVariables", "data")
            if isinstance(statement := self.tree.parents[value], cst.AnnAssign):
                self.draft.edit(statement.annotation, lambda old: old.with_changes(annotation=context_class))
        self._copy_for_readers(reads)

    def annotate_tools(self) -> None:
        """Annotate each tool's `context_variables`: as `ContextVariables`, or as a dict if the tool relies on that."""
        for parameter in self.tree.all(cst.Param):
            function = self.tree.parents[self.tree.parents[parameter]]
            if parameter.name.value != "context_variables" or not self._is_tool(function):
                continue
            reads = self.tree.reads("context_variables", parameter)
            annotation = parameter.annotation.annotation if parameter.annotation else None
            if annotation and not _DICT_TYPE.fullmatch(self.tree.code(annotation)):
                continue
            if self._can_be_mapping(reads):
                with suppress(Unsafe):
                    if annotation:
                        self.draft.rename(annotation, "ContextVariables")
                    self._copy_for_readers(reads)
            elif not annotation and not self.draft.survey.has_typed_context:
                self.draft.edit(parameter, _annotated_as_dict)

    def _is_tool(self, function: cst.CSTNode) -> bool:
        if not isinstance(function, cst.FunctionDef):
            return False
        name = function.name.value
        is_listed = any(not self.tree.call_of(read) for read in self.tree.reads(name, function))
        return is_listed or name in self.draft.survey.result_makers

    def _is_shared(self, name: cst.Name) -> bool:
        """Tell whether code that we do not see can reach the variable."""
        owners = [self.tree.enclosing(binding, cst.FunctionDef) for binding in self.tree.bindings(name)]
        in_class = (
            not all(owners)
            and self.tree.enclosing(name, cst.ClassDef)
            and not self.tree.enclosing(name, cst.FunctionDef)
        )
        return bool(in_class) or (not all(owners) and name.value in self.draft.around.taken)

    def _can_be_mapping(self, reads: list[cst.Name]) -> bool:
        return all(self._takes_any_mapping(read) or self._only_reads(read) for read in reads)

    def _takes_any_mapping(self, node: cst.CSTNode) -> bool:
        parent = self.tree.parents[node]
        if isinstance(parent, cst.Attribute):
            return parent.attr.value in _METHODS | _OWN_METHODS
        if isinstance(parent, cst.Arg) and (call := self.tree.call_given(node)):
            return parent.star == "**" or (self.draft.refs.called(call) or last_word(call)) in _TAKE_ANY_MAPPING
        return isinstance(
            parent,
            cst.Subscript | cst.Comparison | cst.ComparisonTarget | cst.StarredDictElement | cst.UnaryOperation
            | cst.For | cst.CompFor | cst.If | cst.While | cst.Assert | cst.Expr,
        )  # fmt: skip

    def _only_reads(self, node: cst.CSTNode) -> bool:
        parent = self.tree.parents[node]
        call = self.tree.call_given(node)
        is_formatted = isinstance(parent, cst.FormattedStringExpression) and not parent.equal
        return is_formatted or (call is not None and last_word(call) in _ONLY_READ)

    def _copy_for_readers(self, reads: list[cst.Name]) -> None:
        for read in reads:
            if read not in self.done and not self._takes_any_mapping(read):
                self.done.add(read)
                self.draft.edit(read, lambda old: cst.Call(cst.Name("dict"), [argument(old)]))


def _annotated_as_dict(parameter: cst.Param) -> cst.Param:
    equal = cst.AssignEqual() if parameter.default else cst.MaybeSentinel.DEFAULT
    return parameter.with_changes(annotation=cst.Annotation(cst.Name("dict")), equal=equal)
