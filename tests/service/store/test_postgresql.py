"""One side of a connection freezing in the middle of a transaction."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from lossforge.errors import Unavailable
from lossforge.settings import Settings
from lossforge.store import Store
from lossforge.store.engines import postgresql
from tests.support.servers import Postgres


@pytest.fixture(scope="module")
def server():
    with Postgres() as running:
        yield running


@pytest.fixture
def database(server, tmp_path, monkeypatch):
    monkeypatch.setattr(postgresql, "_STATEMENT_SECONDS", 2)
    with closing(Store(Settings(data_dir=tmp_path, database_url=server.new_database(), lease_seconds=1))) as store:
        yield store.database


def test_a_statement_that_a_frozen_server_holds_is_given_up(server, database):
    with pytest.raises(Unavailable), database.write() as connection, server.frozen():
        connection.execute(sa.select(1))
    database.check()
    assert database.seconds_away() == 0


def test_a_frozen_client_loses_its_locks_after_a_lease(database):
    with pytest.raises(Unavailable), database.write(lock="held"), database.write(lock="held") as second:
        answer = second.scalar(sa.select(1))
    assert answer == 1


def test_a_migration_may_take_longer_than_any_other_statement(database):
    with database.migrating(first=False) as connection:
        assert connection.scalar(sa.text("SELECT 1 FROM pg_sleep(3.5)")) == 1
