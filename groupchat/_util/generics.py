"""Lets agents, patterns and tools take type arguments, as in `DefaultPattern[Shop]`."""

from types import GenericAlias
from typing import TYPE_CHECKING, Any

from typing_extensions import TypeVar

__all__ = ["NeededDeps", "Subscriptable"]

# What must be passed as `deps=`. Whatever needs a `Shop` also runs with a subclass of it.
NeededDeps = TypeVar("NeededDeps", default=Any, contravariant=True)

if TYPE_CHECKING:
    from typing import Generic as Subscriptable
else:

    class Subscriptable:
        """Stands in for `Generic`, under which AG2 code's `class Mine(Generic[T], Agent)` would have no MRO."""

        __class_getitem__ = classmethod(GenericAlias)
