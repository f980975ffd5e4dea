"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _columns(nullable: bool, **kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name, kind in kinds.items()]


def upgrade() -> None:
    text, json, integer, big, double = sa.Text, sa.JSON, sa.Integer, sa.BigInteger, sa.Double
    created = {"created_at": double, "created_by": text}
    version = (["model", "version"], ["versions.model", "versions.version"])
    # Large JSON comes last in each row, since SQLite reads a row from its start.
    op.create_table(
        "datasets",
        *_columns(True, filename=text),
        *_columns(False, id=text, rows=big, column_count=integer, bytes=big, **created, profile=json),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table("models", *_columns(False, name=text, last_version=integer), sa.PrimaryKeyConstraint("name"))
    op.create_table(
        "versions",
        *_columns(False, model=text, version=integer, folder=text, sha256=text, bytes=big, task=text, **created),
        *_columns(True, job=text, loss=text),
        *_columns(False, metrics=json, card=json),
        sa.PrimaryKeyConstraint("model", "version"),
        sa.ForeignKeyConstraint(["model"], ["models.name"]),
        sa.UniqueConstraint("job"),
    )
    op.create_table(
        "aliases",
        *_columns(False, model=text, alias=text, version=integer, updated_at=double, updated_by=text),
        sa.PrimaryKeyConstraint("model", "alias"),
        sa.ForeignKeyConstraint(*version),
    )
    op.create_table(
        "jobs",
        *_columns(False, id=text, kind=text, state=text, attempt=integer, lapses=integer, last_event=integer),
        *_columns(False, key_id=text, fingerprint=text, **created),
        *_columns(True, lease_until=double, idempotency_key=text, webhook=text, output_folder=text),
        *_columns(True, started_at=double, finished_at=double, progress=json, error=json),
        *_columns(False, spec=json, warnings=json),
        *_columns(True, result=json),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key_id", "idempotency_key"),
    )
    op.create_index("jobs_by_state", "jobs", ["state", "id"])
    op.create_table(
        "pins",
        *_columns(False, job=text),
        *_columns(True, dataset=text, model=text, version=integer),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"]),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"]),
        sa.ForeignKeyConstraint(*version),
    )
    op.create_index("ix_pins_job", "pins", ["job"])
    op.create_table(
        "events",
        *_columns(False, job=text, number=integer, type=text, data=text),
        sa.PrimaryKeyConstraint("job", "number"),
        sa.ForeignKeyConstraint(["job"], ["jobs.id"], ondelete="CASCADE"),
    )
    op.create_table(
        "api_keys",
        *_columns(False, id=text, sha256=text, name=text, scopes=json, **created),
        *_columns(True, requests_per_second=double, queued_jobs=integer),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("sha256"),
    )
    op.create_table("losses", *_columns(False, name=text, definition=json, **created), sa.PrimaryKeyConstraint("name"))
    op.create_table(
        "loose_blobs",
        *_columns(False, folder=text, keep_until=double),
        *_columns(True, job=text),
        sa.PrimaryKeyConstraint("folder"),
    )
    op.create_table(
        "deliveries",
        *_columns(False, id=text, job=text, url=text, body=text, tries=integer, due_at=double),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table("workers", *_columns(False, id=text, alive_until=double), sa.PrimaryKeyConstraint("id"))
