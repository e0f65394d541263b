"""Which modules of Microsoft's AutoGen exist here, and which of their names are missing."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from compat.placeholders import placeholder

VERSION = "0.7.5"
HOME = "compat.agentchat"
ROOTS = ("autogen_agentchat", "autogen_core", "autogen_ext")

_SUBMODULES = {
    "autogen_agentchat": "agents base conditions messages state teams tools ui utils",
    "autogen_core": "code_executor exceptions logging memory model_context models tool_agent tools utils",
    "autogen_ext": "agents auth cache_store code_executors experimental memory models runtimes teams tools ui",
    "autogen_ext.code_executors": "docker local",
    "autogen_ext.models": "anthropic ollama openai replay",
    "autogen_ext.tools": "code_execution mcp",
}
_MODULES = {*ROOTS, *(f"{parent}.{child}" for parent, children in _SUBMODULES.items() for child in children.split())}


def is_module(path: str) -> bool:
    """Tell whether a path is that of a public module that we know."""
    return path in _MODULES


def has_module(path: str) -> bool:
    """Tell whether a module may be imported: one that we know, a private one, or any below one that we know."""
    parent, _, name = path.rpartition(".")
    return path in _MODULES or (bool(parent) and (name.startswith("_") or parent not in ROOTS) and has_module(parent))


def all_names() -> list[str]:
    offered = vars(import_module(HOME)).items()
    return [name for name, value in offered if not name.startswith("_") and not isinstance(value, ModuleType)]


def has_name(module: str, name: str) -> bool:
    """Tell whether we have this name of this module. A part that we lack may use a name that we have for another."""
    public = module.partition("._")[0]
    return (public in _MODULES or public.rpartition(".")[0] in _MODULES - set(_SUBMODULES)) and name in all_names()


def find(module: str, name: str) -> object | None:
    """Return what a module has under a name: ours, a stand-in, or None for a name such as `__wrapped__`."""
    if has_name(module, name):
        found: object = getattr(import_module(HOME), name)
        return found
    return None if name.startswith("_") else placeholder(f"{module}.{name}")
