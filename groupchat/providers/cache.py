"""The on-disk cache of replies that `cache_seed` turns on: one JSON file for each request."""

from __future__ import annotations

import asyncio
import json
import logging
import tempfile
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

from groupchat._util.text import wire_name
from groupchat.messages.message import ToolCall
from groupchat.models.calls import ModelReply, ModelRequest, TokenUse
from groupchat.providers.clients.base import Client
from groupchat.providers.dialects.fields import request_fields

FORMAT_VERSION = 1

_log = logging.getLogger("groupchat")


class CachedReply:
    """The place of one request's reply. Its name is a hash of all that could change the answer, and of no key."""

    def __init__(self, client: Client, request: ModelRequest) -> None:
        settings = client.settings_for(request)
        fields = {**request_fields(settings), **settings.get("extra_body", {})}
        asked = [settings["cache_seed"], client.label, client.address(), fields, request.messages, request.tools]
        digest = sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()
        root = Path(settings.get("cache_path_root", ".cache")).expanduser()
        self._path = root / "groupchat" / wire_name(f"seed-{settings['cache_seed']}") / f"{digest}.json"

    async def load(self) -> ModelReply | None:
        """Return the stored reply, or None if its file is missing, damaged or of a later version."""
        try:
            stored = json.loads(await asyncio.to_thread(self._path.read_bytes))
            if stored["version"] != FORMAT_VERSION:
                return None
            reply = stored["reply"]
            calls = [ToolCall(**call) for call in reply["tool_calls"]]
            use = reply["use"] and TokenUse(**{**reply["use"], "from_cache": True})
            return ModelReply(**{**reply, "tool_calls": calls, "use": use})
        except (OSError, ValueError, LookupError, TypeError):
            return None

    async def save(self, reply: ModelReply) -> None:
        """Store the reply. It is paid for, so a cache that cannot be written is no reason to lose it."""
        try:
            await asyncio.to_thread(self._write, json.dumps({"version": FORMAT_VERSION, "reply": asdict(reply)}))
        except OSError as error:
            _log.warning("The reply was not cached: %s. Set cache_path_root to a folder that can be written.", error)

    def _write(self, text: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=self._path.parent, suffix=".part", delete=False) as file:
            file.write(text)
        Path(file.name).replace(self._path)
