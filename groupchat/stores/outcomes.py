"""What is recorded about an effect: a fingerprint of what was asked, and what came of it."""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from groupchat.engine.effects import Ask, CallModel, CallTool, Effect, Fetch, PreviewCall
from groupchat.errors import ContextLengthError, ModelError
from groupchat.messages.message import to_json
from groupchat.models.calls import ModelReply
from groupchat.models.chat_format import tools_json
from groupchat.state.records import Answer, ToolOutcome
from groupchat.stores.entries import Data, adapter, dump_record

# Any other kind is plain data.
_OUTCOMES = {"model": ModelReply, "tool": ToolOutcome, "preview": ToolOutcome, "person": Answer}


def digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:16]


def fingerprint_effect(effect: Effect) -> tuple[Data, dict[str, bytes]]:
    """Return a fingerprint of what an effect asks for, and the JSON behind its hashes, for a replay's report."""
    match effect:
        case CallTool(call=call):
            return {"kind": "tool", "name": call.name, "arguments": digest(call.arguments.encode())}, {}
        case PreviewCall(call=call):
            return {"kind": "preview", "name": call.name, "purpose": "approval"}, {}
        case Ask(questions=[question]):
            return {"kind": "person", "name": question.agent, "purpose": question.kind}, {}
        case Fetch():
            return {"kind": effect.kind, "name": effect.name, "purpose": effect.purpose}, {}
    assert isinstance(effect, CallModel)
    fingerprint = effect.fingerprint
    quoted = {"instructions": to_json(fingerprint.instructions), "tools": tools_json(fingerprint.tools) or b"[]"}
    hashes = {part: digest(text) for part, text in quoted.items()}
    asked = {"kind": "model", "name": effect.request.agent, "purpose": effect.request.purpose}
    asked["history"] = digest(to_json(fingerprint.history))
    return asked | hashes, {hashes[part]: text for part, text in quoted.items()}


def dump_outcome(outcome: object) -> Data:
    """Return an effect's outcome, or a model's failure, as JSON data for the journal."""
    if isinstance(outcome, ModelError):
        return {"failure": {"status": outcome.status, "too_long": isinstance(outcome, ContextLengthError)}}
    return {"outcome": outcome if isinstance(outcome, dict) else dump_record(outcome)}


def load_outcome(record: Data) -> Any:
    """Return the outcome that a record holds, or raise the model's failure that it holds."""
    if failure := record.get("failure"):
        kind = ContextLengthError if failure["too_long"] else ModelError
        raise kind("The recorded model call failed.", status=failure["status"])
    kind_of_outcome = _OUTCOMES.get(record["asked"]["kind"])
    return adapter(kind_of_outcome).validate_python(record["outcome"]) if kind_of_outcome else record["outcome"]
