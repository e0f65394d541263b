from contextlib import ExitStack

import pytest

from groupchat import ChatServer
from tests.server.shop import by_token, signed_in
from tests.support.agui import Person, serving

pytest.importorskip("ag_ui", reason="the server extra is not installed")


@pytest.fixture
def store(tmp_path):
    return tmp_path / "chats.db"


@pytest.fixture
def serve(store):
    """Gives a function from a caller's name to that person."""
    with ExitStack() as stack:

        def start(pattern, store=store, authenticate=by_token, **options):
            client = stack.enter_context(
                serving(ChatServer(pattern, store=store, authenticate=authenticate, **options))
            )
            return lambda name: Person(client, signed_in(name))

        yield start
