"""Tables and models made in this process, without the service."""

import tempfile
from pathlib import Path

import polars as pl

from lossforge.limits import Limits
from lossforge.schemas.specs import TrainSpec
from lossforge.tables import Source, StoredTable, ingest
from lossforge_workers.monitor import Monitor


def store(parent, content, filename="table.csv"):
    """`content` is a file's path, its bytes, or columns by name."""
    if isinstance(content, Path):
        content, filename = content.read_bytes(), content.name
    elif not isinstance(content, bytes):
        content = pl.DataFrame(content).write_csv().encode()
    directory = Path(tempfile.mkdtemp(dir=parent))
    return StoredTable(directory, ingest(Source(content, filename), directory, Limits()))


def build(table, target, loss, params=None, held_out=None, **spec):
    from lossforge_workers.modelling import build_model

    if held_out:
        spec["validation"] = {"dataset": "held-out"}
    spec = TrainSpec(dataset="table", target=target, objective={"loss": loss, "params": params or {}}, **spec)
    return build_model(spec, table, held_out, Monitor(), "test")
