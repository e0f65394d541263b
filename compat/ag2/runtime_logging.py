"""`autogen.runtime_logging`: a record of every model call, message and tool call, in SQLite or in a file of lines."""

from __future__ import annotations

import json
import sqlite3
import threading
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from groupchat import DefinitionError, ModelReply, ModelRequest, TokenUse, events
from groupchat.providers.prices import cost_of
from groupchat.runtime.listeners import everywhere

_TABLES = {
    "chat_completions": "invocation_id, session_id, source_name, request, response, is_cached, cost, "
    "start_time, end_time",
    "events": "event_name, source_name, json_state, timestamp",
    "function_calls": "source_name, function_name, args, returns, timestamp",
}
_logs: list[_Log] = []


class _Log:
    def __init__(self, kind: str, config: Mapping[str, Any]) -> None:
        self.session_id = str(uuid4())
        self.connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        self._asked: dict[object, tuple[ModelRequest, str]] = {}
        self._file = Path("autogen_logs", config.get("filename", "runtime.log")).absolute()
        if kind == "file":
            self._file.parent.mkdir(parents=True, exist_ok=True)
            return
        self.connection = sqlite3.connect(
            config.get("dbname", "logs.db"), check_same_thread=False, isolation_level=None
        )
        for table, columns in _TABLES.items():
            self.connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY, {columns})")

    def __call__(self, event: events.Event) -> None:
        place = (event.chat_id, event.path)
        match event:
            case events.ModelCallStarted(request=request):
                self._asked[place] = (request, _now())
            case events.ModelCallFinished(reply=reply) if place in self._asked:
                request, started = self._asked.pop(place)
                call = {"invocation_id": str(uuid4()), "session_id": self.session_id, **_completion(request, reply)}
                self.write("chat_completions", source_name=event.agent, start_time=started, end_time=_now(), **call)
            case events.MessageAdded(message=message) if message.audience is None:
                self.note(event.agent, "received_message", {"message": message.to_dict(), "sender": message.name})
            case events.ToolFinished(call=tool_call, result=result):
                used = {"function_name": tool_call.name, "args": tool_call.arguments, "returns": str(result.content)}
                self.write("function_calls", source_name=event.agent, timestamp=_now(), **used)

    def note(self, source: str | None, name: str, state: Mapping[str, Any]) -> None:
        text = json.dumps(state, default=repr)
        self.write("events", event_name=name, source_name=source, json_state=text, timestamp=_now())

    def write(self, table: str, **row: Any) -> None:
        with self._lock:
            if self.connection:
                marks = ", ".join("?" * len(row))
                self.connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])
                return
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"session_id": self.session_id, **row}) + "\n")


def start(logger: Any = None, logger_type: str = "sqlite", config: Mapping[str, Any] | None = None) -> str:
    """Record every chat that starts from now on, and return the session's id."""
    if logger is not None or logger_type not in ("sqlite", "file"):
        raise DefinitionError(
            "runtime_logging takes logger_type='sqlite' or 'file'. For your own logger, use on_event=."
        )
    stop()
    _logs.append(_Log(logger_type, config or {}))
    everywhere.append(_tell)
    return _logs[0].session_id


def stop() -> None:
    if _logs:
        everywhere.remove(_tell)
        if connection := _logs.pop().connection:
            connection.close()


def logging_enabled() -> bool:
    return bool(_logs)


def get_connection() -> sqlite3.Connection | None:
    return _logs[0].connection if _logs else None


def log_event(source: Any, name: str, **state: Any) -> None:
    for log in _logs:
        log.note(getattr(source, "name", source), name, state)


def _tell(event: events.Event) -> None:
    for log in _logs:
        log(event)


def _completion(request: ModelRequest, reply: ModelReply | None) -> dict[str, Any]:
    """Return the columns that record a model call. The config is left out, since it holds keys."""
    model = request.config["model"]
    asked = json.dumps({"model": getattr(model, "name", model), "messages": request.messages, "tools": request.tools})
    if reply is None:
        return {"request": asked, "response": "null", "is_cached": 0, "cost": 0}
    calls = [{"id": one.id, "function": {"name": one.name, "arguments": one.arguments}} for one in reply.tool_calls]
    message = {"role": "assistant", "content": reply.content, "tool_calls": calls or None}
    use = reply.use or TokenUse("")
    tokens = {
        "prompt_tokens": use.prompt_tokens,
        "completion_tokens": use.completion_tokens,
        "total_tokens": use.prompt_tokens + use.completion_tokens,
    }
    response = {"model": use.model, "choices": [{"message": message}], "usage": tokens}
    return {
        "request": asked,
        "response": json.dumps(response),
        "is_cached": use.from_cache,
        "cost": cost_of(use),
    }


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
