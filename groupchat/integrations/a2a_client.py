"""One exchange with an A2A agent: a message out, and its task followed until it ends or asks for something."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from contextlib import aclosing
from typing import Any
from urllib.parse import urlsplit

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.types import TaskState
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import TaskNotFoundError

from groupchat.errors import DefinitionError, MissingExtraError
from groupchat.integrations.a2a_parts import extension_in, file_in, text_in
from groupchat.messages.attachments import MAX_MESSAGE_BYTES, Attachment, with_files
from groupchat.models.calls import TextSink

_POLL_SECONDS = 0.5
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_ANSWERED = (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_INPUT_REQUIRED)


class RemoteFailureError(Exception):
    """The agent has answered, but with no reply."""


class Exchange:
    """One exchange with a remote agent. `thread` holds the ids that the conversation's previous exchange returned."""

    def __init__(self, thread: Mapping[str, Any], on_text: TextSink | None) -> None:
        self._context_id: str = thread.get("context_id", "")
        self._task_id: str = thread.get("task_id", "")
        self._earlier: list[str] = thread.get("artifacts", [])  # of a task that goes on, which it lists again
        self._on_text = on_text
        self._status = types.TaskStatus()
        self._texts: dict[str, str] = {}  # by artifact
        self._files: dict[str, list[types.Part]] = {}
        self._shown = ""
        self._size = 0

    async def run(self, url: str, headers: Mapping[str, str], message: types.Message) -> dict[str, Any]:
        """Send a message, and follow its task.

        Return JSON data with the reply's `content` and the `thread`, which has the task's id if the task wants input.
        """
        async with httpx.AsyncClient(headers=headers, timeout=None) as http:
            client = await _client_for(http, url)
            try:
                await self._send(client, message)
            except TaskNotFoundError:  # the agent has restarted since it asked, and may still know the context
                if not message.task_id:
                    raise
                self._task_id = ""
                await self._send(client, message)
            while self._status.state in _UNDER_WAY:
                await asyncio.sleep(_POLL_SECONDS)
                self._take_task(await client.get_task(types.GetTaskRequest(id=self._task_id)))
        return await self._outcome()

    async def _send(self, client: Any, message: types.Message) -> None:
        message.context_id = self._context_id
        message.task_id = self._task_id
        async with aclosing(client.send_message(types.SendMessageRequest(message=message))) as responses:
            async for response in responses:
                self._size += response.ByteSize()
                if self._size > MAX_MESSAGE_BYTES:
                    raise RemoteFailureError(f"its reply is over {MAX_MESSAGE_BYTES >> 20} MB")
                self._take(response)
                if response.HasField("status_update") and self._status.state not in _UNDER_WAY:
                    return
                await self._show(self._text())

    def _take(self, response: types.StreamResponse) -> None:
        if response.HasField("task"):
            self._take_task(response.task)
        elif response.HasField("message"):
            self._context_id = response.message.context_id or self._context_id
            self._status = types.TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=response.message)
        elif response.HasField("status_update"):
            update = response.status_update
            self._context_id = update.context_id
            self._task_id = update.task_id
            self._status = update.status
        elif response.HasField("artifact_update"):
            self._take_artifact(response.artifact_update.artifact, response.artifact_update.append)

    def _take_task(self, task: types.Task) -> None:
        self._context_id = task.context_id
        self._task_id = task.id
        self._status = task.status
        for artifact in task.artifacts:
            if artifact.artifact_id not in self._earlier:
                self._take_artifact(artifact, appends=False)

    def _take_artifact(self, artifact: types.Artifact, appends: bool) -> None:
        key = artifact.artifact_id
        files = [part for part in artifact.parts if part.HasField("raw")]
        self._texts[key] = (self._texts.get(key, "") if appends else "") + text_in(artifact.parts, between="")
        self._files[key] = (self._files.get(key, []) if appends else []) + files

    def _text(self) -> str:
        return "\n\n".join(filter(None, self._texts.values()))

    async def _show(self, text: str) -> None:
        if self._on_text and len(text) > len(self._shown) and text.startswith(self._shown):
            piece = text[len(self._shown) :]
            self._shown = text
            await self._on_text(piece)

    async def _outcome(self) -> dict[str, Any]:
        """Build the exchange's result.

        The task's last status holds its question, or the answer if the agent makes no artifacts.
        """
        state = self._status.state
        said = text_in(self._status.message.parts)
        if state not in _ANSWERED:
            name = TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", " ")
            raise RemoteFailureError(f"its task's state is {name!r}. {said}".strip())
        asks = state == TaskState.TASK_STATE_INPUT_REQUIRED
        text = self._text()
        if (asks or not text) and not text.endswith(said):
            text = f"{text}\n\n{said}".strip()
        await self._show(text)
        thread: dict[str, Any] = {"context_id": self._context_id}
        if asks:
            thread |= {"task_id": self._task_id, "artifacts": [*self._earlier, *self._texts]}
            if approvals := extension_in(self._status.message).get("approvals"):
                thread["approvals"] = _for_our_staff(approvals)
        parts = [*(part for parts in self._files.values() for part in parts), *self._status.message.parts]
        return {"content": _content(text, parts), "thread": thread}


async def _client_for(http: httpx.AsyncClient, url: str) -> Client:
    base = url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH)
    card = await A2ACardResolver(http, base).get_agent_card()
    given = urlsplit(url)
    for interface in card.supported_interfaces:  # so that no card can send our headers to another host
        interface.url = urlsplit(interface.url)._replace(scheme=given.scheme, netloc=given.netloc).geturl()
    config = ClientConfig(httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
    return ClientFactory(config).create(card)


def _for_our_staff(approvals: Any) -> list[dict[str, Any]]:
    """Return the approvals that we may give, if any is for staff. A customer answers for their own in words."""
    try:
        ours = [one for one in approvals if one["mayApprove"]]
        found = [
            {
                "id": str(one["id"]),
                "tool": str(one["tool"]),
                "arguments": json.dumps(dict(json.loads(one["arguments"])), ensure_ascii=False),
                "approver": "customer" if one["approver"] == "customer" else "staff",
                "may_have_run": bool(one["mayHaveRun"]),
            }
            for one in ours
        ]
    except (TypeError, KeyError, ValueError):
        raise RemoteFailureError("its list of approvals cannot be read") from None
    return found if any(one["approver"] == "staff" for one in found) else []


def _content(text: str, parts: list[types.Part]) -> Any:
    files: list[Attachment] = []
    for part in parts:
        try:
            files += filter(None, [file_in(part)])
        except (DefinitionError, MissingExtraError) as error:
            text = f"{text}\n[A file is not shown. {error}]".strip()
    return with_files(text, *files)["content"]
