"""`RemoteAgent`: an agent of another program, reached over A2A."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib import import_module
from typing import Any

from groupchat._util.extras import needs
from groupchat._util.text import shortened
from groupchat.api.agents import ConversableAgent
from groupchat.engine.effects import Ask, Fetch, Step
from groupchat.engine.frame import Frame
from groupchat.engine.history.shared_view import transcript
from groupchat.engine.replies.model import ModelSource
from groupchat.engine.replies.source import Again, ReplyContext, ReplyOutcome, ReplySource
from groupchat.engine.requests import ask_person
from groupchat.engine.steps.approvals import approval_prompt
from groupchat.errors import DefinitionError, ModelError
from groupchat.handoffs.handoffs import Handoffs, OnContextCondition
from groupchat.messages.message import Audience, Message, read_messages, with_attachments, without_handoffs
from groupchat.models.calls import TextSink
from groupchat.models.settings import public_url
from groupchat.providers.dialects.failures import redact_detail
from groupchat.state.records import Answer, Question, Route


class RemoteAgent(ConversableAgent):
    """A member of the chat whose replies come from an A2A agent. It is sent what was said since its last turn.

    When it asks for input, its question joins the chat and the user is asked, so the chat may pause. When another
    groupchat program asks for its staff's approval, that becomes an approval in this chat.
    A failure is a `ModelError`, after which the chat can be resumed.

    Args:
        name: Its name in this chat.
        url: Where it is served, without the path of its card. No other host is called, whatever the card says.
        description: What it is for, for a model that picks speakers or delegates.
        headers: Sent with each request, such as `{"Authorization": "Bearer ..."}`. They are never stored.
        timeout: The most seconds for one reply.
        handoffs: Its context conditions. Add an after-work as to any agent.
        former_names: What it was called in chats that are still stored.
        audience: With "staff", a server keeps all that it says from the customer. With "customer", its answer is shown
            even where it is a delegate, a branch or a nested chat.

    Raises:
        DefinitionError: The URL or the timeout is not valid.
        MissingExtraError: The `a2a` extra is not installed.
    """

    def __init__(
        self,
        name: str,
        url: str,
        *,
        description: str = "",
        headers: Mapping[str, str] | None = None,
        timeout: float = 600,
        handoffs: Handoffs | Iterable[OnContextCondition] | None = None,
        former_names: Iterable[str] = (),
        audience: Audience | None = None,
    ) -> None:
        with needs("a2a"):
            import_module("groupchat.integrations.a2a_client")
        super().__init__(
            name,
            "",
            human_input_mode="NEVER",
            llm_config=False,
            description=description or f"The remote agent {name}.",
            handoffs=handoffs,
            former_names=former_names,
            audience=audience,
        )
        if not isinstance(url, str) or not re.fullmatch(r"(?i)https?://[^\s/?#@]+(/[^\s?#]*)?", url):
            raise DefinitionError(
                f"The url of {name!r} must be like https://host/path, with no query or password. Put keys in headers=."
            )
        if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout > 0:
            raise DefinitionError(f"timeout= of {name!r} must be seconds above 0, not {timeout!r}.")
        self.url = url
        self._headers = dict(headers or {})
        self._timeout = timeout

    def _reply_sources(self, standard: list[Any]) -> list[Any]:
        model = next(at for at, speaker in enumerate(standard) if isinstance(speaker, ModelSource))
        return [*standard[:model], _RemoteSource()]

    async def _exchange(
        self,
        thread: Mapping[str, Any],
        key: str,
        text: str,
        files: list[dict[str, Any]],
        decided: dict[str, Any],
        on_text: TextSink | None,
    ) -> dict[str, Any]:
        from a2a import types

        from groupchat.integrations.a2a_client import Exchange
        from groupchat.integrations.a2a_parts import EXTENSION, parts_of

        # The id is the same whenever this turn is repeated, so that the agent can tell a repeat.
        message_id = sha256(f"{key}:{text}".encode()).hexdigest()[:32]
        message = types.Message(message_id=message_id, role=types.Role.ROLE_USER, parts=parts_of(text, files))
        message.metadata.update({EXTENSION: {"relayed": True, **decided}})
        limit = asyncio.timeout(self._timeout)
        try:
            async with limit:
                return await Exchange(thread, on_text).run(self.url, self._headers, message)
        except Exception as error:
            if limit.expired():
                problem = f"it gave no answer in {self._timeout:g} s"
            else:
                secrets = [value.split()[-1] for value in self._headers.values() if value.strip()]
                problem = shortened(redact_detail(str(error) or type(error).__name__, secrets), 1000)
        # Raised out here, so that an error that may hold a header is not chained to it.
        raise ModelError(f"The remote agent {self.name!r} at {public_url(self.url)} failed: {problem}")


class _RemoteSource(ReplySource):
    name = "remote"

    def reply(self, turn: ReplyContext) -> Step[ReplyOutcome]:
        frame = turn.frame
        agent = turn.agent
        assert isinstance(agent, RemoteAgent)
        kept = frame.cursor.of(agent.name).kept
        last = kept.get(self.name, {})
        thread = last.get("thread", {})
        news = _unsent_messages(frame, last.get("sent", 0), knows_own=bool(thread))
        approvals = _approvals_in(frame, thread)
        if any(question.id not in frame.cursor.answers for question in approvals.values()):
            yield Ask(list(approvals.values()), frame.group.user)
            return Again({})
        answers = {key: frame.cursor.answers[question.id] for key, question in approvals.items()}
        if "task_id" in thread and not answers and not any(message.role == "user" for message in news):
            return (yield from _ask_user(frame))
        if turn.has_hooks:
            news = read_messages((yield from turn.messages(news)), f"What the hooks of {agent.name!r} returned")
        files = [part for message in news for part in message.attachments]
        text = _as_text(news) if news or not answers else ""
        key = frame.run_context().idempotency_key
        exchange = partial(agent._exchange, thread, key, text, files, _encode_decisions(answers))
        found = yield Fetch("remote", agent.name, "reply", exchange, turn.may_stream)
        for question in approvals.values():
            del frame.cursor.answers[question.id]
        kept[self.name] = {"thread": found["thread"], "sent": len(frame.log)}
        draft = turn.draft(found["content"])
        if "task_id" in found["thread"]:
            return replace(draft, then=Route("agent", "input_required", f"{agent.name} asks for input", agent.name))
        return draft


def _approvals_in(frame: Frame, thread: Mapping[str, Any]) -> dict[str, Question]:
    """Return the remote agent's requests for approval as questions of this chat, by their remote ids."""
    name = frame.member.name
    return {
        one["id"]: Question(
            id="/".join([*map(str, frame.path), f"{name}:{one['id']}"]),
            kind="approval",
            prompt=approval_prompt(name, one["tool"], one["arguments"], one["may_have_run"]),
            agent=name,
            tool=one["tool"],
            arguments=one["arguments"],
            approver=one["approver"],
            may_have_run=one["may_have_run"],
        )
        for one in thread.get("approvals", ())
    }


def _encode_decisions(answers: Mapping[str, Answer]) -> dict[str, Any]:
    if not answers:
        return {}
    reason = " ".join(dict.fromkeys(answer.text for answer in answers.values() if answer.text))
    return {"decisions": {key: answer.approved for key, answer in answers.items()}, "reason": reason}


def _unsent_messages(frame: Frame, start: int, knows_own: bool) -> list[Message]:
    """Return the messages that the remote agent may see and has not been sent yet."""
    name = frame.member.name
    said = without_handoffs(frame.log_of(frame.member.agent)[start:])
    return [one for one in said if one.audience in (None, name) and not (knows_own and one.name == name)]


def _as_text(news: list[Message]) -> str:
    """Join messages into the text to send.

    A lone message of the user goes as it is, and otherwise each names its speaker.
    """
    if len(news) == 1 and news[0].role == "user":
        return news[0].text
    return "\n\n".join(transcript([replace(message, audience=None) for message in news])) or "Continue."


def _ask_user(frame: Frame) -> Step[Route]:
    """Put the remote agent's question to the user.

    The answer begins a new turn, so that the agent's input guardrails check it.
    """
    name = frame.member.name
    asked = next((message.text for message in reversed(frame.log) if message.name == name), "")
    question = Question(frame.moment("input"), "input", f"{name} asks: {shortened(asked, 2000)}\nYour answer: ", name)
    answer = yield from ask_person(frame, question, frame.group.user)
    if answer.leaves:
        return Route("end", "human_exit", "the user left the chat")
    frame.append(Message("user", with_attachments(answer.text, answer.attachments), frame.group.opener), typed=True)
    return Route("agent", "user_replied", f"the user has answered {name}", name)
