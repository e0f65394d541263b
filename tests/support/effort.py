"""The costly property tests try a third of their examples, unless GROUPCHAT_TEST_THOROUGH is set, as it is in CI."""

import os

from hypothesis import settings

IS_THOROUGH = bool(os.environ.get("GROUPCHAT_TEST_THOROUGH"))


def examples(count):
    return settings(max_examples=count if IS_THOROUGH else count // 3)
