"""`Tool`, the `@tool` decorator, and the other things that an agent takes as `functions`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import ParamSpec, TypeVar

from groupchat._util.frozen import thawed
from groupchat._util.generics import Subscriptable
from groupchat._util.text import read_former_names, refuse_unknown, require_count, suggest, wire_name
from groupchat.callbacks.active_chat import AnyAgent
from groupchat.errors import DefinitionError
from groupchat.handoffs.part import name_of
from groupchat.handoffs.targets import TargetLike, as_target
from groupchat.messages.message import Audience, check_audience
from groupchat.models.prompt import ToolOffer
from groupchat.tools.approval import ApprovalRule, check_terms
from groupchat.tools.signature import Signature, summary_of

Parameters = ParamSpec("Parameters", default=...)
Returned = TypeVar("Returned", default=Any, covariant=True)


class ToolOptions(TypedDict, total=False):
    """The keywords of `tool`, which says what each means."""

    requires_approval: bool | Callable[..., Any]
    approver: Literal["staff", "customer"]
    approval_timeout: float | None
    preview: Callable[..., Any] | None
    audience: Audience
    targets: Iterable[TargetLike] | None
    writes: Iterable[str] | None
    timeout: float | None
    retries: int
    idempotent: bool
    grounded: Iterable[str]
    made_up: Iterable[str]
    former_names: Iterable[str]


class Tool(Subscriptable[Parameters, Returned]):
    """A function, with what a model is told about it. Calling the tool calls the function. `@tool` makes one.

    Args:
        func_or_tool: The function, sync or async, or a tool to make a variant of.
        name: What the model calls it. By default the function's name.
        description: What the model is told about it. By default, from the function's docstring.
        parameters_json_schema: The arguments' schema, in place of the one that is read from the annotations.
        **options: The keywords of `tool`, such as `requires_approval=` and `timeout=`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    def __init__(
        self,
        *,
        func_or_tool: Callable[Parameters, Returned],
        name: str | None = None,
        description: str | None = None,
        parameters_json_schema: Mapping[str, Any] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        refuse_unknown(options, ToolOptions.__annotations__, "A tool")
        if not callable(func_or_tool):
            raise DefinitionError(f"A tool must be a function, not {type(func_or_tool).__name__}.")
        if isinstance(func_or_tool, Tool):
            base = func_or_tool
            func_or_tool = base.func
            name = name or base.name
            description = description or base.description
            parameters_json_schema = parameters_json_schema or base._given_schema
            options = {**base._options, **options}
        self.func: Callable[Parameters, Returned] = func_or_tool
        self.name: str = name or name_of(func_or_tool)
        self.description: str = description or summary_of(func_or_tool)
        self._given_schema: Mapping[str, Any] | None = parameters_json_schema
        self._options: ToolOptions = options
        self.requires_approval = options.get("requires_approval", False)
        self.approver = options.get("approver", "staff")
        self.approval_timeout = options.get("approval_timeout")
        self.preview = options.get("preview")
        self.audience = options.get("audience", "staff")
        self.timeout = options.get("timeout")
        self.retries = options.get("retries", 0)
        self.idempotent = options.get("idempotent", False)
        targets = options.get("targets")
        writes = options.get("writes")
        self.targets = None if targets is None else [as_target(one, f"A target of {self.name!r}") for one in targets]
        self.writes = None if writes is None else _names(writes)
        self.grounded = _names(options.get("grounded", ()))
        self.former_names = read_former_names(options.get("former_names", ()), f"the tool {self.name!r}")
        self.made_up = _names(options.get("made_up", ()))
        require_count(self.retries, f"retries= on the tool {self.name!r}", least=0)
        if self.timeout is not None and not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise DefinitionError(f"timeout= on the tool {self.name!r} must be seconds above 0, not {self.timeout!r}.")
        if not isinstance(self.requires_approval, bool) and not callable(self.requires_approval):
            raise DefinitionError(f"requires_approval= on the tool {self.name!r} must be True, False or a function.")
        if not isinstance(self.idempotent, bool):
            raise DefinitionError(f"idempotent= on the tool {self.name!r} must be True or False.")
        if self.preview is not None and not (callable(self.preview) and self.requires_approval):
            raise DefinitionError(f"preview= on the tool {self.name!r} is a function, and needs requires_approval=.")
        check_audience(self.audience, f"on the tool {self.name!r}")
        check_terms(bool(self.requires_approval), self.approver, self.approval_timeout, f"on the tool {self.name!r}")

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        return self.func(*args, **kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @property
    def tool_schema(self) -> dict[str, Any]:
        """What the model is offered, in OpenAI's format."""
        return dict(thawed(self._offer.schema))

    def register_for_llm(self, agent: AnyAgent) -> None:
        """Offer this tool to an agent's model.

        Args:
            agent: Whose model.
        """
        agent.register_for_llm()(self)

    def register_for_execution(self, agent: AnyAgent) -> None:
        """Have an agent run this tool for others.

        Args:
            agent: Who runs it.
        """
        agent.register_for_execution()(self)

    def register_tool(self, agent: AnyAgent) -> None:
        """Offer this tool to an agent's model, and have that agent run it.

        Args:
            agent: Who gets it.
        """
        agent.add_tools(self)

    @cached_property
    def _signature(self) -> Signature:
        return Signature(self.func, self.name, self._given_schema)

    @cached_property
    def _offer(self) -> ToolOffer:
        return ToolOffer.of(wire_name(self.name), self.description, self._signature.schema)

    @cached_property
    def _approval_rule(self) -> ApprovalRule | None:
        if not callable(self.requires_approval):
            return None
        return ApprovalRule(self.requires_approval, self.name, self._signature.names, "requires_approval")

    @cached_property
    def _preview_rule(self) -> ApprovalRule | None:
        return ApprovalRule(self.preview, self.name, self._signature.names, "preview") if self.preview else None

    @property
    def _is_safe_to_repeat(self) -> bool:
        return self.idempotent or self._signature.takes_key

    def _check(self) -> None:
        """Raise for a mistake that shows only once the function's signature is read."""
        self._approval_rule, self._preview_rule  # noqa: B018
        for option, names in (("grounded", self.grounded), ("made_up", self.made_up)):
            for name in names:
                if name not in self._signature.names:
                    hint = suggest(name, self._signature.names)
                    raise DefinitionError(f"{option}= on the tool {self.name!r} names {name!r}, which it lacks.{hint}")


class ToolSource(ABC):
    """Tools that exist only while a connection is open, such as an MCP server's. It is opened once per run.

    Attributes:
        name: What stands in front of a tool whose own name is taken.
    """

    name: str = "tools"

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Sequence[Tool]]:
        """Connect, and give the tools for as long as the `async with` block lasts."""


ToolLike: TypeAlias = Callable[..., Any] | ToolSource
"""What an agent takes among its `functions`: a function, a `Tool`, `MCPTools` or a `Sandbox`."""


@overload
def tool(
    name: Callable[Parameters, Returned], /, description: str | None = None, **options: Unpack[ToolOptions]
) -> Tool[Parameters, Returned]: ...
@overload
def tool(
    name: str | None = None, description: str | None = None, **options: Unpack[ToolOptions]
) -> Callable[[Callable[Parameters, Returned]], Tool[Parameters, Returned]]: ...
def tool(
    name: str | Callable[..., Any] | None = None, description: str | None = None, **options: Unpack[ToolOptions]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool, as `@tool` or `@tool(requires_approval=True)`. It can still be called as before.

    The model is offered a schema from its annotations and docstring, and its arguments are validated. A parameter that
    is annotated as `RunContext`, or is named `context_variables`, `deps` or `idempotency_key`, is filled in and hidden
    from the model.

    Args:
        name: What the model calls it. By default the function's name.
        description: What the model is told about it. By default, from the function's docstring.
        **options: Any of those below.
        requires_approval: True, or a function of some of the arguments that says whether a person must agree to a call.
        approver: On a server, who may agree: "staff", or also the "customer" whose chat it is.
        approval_timeout: The seconds after which an approval that nobody has answered expires.
        preview: A function of some of the arguments that tells the approver, in words, what the call will do. If it
            raises, nobody is asked, and the model is told the error.
        audience: With "customer", a server shows the customer the result and its files. By default only "staff" see
            them.
        timeout: The seconds after which the model is told that the call has failed.
        retries: How often a call that raises is tried again. After a timeout, only an idempotent tool is, or an async
            one that needs no approval.
        idempotent: Running it twice does no more than running it once. An approved call that a crash has interrupted
            is then run again without a second approval, as is that of a tool that takes `idempotency_key`.
        grounded: Arguments whose values must stand in a person's message, a tool's result, the context or the
            instructions. Otherwise the tool does not run, and the model is told to ask. Identifiers, such as
            `order_id`, are always treated so.
        made_up: Arguments whose values are the model's to make up, such as a new file's name. They need no source.
        targets: Where its `ReplyResult` can send the chat, for `check` and `graph`.
        writes: The context variables that it sets, for `check`.
        former_names: What it was called in chats that are still stored.

    Raises:
        DefinitionError: An option is unknown or not valid.

    Example:
        >>> from groupchat import tool
        >>> @tool(description="Pay the customer back.", requires_approval=lambda euros: euros > 100)
        ... def refund(euros: int) -> str:
        ...     return f"Refunded {euros}."
        >>> refund(20), refund.tool_schema["function"]["description"]
        ('Refunded 20.', 'Pay the customer back.')
    """
    if callable(name):
        return Tool(func_or_tool=name, description=description, **options)
    return lambda function: Tool(func_or_tool=function, name=name, description=description, **options)


def as_tool(
    function: Callable[Parameters, Returned], name: str | None = None, description: str | None = None
) -> Tool[Parameters, Returned]:
    if isinstance(function, Tool) and not name and not description:
        return function
    return Tool(func_or_tool=function, name=name, description=description)


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
