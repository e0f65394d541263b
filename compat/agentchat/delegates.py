"""An agent or a team as a tool, and a team as an agent."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field

from compat.agentchat.agents import BaseChatAgent, StreamingAgent, state_of
from compat.agentchat.base_team import BaseGroupChat
from compat.agentchat.clients import ChatCompletionClient
from compat.agentchat.contexts import ChatCompletionContext, UnboundedChatCompletionContext
from compat.agentchat.core import CancellationToken
from compat.agentchat.messages import (
    AnyMessage,
    BaseChatMessage,
    HandoffMessage,
    Response,
    TaskResult,
    TextMessage,
    add_to_context,
)
from compat.agentchat.model_messages import SystemMessage, UserMessage
from compat.agentchat.tools import BaseTool


class TaskRunnerToolArgs(BaseModel):
    task: str = Field(description="What is to be done.")


class TaskRunnerTool(BaseTool[TaskRunnerToolArgs, TaskResult]):
    """A tool whose agent or team remembers its earlier tasks."""

    _original_module = "autogen_agentchat.tools"

    def __init__(
        self,
        task_runner: BaseChatAgent | BaseGroupChat,
        name: str,
        description: str,
        return_value_as_last_message: bool,
    ) -> None:
        super().__init__(TaskRunnerToolArgs, TaskResult, name, description, strict=True)
        self._task_runner = task_runner
        self._return_value_as_last_message = return_value_as_last_message

    async def run(self, args: TaskRunnerToolArgs, cancellation_token: CancellationToken) -> TaskResult:
        return await self._task_runner.run(task=args.task, cancellation_token=cancellation_token)

    def run_json_stream(self, args: Mapping[str, Any], cancellation_token: CancellationToken) -> AsyncGenerator[Any]:
        task = TaskRunnerToolArgs.model_validate(args).task
        return self._task_runner.run_stream(task=task, cancellation_token=cancellation_token)

    def return_value_as_string(self, value: TaskResult) -> str:
        said = [one for one in value.messages if isinstance(one, BaseChatMessage)]
        if self._return_value_as_last_message:
            return said[-1].to_model_text()
        return "\n\n".join(f"{one.source}: {one.to_model_text()}" for one in said if one.source != "user")

    async def save_state_json(self) -> Mapping[str, Any]:
        return await self._task_runner.save_state()

    async def load_state_json(self, state: Mapping[str, Any]) -> None:
        await self._task_runner.load_state(state)

    async def _leave_chat(self, as_built: Self) -> None:
        await self._task_runner._leave_chat()


class AgentTool(TaskRunnerTool):
    def __init__(self, agent: BaseChatAgent, return_value_as_last_message: bool = False) -> None:
        super().__init__(agent, agent.name, agent.description, return_value_as_last_message)


class TeamTool(TaskRunnerTool):
    def __init__(
        self, team: BaseGroupChat, name: str, description: str, return_value_as_last_message: bool = False
    ) -> None:
        super().__init__(team, name, description, return_value_as_last_message)


class SocietyOfMindAgent(StreamingAgent):
    """An agent that has a team discuss each request, and answers with a model's summary of the discussion."""

    DEFAULT_DESCRIPTION = "An agent that answers with the help of a team of its own."
    DEFAULT_INSTRUCTION = "Your team has worked on a request. Their conversation follows."
    DEFAULT_RESPONSE_PROMPT = "Now answer the request, in full. Do not refer to the team's conversation."

    def __init__(
        self,
        name: str,
        team: BaseGroupChat,
        model_client: ChatCompletionClient,
        *,
        description: str = DEFAULT_DESCRIPTION,
        instruction: str = DEFAULT_INSTRUCTION,
        response_prompt: str = DEFAULT_RESPONSE_PROMPT,
        model_context: ChatCompletionContext | None = None,
    ) -> None:
        super().__init__(name, description)
        self._team = team
        self._model_client = model_client
        self._instruction = instruction
        self._response_prompt = response_prompt
        self.model_context = model_context or UnboundedChatCompletionContext()

    async def on_messages_stream(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> AsyncGenerator[AnyMessage | Response]:
        task = list(messages)
        if earlier := await self.model_context.get_messages():
            task.insert(0, HandoffMessage(content="That came earlier.", source=self.name, target="", context=earlier))
        said = []
        async for item in self._team.run_stream(
            task=task or None, cancellation_token=cancellation_token, output_task_messages=False
        ):
            if isinstance(item, BaseChatMessage):
                said.append(item.to_model_message())
            if not isinstance(item, TaskResult):
                yield item
        answer = TextMessage(content="No response.", source=self.name)
        if said:
            asked = [self._note(self._instruction), *said, self._note(self._response_prompt)]
            result = await self._model_client.create(asked, cancellation_token=cancellation_token)
            answer = TextMessage(content=str(result.content), source=self.name, models_usage=result.usage)
        await add_to_context(self.model_context, messages)
        await self._team.reset()
        yield Response(chat_message=answer, inner_messages=[])

    def _note(self, text: str) -> SystemMessage | UserMessage:
        if self._model_client.model_info.get("multiple_system_messages"):
            return SystemMessage(content=text)
        return UserMessage(content=text, source="user")

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        await self._team.reset()
        await self.model_context.clear()

    async def _leave_chat(self) -> None:
        await self._team._leave_chat()
        await super()._leave_chat()

    async def save_state(self) -> Mapping[str, Any]:
        team, own = await self._team.save_state(), await self.model_context.save_state()
        return state_of("SocietyOfMindAgentState", inner_team_state=team, llm_context=own)

    async def load_state(self, state: Mapping[str, Any]) -> None:
        await self._team.load_state(state["inner_team_state"])
        await self.model_context.load_state(state.get("llm_context", {}))
