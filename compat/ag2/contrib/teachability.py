"""`Teachability`: an agent recalls, in later chats, what it was told."""

from __future__ import annotations

import os
import re
from typing import Any

from compat.ag2.utilities import AgentCapability
from compat.notices import warn_ignored
from groupchat import Memory

_MEMOS = ["memos"]  # as in AG2, all the agents on one folder share them
_HEADING = "\n\n# Memories that might help\n"
_MAX_CHARACTERS = 1_000_000
_WORD = re.compile(r"[^\W\u2e80-\ud7af]{4,}|\d+|[\u2e80-\ud7af]")  # East Asian scripts have no spaces between words


class Teachability(AgentCapability):
    """Keeps each message that its agent is sent in a `Memory`, and adds to it the memos that share the most words."""

    def __init__(
        self,
        verbosity: int = 0,
        reset_db: bool = False,
        path_to_db_dir: str | os.PathLike[str] = "./tmp/teachable_agent_db",
        recall_threshold: float = 1.5,
        max_num_retrievals: int = 10,
        llm_config: Any = None,
    ) -> None:
        if recall_threshold != 1.5:
            warn_ignored("recall_threshold")
        self.max_num_retrievals = max_num_retrievals
        self._memory = Memory(path_to_db_dir, _MAX_CHARACTERS, shared=True)
        if reset_db:
            self._memory.path(_MEMOS[0]).unlink(missing_ok=True)

    def add_to_agent(self, agent: Any) -> None:
        self.teachable_agent = agent
        agent.register_hook("process_last_received_message", self.process_last_received_message)
        agent.update_system_message(
            f"{agent.system_message}\nYou can remember what users have told you in earlier chats."
        )

    def prepopulate_db(self) -> None:
        """Do nothing. AG2 adds sample memos so that its search has something to find."""

    def process_last_received_message(self, text: Any) -> Any:
        if not isinstance(text, str):
            return text
        said = text.partition(_HEADING)[0]  # the hook's edit stays in the history, and may come by again
        memo = " ".join(said.split())
        memos = [one for one in self._memory._recall(_MEMOS, None).split("\n\n") if one]
        if memo and memo not in memos:
            self._memory._remember(_MEMOS, None, memo)
        words = set(_WORD.findall(memo.casefold()))
        shared = {one: len(words.intersection(_WORD.findall(one.casefold()))) for one in reversed(memos) if one != memo}
        nearest = sorted(filter(shared.get, shared), key=lambda one: -shared[one])[: self.max_num_retrievals]
        return said + _HEADING + "".join(f"- {one}\n" for one in nearest) if nearest else said
