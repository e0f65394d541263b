"""`AssistantAgent`. Each of its model calls is one step of a native chat, and the engine runs its tools."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, TypeAlias
from uuid import uuid4

from pydantic import BaseModel

import groupchat
from compat.agentchat.agents import StreamingAgent, state_of
from compat.agentchat.base_team import answer_alone
from compat.agentchat.chats import TeamChat, Turn
from compat.agentchat.clients import Call, ChatCompletionClient
from compat.agentchat.contexts import ChatCompletionContext, Memory, UnboundedChatCompletionContext
from compat.agentchat.copies import Shared, using_copies
from compat.agentchat.core import CancellationToken, last_of
from compat.agentchat.delegates import TaskRunnerTool
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    HandoffMessage,
    MemoryQueryEvent,
    Response,
    StructuredMessage,
    TaskResult,
    TextMessage,
    ThoughtEvent,
    ToolCallExecutionEvent,
    ToolCallRequestEvent,
    ToolCallSummaryMessage,
    add_to_context,
    is_kept,
)
from compat.agentchat.model_messages import (
    AssistantMessage,
    FunctionCall,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    result_of,
)
from compat.agentchat.teams import RoundRobinGroupChat
from compat.agentchat.tools import BaseTool, FunctionTool, StaticWorkbench, ToolSchema, Workbench
from compat.notices import warn_once
from compat.placeholders import unsupported
from groupchat.api.stepped import SteppedChat
from groupchat.messages.message import Message, ToolCall
from groupchat.types import ToolLike, ToolSource

_INSTRUCTIONS = "You are a helpful assistant. Use your tools, and say TERMINATE once the task is done."
_OPTIONS_OF_ORIGINAL = {"task", "cancellation_token", "output_task_messages"}
_FindChat: TypeAlias = Callable[[], Awaitable[TeamChat]]
_RunTool: TypeAlias = Callable[[str, dict[str, Any]], Awaitable[str]]
_Batch: TypeAlias = list[tuple[FunctionCall, FunctionExecutionResult]]


class Handoff(BaseModel):
    target: str
    description: str = ""
    name: str = ""
    message: str = ""

    def model_post_init(self, context: object) -> None:
        self.description = self.description or f"Handoff to {self.target}."
        self.name = self.name or f"transfer_to_{self.target}".lower()
        self.message = self.message or f"Transferred to {self.target}, adopting the role of {self.target} immediately."

    @property
    def handoff_tool(self) -> FunctionTool:
        async def hand_off() -> str:
            return self.message

        return FunctionTool(hand_off, self.description, self.name, strict=True)


class _SharedList(Shared, list[Any]):
    pass


class AssistantAgent(StreamingAgent):
    """An agent that a model drives. `tools` may hold native ones too, such as a tool that needs approval."""

    component_version = 2
    _config_types: ClassVar = {"handoffs": list[Handoff | str]}
    _own_team: RoundRobinGroupChat | None = None  # in which it takes a run that has a native chat's options
    last_result: groupchat.ChatResult | None = None  # of the latest such run

    def __init__(
        self,
        name: str,
        model_client: ChatCompletionClient,
        *,
        tools: Sequence[BaseTool[Any, Any] | ToolLike] | None = None,
        workbench: Workbench | Sequence[Workbench] | None = None,
        handoffs: Sequence[Handoff | str] | None = None,
        model_context: ChatCompletionContext | None = None,
        description: str = "An assistant that can use tools.",
        system_message: str | None = _INSTRUCTIONS,
        model_client_stream: bool = False,
        reflect_on_tool_use: bool | None = None,
        max_tool_iterations: int = 1,
        tool_call_summary_format: str = "{result}",
        tool_call_summary_formatter: Callable[[FunctionCall, FunctionExecutionResult], str] | None = None,
        output_content_type: type[BaseModel] | None = None,
        output_content_type_format: str | None = None,
        memory: Sequence[Memory] | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name, description)
        if max_tool_iterations < 1:
            raise ValueError(f"max_tool_iterations must be 1 or more, not {max_tool_iterations}.")
        self._model_client = model_client
        self._model_client_stream = model_client_stream
        self._model_context = model_context or UnboundedChatCompletionContext()
        self._system_messages = [] if system_message is None else [SystemMessage(content=system_message)]
        native = [one for one in tools or () if isinstance(one, groupchat.Tool | ToolSource)]
        self._native = _SharedList(native)
        self._tools = [_as_tool(one) for one in tools or () if not isinstance(one, groupchat.Tool | ToolSource)]
        self._workbench = list(workbench) if isinstance(workbench, Sequence) else [workbench] if workbench else []
        listed = [Handoff(target=one) if isinstance(one, str) else one for one in handoffs or ()]
        self._handoffs = {one.name: one for one in listed}
        self._handoff_tools = [one.handoff_tool for one in listed]
        names = [one.name for one in self._own_tools()]
        if len(set(names)) < len(names):
            raise ValueError(f"The names of tools and handoffs must be unique: {names}")
        self._reflect_on_tool_use = (
            output_content_type is not None if reflect_on_tool_use is None else reflect_on_tool_use
        )
        self._max_tool_iterations = max_tool_iterations
        self._tool_call_summary_format = tool_call_summary_format
        self._tool_call_summary_formatter = tool_call_summary_formatter
        self._output_content_type = output_content_type
        self._output_content_type_format = output_content_type_format
        self._memory = memory
        self._metadata = metadata or {}
        self._tools_as_built = _SharedList(deepcopy(self._tools_with_state()))

    @property
    def model_context(self) -> ChatCompletionContext:
        return self._for_this_chat()._model_context

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        wanted: Any = self._output_content_type
        structured = [StructuredMessage[wanted]] if wanted else []
        return [TextMessage, ToolCallSummaryMessage, HandoffMessage, *structured]

    async def run(self, **options: Any) -> TaskResult:
        """Answer a task. It takes the keywords of `run_stream`."""
        if options.keys() <= _OPTIONS_OF_ORIGINAL:
            return await super().run(**options)
        result: TaskResult = await last_of(self.run_stream(**options))
        return result

    async def run_stream(self, **options: Any) -> AsyncGenerator[AnyMessage | TaskResult]:
        """Yield the messages and events of one turn, and then its result. It takes the keywords of a team's run."""
        team = None
        if options.keys() <= _OPTIONS_OF_ORIGINAL:
            stream = super().run_stream(**options)
        elif options.get("store") is not None and not options.get("chat_id"):
            raise groupchat.DefinitionError("An agent's run with store= needs chat_id= too.")
        else:
            team = self._own_team = self._own_team or RoundRobinGroupChat([self], max_turns=1)
            stream = team.run_stream(**options)
        async with aclosing(stream):
            async for item in stream:
                if isinstance(item, TaskResult) and team and (native := team.last_result):
                    self.last_result = native
                    if native.stop_reason == "terminated":
                        item.stop_reason = None  # as for any lone agent that has answered
                yield item

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[AnyMessage | Response]:
        async with aclosing(answer_alone(self, messages, cancellation_token or CancellationToken())) as stream:
            async for item in stream:
                yield item

    async def on_reset(self, cancellation_token: CancellationToken | None = None) -> None:
        await self.model_context.clear()

    async def save_state(self) -> Mapping[str, Any]:
        return state_of("AssistantAgentState", llm_context=await self.model_context.save_state())

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self.model_context.load_state(state.get("llm_context", {"messages": state.get("llm_messages", [])}))

    def _config(self) -> dict[str, Any]:
        config = super()._config()
        if "tools" not in config:  # a subclass's own arguments
            return config
        if self._native or self._output_content_type:
            raise unsupported("dump_component of an agent with a native tool or an output_content_type")
        parts = {"tools": self._tools or None, "workbench": self._workbench or None}
        config["handoffs"] = list(self._handoffs.values()) or None
        return {**config, **parts, "reflect_on_tool_use": self._reflect_on_tool_use}

    async def _leave_chat(self) -> None:
        await super()._leave_chat()
        for tool, as_built in zip(self._tools_with_state(), self._tools_as_built, strict=False):
            await tool._leave_chat(as_built)

    # The steps of a turn

    def _is_stepped(self) -> bool:
        """Tell whether a team may take the agent's steps itself, which it may unless the program wraps the turn."""
        return getattr(self.on_messages_stream, "__func__", None) is _STANDARD_TURN

    async def _take_step(self, team_chat: TeamChat, chat: SteppedChat) -> Message | Response:
        """Return the next tool calls, or the response that ends the turn. It takes one model call at most."""
        turn = team_chat.turn
        assert turn
        calling: AssistantMessage | None = turn.calling
        if calling is None:
            await self._begin_turn(team_chat)
            return await self._ask_model(team_chat, chat, may_call=True)
        batch = await self._take_results(team_chat, chat)
        if handoff := self._handoff_in(batch, calling.thought):
            return Response(chat_message=handoff, inner_messages=turn.inner)
        may_call = turn.batches < self._max_tool_iterations
        if may_call or self._reflect_on_tool_use:
            return await self._ask_model(team_chat, chat, may_call)
        return Response(chat_message=self._summary_of(batch), inner_messages=turn.inner)

    async def _begin_turn(self, team_chat: TeamChat) -> None:
        unread = team_chat.team._buffers[self.name]
        await add_to_context(self._model_context, unread)
        unread.clear()
        for memory in self._memory or ():
            update = await memory.update_context(self._model_context)
            if update and update.memories.results:
                await team_chat.report(MemoryQueryEvent(content=update.memories.results, source=self.name))

    async def _ask_model(self, team_chat: TeamChat, chat: SteppedChat, may_call: bool) -> Message | Response:
        turn = team_chat.turn
        assert turn
        shown = [*self._system_messages, *await self._model_context.get_messages()]
        tools = self._offers(chat) if may_call else []
        options = {"json_output": self._output_content_type, "cancellation_token": team_chat.token}
        message_id = str(uuid4())
        asking = Call(self._model_client, shown, self.name, tools, self._model_client_stream, options=options)
        reply = await team_chat.call_model(chat, asking, message_id)
        result = result_of(reply)
        if result.thought:
            await team_chat.report(ThoughtEvent(content=result.thought, source=self.name))
        own = AssistantMessage(content=result.content, thought=result.thought, source=self.name)
        fields: dict[str, Any] = {"source": self.name, "models_usage": result.usage}
        if isinstance(result.content, str):
            await self._model_context.add_message(own)
            message = self._message_of(result.content, {**fields, "id": message_id})
            return Response(chat_message=message, inner_messages=turn.inner)
        if not may_call:
            raise RuntimeError(f"{self.name!r} was to reflect on its tools' results, and its model called a tool.")
        own._signatures = {"reply": reply.provider_fields, "calls": [one.provider_fields for one in reply.tool_calls]}
        turn.calling = own
        await team_chat.report(ToolCallRequestEvent(content=result.content, **fields))
        calls = [ToolCall(one.id, one.name, one.arguments) for one in result.content]
        return Message("assistant", reply.content, tool_calls=calls)

    def _message_of(self, text: str, fields: dict[str, Any]) -> BaseChatMessage:
        wanted: Any = self._output_content_type
        if wanted is None:
            return TextMessage(content=text, **fields)
        content = wanted.model_validate_json(text)
        return StructuredMessage[wanted](content=content, format_string=self._output_content_type_format, **fields)

    async def _take_results(self, team_chat: TeamChat, chat: SteppedChat) -> _Batch:
        """Add the calls to the history together with their results, so that a cancelled turn leaves none unanswered."""
        turn = team_chat.turn
        assert turn
        calling, turn.calling = turn.calling, None
        last = next(one for one in reversed(chat.messages) if one.results or one.tool_calls)
        if not last.results:
            return []
        results = [
            FunctionExecutionResult(
                content=result.content.removeprefix("Error: ") if result.failed else result.content,
                name=call.name,
                call_id=call.id,
                is_error=result.failed,
            )
            for call, result in zip(calling.content, last.results, strict=True)
        ]
        await self._model_context.add_message(calling)
        await self._model_context.add_message(FunctionExecutionResultMessage(content=results))
        turn.batches += 1
        await team_chat.report(ToolCallExecutionEvent(content=results, source=self.name))
        return list(zip(calling.content, results, strict=True))

    def _handoff_in(self, batch: _Batch, thought: str | None) -> HandoffMessage | None:
        handoffs = [(call, result) for call, result in batch if call.name in self._handoffs]
        if not handoffs:
            return None
        if len(handoffs) > 1:
            warn_once("Of several handoffs at once, the first is followed. Set parallel_tool_calls=False.")
        context: list[LLMMessage] = []
        if others := [pair for pair in batch if pair not in handoffs]:
            context.append(AssistantMessage(content=[call for call, _ in others], thought=thought, source=self.name))
            context.append(FunctionExecutionResultMessage(content=[result for _, result in others]))
        elif thought:
            context.append(AssistantMessage(content=thought, source=self.name))
        call, result = handoffs[0]
        target = self._handoffs[call.name].target
        return HandoffMessage(content=result.content, target=target, context=context, source=self.name)

    def _is_transit(self, message: BaseChatMessage) -> bool:
        """Tell whether a message is the stock sentence of a handoff, which is meant for models and not for a user."""
        return isinstance(message, HandoffMessage) and message.content == Handoff(target=message.target).message

    def _summary_of(self, batch: _Batch) -> ToolCallSummaryMessage:
        def fill(call: FunctionCall, result: FunctionExecutionResult) -> str:
            return self._tool_call_summary_format.format(
                tool_name=call.name, arguments=call.arguments, result=result.content, is_error=result.is_error
            )

        return ToolCallSummaryMessage(
            content="\n".join((self._tool_call_summary_formatter or fill)(*pair) for pair in batch),
            source=self.name,
            tool_calls=[call for call, _ in batch],
            results=[result for _, result in batch],
        )

    async def _save_progress(self, turn: Turn | None) -> dict[str, Any]:
        return {
            "tools": {one.name: await one.save_state_json() for one in self._tools_with_state()},
            "calling": turn.calling.model_dump() if turn else None,
            "signatures": [one._signatures for one in self._calls_made(turn)],
        }

    async def _load_progress(self, saved: Mapping[str, Any], turn: Turn | None) -> None:
        for tool in self._tools_with_state():
            if state := saved.get("tools", {}).get(tool.name):
                await tool.load_state_json(state)
        if turn:
            turn.calling = AssistantMessage.model_validate(saved["calling"])
        for message, signatures in zip(self._calls_made(turn), saved.get("signatures", ()), strict=False):
            message._signatures = signatures

    def _calls_made(self, turn: Turn | None) -> list[AssistantMessage]:
        messages = [*getattr(self._model_context, "_messages", ()), turn and turn.calling]
        return [one for one in messages if isinstance(one, AssistantMessage) and isinstance(one.content, list)]

    # Its tools, as the engine runs them

    def _own_tools(self) -> list[BaseTool[Any, Any]]:
        return [*self._tools, *self._handoff_tools]

    def _tools_with_state(self) -> list[BaseTool[Any, Any]]:
        benched = [tool for one in self._workbench if isinstance(one, StaticWorkbench) for tool in one._tools]
        return [one for one in (*self._tools, *benched) if one._has_state]

    def _offers(self, chat: SteppedChat) -> list[ToolSchema]:
        strict = {one.name for one in self._own_tools() if getattr(one, "_strict", False)}
        offers = [one["function"] for one in chat.tool_schemas]
        return [{**one, "strict": True} if one["name"] in strict else dict(one) for one in offers]

    def _native_tools(self, find_chat: _FindChat) -> list[ToolLike]:
        async def run(workbench: int | None, name: str, arguments: dict[str, Any]) -> str:
            team_chat = await find_chat()
            agent: AssistantAgent = team_chat.agent(self.name)  # that chat's own copy
            with using_copies(team_chat.copies):
                if workbench is None:
                    return await agent._run_tool(team_chat, name, arguments)
                result = await agent._workbench[workbench].call_tool(name, arguments, team_chat.token)
            if result.is_error:
                raise RuntimeError(result.to_text())
            return result.to_text()

        own = [_native_tool(tool.schema, partial(run, None)) for tool in self._own_tools()]
        benched = [_WorkbenchTools(one, partial(run, at)) for at, one in enumerate(self._workbench)]
        return [*own, *self._native, *benched]

    async def _run_tool(self, team_chat: TeamChat, name: str, arguments: dict[str, Any]) -> str:
        tool = next(one for one in self._own_tools() if one.name == name)
        if not isinstance(tool, TaskRunnerTool):
            return tool.return_value_as_string(await tool.run_json(arguments, team_chat.token))
        text = ""
        async for item in tool.run_json_stream(arguments, team_chat.token):
            if isinstance(item, TaskResult):
                text = tool.return_value_as_string(item)
            else:
                await (team_chat.report if is_kept(item) else team_chat.emit)(item)
        return text


_STANDARD_TURN = AssistantAgent.on_messages_stream


def _as_tool(given: Any) -> BaseTool[Any, Any]:
    if isinstance(given, BaseTool):
        return given
    if not callable(given):
        raise ValueError(f"A tool is a function or a BaseTool, not {type(given).__name__}.")
    return FunctionTool(given, given.__doc__ or "")


def _native_tool(schema: ToolSchema, run: _RunTool) -> groupchat.Tool:
    async def call(**arguments: Any) -> str:
        return await run(schema["name"], arguments)

    return groupchat.Tool(
        func_or_tool=call,
        name=schema["name"],
        description=schema.get("description"),
        parameters_json_schema=schema.get("parameters") or {"type": "object"},
        targets=[],
        writes=[],
    )


class _WorkbenchTools(ToolSource):
    def __init__(self, workbench: Workbench, run: _RunTool) -> None:
        self._workbench = workbench
        self._run = run

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Sequence[groupchat.Tool]]:
        yield [_native_tool(schema, self._run) for schema in await self._workbench.list_tools()]
