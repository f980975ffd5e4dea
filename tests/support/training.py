"""Training in this process, for tests that need no service."""

import io
import tempfile
from pathlib import Path

import polars as pl

from lossforge.planning import plan_training
from lossforge.schemas.specs import TrainSpec
from lossforge.scoring import Predictor
from lossforge.settings import Limits
from lossforge.tables import Notes, Source, StoredTable, ingest
from lossforge_workers.backends.cpu import CpuBackend
from lossforge_workers.progress import Progress
from lossforge_workers.training import train

_scratch = tempfile.TemporaryDirectory(prefix="lossforge-tables-")


def store(data):
    """A path, a frame or a dict of columns as a stored table."""
    if isinstance(data, StoredTable):
        return data
    if isinstance(data, Path):
        source = Source(data.read_bytes(), data.name)
    else:
        buffer = io.BytesIO()
        pl.DataFrame(data).write_parquet(buffer)
        source = Source(buffer.getvalue(), "table.parquet")
    directory = Path(tempfile.mkdtemp(dir=_scratch.name))
    return StoredTable(directory, ingest(source, directory, Limits()))


def plan(data, loss, params=None, held=None, **spec):
    """`loss` is a name or a whole objective."""
    objective = {"loss": loss, "params": params or {}} if isinstance(loss, str) else loss
    spec = TrainSpec.model_validate({"dataset": "data", "target": "y", "objective": objective} | spec)
    return plan_training(spec, store(data), None if held is None else store(held))


def fit(data, loss, params=None, progress=None, threads=1, **spec):
    return train(plan(data, loss, params, **spec), CpuBackend(threads), progress or Progress(), "tests")


def fit_again(bundle, data, **options):
    """From the resolved spec."""
    spec = dict(bundle.card.spec)
    return fit(data, spec.pop("objective"), **spec, **options)


def predict(bundle, data, output="prediction"):
    predictor = Predictor(bundle)
    cells = predictor.cells(store(data).read(predictor.fields), Notes())
    margins = predictor.margins(cells)
    values = margins if output == "margin" else predictor.predictions(margins, cells)
    return values[:, 0] if values.shape[1] == 1 else values
