"""`MultimodalConversableAgent`: it sees the images that a message names as `<img PATH_OR_URL>`."""

from __future__ import annotations

import re
from typing import Any

from compat.ag2.agents import ConversableAgent
from compat.ag2.classic.messaging import as_dict
from compat.notices import warn_once
from groupchat import DefinitionError, with_images

_TAG = re.compile(r"<img\s([^<>]+)>")
_SOURCE = re.compile(r"""\bsrc\s*=\s*(["'])(.*?)\1""")


class MultimodalConversableAgent(ConversableAgent):
    def __init__(
        self, name: str, system_message: str | None = "You are a helpful AI assistant.", *values: Any, **options: Any
    ) -> None:
        super().__init__(name, system_message, *values, **options)

    def _append_oai_message(self, message: Any, *values: Any, **options: Any) -> bool:
        entry: dict[str, Any] = {"content": message} if isinstance(message, list) else as_dict(message)
        if isinstance(entry.get("content"), str):
            entry["content"] = with_tagged_images(entry["content"])
        return super()._append_oai_message(entry, *values, **options)


def with_tagged_images(text: str) -> list[dict[str, Any]]:
    """Split text into parts, with an image for each `<img>` tag. A tag whose image cannot be read stays text."""
    parts: list[dict[str, Any]] = []
    done = 0
    for tag in _TAG.finditer(text):
        quoted = _SOURCE.search(tag[1])
        try:
            image = with_images("", quoted[2] if quoted else tag[1].strip())["content"][-1]
        except DefinitionError as error:
            warn_once(str(error))
            continue
        parts += [{"type": "text", "text": text[done : tag.start()]}, image]
        done = tag.end()
    return [*parts, {"type": "text", "text": text[done:]}]
