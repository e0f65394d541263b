"""The `groupchat` command. Each subcommand is imported only when it is run."""

from __future__ import annotations

import sys
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import click

from groupchat._util.text import printable
from groupchat.errors import GroupChatError

_COMMANDS = {
    "demo": ("groupchat.cli.demo:command", "Chat with a bike rental desk."),
    "check": ("groupchat.cli.check:command", "Find routing mistakes, with no model call."),
    "graph": ("groupchat.cli.graph:command", "Draw a chat's agents and handoffs."),
    "explain": ("groupchat.cli.explain:command", "Show why each turn of a chat happened."),
    "eval": ("groupchat.cli.evaluate:command", "Measure a chat on a file of cases or conversations."),
    "run": ("groupchat.cli.run:command", "Run a chat for each row of a file."),
    "doctor": ("groupchat.cli.doctor:command", "Try a model, and say what works with it."),
    "chats": ("groupchat.cli.chats:command", "Find, count, export, replay, fork, approve and delete stored chats."),
    "serve": ("groupchat.cli.serve:command", "Serve a chat to browsers."),
    "worker": ("groupchat.cli.worker:command", "Run chats from a Temporal queue."),
    "migrate": ("compat.migrate.command:migrate", "Rewrite old swarm and group chat code."),
}


class Failure(click.ClickException):
    """An error that ends a command with status 2. Status 1 means that a command ran and found something."""

    exit_code = 2

    def format_message(self) -> str:
        return printable(self.message)


def write_file(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise Failure(f"{path} cannot be written: {error.strerror}.") from None
    click.echo(printable(f"Wrote {path}"), err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name][0].partition(":")
        command: click.Command = getattr(import_module(module), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # A model's words may not fit the output's encoding, as in a pipe on Windows.
        if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except GroupChatError as error:
            raise Failure(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="groupchat")
def main() -> None:
    """LLM agents that share one conversation and hand it to each other."""
