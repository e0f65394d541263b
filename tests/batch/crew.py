"""A crew for `groupchat run`. It logs each model call in calls.log, and waits where a message asks it to."""

import asyncio
import json
from pathlib import Path

from pydantic import BaseModel

from groupchat import ConversableAgent, DefaultPattern, LLMConfig, Model, ModelError, ModelReply, TokenUse


class Verdict(BaseModel):
    heard: str


class Judge(Model):
    async def complete(self, request, on_text=None):
        text = str(request.messages[-1]["content"])
        while text == "wait" and not Path("go").exists():  # noqa: ASYNC240
            Path("waiting").touch()  # noqa: ASYNC240
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.05 * (text == "slow"))
        if text == "fail":
            raise ModelError("The model is down.")
        with open("calls.log", "a", encoding="utf-8") as log:  # noqa: ASYNC230
            log.write(json.dumps(text) + "\n")
        return ModelReply(Verdict(heard=text).model_dump_json(), use=TokenUse("judge", 10, 5, cost=0.01))


judge = ConversableAgent("judge", llm_config=LLMConfig(Judge(), response_format=Verdict))
pattern = DefaultPattern(judge, [judge], context_variables={"urgent": True, "pages": 0})
