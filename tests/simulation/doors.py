"""Each way into a chat. A door returns whether it acknowledged what it was given."""

import asyncio
from contextlib import suppress
from importlib.metadata import entry_points
from types import SimpleNamespace

import httpx

from groupchat import Caller, ChatServer, GroupChatError, WorkerClient, a_resume_group_chat, post_message

MESSAGE_DOORS = ["page", "agui", "a2a", "post_message", "library", "worker"]
DECISION_DOORS = ["page", "agui", "a2a", "cli", "library", "worker"]
DOORS_WITH_IDS = ["page", "agui", "a2a", "post_message"]  # where a message is safe to send again
CUSTOMER, STAFF = "ada", "maria"


def sign_in(request):
    who = request.headers["authorization"].removeprefix("Bearer ")
    return Caller(who, may_review=who == STAFF)


class Temporal:
    """Stands in for Temporal's client. The worker's part is played by `Doors.resume`."""

    async def start_workflow(self, *args, **options):
        pass

    def get_workflow_handle(self, workflow_id):
        async def describe():
            return SimpleNamespace(status=SimpleNamespace(name="RUNNING"))

        return SimpleNamespace(id=workflow_id, describe=describe)


class Doors:
    """One server, and the programs that use its store. Requests reach it as ASGI calls."""

    def __init__(self, pattern, store, thread, promises):
        self.pattern = pattern
        self.store = store
        self.thread = thread
        self.promises = promises
        self.server = ChatServer(pattern, store=store, authenticate=sign_in, a2a=True, wake_seconds=None)

    async def request(self, who, method, path, body=None):
        headers = {"Authorization": f"Bearer {who}", "A2A-Version": "1.0"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(self.server), base_url="http://localhost") as client:
            response = await client.request(method, path, json=body, headers=headers)
        self.promises.require(response.status_code != 500, "a request met an internal error")
        self.promises.check_no_secret(response.text, "a client")
        return response

    async def act(self, who, action, body=None, method="POST"):
        return (await self.request(who, method, f"/threads/{self.thread}/{action}", body)).status_code == 202

    async def say(self, door, message_id, text):
        match door:
            case "page":
                return await self.act(CUSTOMER, "messages", {"id": message_id, "content": text})
            case "agui":
                return await self._run_agui(CUSTOMER, messages=[{"id": message_id, "role": "user", "content": text}])
            case "a2a":
                return await self.send_a2a(message_id, text)
            case "post_message":
                options = {"message_id": message_id, "guardrails": self.pattern.guardrails}
                return await _succeeds(asyncio.to_thread(post_message, self.store, self.thread, text, **options))
            case "library":
                return await self.resume(reply=text)
            case "worker":
                return await self._answer_through_worker(reply=text)

    async def decide(self, door, who, question_id, approved):
        entries = [{"interruptId": question_id, "status": "resolved", "payload": {"approved": approved}}]
        match door:
            case "page":
                return await self.act(who, "resume", {"resume": entries})
            case "agui":
                return await self._run_agui(who, messages=[], resume=entries)
            case "a2a":
                return await self.send_a2a(f"{approved}-{question_id}", "yes" if approved else "no")
            case "cli":
                verb = "approve" if approved else "refuse"
                words = ["chats", verb, self.store, self.thread, "--call", question_id, "--by", who]
                return await asyncio.to_thread(_run_command, words)
            case "library":
                return await self.resume(approve={question_id: approved}, by=who)
            case "worker":
                return await self._answer_through_worker(approve={question_id: approved}, by=who)

    async def resume(self, chat_id=None, **answer):
        where = {"store": self.store, "chat_id": chat_id or self.thread, "human": "pause", "silent": True}
        return await _succeeds(a_resume_group_chat(self.pattern, **where, **answer))

    async def send_a2a(self, message_id, text):
        message = {"messageId": message_id, "contextId": "c", "role": "ROLE_USER", "parts": [{"text": text}]}
        body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
        answer = (await self.request(CUSTOMER, "POST", "/a2a", body)).json()
        state = answer["result"]["task"]["status"]["state"] if "result" in answer else None
        return state in ("TASK_STATE_INPUT_REQUIRED", "TASK_STATE_COMPLETED", "TASK_STATE_CANCELED")

    async def _run_agui(self, who, **fields):
        response = await self.request(who, "POST", "/agui", {"threadId": self.thread, "runId": "r", **fields})
        return "RUN_FINISHED" in response.text

    async def _answer_through_worker(self, **answer):
        client = WorkerClient(Temporal(), self.store, guardrails=self.pattern.guardrails)
        is_accepted = await _succeeds(client.answer(self.thread, **answer))
        if is_accepted:
            await self.resume()
        return is_accepted


async def _succeeds(work):
    with suppress(GroupChatError):
        await work
        return True
    return False


def _run_command(words):
    (script,) = entry_points(group="console_scripts", name="groupchat")
    try:
        return not script.load()(words)
    except SystemExit as ending:
        return not ending.code
