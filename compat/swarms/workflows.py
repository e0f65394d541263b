"""`SequentialWorkflow` and `ConcurrentWorkflow`: one task, given to agents in a row or all at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from compat.notices import warn_ignored
from compat.swarms.outputs import Entry, entry, shape_of
from groupchat import DefinitionError
from groupchat._util.text import require_count


class _Workflow:
    def __init__(self, name: str, agents: Sequence[Any] | None, output_type: str, others: dict[str, Any]) -> None:
        if not agents:
            raise DefinitionError(f"The workflow {name!r} needs agents=[...].")
        self.name = name
        self.id = others.pop("id", None) or name
        self.description = others.pop("description", "")
        self.agents = list(agents)
        self.output_type = output_type
        shape_of(output_type, None)
        for option, value in others.items():
            if value:
                warn_ignored(f"{option}= of a {type(self).__name__}")

    def _shaped(self, history: list[Entry]) -> Any:
        if self.output_type.lower().endswith("all-except-first"):  # an agent's history has one more entry to skip
            history = [history[0], *history]
        return shape_of(self.output_type, None)(history)


class SequentialWorkflow(_Workflow):
    """Runs agents in order. Each is given the task and all the answers before its own."""

    def __init__(
        self,
        *,
        name: str = "SequentialWorkflow",
        agents: Sequence[Any] | None = None,
        max_loops: int = 1,
        output_type: str = "dict",
        **others: Any,
    ) -> None:
        super().__init__(name, agents, output_type, others)
        require_count(max_loops, "max_loops")
        self.max_loops = max_loops
        self.flow = " -> ".join(agent.agent_name for agent in self.agents)

    def run(self, task: str, img: Any = None, imgs: Any = None) -> Any:
        history = [entry("User", task)]
        for agent in self.agents * self.max_loops:
            so_far = "\n\n".join(f"{one['role']}: {one['content']}" for one in history)
            history.append(entry(agent.agent_name, str(agent.run(task=so_far, img=img, imgs=imgs))))
        return self._shaped(history)

    __call__ = run

    def run_batched(self, tasks: Sequence[str]) -> list[Any]:
        return [self.run(task) for task in tasks]


class ConcurrentWorkflow(_Workflow):
    """Runs agents at once, each alone on the task. The answers come in the order of `agents`."""

    def __init__(
        self,
        *,
        name: str = "ConcurrentWorkflow",
        agents: Sequence[Any] | None = None,
        output_type: str = "dict-all-except-first",
        on_error: str = "store",
        max_workers: int | None = None,
        max_loops: int = 1,
        **others: Any,
    ) -> None:
        super().__init__(name, agents, output_type, {**others, "max_loops": max_loops != 1})
        if on_error not in ("store", "raise"):
            raise DefinitionError(f"on_error is 'store' or 'raise', not {on_error!r}.")
        self.on_error = on_error
        self.max_workers = max_workers

    def run(self, task: str, img: Any = None, imgs: Any = None, streaming_callback: Any = None) -> Any:
        with ThreadPoolExecutor(self.max_workers or len(self.agents)) as pool:
            answer = partial(self._answer, task=task, img=img, imgs=imgs, tell=streaming_callback)
            running = [pool.submit(copy_context().run, answer, agent) for agent in self.agents]
            return self._shaped([entry("User", task), *(one.result() for one in running)])

    def batch_run(self, tasks: Sequence[str]) -> list[Any]:
        return [self.run(task) for task in tasks]

    def _answer(self, agent: Any, tell: Callable[[str, str, bool], Any] | None, **asked: Any) -> Entry:
        name = agent.agent_name
        try:
            answer = agent.run(**asked, streaming_callback=(lambda text: tell(name, text, False)) if tell else None)
        except Exception as error:
            if self.on_error == "raise":
                raise
            return entry(f"{name} (failed)", f"Error: {error}")
        if tell:
            tell(name, "", True)
        return entry(name, answer)
