"""A program loads only the modules that it uses."""

import pytest

import groupchat
from tests.support.chats import python
from tests.support.model_server import calls

MOST_MODULES = 166  # raise it only for a module that every chat needs
UNUSED_FEATURES = (
    *("anthropic", "responses", "panel", "consensus", "guided", "evaluator", "stores", "ag2", "analysis", "memory"),
    *("redact", "grounding", "summaries", "budget", "config_files", "children", "targets.nested", "handoffs.functions"),
)
PRINT_MODULES = "import sys; print(*[name for name in sys.modules if name.partition('.')[0] == 'groupchat'])"
PLAIN_CHAT = """
from groupchat import ConversableAgent, DefaultPattern, OnCondition, initiate_group_chat

triage, billing = (ConversableAgent(name, llm_config="gpt-4o-mini") for name in ("triage", "billing"))
triage.handoffs.add_llm_condition(OnCondition(billing, "It is about a bill."))
result, _, last = initiate_group_chat(DefaultPattern(triage, [triage, billing]), "My bill is wrong.", silent=True)
assert last is billing
"""


def test_importing_the_package_loads_nothing_else():
    assert python("-c", f"import groupchat; {PRINT_MODULES}").stdout.split() == ["groupchat"]


def test_a_plain_chat_loads_no_feature_that_it_does_not_use(server):
    server.script(calls("transfer_to_billing_1"), "It is mended.")
    modules = python("-c", PLAIN_CHAT + PRINT_MODULES, env=server.environment()).stdout.split()
    assert [name for name in modules if any(feature in name for feature in UNUSED_FEATURES)] == []
    assert 100 < len(modules) <= MOST_MODULES


def test_the_names_show_before_they_are_loaded():
    assert {"ConversableAgent", "ChatServer", "events"} <= set(dir(groupchat))
    with pytest.raises(AttributeError, match="Nonesuch"):
        groupchat.Nonesuch  # noqa: B018


@pytest.mark.slow
def test_each_public_name_can_be_the_first_that_a_program_imports():
    program = """
import sys, groupchat
for name in groupchat.__all__:
    for loaded in [one for one in sys.modules if one.partition(".")[0] == "groupchat"]:
        del sys.modules[loaded]
    getattr(__import__("groupchat"), name)
print("ok")
"""
    assert python("-c", program).stdout == "ok\n"
