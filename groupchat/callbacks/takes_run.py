"""`TakesRun`: the type of a hook or a condition that asks for the `RunContext`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar, overload

from groupchat.callbacks.run_context import RunContext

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
