"""What a model is told about a run of its code."""

from __future__ import annotations

from pathlib import Path

from groupchat._util.text import listing
from groupchat.errors import DefinitionError
from groupchat.messages.attachments import with_files
from groupchat.messages.message import MessageDict
from groupchat.sandbox.confinement import Finished, Limits

MAX_SHOWN_CHARACTERS = 20_000
MAX_ATTACHMENTS = 10
MAX_ATTACHED_BYTES = 10 * 2**20  # together, which leaves room in a stored step


def report(finished: Finished, limits: Limits, folder: Path, made: list[str]) -> str | MessageDict:
    """Describe a run of code for the model.

    `made` lists the new and changed files, and one that cannot be attached is only named.
    """
    lines = [describe_ending(finished, limits), clip_output(finished.output).rstrip()]
    attached = _attachable(folder, made)
    if made:
        lines.append(f"Files written: {listing(made)}")
    text = "\n".join(filter(None, lines))
    return with_files(text, *attached) if attached else text


def describe_ending(finished: Finished, limits: Limits) -> str:
    reasons = {
        "time": f"it timed out after {limits.seconds:g} seconds",
        "memory": f"it used more than {limits.memory_bytes >> 20} MB of memory",
        "disk": f"it wrote more than {limits.disk_bytes >> 20} MB",
        "processes": f"it had more than {limits.processes} processes and threads",
        "output": f"it printed more than {limits.output_bytes >> 20} MB",
        "cancel": "the chat was cancelled",
    }
    if finished.limit:
        return f"The code was stopped: {reasons[finished.limit]}."
    return f"Exit code {finished.status}."


def clip_output(output: str) -> str:
    """Leave out the middle of long output. The end is kept, since that is where an error stands."""
    extra = len(output) - MAX_SHOWN_CHARACTERS
    if extra <= 0:
        return output
    half = MAX_SHOWN_CHARACTERS // 2
    return f"{output[:half]}\n[{extra:,} characters left out]\n{output[-half:]}"


def _attachable(folder: Path, made: list[str]) -> list[Path]:
    chosen: list[Path] = []
    room = MAX_ATTACHED_BYTES
    for path in (folder / name for name in made):
        if len(chosen) == MAX_ATTACHMENTS:
            break
        try:
            size = path.stat().st_size
            if 0 < size <= room:
                with_files("", path)
                chosen.append(path)
                room -= size
        except (DefinitionError, OSError):  # of a kind that models do not take, or unreadable
            continue
    return chosen
