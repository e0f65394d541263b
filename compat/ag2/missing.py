"""The public members of AG2's classes that ours lack. Using one raises an error that says what to use instead."""

from __future__ import annotations

from typing import NoReturn, TypeVar

from compat.notices import warn_once
from compat.placeholders import unsupported_message

_Class = TypeVar("_Class", bound=type)

_ADVICE = {
    "ConversableAgent": {
        "sequential_run a_sequential_run": "Use initiate_chats.",
        "run_executor set_ui_tools unset_ui_tools": "Use run(tools=...).",
        "run_input_guardrails run_output_guardrails": "A chat runs the guardrails that are registered.",
    },
    "GroupChatManager": {"clear_agents_history": "Call clear_history on each agent."},
    "OpenAIWrapper": {
        "instantiate": "Format the messages first.",
        "extra_kwargs openai_kwargs": "docs/models.md lists a config's keys.",
    },
    "Cache": {"get set ALLOWED_CONFIG_KEYS": "A Cache holds only models' replies."},
    "LocalCommandLineCodeExecutor": {"sanitize_command": "Use DockerCommandLineCodeExecutor, which confines the code."},
    "DockerCommandLineCodeExecutor": {"LANGUAGE_ALIASES": "See SUPPORTED_LANGUAGES."},
}
#: For each class, its missing members and what to do about each.
MEMBERS = {
    owner: {name: advice for names, advice in table.items() for name in names.split()}
    for owner, table in _ADVICE.items()
}
#: Private methods of AG2's that programs override, and that nothing here calls.
UNCALLED = frozenset(
    {"_generate_oai_reply_from_client", "_summarize_chat", "_reflection_with_llm", "_should_terminate_chat"}
    | {"_format_json_str", "_validate_llm_config", "_match_trigger", "_handle_carryover", "_process_carryover"}
    | {"_execute_code_blocks", "_generate_code_execution_reply_using_executor"}
    | {"_finalize_speaker", "_mentioned_agents", "_validate_speaker_name", "_create_internal_agents"}
)

#: Those of them that a program can still call itself.
SERVED = frozenset({"_generate_oai_reply_from_client", "_match_trigger", "_mentioned_agents"})


class _Missing:
    def __init__(self, message: str) -> None:
        self._message = message

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise AttributeError(self._message)


def explains_missing(cls: _Class) -> _Class:
    for name, advice in MEMBERS[cls.__name__].items():
        setattr(cls, name, _Missing(f"{unsupported_message(f'{cls.__name__}.{name}')} {advice}"))
    return cls


def warn_of_uncalled(subclass: type) -> None:
    for name in sorted(UNCALLED.intersection(vars(subclass))):
        warn_once(f"{subclass.__name__}.{name} overrides a private method that is never called here. See MIGRATION.md.")
