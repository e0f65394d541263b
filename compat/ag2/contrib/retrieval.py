"""`RetrieveUserProxyAgent`: it opens a chat with the passages of local files that are nearest to a problem."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from compat.ag2.agents import AssistantAgent, UserProxyAgent
from compat.ag2.classic.histories import chat_local
from compat.ag2.classic.messaging import text_in
from compat.ag2.coding.blocks import fenced_blocks
from compat.ag2.contrib.documents import CHARACTERS_PER_TOKEN, Documents, Hit
from compat.notices import warn_ignored
from groupchat import Agent
from groupchat._util.text import listing

_ASKS_FOR_MORE = "UPDATE CONTEXT"
_TASKS = {
    "default": "Answer the question, or write the code that it asks for in a fenced block.",
    "qa": "Answer the question in as few words as you can.",
    "code": "Write the code that the question asks for, in a fenced block that names its language.",
}
_PROMPT = (
    "{task} Use the context below and what you know. If they are not enough, reply with just `UPDATE CONTEXT`.\n\n"
    "User's question is: {input_question}\n\nContext is: {input_context}"
)
_USED_KEYS = {
    *("task", "docs_path", "chunk_token_size", "embedding_function", "custom_text_split_function", "custom_text_types"),
    *("recursive", "customized_prompt", "customized_answer_prefix", "update_context", "context_max_tokens"),
    "distance_threshold",
}
_CONTEXT_TOKENS = 6000


@dataclass
class _Search:
    """The question of one chat, its results, and the passages that have been shown."""

    problem: str = ""
    containing: str = ""
    count: int = 20
    results: list[list[Hit]] = field(default_factory=list)
    shown: set[str] = field(default_factory=set)


class RetrieveUserProxyAgent(UserProxyAgent):
    def __init__(
        self,
        name: str = "RetrieveChatAgent",
        human_input_mode: str = "ALWAYS",
        is_termination_msg: Any = None,
        retrieve_config: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, is_termination_msg or self._is_answer, human_input_mode=human_input_mode, **options)
        config = self._retrieve_config = dict(retrieve_config or {})
        for key in sorted(config.keys() - _USED_KEYS):
            warn_ignored(f"{key} in retrieve_config, whose passages are kept in memory,")
        self._task = str(config.get("task", "default")).lower()
        self._expect(self._task, self._task in _TASKS, "task", f"one of {listing(_TASKS)}")
        self.customized_prompt = config.get("customized_prompt")
        self.customized_answer_prefix = config.get("customized_answer_prefix", "").upper()
        self._may_update = config.get("update_context", True)
        self._documents = Documents(config)
        self._latest_search = _Search()
        self.register_reply(Agent, RetrieveUserProxyAgent._generate_retrieve_user_reply, position=2)

    @staticmethod
    def message_generator(sender: RetrieveUserProxyAgent, recipient: Any, context: Mapping[str, Any]) -> str:
        """Write the opening; pass this as `message=`.

        It reads the options `problem`, `n_results` and `search_string`.
        """
        search = _Search(context.get("problem", ""), context.get("search_string", ""), context.get("n_results", 20))
        sender._latest_search = search
        if (own := chat_local.get()) is not None:
            own[sender, _Search] = search
        sender.retrieve_docs(search.problem, search.count, search.containing)
        return sender._next_message()

    def retrieve_docs(self, problem: str, n_results: int = 20, search_string: str = "") -> None:
        hits = self._documents.nearest(problem, n_results, search_string)
        farthest = self._retrieve_config.get("distance_threshold", -1)
        self._search.results = [[hit for hit in hits if farthest < 0 or hit[1] < farthest]]

    @property
    def problem(self) -> str:
        return self._search.problem

    @property
    def _results(self) -> list[list[Hit]]:
        return self._search.results

    @property
    def _search(self) -> _Search:
        found: _Search = (chat_local.get() or {}).get((self, _Search), self._latest_search)
        return found

    def _next_message(self) -> str:
        """Write a prompt with the nearest passages not shown yet. Return "TERMINATE" if none is left."""
        search = self._search
        room = self._retrieve_config.get("context_max_tokens", _CONTEXT_TOKENS) * CHARACTERS_PER_TOKEN
        texts: list[str] = []
        for passage, _ in search.results[0]:
            if passage["id"] not in search.shown and len(passage["content"]) <= room and len(texts) < search.count:
                search.shown.add(passage["id"])
                texts.append(passage["content"])
                room -= len(passage["content"])
        if not texts:
            return "TERMINATE"
        values = {"task": _TASKS[self._task], "input_question": search.problem, "input_context": "\n".join(texts)}
        return (self.customized_prompt or _PROMPT).format(**values)

    def _check_update_context(self, message: Any) -> tuple[bool, bool]:
        """Tell whether the reply asks for more passages, and whether it lacks the prefix of an answer."""
        text = (message if isinstance(message, str) else text_in(message)).upper()
        return _ASKS_FOR_MORE in text, self.customized_answer_prefix not in text

    def _is_answer(self, message: Mapping[str, Any]) -> bool:
        has_code = any(language == "python" for language, _ in fenced_blocks(text_in(message)))
        return message.get("content") is not None and not has_code and not any(self._check_update_context(message))

    def _generate_retrieve_user_reply(self, messages: Any = None, sender: Any = None, config: Any = None) -> Any:
        if not self._may_update or not any(self._check_update_context(messages[-1])):
            return False, None
        search = self._search
        self.retrieve_docs(search.problem, len(search.shown) + search.count, search.containing)
        if not hasattr(sender, "groupchat"):  # the new passages take the place of the old
            self.clear_history(sender)
            sender.clear_history(self)
        return True, self._next_message()


class RetrieveAssistantAgent(AssistantAgent):
    """The name under which older programs make the assistant."""
