"""`swarms.Agent`: it keeps a history between runs, and each run is one chat."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from compat.notices import warn_ignored
from compat.swarms.native import native_agent, reply_class, workspace
from compat.swarms.outputs import Entry, entry, shape_of
from compat.swarms.run import Run
from compat.swarms.settings import Settings
from groupchat import DefinitionError, Memory, StoreError, with_images
from groupchat._util.text import require_count
from groupchat.messages.message import MessageDict
from groupchat.runtime.human_input import read_console
from groupchat.runtime.threads import run_blocking

if TYPE_CHECKING:
    from groupchat.types import Image

FORMAT_VERSION = 1
_MODES = ("standard", "fast", "interactive")


class Agent(Settings):
    def __init__(self, **options: Any) -> None:
        known = {field.name for field in fields(Settings)}
        for name in options.keys() - known:
            if options[name]:
                warn_ignored(f"{name}= of a swarms Agent")
        self._given = {name: value for name, value in options.items() if name in known and value is not None}
        super().__init__(**self._given)
        self.temperature = options.get("temperature", self.temperature)  # None leaves it to the model
        if self.max_loops != "auto":
            require_count(self.max_loops, "max_loops, unless it is 'auto',")
        if self.mode not in _MODES:
            warn_ignored(f"mode={self.mode!r}")
        shape_of(self.output_type, None)
        self.id = f"agent-{uuid4().hex}"
        self.name = self.agent_name
        self.description = self.agent_description
        self.history: list[Entry] = [entry("System", self.system_prompt)]
        self._messages: list[MessageDict] = []
        native_agent(self)  # a bad setting is refused on the line that wrote it
        if self.load_state_path:
            self.load(self.load_state_path)

    def run(self, *values: Any, **options: Any) -> Any:
        """Run a task from sync code, as `arun` does."""
        return run_blocking(lambda: self.arun(*values, **options))

    __call__ = run

    async def arun(
        self,
        task: str | None = None,
        img: Image | None = None,
        imgs: Sequence[Image] | None = None,
        correct_answer: str | None = None,
        streaming_callback: Callable[[str], Any] | None = None,
        n: int = 1,
    ) -> Any:
        """Run a task, and return the history in the shape of `output_type`.

        With `n` above 1, return a list of that many independent runs, none of which is added to the history.
        """
        require_count(n, "n")
        if correct_answer is not None:
            warn_ignored("correct_answer=")
        shape = shape_of(self.output_type, reply_class(self))
        asked, opening = self._opening(task, img, imgs)
        runs = [Run(self, opening, streaming_callback, yields_tokens=False) for _ in range(n)]
        await asyncio.gather(*map(_finish, runs))
        if n > 1:
            return [shape([*self.history, asked, *run.entries]) for run in runs]
        return shape(self._keep(runs[0], asked, opening))

    def run_stream(self, task: str, img: Image | None = None, imgs: Sequence[Image] | None = None) -> Iterator[str]:
        asked, opening = self._opening(task, img, imgs)
        yield from (run := Run(self, opening, None, yields_tokens=True))
        self._keep(run, asked, opening)

    async def arun_stream(
        self, task: str, img: Image | None = None, imgs: Sequence[Image] | None = None
    ) -> AsyncIterator[str]:
        asked, opening = self._opening(task, img, imgs)
        async for token in (run := Run(self, opening, None, yields_tokens=True)):
            yield token
        self._keep(run, asked, opening)

    def save(self, file_path: str | os.PathLike[str] | None = None) -> Path:
        """Write the history as JSON. Settings are left out, so no key is written."""
        path = self._state_path(file_path)
        state = {"version": FORMAT_VERSION, "history": self.history, "messages": self._messages}
        draft = path.with_name(f".{uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(json.dumps(state, indent=2), encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise StoreError(f"The agent's state cannot be saved as {path}: {error.strerror}.") from None
        return path

    def load(self, file_path: str | os.PathLike[str] | None = None) -> None:
        path = self._state_path(file_path)
        try:
            state = json.loads(path.read_bytes())
            if state["version"] > FORMAT_VERSION:
                raise StoreError(f"{path} has format {state['version']}. Upgrade groupchat to open it.")
            history = list(state["history"])
            messages = list(state["messages"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise StoreError(f"{path} holds no state that Agent.save wrote ({error!r}).") from None
        self.history = history
        self._messages = messages

    async def _answer(self, task: str) -> Any:
        asked, opening = self._opening(task, None, None)
        await _finish(run := Run(self, opening, None, yields_tokens=False))
        return self._keep(run, asked, opening)[-1]["content"]

    def _opening(self, task: Any, img: Image | None, imgs: Sequence[Image] | None) -> tuple[Entry, list[MessageDict]]:
        if not task and (self.interactive or self.mode == "interactive"):
            task = read_console(f"{self.user_name}: ")
        if not task:
            raise DefinitionError(f"{self.agent_name!r} needs a task: agent.run('...').")
        images = [*filter(None, [img]), *([imgs] if isinstance(imgs, str | bytes) else imgs or ())]
        return entry(self.user_name, str(task)), [*self._messages, with_images(str(task), *images)]

    def _keep(self, run: Run, asked: Entry, opening: list[MessageDict]) -> list[Entry]:
        replaces, messages = run.history_for_next_run(len(opening) - 1)
        self._messages = messages if replaces else self._messages + messages
        self.history += [asked, *run.entries]
        if self.autosave:
            self.save()
        return self.history

    def _state_path(self, given: str | os.PathLike[str] | None) -> Path:
        if path := given or self.saved_state_path:
            return Path(path)
        return Memory(workspace(self)).path(self.agent_name).with_name("state.json")


async def _finish(run: Run) -> None:
    async for _ in run:
        pass
