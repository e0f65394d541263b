"""docs/architecture.md draws its phases from the engine's own table.

To redraw: python -m tests.release.test_architecture
"""

import re

import grimp
import networkx

from groupchat.state.phases import NEXT
from tests.support.chats import ROOT

PAGE = ROOT / "docs/architecture.md"
DRAWN = re.compile(r"(?<=<!-- phases -->\n).*?(?=<!-- /phases -->)", re.DOTALL)


def drawing():
    arrows = [f"    {phase.__name__} --> {' & '.join(one.__name__ for one in to)}" for phase, to in NEXT.items()]
    rows = [f"| `{phase.__name__}` | {phase.__doc__} |" for phase in NEXT]
    return "\n".join(
        ["```mermaid", "flowchart TD", *arrows, "```", "", "| Phase | What happens |", "|---|---|", *rows, ""]
    )


def test_the_page_shows_todays_phases():
    assert DRAWN.search(PAGE.read_text(encoding="utf-8"))[0] == drawing()


def test_the_files_that_the_page_names_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", PAGE.read_text(encoding="utf-8"))
    assert len(paths) > 30
    assert [path for path in paths if not any((top / path).exists() for top in (ROOT, ROOT / "groupchat"))] == []


def test_only_a_few_files_that_belong_together_import_each_other():
    """Late imports count, and so do those for type checkers."""
    imports = grimp.build_graph("groupchat", "compat", cache_dir=None)
    graph = networkx.DiGraph({name: imports.find_modules_directly_imported_by(name) for name in imports.modules})
    circles = [sorted(one) for one in networkx.strongly_connected_components(graph) if len(one) > 1]
    assert sorted([name.removeprefix("groupchat.") for name in circle] for circle in circles) == [
        ["api.ag2.responses", "api.ag2.run", "api.agents", "api.streams"],  # an agent's `run` gives the last agent
        ["engine.effects", "engine.frame", "engine.group_plan", "engine.interfaces"],
        ["evals.report", "evals.terminal"],
        ["models.calls", "models.config", "models.keywords"],
        ["runtime.driver", "runtime.model_calls"],
        ["stores.claims", "stores.sql"],
    ]


if __name__ == "__main__":
    PAGE.write_text(DRAWN.sub(lambda _: drawing(), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
