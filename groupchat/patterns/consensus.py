"""Panels: agents that answer in parallel, and revise in the light of their neighbours' answers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from random import Random
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from groupchat._util.generics import NeededDeps
from groupchat._util.text import listing, refuse_unknown, require_count
from groupchat.agents.agent import AgentBase
from groupchat.context.typed import ContextLike
from groupchat.errors import DefinitionError
from groupchat.patterns.pattern import Pattern, WholeChatOptions

if TYPE_CHECKING:
    import networkx as nx

    from groupchat.models.config import LLMConfigLike

Aggregation: TypeAlias = Literal["last", "vote", "consensus"] | Callable[[dict[str, str]], Any]
"""How a panel's final views become its summary. `ConsensusPattern` explains each way."""
Topology: TypeAlias = Literal["ring", "complete", "small_world"]
"""Which members of a panel hear each other."""
_AGGREGATIONS = ("last", "vote", "consensus")
_TOPOLOGIES = ("ring", "complete", "small_world")
_REWIRING = 0.2


class ConsensusPattern(Pattern[NeededDeps]):
    """A panel. Each agent answers alone, and then all revise in parallel, in the light of their neighbours' answers.

    Args:
        agents: The members: two or more.
        rounds: How often they revise.
        neighbor_count: How many others' answers each is shown.
        aggregation: How the summary is made: "last" joins the final views, "vote" takes the commonest first line,
            "consensus" has a model write the shared position, and a function gets the views by name.
        topology: Who those are: "ring", "complete", "small_world", or a networkx graph over the names. With None, they
            are drawn anew in each round.
        seed: Makes that draw the same in every chat.
        stop_at_agreement: Stop once this share of the members has the same first line.
        max_concurrency: The most calls at a time.
        quorum: The fewest answers in a round, by default half of the members. With fewer, the chat raises.
        llm_config: The model that writes a "consensus". By default a member's.
        context_variables: The context of each chat that is not given its own. A mapping is changed in place.
        **options: `guardrails`, `upgrade_context` and `stop_when`, as for `DefaultPattern`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    _fewest_members = 2

    def __init__(
        self,
        agents: Iterable[AgentBase[NeededDeps]],
        rounds: int = 3,
        neighbor_count: int = 2,
        aggregation: Aggregation = "last",
        topology: Topology | nx.Graph[str] | None = None,
        seed: int | None = None,
        *,
        stop_at_agreement: float | None = None,
        max_concurrency: int | None = None,
        quorum: int | None = None,
        llm_config: LLMConfigLike | None = None,
        context_variables: ContextLike | None = None,
        **options: Unpack[WholeChatOptions],
    ) -> None:
        refuse_unknown(options, WholeChatOptions.__annotations__, type(self).__name__)
        members = list(agents) if isinstance(agents, Iterable) else [agents]
        if len(set(map(id, members))) < max(len(members), self._fewest_members):
            raise DefinitionError(f"A panel needs {self._fewest_members} or more agents, each of them once.")
        super().__init__(members[0], members, None, {"llm_config": llm_config or False}, context_variables, **options)
        self.rounds = rounds
        self.neighbor_count = neighbor_count
        self.aggregation = aggregation
        self.seed = seed
        self.topology = topology.lower().replace(" ", "_").replace("-", "_") if isinstance(topology, str) else topology
        self.stop_at_agreement = stop_at_agreement
        self.max_concurrency = max_concurrency
        self.quorum = (len(members) + 1) // 2 if quorum is None else quorum
        self._check()

    def _neighbours(self, chat_seed: int, round_number: int) -> list[list[str]]:
        """Return, for each member, the members whose answers it is shown."""
        names = [agent.name for agent in self.agents]
        seed = chat_seed if self.seed is None else self.seed
        size = len(names)
        graph = self.topology
        count = size - 1 if graph == "complete" else min(self.neighbor_count, size - 1)
        if graph == "small_world" and 2 <= count < size - 1:
            import networkx as nx

            world = nx.connected_watts_strogatz_graph(size, count + count % 2, _REWIRING, tries=1000, seed=seed)
            return [[names[other] for other in sorted(world[at])] for at in range(size)]
        if graph is None:
            dice = Random(f"{seed}/{round_number}")
            return [[names[(at + step) % size] for step in dice.sample(range(1, size), count)] for at in range(size)]
        if isinstance(graph, str):
            steps = [(n // 2 + 1) * (1 if n % 2 else -1) for n in range(count)]
            return [[names[(at + step) % size] for step in steps] for at in range(size)]
        heard = getattr(graph, "pred", graph.adj)
        return [[other for other in heard[name] if other != name] for name in names]

    def _check(self) -> None:
        require_count(self.rounds, "rounds", least=0)
        require_count(self.neighbor_count, "neighbor_count", least=0)
        require_count(self.quorum, "quorum")
        require_count(1 if self.max_concurrency is None else self.max_concurrency, "max_concurrency")
        share = self.stop_at_agreement
        graph = self.topology
        if self.quorum > len(self.agents):
            raise DefinitionError(f"A quorum of {self.quorum} is more than the panel's {len(self.agents)} members.")
        if share is not None and not (isinstance(share, int | float) and 0 < share <= 1):
            raise DefinitionError(f"stop_at_agreement is a share of the members, such as 0.8 or 1, not {share!r}.")
        if not callable(self.aggregation) and self.aggregation not in _AGGREGATIONS:
            raise DefinitionError(f"aggregation is {listing(_AGGREGATIONS)} or a function, not {self.aggregation!r}.")
        if graph is None or (isinstance(graph, str) and graph in _TOPOLOGIES):
            return
        if isinstance(graph, str) or not hasattr(graph, "adj"):
            raise DefinitionError(f"topology is {listing(_TOPOLOGIES)} or a networkx graph, not {graph!r:.80}.")
        names = {getattr(agent, "name", "") for agent in self.agents}
        nodes = set(graph)
        if names != nodes:
            raise DefinitionError(
                f"The topology's nodes must be the agents' names. Missing: {listing(sorted(names - nodes))}. "
                f"Not agents: {listing(sorted(nodes - names, key=str))}."
            )


class SamplingOptions(WholeChatOptions, total=False):
    """The keywords of `ConsensusPattern` that `SamplingPattern` passes on."""

    seed: int | None
    stop_at_agreement: float | None
    max_concurrency: int | None
    quorum: int | None
    llm_config: LLMConfigLike | None
    context_variables: ContextLike | None


class SamplingPattern(ConsensusPattern[NeededDeps]):
    """Independent answers of one agent, in parallel. They are `result.rounds[-1].views`.

    Args:
        agent: Who answers.
        n: How many answers.
        aggregation: How the summary is made: "last" joins the final views, "vote" takes the commonest first line,
            "consensus" has a model write the shared position, and a function gets the views by name.
        **options: The keywords of `ConsensusPattern`, such as `max_concurrency=` and `quorum=`.

    Raises:
        DefinitionError: An option is unknown or not valid.
    """

    _fewest_members = 1

    def __init__(
        self,
        agent: AgentBase[NeededDeps],
        n: int,
        aggregation: Aggregation = "last",
        **options: Unpack[SamplingOptions],
    ) -> None:
        require_count(n, "n")
        if not isinstance(agent, AgentBase):
            raise DefinitionError(f"SamplingPattern takes one agent, not {type(agent).__name__}.")
        twins = [agent._twin(f"{agent.name} #{number}") for number in range(1, n + 1)]
        for twin in twins:
            twin._native_memory = agent._native_memory and agent._native_memory._read_only(agent.name)
        super().__init__(twins, 0, 0, aggregation, **options)
