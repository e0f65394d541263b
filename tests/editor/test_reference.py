"""The reference is written from the docstrings. After a change to one: python -m tests.editor.test_reference"""

import inspect
import re
import textwrap
from functools import cache
from typing import is_typeddict

import click

from groupchat.cli.main import main
from tests.editor.public_api import public_items, statements_of
from tests.support.chats import ROOT

INDEX = ROOT / "docs/reference.md"
FOLDER = ROOT / "docs/reference"
# This page begins with hand-written tables. A name in their first column has its entry there, and on no other page.
SPELLINGS = FOLDER / "spellings.md"
GENERATED = "<!-- generated -->\n"
NO_EFFECT = "Has no effect: "
LISTED = re.compile(r"(?<=<!-- names -->\n).*?(?=<!-- /names -->)", re.DOTALL)
NOTICE = "<!-- Written from the docstrings by `python -m tests.editor.test_reference`. -->"
# Each page has the names of these modules and packages, in this order. The longest match counts.
PAGES = {
    "chats": (
        "Running a chat",
        "api.chats api.streams api.ask batch.run_many batch api runtime messages.attachments callbacks.chat_view state",
    ),
    "agents": ("Agents", "api.agents callbacks.active_chat agents.hooks agents integrations.remote_agent"),
    "patterns": ("Patterns", "patterns.pattern patterns.standard patterns"),
    "handoffs": ("Handoffs", "handoffs.handoffs handoffs.conditions handoffs.selection semantic"),
    "targets": ("Targets", "handoffs.targets handoffs"),
    "tools": ("Tools", "tools.tool tools callbacks.run_context agents.toolbox integrations.mcp_tools sandbox"),
    "context": ("Context", "context.variables context expressions"),
    "models": ("Models", "models.config models messages providers"),
    "stores": ("Stores", "stores.locations stores api.stored_chats api.post api.replay owners"),
    "analysis": ("Checking and measuring", "analysis stats evals.evaluate evals integrations"),
    "serving": ("Serving", "server workers"),
    "events": ("Events", "events"),
    "ag2-events": ("Events for AG2's programs", "api.ag2.run api.ag2.responses api.ag2"),
    "errors": ("Errors", "errors evals.cases"),
    "testing": ("Testing", "testing"),
    "types": ("Types", ""),
}
PLACES = [(f"groupchat.{module}", page) for page, (_, modules) in PAGES.items() for module in modules.split()]


def place_of(item):
    """Its page, and its rank there."""
    if item.imported_from == "groupchat.types":
        return "types", (item.name,)
    place = max((one for one in PLACES if f"{item.home}.".startswith(f"{one[0]}.")), key=lambda one: len(one[0]))
    defined = [getattr(statement, "name", None) for statement in statements_of(item.home)]
    return place[1], (
        PLACES.index(place),
        item.home,
        defined.index(item.value.__name__),
        item.name != item.value.__name__,
    )


def wrapped(text, first="", rest=""):
    options = {"initial_indent": first, "subsequent_indent": rest, "break_on_hyphens": False, "break_long_words": False}
    return textwrap.fill(" ".join(text.split()), 120, **options)


def spelled(annotation):
    text = getattr(annotation, "__forward_arg__", annotation)
    text = text if isinstance(text, str) else inspect.formatannotation(text)
    return re.sub(r"\b(groupchat|collections|typing|pydantic)(\.[a-z_0-9]+)*\.|\[NeededDeps\]", "", text)


def spelled_default(value):
    """Long texts, markers and factories are left to the description."""
    is_plain = isinstance(value, str | int | float | tuple | None) and len(repr(value)) < 40
    return repr(value) if is_plain else "..."


def call_of(item):
    parts = []
    for name, parameter in item.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        is_required = parameter.default is parameter.empty or (name == "pattern" and "group_chat" in item.name)
        parts.append(name if is_required else f"{name}={spelled_default(parameter.default)}")
    returned = item.value.__annotations__.get("return") if inspect.isfunction(item.value) else None
    arrow = f" -> {spelled(returned)}" if returned not in (None, "None") else ""
    prefix = "async " * inspect.iscoroutinefunction(item.value)
    return wrapped(f"{prefix}{item.name.rpartition('.')[2]}({', '.join(parts)}){arrow}", rest="    ")


def entries_of(item):
    kinds = {name: one.annotation for name, one in item.parameters.items() if one.annotation is not one.empty}
    kinds = kinds or item.fields
    if is_typeddict(item.value):
        yield from (wrapped(f"`{name}`: `{spelled(kind)}`", "- ", "  ") for name, kind in kinds.items())
    for one in item.doc.params:
        kind = one.type_name or kinds.get(one.arg_name)
        yield wrapped(f"`{one.arg_name}`{f' (`{spelled(kind)}`)' if kind else ''}: {one.description}", "- ", "  ")


def blocks_of(item, level):
    yield f"{'#' * level} {item.name}"
    if item.definition:
        yield f"```text\n{wrapped(spelled(item.definition), rest='    ')}\n```"
    elif item.parameters or inspect.isfunction(item.value):
        yield f"```text\n{call_of(item)}\n```"
    yield from map(wrapped, re.split(r"\n\n(?:Args|Attributes|Returns|Raises|Example):", item.text)[0].split("\n\n"))
    bases = [base.__name__ for base in getattr(item.value, "__mro__", ())[1:]]
    if base := next((one for one in public_items() if one.name in bases[:1] and one.name != "AgentBase"), None):
        yield f"A subclass of `{base.name}`."
    yield "\n".join(entries_of(item))
    if item.doc.returns:
        yield wrapped(f"**Returns:** {item.doc.returns.description}")
    yield from (wrapped(f"**Raises** `{one.type_name}`: {one.description}") for one in item.doc.raises)
    if example := item.text.partition("\nExample:\n")[2]:
        yield f"```pycon\n{textwrap.dedent(example)}\n```"


def page_of(title, items, shown):
    blocks = [f"# {title}", NOTICE, f"Import these from `{items[0].imported_from}`."]
    for item in items:
        blocks += blocks_of(item, 2)
        for member in item.members:
            if member.value not in shown:
                shown.add(member.value)
                blocks += blocks_of(member, 3)
    return "\n\n".join(filter(None, blocks)) + "\n"


def with_members(items):
    return [one for item in items for one in (item, *item.members)]


@cache
def spellings_tables():
    return SPELLINGS.read_text(encoding="utf-8").partition(GENERATED)[0]


@cache
def other_spellings():
    by_name = {item.name: item for item in with_members(public_items())}
    tables = re.findall(r"^\| Other spelling .*\n((?:\|.*\n)+)", spellings_tables(), re.MULTILINE)
    cells = "".join(row.split("|")[1] for table in tables for row in table.splitlines())
    return [by_name[name] for name in re.findall(r"`([\w.]+)`", cells)]


def spellings_page(items):
    rows = ["| Parameter | Of | Why it has no effect |", "|---|---|---|"]
    seen = set()
    for item in with_members(items):
        if item.value in seen:  # an inherited member
            continue
        seen.add(item.value)
        for one in item.doc.params:
            if one.description.startswith(NO_EFFECT):
                why = " ".join(one.description.removeprefix(NO_EFFECT).split())
                rows.append(f"| `{one.arg_name}` | `{item.name}` | {why[0].upper()}{why[1:]} |")
    blocks = ["\n".join(rows), "## Each spelling in full", NOTICE]
    blocks += [block for item in other_spellings() for block in blocks_of(item, 3)]
    return spellings_tables() + GENERATED + "\n" + "\n\n".join(filter(None, blocks)) + "\n"


def commands_in(command, name, parent=None):
    context = click.Context(
        command, parent, name, terminal_width=116, max_content_width=116, **command.context_settings
    )
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands_in(command.get_command(context, inner), inner, context)


def index_line(title, page, items):
    names = ", ".join(f"`{item.name}`" for item in items)
    return wrapped(f"[{title}](reference/{page}.md): {names}", "- ", "  ") + "\n"


@cache
def files():
    written = {}
    lines = []
    everything = []
    moved = {item.name for item in other_spellings()}
    shown = {item.value for item in other_spellings()}
    for page, (title, _) in PAGES.items():
        items = sorted((item for item in public_items() if place_of(item)[0] == page), key=place_of)
        everything += items
        items = [item for item in items if item.name not in moved]
        written[FOLDER / f"{page}.md"] = page_of(title, items, shown)
        lines.append(index_line(title, page, items))
    written[SPELLINGS] = spellings_page(everything)
    lines.append(index_line("Other spellings", "spellings", [item for item in everything if item.name in moved]))
    written[FOLDER / "commands.md"] = "\n\n".join(["# Commands", NOTICE, *commands_in(main, "groupchat")]) + "\n"
    written[INDEX] = LISTED.sub(lambda _: "".join(lines), INDEX.read_text(encoding="utf-8"))
    return written


def test_the_reference_is_current():
    assert set(FOLDER.iterdir()) == set(files()) - {INDEX}
    stale = [path.name for path, text in files().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python -m tests.editor.test_reference"


def test_no_entry_lists_a_name_twice():
    """A parameter and an attribute of one name would also be given the same type."""
    for item in with_members(public_items()):
        names = [one.arg_name for one in item.doc.params]
        assert len(names) == len(set(names)), item.name


def test_the_manual_and_the_examples_use_no_other_spelling():
    names = {item.name.rpartition(".")[2] for item in other_spellings()} - {"run"}  # as in asyncio.run
    other = re.compile(rf"\b(?:{'|'.join(names)})\(|\b(?:handoffs|function_map)=")
    pages = {*ROOT.glob("docs/*.md"), *ROOT.glob("docs/how-to/*.md"), *ROOT.glob("examples/*.py"), ROOT / "README.md"}
    found = {page.name: other.findall(page.read_text(encoding="utf-8")) for page in pages}
    assert {name: uses for name, uses in found.items() if uses} == {}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
