"""The constructor of a class, as a function whose signature can be read."""

from dataclasses import field, fields, make_dataclass

import msgspec


def constructor_of(cls):
    """A struct is built in C, so it gets the constructor that a dataclass with its fields would have."""
    if not issubclass(cls, msgspec.Struct):
        return cls.__init__
    own = [(one.name, one.type, field(default=one.default, default_factory=one.default_factory)) for one in fields(cls)]
    function = make_dataclass(cls.__name__, own).__init__
    function.__module__ = cls.__module__
    function.__annotations__.update({one.name: one.type for one in fields(cls)})
    return function
