import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from lossforge.errors import Unavailable
from lossforge.store import Store
from lossforge.store.migrate import MIGRATIONS
from lossforge.store.schema import metadata
from tests.support.records import add_dataset, race


def test_the_migrations_make_the_tables_that_queries_expect(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_migration_files_sort_in_the_order_of_their_revisions():
    revisions = [script.revision for script in ScriptDirectory(MIGRATIONS).walk_revisions()]
    assert revisions[::-1] == sorted(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))


def test_several_can_start_on_an_empty_database_at_once(settings):
    stores = race(*[lambda: Store(settings)] * 4)
    dataset = add_dataset(stores[0])
    assert [each.datasets.get(dataset.id).rows for each in stores] == [1] * 4
    for each in stores:
        each.close()


def test_a_database_from_a_newer_release_is_refused(store, settings):
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Unavailable, match="newer Lossforge"):
        Store(settings)
