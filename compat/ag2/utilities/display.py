"""Coloured text, and a drawing of who may follow whom."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def colored(text: object, *styles: Any, **options: Any) -> str:
    """termcolor's function where that is installed, and else the plain text."""
    try:
        termcolor = import_module("termcolor")
    except ImportError:
        return str(text)
    return str(termcolor.colored(text, *styles, **options))


def visualize_speaker_transitions_dict(
    speaker_transitions_dict: Mapping[Any, Sequence[Any]], agents: Sequence[Any], export_path: str | None = None
) -> None:
    """Show the transitions in a window, or save them as an image."""
    if find_spec("matplotlib") is None:
        raise ModuleNotFoundError("Drawing the transitions needs matplotlib. Run: pip install matplotlib")
    import networkx as nx

    pyplot = import_module("matplotlib.pyplot")
    followers = {agent.name: [one.name for one in speaker_transitions_dict.get(agent, ())] for agent in agents}
    nx.draw_networkx(nx.DiGraph(followers))
    if export_path is None:
        pyplot.show()
    else:
        pyplot.savefig(export_path)
