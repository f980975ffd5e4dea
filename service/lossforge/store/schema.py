"""The tables, for queries. The migrations create them, and a test holds the two in step.

Times are seconds since 1970 by the database's clock, so that machines whose own clocks differ agree on a lease.
"""

import secrets
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_on_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_on_postgresql(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class Text(sa.TypeDecorator[str]):
    """Text from anyone. PostgreSQL refuses NUL and no driver takes half a surrogate pair, even in a search."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


def new_id(prefix: str) -> str:
    """Unique, and sorts by age."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.randbits(44):011x}"


def _required(name: str, kind: Any, *constraints: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *constraints, nullable=False, **options)


def _stamp(event: str) -> tuple[sa.Column[Any], sa.Column[Any]]:
    return _required(f"{event}_at", sa.Double, default=Now()), _required(f"{event}_by", Text)


def _refers_to_version() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["model", "version"], ["versions.model", "versions.version"])


Json = sa.JSON(none_as_null=True)
metadata = sa.MetaData()

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("filename", Text),
    _required("rows", sa.BigInteger),
    _required("column_count", sa.Integer),
    _required("bytes", sa.BigInteger),
    *_stamp("created"),
    _required("profile", Json),
)

# A row outlives its versions, so that `name@3` never comes to mean another model.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", Text, primary_key=True),
    _required("last_version", sa.Integer),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("model", Text, sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    _required("folder", Text),
    _required("sha256", Text),
    _required("bytes", sa.BigInteger),
    sa.Column("job", Text, unique=True),
    _required("task", Text),
    sa.Column("loss", Text),
    _required("metrics", Json),
    *_stamp("created"),
    _required("card", Json),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("model", Text, primary_key=True),
    sa.Column("alias", Text, primary_key=True),
    _required("version", sa.Integer),
    *_stamp("updated"),
    _refers_to_version(),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("kind", Text),
    _required("state", Text),
    _required("attempt", sa.Integer, default=0),
    _required("lapses", sa.Integer, default=0),
    sa.Column("lease_until", sa.Double),
    _required("last_event", sa.Integer, default=0),
    _required("key_id", Text),
    sa.Column("idempotency_key", Text),
    _required("fingerprint", Text),
    sa.Column("webhook", Text),
    sa.Column("output_folder", Text),
    *_stamp("created"),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    _required("spec", Json),
    sa.Column("progress", Json),
    sa.Column("error", Json),
    _required("warnings", Json),
    sa.Column("result", Json),
    sa.UniqueConstraint("key_id", "idempotency_key"),
    sa.Index("jobs_by_state", "state", "id"),
)

# What unfinished jobs need. The foreign keys are what make it impossible to delete.
pins = sa.Table(
    "pins",
    metadata,
    _required("job", Text, sa.ForeignKey("jobs.id"), index=True),
    sa.Column("dataset", Text, sa.ForeignKey("datasets.id")),
    sa.Column("model", Text),
    sa.Column("version", sa.Integer),
    _refers_to_version(),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("job", Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    _required("type", Text),
    _required("data", Text),
)

keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("sha256", Text, unique=True),
    _required("name", Text),
    _required("scopes", Json),
    sa.Column("requests_per_second", sa.Double),
    sa.Column("queued_jobs", sa.Integer),
    *_stamp("created"),
)

losses = sa.Table(
    "losses",
    metadata,
    sa.Column("name", Text, primary_key=True),
    _required("definition", Json),
    *_stamp("created"),
)

loose_blobs = sa.Table(
    "loose_blobs",
    metadata,
    sa.Column("folder", Text, primary_key=True),
    sa.Column("job", Text),
    _required("keep_until", sa.Double),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("job", Text),
    _required("url", Text),
    _required("body", Text),
    _required("tries", sa.Integer, default=0),
    _required("due_at", sa.Double),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", Text, primary_key=True),
    _required("alive_until", sa.Double),
)
