"""An ASGI app on loopback, and a plain client of AG-UI."""

import json
import socket
import threading
from contextlib import contextmanager

import httpx

from tests.stores.waiting import until


@contextmanager
def serving(app):
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", proxy_headers=False))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with client_of(listener.getsockname()[1]) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


def client_of(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)


def body(text=None, thread="t", **fields):
    messages = [{"id": "u", "role": "user", "content": text}] if text else []
    return {"threadId": thread, "runId": "r", "messages": messages, **fields}


def approval(events, **payload):
    (interrupt,) = events[-1]["outcome"]["interrupts"]
    return [{"interruptId": interrupt["id"], "status": "resolved", "payload": payload}]


def events_of(response):
    assert response.status_code == 200, response.text
    return [json.loads(line[5:]) for line in response.text.split("\n") if line.startswith("data:")]


def run(client, *values, path="/agui", headers=None, **fields):
    return events_of(client.post(path, json=body(*values, **fields), headers=headers))


def text_of(events):
    return "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")


def over_a2a(person, text, *parts):
    """Send a message, whose id is its text, and return the JSON-RPC answer."""
    message = {"messageId": text, "contextId": "c", "role": "ROLE_USER", "parts": [{"text": text}, *parts]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    return person.client.post("/a2a", json=call, headers=person.headers | {"A2A-Version": "1.0"}).json()


class Person:
    """A caller of the routes that the page uses, in the thread "t"."""

    def __init__(self, client, headers):
        self.client = client
        self.headers = headers

    def get(self, path):
        return self.client.get(path, headers=self.headers)

    def delete(self, path):
        return self.client.delete(path, headers=self.headers)

    def post(self, action, **body):
        return self.client.post(f"/threads/t/{action}", json=body, headers=self.headers)

    def say(self, text, message_id=None):
        response = self.post("messages", content=text, id=message_id)
        assert response.status_code == 202, response.text

    def decide(self, interrupt, approved):
        answer = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": approved}}
        return self.post("resume", resume=[answer])

    def view(self):
        return self.get("/threads/t").json()

    def settled(self):
        """The thread, once no run is under way."""
        return until(lambda: (view := self.view())["status"] not in ("new", "queued", "running") and view)

    def texts(self):
        return [message["content"] for message in self.settled()["messages"] if message.get("content")]
