"""The keywords that every way of running a chat takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypedDict

from groupchat._util.generics import NeededDeps
from groupchat._util.text import refuse_unknown
from groupchat.callbacks.active_chat import Agent
from groupchat.context.typed import ContextLike
from groupchat.errors import DefinitionError
from groupchat.runtime import listeners
from groupchat.runtime.console import ConsoleView, own_terminal
from groupchat.runtime.human_input import Human
from groupchat.runtime.listeners import EventFunction
from groupchat.runtime.settings import RunSettings
from groupchat.runtime.tool_calls import ToolErrorHook

if TYPE_CHECKING:
    from groupchat.runtime.budget import Budget
    from groupchat.stores import StoreLike


class RunOptions(TypedDict, Generic[NeededDeps], total=False):
    context_variables: ContextLike | None
    human: Human
    silent: bool
    store: StoreLike | None
    chat_id: str | None
    deps: NeededDeps
    budget: Budget | None
    on_event: EventFunction | Sequence[EventFunction] | None
    stream: bool
    on_tool_error: ToolErrorHook | None


class StartOptions(RunOptions[NeededDeps], total=False):
    """The keywords of `initiate_group_chat`, which says what each means."""

    seed: int | None
    owner: str | None
    metadata: Mapping[str, Any] | None
    start_with: Agent | str | None


class ResumeOptions(RunOptions[NeededDeps], total=False):
    """The keywords of `resume_group_chat`, which says what each means."""

    reply: str | Mapping[str, Any] | None
    approve: bool | Mapping[str, bool] | None
    reason: str | None
    by: str | None
    max_rounds: int
    take_over: bool


_PATTERN_KEYWORDS = {"initial_agent", "agents", "user_agent", "after_work", "group_after_work", "group_manager_args"}
PATTERN_FORM = (
    "The agents go into a pattern, and the pattern into the chat:\n\n"
    "    pattern = DefaultPattern(initial_agent=triage, agents=[triage, billing], user_agent=user)\n"
    "    result, context, last_agent = initiate_group_chat(pattern=pattern, messages='Hello')"
)


def check_start(pattern: object, options: Mapping[str, Any]) -> None:
    if misplaced := sorted(_PATTERN_KEYWORDS.intersection(options)):
        raise DefinitionError(f"A chat has no option {misplaced[-1]!r}. {PATTERN_FORM}")
    refuse_unknown(options, ("pattern", "messages", "max_rounds", *StartOptions.__annotations__), "A chat")
    if pattern is None:
        raise DefinitionError(f"A chat needs a pattern. {PATTERN_FORM}")
    _expect(options, "seed", int, "a whole number")
    _expect(options, "owner", str, "text")
    if options.get("metadata") is not None and options.get("store") is None:
        raise DefinitionError("metadata= is kept by a store, for finding the chat there. Pass store= too.")


def apply_options(options: RunOptions, settings: RunSettings) -> RunSettings:
    """Check the caller's keywords, write them into `settings`, and return those settings."""
    human = options.get("human", "console")
    if not callable(human) and human not in ("console", "pause"):
        raise DefinitionError(f"human= is 'console', 'pause', or a function from a prompt to text, not {human!r}.")
    if options.get("budget") is not None:
        from groupchat.runtime.budget import Budget

        _expect(options, "budget", Budget, "a Budget, such as Budget(tokens=50_000)")
    _expect(options, "chat_id", str, "text")
    on_tool_error = options.get("on_tool_error")
    functions = event_functions_in(options.get("on_event"))
    if on_tool_error is not None and not callable(on_tool_error):
        raise DefinitionError("on_tool_error= is a function of (error, call).")
    if terminal := own_terminal():
        settings.console = settings.console or terminal.ask
    if not options.get("silent"):
        console = listeners.make_listener(ConsoleView(shows_typed=human != "console"))
        settings.listeners.insert(0, listeners.make_user_listener(terminal.show) if terminal else console)
    settings.listeners += [
        *map(listeners.make_listener, listeners.everywhere),
        *map(listeners.make_user_listener, functions),
    ]
    settings.human = human
    settings.budget = options.get("budget")
    settings.on_tool_error = on_tool_error
    settings.streams = options.get("stream", settings.streams)
    return settings


def event_functions_in(on_event: EventFunction | Sequence[EventFunction] | None) -> list[EventFunction]:
    functions = list(on_event) if isinstance(on_event, Sequence) else [on_event] if on_event else []
    if not all(map(callable, functions)):
        raise DefinitionError("on_event= is a function of one event, or a list of such functions.")
    return functions


def _expect(options: Mapping[str, Any], name: str, kind: type, wanted: str) -> None:
    value = options.get(name)
    if value is not None and not isinstance(value, kind):
        raise DefinitionError(f"{name}= must be {wanted}, not {type(value).__name__}.")
