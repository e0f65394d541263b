"""PyAgent's `Swarm`, as a `ConsensusPattern`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, Literal

from compat.notices import warn_ignored, warn_once
from compat.pyagent_patterns.base import Agent, Message, Result
from groupchat import ConsensusPattern, a_initiate_group_chat


class Swarm:
    """Agents that answer in rounds until they agree. `options` are those of `ConsensusPattern`."""

    pattern_type = "swarm"

    def __init__(
        self,
        agents: Sequence[Agent],
        rounds: int = 3,
        neighbor_count: int = 2,
        aggregation: Literal["last", "vote", "consensus"] = "last",
        **options: Any,
    ) -> None:
        members = [agent._native() for agent in agents]
        self._pattern = ConsensusPattern(members, rounds, neighbor_count, aggregation, **options)

    async def run(self, task: str, context: Any = None) -> Result:
        if context is not None:
            warn_ignored("The context= of Swarm.run")
        pattern = self._pattern
        result, _, _ = await a_initiate_group_chat(pattern, task, sys.maxsize, silent=True)
        messages = [Message.assistant(one["content"], one["name"]) for one in result.chat_history[1:]]
        costs = {model: usage.cost for model, usage in result.usage.by_model.items()}
        for model in (model for model, cost in costs.items() if cost is None):
            warn_once(f"The price of {model!r} is unknown, so cost_estimate leaves it out. Give it price=[in, out].")
        metadata = {
            "agents": len(pattern.agents),
            "rounds": pattern.rounds,
            "aggregation": pattern.aggregation,
            "final_states": dict(result.rounds[-1].views),
            "pattern_type": self.pattern_type,
            "failed": {name: reason for one in result.rounds for name, reason in one.failed.items()},
        }
        tokens = result.usage.total_tokens or sum(len(message.content) for message in messages) // 4
        return Result(
            result.summary, messages, metadata, result.state.seconds, tokens, sum(filter(None, costs.values()), 0.0)
        )
