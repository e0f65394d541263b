import pytest

from groupchat.stores.locations import find_store, open_store
from tests.support.postgres import database


@pytest.fixture(scope="session")
def postgres():
    with database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """The path or URL of an empty store."""
    if request.param == "sqlite":
        yield str(tmp_path / "chats.db")
        return
    url = request.getfixturevalue("postgres")
    yield url
    import psycopg

    find_store(url).close()  # a connection that a test has left would not see that the tables are gone

    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "DROP TABLE IF EXISTS groupchat_journal, groupchat_chats, groupchat_format, groupchat_memory"
            ", groupchat_inbox"
        )


@pytest.fixture
def store(place):
    with open_store(place) as store:
        yield store
