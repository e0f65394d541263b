"""The public names and signatures. A line of surface.txt may gain an optional parameter, and may never go.

After an addition: python -m tests.release.test_surface > tests/release/surface.txt
"""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import get_origin

import click

from compat.agentchat_names import HOME, all_names
from groupchat import types
from groupchat.api.options import ResumeOptions, StartOptions
from groupchat.cli.main import main
from groupchat.tools.tool import ToolOptions
from tests.support.constructors import constructor_of

NATIVE = ("groupchat", "groupchat.events", "groupchat.testing")
OLD = ("compat", "compat.swarm", "compat.swarms", "compat.pyagent_patterns", "compat.pyagent_providers")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"])
    return re.sub(r"<object object at \w+>|'[^']{60,}'", "...", str(bare))


def is_ours(value):
    return getattr(value, "__module__", "").startswith(("groupchat", "compat"))


def lines_of(name, value):
    if not inspect.isclass(value):
        yield name + (signature(value) if callable(value) and not get_origin(value) else "")
        return
    builder = next(kind for kind in value.__mro__ if "__init__" in vars(kind) or hasattr(kind, "__struct_fields__"))
    yield name + (
        signature(constructor_of(builder)) if is_ours(builder) and not builder.__dict__.get("_is_protocol") else ""
    )
    for member, found in inspect.getmembers_static(value):
        found = getattr(found, "__func__", getattr(found, "fget", getattr(found, "func", found)))
        if not member.startswith("_") and inspect.isfunction(found) and is_ours(found):
            is_method = callable(getattr(value, member))
            yield f"{name}.{member}{signature(found) if is_method else ''}"


def commands(name, command):
    yield " ".join([name, *(option for one in command.params for option in one.opts)])
    for inner in command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ():
        yield from commands(f"{name} {inner}", command.get_command(click.Context(command), inner))


def surface():
    described = set()
    for module in map(import_module, (*NATIVE, *OLD, HOME)):
        for name in sorted(all_names() if module.__name__ == HOME else module.__all__):
            lines = list(lines_of(f"{module.__name__}.{name}", value := getattr(module, name)))
            yield from lines[:1] if id(value) in described else lines
            described.add(id(value))
    yield from (f"groupchat.types.{name}" for name in types.__all__)
    for options in (StartOptions, ResumeOptions, ToolOptions):
        yield f"{options.__name__}: {', '.join(options.__annotations__)}"
    yield from commands("$ groupchat", main)


def test_the_surface_is_as_pinned():
    assert list(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
