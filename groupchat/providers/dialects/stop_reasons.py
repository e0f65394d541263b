"""Every wire's words for why a reply ended, as the six that the engine knows."""

from __future__ import annotations

from groupchat.providers.dialects.failures import AttemptError

_FINISHED = {
    *("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed", "finished"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
_UNFINISHED = {
    "length": "length",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "content_filter": "content_filter",
    "safety": "content_filter",
    "sensitive": "content_filter",
    "refusal": "refusal",
    "schema_enforcement_failed": "incomplete",
    "pause_turn": "incomplete",
    "malformed_function_call": "incomplete",
    "malformed_response": "incomplete",
    "unexpected_tool_call": "incomplete",
    "too_many_tool_calls": "incomplete",
    "missing_thought_signature": "incomplete",
}
_BROKEN_OFF = {"error", "abort", "network_error", "insufficient_system_resource"}  # the server's fault


def finish_reason(reason: object, has_calls: bool, native_reason: object = None) -> str:
    """Translate a provider's stop reason.

    `native_reason` is its own word, which a router may have turned into "stop".
    """
    word = str(reason or "").lower()
    if native_reason and ((native := str(native_reason).lower()) in _UNFINISHED or native in _BROKEN_OFF):
        word = native
    if word in _FINISHED:
        return "tool_calls" if has_calls else "stop"
    if word in _BROKEN_OFF:
        raise AttemptError(f"the provider broke the reply off ({word})")
    return _UNFINISHED.get(word, "incomplete")
