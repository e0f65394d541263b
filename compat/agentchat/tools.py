"""Tools, and workbenches, which are sets of tools that are listed when a run starts."""

from __future__ import annotations

import asyncio
import inspect
import json
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import (
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    Self,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from compat.agentchat.components import ComponentBase
from compat.agentchat.copies import Memo, PerChat, Shared, copy_attributes
from compat.agentchat.core import CancellationToken, Image, call
from compat.placeholders import UnsupportedError, unsupported

ArgsT = TypeVar("ArgsT", bound=BaseModel)
ReturnT = TypeVar("ReturnT")
ToolSchema: TypeAlias = dict[str, Any]
ParametersSchema: TypeAlias = dict[str, Any]


class BaseTool(ABC, Generic[ArgsT, ReturnT], ComponentBase[BaseModel]):
    component_type = "tool"

    def __init__(
        self, args_type: type[ArgsT], return_type: Any, name: str, description: str, strict: bool = False
    ) -> None:
        self._args_type = args_type
        self._return_type = return_type
        self._name = name
        self._description = description
        self._strict = strict

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._description

    @property
    def schema(self) -> ToolSchema:
        parameters = {"required": [], "additionalProperties": False, **_inline_refs(self._args_type)}
        parameters = {key: value for key, value in parameters.items() if key not in ("title", "description")}
        return {"name": self.name, "description": self.description, "parameters": parameters, "strict": self._strict}

    def args_type(self) -> type[ArgsT]:
        return self._args_type

    def return_type(self) -> Any:
        return self._return_type

    def return_value_as_string(self, value: Any) -> str:
        return json.dumps(value.model_dump(mode="json")) if isinstance(value, BaseModel) else str(value)

    @abstractmethod
    async def run(self, args: ArgsT, cancellation_token: CancellationToken) -> ReturnT: ...

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: CancellationToken, call_id: str | None = None
    ) -> Any:
        return await self.run(self._args_type.model_validate(args), cancellation_token)

    async def save_state_json(self) -> Mapping[str, Any]:
        return {}

    async def load_state_json(self, state: Mapping[str, Any]) -> None:
        """Do nothing, since a tool has no state unless its class adds one."""

    async def _leave_chat(self, as_built: Self) -> None:
        await self.load_state_json(await as_built.save_state_json())

    @property
    def _has_state(self) -> bool:
        return type(self).save_state_json is not BaseTool.save_state_json

    def __deepcopy__(self, memo: Memo) -> Self:
        """Give each chat of a served team its own copy of a tool that has a state. Any other tool is shared."""
        return copy_attributes(self, memo) if self._has_state else self


Tool = BaseTool


def _inline_refs(args_type: type[BaseModel]) -> dict[str, Any]:
    """Return a schema with each `$ref` written out, since some providers refuse one. A class in itself keeps it."""
    schema = args_type.model_json_schema()
    definitions = schema.pop("$defs", {})
    kept = {}

    def inline(value: Any, around: tuple[str, ...]) -> Any:
        if isinstance(value, list):
            return [inline(item, around) for item in value]
        if not isinstance(value, dict):
            return value
        name = str(value.get("$ref")).removeprefix("#/$defs/")
        if name in around:
            kept.update(definitions)
        elif name in definitions:
            beside = {key: item for key, item in value.items() if key != "$ref"}
            return inline({**definitions[name], **beside}, (*around, name))
        return {key: inline(item, around) for key, item in value.items()}

    inlined: dict[str, Any] = inline(schema, ())
    return {**inlined, "$defs": kept} if kept else inlined


class FunctionTool(BaseTool[BaseModel, Any]):
    _original_module = "autogen_core.tools"

    def __init__(
        self,
        func: Callable[..., Any],
        description: str,
        name: str | None = None,
        global_imports: Sequence[Any] = (),
        strict: bool = False,
    ) -> None:
        self._func = func
        self._global_imports = global_imports
        inner: Any = getattr(func, "func", func)  # a partial's
        name = name or inner.__name__
        hints = get_type_hints(inner if inspect.isroutine(inner) else inner.__call__, include_extras=True)
        parameters = dict(inspect.signature(func).parameters)
        self._takes_token = parameters.pop("cancellation_token", None) is not None
        named = [one for one in parameters.values() if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
        # By alias, since a parameter may be called "json" or "_id", and a field may not.
        fields: dict[str, Any] = {f"field_{at}": _field(one, hints.get(one.name, Any)) for at, one in enumerate(named)}
        super().__init__(create_model(f"{name}args", **fields), hints.get("return", Any), name, description, strict)

    async def run(self, args: BaseModel, cancellation_token: CancellationToken) -> Any:
        keywords = {field.alias or key: getattr(args, key) for key, field in type(args).model_fields.items()}
        if self._takes_token:
            keywords["cancellation_token"] = cancellation_token
        if inspect.iscoroutinefunction(self._func):
            return await self._func(**keywords)
        value = await asyncio.to_thread(self._func, **keywords)
        return await call(lambda: value)  # a plain wrapper may return an async function's coroutine

    def _config(self) -> dict[str, Any]:
        return {
            "source_code": textwrap.dedent(inspect.getsource(self._func)),
            "name": self.name,
            "description": self.description,
            "global_imports": list(self._global_imports),
            "has_cancellation_support": self._takes_token,
        }

    @classmethod
    def _build(cls, config: dict[str, Any]) -> Self:
        raise UnsupportedError(
            f"The config holds the source of the tool {config.get('name')!r}, and loading never runs code. "
            "Build the agent that has this tool in your program."
        )

    def __deepcopy__(self, memo: Memo) -> Self:
        """Bind an agent's own method to the copy of that agent."""
        is_agents = isinstance(getattr(self._func, "__self__", None), PerChat)
        return copy_attributes(self, memo, ["_func"]) if is_agents else super().__deepcopy__(memo)


def _field(parameter: inspect.Parameter, kind: Any) -> tuple[Any, Any]:
    default = ... if parameter.default is parameter.empty else parameter.default
    if isinstance(default, FieldInfo):
        kind, default = Annotated[kind, default], ...
    notes = get_args(kind)[1:] if get_origin(kind) is Annotated else ()
    described = (note if isinstance(note, str) else getattr(note, "description", None) for note in notes)
    description = next(filter(None, described), parameter.name)
    return Annotated[kind, Field(description=description, alias=parameter.name)], Field() if default is ... else default


class TextResultContent(BaseModel):
    type: Literal["TextResultContent"] = "TextResultContent"
    content: str


class ImageResultContent(BaseModel):
    type: Literal["ImageResultContent"] = "ImageResultContent"
    content: Image


class ToolResult(BaseModel):
    type: Literal["ToolResult"] = "ToolResult"
    name: str
    result: list[TextResultContent | ImageResultContent]
    is_error: bool = False

    def to_text(self, replace_image: str | None = None) -> str:
        contents = [part.content for part in self.result]
        return "\n".join(one if isinstance(one, str) else replace_image or "[Image]" for one in contents)


class Workbench(ABC, Shared, ComponentBase[BaseModel]):
    @abstractmethod
    async def list_tools(self) -> list[ToolSchema]: ...

    @abstractmethod
    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult: ...

    async def start(self) -> None:
        """Open what the tools need."""

    async def stop(self) -> None:
        """Close what `start` opened."""

    async def reset(self) -> None:
        """Forget what earlier calls have left."""

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.stop()


class StaticWorkbench(Workbench):
    component_type = "workbench"
    _original_module: ClassVar[str | None] = "autogen_core.tools"

    def __init__(self, tools: Sequence[BaseTool[Any, Any]]) -> None:
        self._tools = tools

    def __deepcopy__(self, memo: Memo) -> Self:
        return copy_attributes(self, memo, ["_tools"])

    @classmethod
    def _build(cls, config: dict[str, Any]) -> Self:
        if config.get("tool_overrides"):
            raise unsupported("tool_overrides= of a workbench")
        return cls(config["tools"])

    async def list_tools(self) -> list[ToolSchema]:
        return [tool.schema for tool in self._tools]

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        cancellation_token: CancellationToken | None = None,
        call_id: str | None = None,
    ) -> ToolResult:
        is_error = False
        try:
            tool = next((one for one in self._tools if one.name == name), None)
            if tool is None:
                raise LookupError(f"Tool {name} not found.")
            value = await tool.run_json(arguments or {}, cancellation_token or CancellationToken())
            text = tool.return_value_as_string(value)
        except Exception as error:
            text, is_error = str(error), True
        return ToolResult(name=name, result=[TextResultContent(content=text)], is_error=is_error)


class StaticStreamWorkbench(StaticWorkbench):
    pass
