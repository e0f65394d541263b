"""The base of AG2's events, with which a program can also define its own."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar, cast
from uuid import UUID, uuid4

from pydantic import BaseModel, ConfigDict, Field

from groupchat.errors import DefinitionError

Printer: TypeAlias = Callable[..., Any]
"""A function that is called as `print` is."""


class BaseEvent(BaseModel):
    """The data of an event of `run_group_chat`. For one of your own, subclass it under `@wrap_event`.

    Attributes:
        uuid: The event's own id.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)

    uuid: UUID = Field(default_factory=uuid4)

    if TYPE_CHECKING:
        # A checker sees the data's class in place of its wrapper, which has `type` and `content`.
        def __getattr__(self, name: str) -> Any: ...

    def print(self, f: Printer | None = None) -> None:
        """Show the event. Most events show nothing.

        Args:
            f: What to call in place of `print`.
        """


class WrappedEvent(BaseModel):
    """An event as a program receives it: its `type`, and its data as `content`."""

    model_config = ConfigDict(defer_build=True)
    content_class: ClassVar[type[BaseEvent]]
    type_name: ClassVar[str]

    type: str
    content: Any

    def __init__(self, *args: Any, **fields: Any) -> None:
        if fields.keys() == {"type", "content"}:  # the form that `model_dump` gives
            content = self.content_class.model_validate(fields["content"])
        else:
            content = self.content_class(*args, **fields)
        super().__init__(type=self.type_name, content=content)

    def print(self, f: Printer | None = None) -> None:
        """Show the event.

        Args:
            f: What to call in place of `print`.
        """
        self.content.print(f)


_Data = TypeVar("_Data", bound=BaseEvent)


def wrap_event(content_class: type[_Data]) -> type[_Data]:
    """Make an event class of a `BaseEvent`, as a decorator. Its events have a `type`, and their data as `content`.

    Args:
        content_class: The data's class. The `type` of `OrderPlacedEvent` is "order_placed".

    Raises:
        DefinitionError: The class's name does not end in "Event".
    """
    name = content_class.__name__
    if not name.endswith("Event"):
        raise DefinitionError(f"The name of an event class must end in 'Event': rename {name} to {name}Event.")
    members = {
        "__module__": content_class.__module__,
        "__doc__": content_class.__doc__,
        "content_class": content_class,
        "type_name": re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("Event")).lower(),
    }
    return cast(type[_Data], type(name, (WrappedEvent,), members))
