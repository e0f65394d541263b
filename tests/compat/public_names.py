"""Compares the public names of AutoGen's core classes with compat's. Each must be there, or in MIGRATION.md's list.

Usage: python -m tests.compat.public_names PYTHON, where PYTHON has autogen installed.
"""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "MIGRATION.md"
ANY_KEYWORD = "**"


def documented():
    """The names under "What is not supported"."""
    section = GUIDE.read_text(encoding="utf-8").partition("## What is not supported")[2]
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", section))))


def owners():
    import autogen
    from autogen import coding
    from autogen.io import IOStream
    from autogen.tools import Tool

    agent = autogen.ConversableAgent("a", human_input_mode="NEVER", silent=True)
    group = autogen.GroupChat([agent], [])
    assistant = autogen.AssistantAgent("b")
    return {
        "autogen": autogen,
        "coding": coding,
        "ConversableAgent": agent,
        "AssistantAgent": assistant,
        "UserProxyAgent": autogen.UserProxyAgent("c", code_execution_config=False),
        "GroupChat": group,
        "GroupChatManager": autogen.GroupChatManager(group),
        "ChatResult": agent.initiate_chat(assistant, message="Hi", max_turns=1, silent=True),
        "LLMConfig": autogen.LLMConfig,
        "OpenAIWrapper": autogen.OpenAIWrapper,
        "Cache": autogen.Cache,
        "IOStream": IOStream,
        "Tool": Tool(name="t", description="A tool", func_or_tool=lambda: None),
        "LocalCommandLineCodeExecutor": coding.LocalCommandLineCodeExecutor(),
    }


def keywords(value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    named = [one for one in parameters if one.kind is not one.VAR_POSITIONAL and one.name != "self"]
    return [ANY_KEYWORD if one.kind is one.VAR_KEYWORD else one.name for one in named]


def describe():
    """In the original's Python: each owner's public names, with the keywords of each method."""
    described = {}
    for label, owner in owners().items():
        if inspect.ismodule(owner):
            described[label] = dict.fromkeys(owner.__all__, ())
        else:
            described[label] = {name: keywords(getattr(owner, name, None)) for name in dir(owner) if name[0] != "_"}
    return described


def real(value):
    if isinstance(value, type) and type(value).__module__ == "compat.placeholders":
        value()  # a stand-in raises
    return value


def absent(original):
    """The original's names and keywords that are not here, each with its owner."""
    for label, owner in owners().items():
        for name, theirs in original[label].items():
            try:
                ours = keywords(real(getattr(owner, name)))
            except (AttributeError, ImportError):
                yield label, name
                continue
            if ANY_KEYWORD not in ours:
                yield from ((f"{label}.{name}", one) for one in theirs if one not in (*ours, ANY_KEYWORD))


def main(python):
    import compat

    described = subprocess.run([python, "-I", __file__, "--describe"], stdout=subprocess.PIPE, text=True, check=True)
    original = json.loads(described.stdout.splitlines()[-1])
    compat.install()
    lacking = list(absent(original))
    unlisted = [f"{owner}: {name}" for owner, name in lacking if name not in documented()]
    total = sum(map(len, original.values()))
    print(
        *unlisted,
        f"{total} names; {len(lacking)} names or keywords are missing; {len(unlisted)} are unlisted",
        sep="\n",
    )
    return bool(unlisted)


if __name__ == "__main__":
    if sys.argv[1] == "--describe":
        print(json.dumps(describe()))
    else:
        sys.exit(main(sys.argv[1]))
