"""The doctor's checks on models of your choice. They cost money, and so run only when asked for:

    GROUPCHAT_TEST_MODELS=models.json pytest tests/providers/test_live.py

The file is a config list. Each entry holds its own `api_key`, since tests see no key in the environment. An entry's
`tags` may name further checks that it must pass: "images", "caching" and "steering".
"""

import os

import pytest

from groupchat import LLMConfig
from groupchat.cli.model_checks import CHECKS, examine

FILE = os.environ.get("GROUPCHAT_TEST_MODELS")
ENTRIES = LLMConfig.from_json(path=FILE).resolved() if FILE else []
OPTIONAL = ("images", "caching", "steering")
CASES = [
    pytest.param(LLMConfig(entry), check, id=f"{entry['model']}-{check}")
    for entry in ENTRIES
    for check in CHECKS
    if check not in OPTIONAL or check in entry.get("tags", ())
]


@pytest.mark.skipif(not FILE, reason="GROUPCHAT_TEST_MODELS names no config list")
@pytest.mark.parametrize(("config", "check"), CASES or [(None, None)])
def test_it_works(config, check):
    (finding,) = examine(config, [check])
    assert finding.works, finding.detail
