from groupchat import ConversableAgent, DefaultPattern, OnCondition, a_initiate_group_chat
from tests.benchmarks.ring.workload import HANDOFF, KEY, MAX_STEPS, MODEL, NAMES, NEXT, instructions, read_page


def make_pattern(url):
    config = {"model": MODEL, "base_url": url, "api_key": KEY}
    team = {name: ConversableAgent(name, instructions(name), llm_config=config, functions=read_page) for name in NAMES}
    for name, agent in team.items():
        agent.handoffs.add(OnCondition(team[NEXT[name]], HANDOFF))
    return DefaultPattern(team[NAMES[0]], list(team.values()))


def make_chat(url):
    pattern = make_pattern(url)

    async def chat(task):
        result, _, _ = await a_initiate_group_chat(pattern, task, MAX_STEPS, silent=True)
        return result.summary

    return chat
