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
        kind = f" (`{spelled(kinds[one.arg_name])}`)" if one.arg_name in kinds else ""
        yield wrapped(f"`{one.arg_name}`{kind}: {one.description}", "- ", "  ")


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


def commands_in(command, name, parent=None):
    context = click.Context(
        command, parent, name, terminal_width=116, max_content_width=116, **command.context_settings
    )
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```"
    for inner in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands_in(command.get_command(context, inner), inner, context)


@cache
def files():
    written = {}
    lines = []
    shown = set()
    for page, (title, _) in PAGES.items():
        items = sorted((item for item in public_items() if place_of(item)[0] == page), key=place_of)
        written[FOLDER / f"{page}.md"] = page_of(title, items, shown)
        names = ", ".join(f"`{item.name}`" for item in items)
        lines.append(wrapped(f"[{title}](reference/{page}.md): {names}", "- ", "  ") + "\n")
    written[FOLDER / "commands.md"] = "\n\n".join(["# Commands", NOTICE, *commands_in(main, "groupchat")]) + "\n"
    written[INDEX] = LISTED.sub(lambda _: "".join(lines), INDEX.read_text(encoding="utf-8"))
    return written


def test_the_reference_is_current():
    assert set(FOLDER.iterdir()) == set(files()) - {INDEX}
    stale = [path.name for path, text in files().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run: python -m tests.editor.test_reference"


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, encoding="utf-8")
