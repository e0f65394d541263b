"""Tools, and workbenches, which are sets of tools that are listed when a run starts."""

from __future__ import annotations

import asyncio
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Generic, Literal, Self, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Field, create_model
from pydantic.fields import FieldInfo

from compat.agentchat.core import CancellationToken, ComponentBase, Image, Shared, call

ArgsT = TypeVar("ArgsT", bound=BaseModel)
ReturnT = TypeVar("ReturnT")
ToolSchema: TypeAlias = dict[str, Any]
ParametersSchema: TypeAlias = dict[str, Any]


class BaseTool(ABC, Shared, Generic[ArgsT, ReturnT], ComponentBase[BaseModel]):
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
        parameters = {"required": [], "additionalProperties": False, **self._args_type.model_json_schema()}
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


Tool = BaseTool


class FunctionTool(BaseTool[BaseModel, Any]):
    def __init__(
        self,
        func: Callable[..., Any],
        description: str,
        name: str | None = None,
        global_imports: Sequence[Any] = (),
        strict: bool = False,
    ) -> None:
        self._func = func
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
    def __init__(self, tools: Sequence[BaseTool[Any, Any]]) -> None:
        self._tools = tools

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


StaticStreamWorkbench = StaticWorkbench
