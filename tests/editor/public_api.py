"""The public names, each with its members, parameters and docstring."""

import ast
import dataclasses
import inspect
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, is_typeddict

import docstring_parser

from tests.support.constructors import constructor_of

MODULES = ("groupchat", "groupchat.events", "groupchat.testing", "groupchat.types")
# A program is handed these, and never makes one.
NOT_FOR_CALLING = {"ChatStream", "RunResponse", "AsyncRunResponse", "RunIterResponse", "AgentBase", "Usage"}


@dataclass
class Item:
    """A function, class, method or property, or a type alias, which has a `definition`."""

    name: str
    value: Any
    home: str  # the module that defines it
    text: str | None
    definition: str | None = None
    imported_from: str = "groupchat"

    @cached_property
    def doc(self):
        return docstring_parser.parse(self.text or "", docstring_parser.DocstringStyle.GOOGLE)

    @cached_property
    def parameters(self):
        """By their names in a docstring. A `**` parameter that admits no keyword is left out."""
        value = self.value
        if self.definition or self.name in NOT_FOR_CALLING or not callable(value):
            return {}
        if inspect.isclass(value):
            value = constructor_of(value)
            if not is_ours(value) or value.__qualname__ in (
                "Part.__init__",
                "ChoiceTarget.__init__",
                "WrappedEvent.__init__",
            ):
                return {}
        stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
        return {
            stars.get(one.kind, "") + name: one
            for name, one in inspect.signature(value).parameters.items()
            if name not in ("self", "cls") and not name.startswith("_") and "NoOptions" not in str(one.annotation)
        }

    @cached_property
    def fields(self):
        """The annotations of a record's own fields, or of a `TypedDict`'s keys."""
        value = getattr(self.value, "content_class", self.value)
        is_record = is_typeddict(value) or dataclasses.is_dataclass(value) or is_model(value)
        if self.definition or self.parameters or not is_record:
            return {}
        own = inspect.get_annotations(value).items()
        return {name: kind for name, kind in own if not name.startswith("_") and "ClassVar" not in str(kind)}

    @cached_property
    def members(self):
        """Its public methods and properties. An override that has no docstring stands for what it overrides."""
        found = {}
        for owner in reversed(self.value.__mro__) if inspect.isclass(self.value) and not self.definition else ():
            for name, member in vars(owner).items() if is_ours(owner) else ():
                function = _function_of(member)
                if not name.startswith("_") and function and (function.__doc__ or name not in found):
                    value = function if callable(member) or isinstance(member, classmethod) else member
                    text = function.__doc__ and inspect.cleandoc(function.__doc__)
                    found[name] = Item(f"{self.name}.{name}", value, owner.__module__, text)
        return [found[name] for name in sorted(found)]


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("groupchat")


def is_model(value):
    return inspect.isclass(value) and hasattr(value, "model_fields")


def _function_of(member):
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
    return function if inspect.isfunction(function) else None


@cache
def statements_of(module):
    return ast.parse(Path(import_module(module).__file__).read_text(encoding="utf-8")).body


def _alias(name, module):
    """An alias's docstring is the text that follows it, which only its source has."""
    statements = statements_of(module)
    for statement, following in zip(statements, [*statements[1:], None], strict=True):
        if isinstance(statement, ast.ImportFrom) and name in [one.name for one in statement.names]:
            return _alias(name, statement.module)
        if isinstance(statement, ast.AnnAssign) and statement.target.id == name:
            text = following.value.value if isinstance(following, ast.Expr) else None
            return Item(name, None, module, text, ast.unparse(statement.value))
    return None


@cache
def public_items():
    items = []
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.ismodule(value):
                continue
            item = _alias(name, module.__name__) if module.__name__ == "groupchat.types" else None
            item = item or Item(name, value, value.__module__, value.__doc__ and inspect.cleandoc(value.__doc__))
            item.imported_from = module.__name__
            items.append(item)
    return items
