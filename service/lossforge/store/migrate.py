"""Bringing a database to the current schema. Every process does so as it starts; they take turns."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from lossforge.errors import Misconfigured
from lossforge.store.database import Database

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(database: Database, step: Callable[[str], AbstractContextManager[object]] = nullcontext) -> None:
    """`step` wraps each step, and is told what that does to the database."""
    # A migration's file starts with its revision, which spares the usual start the import of Alembic.
    revisions = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    with step("open"), database.read() as connection:
        current = _revision(connection)
    if current == revisions[-1]:
        return
    if current is not None and current not in revisions:
        raise Misconfigured(
            f"The database has schema {current}, from a newer Lossforge or from another program. Upgrade this "
            "installation, or give it a database of its own."
        )

    from alembic import command
    from alembic.config import Config

    change = "create the tables in" if current is None else "upgrade"
    with step(change), database.migrating(first=current is None) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return revision
