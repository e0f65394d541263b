"""Random histories of one served chat, checked against the promises. GROUPCHAT_TEST_SEED picks other histories.

A failure prints its history, which is a list of `World`'s steps. Add it to `KNOWN` to keep it as a test.
"""

import asyncio
import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, note, seed, settings
from hypothesis import strategies as st

from tests.simulation.doors import CUSTOMER, DECISION_DOORS, MESSAGE_DOORS, STAFF, Doors
from tests.simulation.promises import Promises
from tests.simulation.shop import JOBS, PLACES, Shop
from tests.simulation.world import World
from tests.support.effort import IS_THOROUGH
from tests.support.postgres import database

SEED = int(os.environ.get("GROUPCHAT_TEST_SEED", "1"))
pytestmark = pytest.mark.timeout(900)  # shrinking a failure takes minutes


def step(name, **choices):
    """A list stands for a choice among its items."""
    drawn = {key: st.sampled_from(one) if isinstance(one, list) else one for key, one in choices.items()}
    return st.tuples(st.just(name), st.fixed_dictionaries(drawn))


def say(jobs):
    return step("say", door=MESSAGE_DOORS, server=SERVERS, job=jobs, place=PLACES)


def episode(*parts):
    return st.tuples(*parts).map(list)


SERVERS = [0, 1]
REPEAT = step("repeat", server=SERVERS, back=[0, 0, 1, 2, 5])
GO_ON = step("go_on", server=SERVERS)
DEPLOY = step("deploy", default_euros=[500, 10], approver=["staff", "customer"])
CRASH = step("crash", commits=st.integers(0, 12), is_written=[False, True])
DIES_IN_THE_CALL = {"commits": 0, "is_written": False, "after_a_call": True}
DIES_NEAR_THE_CALL = st.fixed_dictionaries({"commits": st.integers(0, 3), "is_written": st.booleans()})
DECIDE = step(
    "decide",
    door=DECISION_DOORS,
    server=SERVERS,
    who=[CUSTOMER, STAFF],
    approved=[True, True, True, False],
    crash=st.one_of(st.none(), st.just(DIES_IN_THE_CALL), DIES_NEAR_THE_CALL),
    meanwhile=st.one_of(st.just([]), st.just([]), episode(DEPLOY), episode(DEPLOY, GO_ON)),
)
STOP = step("stop_and_say", door=MESSAGE_DOORS, server=SERVERS)
TAKE_OVER = step("take_over", server=SERVERS)
GIVE_BACK = step("give_back", server=SERVERS)
FINISH = step("finish_slow_tool")
DELIVER = step("deliver", back=[0, 0, 1])
TIMER = step("set_timer", after=[0, 0, 86400], unless_reply=[False, True])
WAKE = step("wake", server=SERVERS)
ANY = (
    DELIVER
    | TIMER
    | WAKE
    | st.one_of(say([*JOBS]), DECIDE, REPEAT, DEPLOY, GO_ON, STOP, TAKE_OVER, GIVE_BACK, FINISH, step("fork"), CRASH)
)
# Steps that are drawn one by one seldom meet a waiting call or a busy chat, so most come in episodes that lead there.
GATED = [job for job in JOBS if job not in ("talk", "failing tool", "quote") and "slow" not in job]
SLOW = [job for job in JOBS if "slow" in job]
EPISODES = st.one_of(
    episode(say(GATED), DECIDE, REPEAT, GO_ON, DECIDE, GO_ON, DECIDE),
    episode(say(GATED), ANY, DECIDE, ANY, DECIDE, ANY),
    episode(say(SLOW), DECIDE, STOP | TAKE_OVER | say([*JOBS]), ANY, FINISH, GIVE_BACK),
    episode(CRASH, say([*JOBS]), ANY, REPEAT),
    episode(say(["quote", "slow quote"]), ANY, DELIVER, TIMER, CRASH | ANY, WAKE, DELIVER, FINISH, WAKE),
)
HISTORIES = st.lists(EPISODES, min_size=1, max_size=4).map(lambda episodes: [one for each in episodes for one in each])


@pytest.fixture(scope="module")
def thread(tmp_path_factory):
    """The id that a server gives to the customer's A2A context, so that the other doors can reach the same chat."""

    async def find():
        promises = Promises()
        pattern = Shop(promises).build_pattern(10, "staff")
        doors = Doors(pattern, str(tmp_path_factory.mktemp("probe") / "chats.db"), None, promises)
        await doors.send_a2a("first", "Hello")
        return (await doors.request(CUSTOMER, "GET", "/threads")).json()[0]["id"]

    return asyncio.run(find())


def play(place, thread, history):
    async def run():
        world = World(place, thread)
        await world.play(history)
        return world.reached

    return asyncio.run(run())


def simulate(place, thread, histories):
    print(f"GROUPCHAT_TEST_SEED={SEED}")
    reached = Counter()

    @seed(SEED)
    @settings(max_examples=histories, derandomize=False, suppress_health_check=list(HealthCheck))
    @given(HISTORIES)
    def check(history):
        note(f"GROUPCHAT_TEST_SEED={SEED}")
        reached.update(play(place, thread, history))

    check()
    print(dict(reached))


def asks(job, place="desk", door="page"):
    return "say", {"door": door, "server": 0, "job": job, "place": place}


def approves(door="page", who=STAFF, **more):
    return "decide", {"door": door, "server": 1, "who": who, "approved": True, **more}


GOES_ON = "go_on", {"server": 0}
DELIVERS = "deliver", {"back": 0}
WAKES = "wake", {"server": 1}
MOVES_TO_STAFF = "deploy", {"default_euros": 10, "approver": "staff"}
RAISES_THE_DEFAULT = "deploy", {"default_euros": 500, "approver": "customer"}
# Each of these has broken a promise, or easily could.
# Beside it is what it must get to, or its checks would have nothing to check.
KNOWN = {
    "a crash in an approved call": (
        [asks("refund"), approves(crash=DIES_IN_THE_CALL), GOES_ON, approves()],
        "in_doubt",
    ),
    "a yes that is sent again": (
        [asks("two refunds in turn", door="a2a"), approves("a2a"), ("repeat", {"server": 1, "back": 0})],
        "repeats",
    ),
    "an answer from before a deploy": (
        [asks("refund"), approves(meanwhile=[RAISES_THE_DEFAULT, GOES_ON])],
        "approved_runs",
    ),
    "a tool that becomes staff's": (
        [asks("refund"), MOVES_TO_STAFF, approves(who=CUSTOMER), approves()],
        "approved_runs",
    ),
    "a stop in a delegate": (
        [asks("slow cancellation", "delegate"), ("stop_and_say", {"door": "agui", "server": 1})],
        "stops",
    ),
    "a takeover in a branch": (
        [asks("slow cancellation", "branches"), ("take_over", {"server": 1}), ("finish_slow_tool", {})],
        "takeovers",
    ),
    "a result before its call": (
        [asks("slow quote", "branches"), DELIVERS, DELIVERS, ("finish_slow_tool", {})],
        "early_results",
    ),
    "a crash while a result is taken": (
        [asks("quote"), DELIVERS, ("crash", {"commits": 0, "is_written": True}), WAKES, DELIVERS, GOES_ON, WAKES],
        "wakes",
    ),
    "a reply before an overdue follow-up": (
        [asks("talk"), ("set_timer", {"after": 0, "unless_reply": True}), asks("talk"), WAKES],
        "cancelled_follow_ups",
    ),
    "a tool that fails": ([asks("failing tool")], "accepted"),
    "a fork of an approved call": ([asks("refund"), approves("cli"), ("fork", {})], "forks"),
    "a message during an approval": ([MOVES_TO_STAFF, asks("refund"), asks("talk", door="a2a")], "accepted"),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_history_keeps_the_promises(tmp_path, thread, name):
    history, goal = KNOWN[name]
    assert play(str(tmp_path / "chats.db"), thread, history)[goal]


@pytest.mark.hypothesis  # by which CI finds the tests to run at length
def test_random_histories_keep_the_promises_on_sqlite(tmp_path, thread):
    simulate(str(tmp_path / "chats.db"), thread, 150 if IS_THOROUGH else 15)


@pytest.mark.slow
def test_random_histories_keep_the_promises_on_postgres(thread):
    with database() as url:
        simulate(url, thread, 40)
