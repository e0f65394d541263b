"""`RunContext`, and how a function of the user's is given it, or a part of it."""

from __future__ import annotations

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from types import SimpleNamespace, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    Protocol,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)
from weakref import WeakKeyDictionary

from typing_extensions import TypeVar

from groupchat._util.structs import FrozenStruct
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.context.typed import is_context_class
from groupchat.context.variables import ContextVariables
from groupchat.messages.attachments import ChatFile

Deps = TypeVar("Deps", default=Any, covariant=True)
State = TypeVar("State", default=ContextVariables, covariant=True)


@dataclass(frozen=True, kw_only=True)
class RunContext(Generic[Deps, State]):
    """What a tool, hook or condition gets in a parameter that is annotated with this class.

    Attributes:
        deps: What the chat was given as `deps=`. It is never stored.
        context: The chat's context: of its own model or dataclass, or else `ContextVariables`. Changes to it count.
        chat_id: The chat's id.
        chat_key: Like `chat_id`, but it differs between two chats that have had the same id.
        agent: The agent whose turn it is.
        idempotency_key: Text that is the same each time that this very call is run, and differs for any other.
        owner: What the chat was started with as `owner=`. On a server, that is the caller's id.
    """

    deps: Deps
    context: State
    chat_id: str
    chat_key: str
    agent: AnyAgent
    idempotency_key: str
    owner: str | None = None
    _find_files: Callable[[], list[ChatFile]] = field(default=list, compare=False)

    @property
    def files(self) -> list[ChatFile]:
        """Return the files that this agent's chat, and those around it, have been sent or given, oldest first."""
        return self._find_files()

    _find_output: Callable[[str], Any] | None = field(default=None, compare=False)

    def output_of(self, agent: AnyAgent | str) -> Any:
        """Return an agent's latest reply in a `response_format`, parsed, or None if it has given none.

        Args:
            agent: The agent, or its name. Its replies in nested chats count too.

        Raises:
            StoreError: The format's class is not defined in this process.
            ModelError: The reply does not fit it, as after a hook has edited the reply.
        """
        return self._find_output and self._find_output(agent if isinstance(agent, str) else agent.name)

    def __repr__(self) -> str:
        return f"RunContext(chat_id={self.chat_id!r}, agent={self.agent!r})"  # deps may hold keys


class Supply(Enum):
    """What a parameter is filled with."""

    RUN = "run"
    CONTEXT = "context"
    CONTEXT_DICT = "context as a dict"
    TYPED_CONTEXT = "context as its own class"
    DEPS = "deps"
    KEY = "idempotency_key"
    PROVIDED = "what its provider gives"


class Provider(ABC):
    """Fills a tool's parameter in the model's place. It stands in `Annotated[...]`, or as the parameter's default."""

    @abstractmethod
    def provide(self, run: RunContext[Any, Any]) -> Any: ...


_BY_NAME = {"context_variables": Supply.CONTEXT, "deps": Supply.DEPS, "idempotency_key": Supply.KEY}
_OUR_TYPES = {"ContextVariables": ContextVariables, "RunContext": RunContext}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_run_parameters: WeakKeyDictionary[Any, str | None] = WeakKeyDictionary()


class Injection(FrozenStruct, frozen=True):
    supply: Supply
    context_class: type[ContextVariables] = ContextVariables
    provider: Provider | None = None

    def value(self, run: RunContext[Any, Any], context: ContextVariables) -> Any:
        if self.provider:
            return self.provider.provide(run)
        match self.supply:
            case Supply.RUN:
                return run
            case Supply.TYPED_CONTEXT:
                return run.context
            case Supply.DEPS:
                return run.deps
            case Supply.KEY:
                return run.idempotency_key
            case Supply.CONTEXT_DICT:
                return context.data
        if isinstance(context, self.context_class):
            return context
        same_values = object.__new__(self.context_class)
        same_values.data = context.data
        return same_values


def injections(function: Callable[..., Any]) -> dict[str, Injection]:
    """Return the parameters of a tool that the framework fills, and that are therefore hidden from the model."""
    found = {}
    for parameter in inspect.signature(function).parameters.values():
        if injection := _injection(function, parameter):
            found[parameter.name] = injection
    return found


def takes_run(function: Callable[..., Any]) -> str | None:
    """Return the name of the function's parameter that asks for the `RunContext`, or None if it has none."""
    key = getattr(function, "__func__", function)
    with suppress(KeyError, TypeError):
        return _run_parameters[key]
    try:
        name = next((name for name, one in injections(function).items() if one.supply is Supply.RUN), None)
    except (ValueError, TypeError):  # some functions that are written in C have no signature
        name = None
    with suppress(TypeError):
        _run_parameters[key] = name
    return name


def with_run(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], run: object
) -> tuple[Sequence[Any], Mapping[str, Any]]:
    """Add the `RunContext` to a hook's arguments, if the hook asks for it.

    Such a hook may take it in any position, and may leave out the arguments that it does not need.
    """
    name = takes_run(function)
    if name is None:
        return args, kwargs
    parameters = inspect.signature(function).parameters
    kinds = {one.kind for one in parameters.values()}
    slots = [one.name for one in parameters.values() if one.kind in _POSITIONAL]
    values = list(args)
    named = {key: value for key, value in kwargs.items() if key in parameters or inspect.Parameter.VAR_KEYWORD in kinds}
    if name in slots and slots.index(name) <= len(values):
        values.insert(slots.index(name), run)
    else:
        named[name] = run
    return (values if inspect.Parameter.VAR_POSITIONAL in kinds else values[: len(slots)]), named


def check_fits(function: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
    """Raise `TypeError` if a hook cannot be called with these arguments."""
    values, named = with_run(function, args, kwargs, None)
    inspect.signature(function).bind(*values, **named)


def resolved_type(function: Callable[..., Any], annotation: object, known: Mapping[str, Any] | None = None) -> Any:
    """Resolve one annotation in the namespace where the function was written.

    Raise `NameError` for a name that is not there.
    """
    inner = inspect.unwrap(getattr(function, "func", function))
    module = sys.modules.get(inner.__module__)
    names = getattr(inner, "__globals__", None) or (vars(module) if module else {})
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, names, dict(known or {}), include_extras=True)["value"]


def _injection(function: Callable[..., Any], parameter: inspect.Parameter) -> Injection | None:
    annotation = _best_guess(function, parameter.annotation)
    classes = list(_classes_in(annotation))
    # A class may name the provider of every parameter that is annotated with it.
    marks = [
        *getattr(annotation, "__metadata__", ()),
        parameter.default,
        *(vars(one).get("_provider") for one in classes),
    ]
    if provider := next((mark for mark in marks if isinstance(mark, Provider)), None):
        return Injection(Supply.PROVIDED, provider=provider)
    if any(issubclass(one, RunContext) for one in classes):
        return Injection(Supply.RUN)
    supply = _BY_NAME.get(parameter.name)
    if supply in (Supply.DEPS, Supply.KEY):
        return Injection(supply)
    for one in classes:
        if issubclass(one, ContextVariables):
            return Injection(Supply.CONTEXT, one)
    if supply and any(map(is_context_class, classes)):
        return Injection(Supply.TYPED_CONTEXT)
    if supply and dict in classes:
        return Injection(Supply.CONTEXT_DICT)
    return Injection(supply) if supply else None


def _best_guess(function: Callable[..., Any], annotation: object) -> Any:
    """Resolve an annotation that may use names which are imported only for type checkers.

    Such a name is taken for our type of that name if there is one, and otherwise for `Any`.
    """
    missing: dict[str, Any] = {}
    while True:
        try:
            return resolved_type(function, annotation, missing)
        except NameError as error:
            if error.name is None or error.name in missing:
                return Any
            missing[error.name] = _OUR_TYPES.get(error.name, Any)
        except (AttributeError, TypeError, SyntaxError):
            return Any


def _classes_in(annotation: Any) -> Iterator[type]:
    """Yield the classes of which a value of this type may be an instance."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _classes_in(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for option in get_args(annotation):
            yield from _classes_in(option)
    elif origin is not None:
        yield from _classes_in(origin)
    elif isinstance(annotation, type):
        yield annotation
    else:
        for attribute in ("__value__", "__supertype__", "__bound__"):  # of an alias, a NewType and a TypeVar
            if meaning := getattr(annotation, attribute, None):
                yield from _classes_in(meaning)


_Result = TypeVar("_Result", covariant=True)

if TYPE_CHECKING:
    _Run: TypeAlias = RunContext[Any, Any]

    # Each has a second overload that asks nothing new. With a single signature, pyright would give its types to the
    # parameters of a plain `lambda agent, messages: ...`.
    class _First(Protocol[_Result]):
        @overload
        def __call__(self, run: _Run, /, *args: Any, **kwargs: Any) -> _Result: ...
        @overload
        def __call__(self, run: Any, /, *args: Any, **kwargs: Any) -> _Result: ...

    class _Second(Protocol[_Result]):
        @overload
        def __call__(self, first: Any, run: _Run, /, *args: Any, **kwargs: Any) -> _Result: ...
        @overload
        def __call__(self, first: Any, run: Any, /, *args: Any, **kwargs: Any) -> _Result: ...

    class _Third(Protocol[_Result]):
        @overload
        def __call__(self, first: Any, second: Any, run: _Run, /, *args: Any, **kwargs: Any) -> _Result: ...
        @overload
        def __call__(self, first: Any, second: Any, run: Any, /, *args: Any, **kwargs: Any) -> _Result: ...

    TakesRun: TypeAlias = _First[_Result] | _Second[_Result] | _Third[_Result]
else:
    TakesRun = Callable[..., _Result]
