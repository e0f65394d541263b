"""The Python blocks of each page run in order, as one program. Any real model's name leads to a loopback server."""

import re
import shlex

import click
import pytest

from groupchat.cli.main import main
from tests.support.chats import ROOT, python

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
_BLOCK = re.compile(r"^(<!-- slow -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
_SHELL = re.compile(r"^```(?:sh|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def programs():
    for page in sorted(PAGES):
        if page.name == "tutorial.md":  # its blocks are files, which test_tutorial.py writes and runs
            continue
        blocks = _BLOCK.findall(page.read_text(encoding="utf-8"))
        if quick := [code for is_slow, code in blocks if not is_slow]:
            yield pytest.param(quick, id=page.name, marks=[pytest.mark.slow] * (page.parent.name == "how-to"))
        if len(quick) < len(blocks):
            yield pytest.param([code for _, code in blocks], id=f"{page.name}, all", marks=pytest.mark.slow)


@pytest.mark.parametrize("blocks", list(programs()))
def test_a_pages_code_runs(blocks, server, tmp_path):
    server.respond = lambda body: "Hello."
    (tmp_path / "page.py").write_text("\n".join(blocks), encoding="utf-8")
    python("page.py", cwd=tmp_path, env=server.environment(), stdin="exit\n")


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


def test_no_page_teaches_a_star_import():
    assert [page.name for page in PAGES if "import *" in page.read_text(encoding="utf-8")] == []


def test_each_command_on_a_page_has_the_options_that_it_is_given():
    blocks = [block for page in PAGES for block in _SHELL.findall(page.read_text(encoding="utf-8"))]
    lines = re.findall(r"(?:^|\$ |bin/)groupchat (.*)", "".join(blocks), re.MULTILINE)
    assert len(lines) > 25
    for line in lines:
        command = main
        # Click caches a command's help option from the first context that it meets, so give it the real settings.
        context = click.Context(main, **main.context_settings)
        words = shlex.split(line.partition(" >")[0], comments=True)  # a redirection is the shell's
        while isinstance(command, click.Group):
            command = command.get_command(context, words.pop(0))
            context = click.Context(command, context)
        _, left_over, _ = command.make_parser(context).parse_args(words)
        assert left_over == [], line
