"""The main job: upload, train, predict."""

import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from lossforge.client.bodies import ARROW, FilePath, Frame, Rows, Table, body_of, frame_from, json_of
from lossforge.client.connection import Connection, parse, route
from lossforge.client.errors import ServiceError, warn
from lossforge.client.jobs import Jobs
from lossforge.client.options import Answering, Reading, Scoring, Training
from lossforge.client.progress import Watcher
from lossforge.client.resources import Aliases, Datasets, Keys, Loss, Losses, Models, Params, objective_of
from lossforge.client.results import Explanation, Predictions, Ref, Scored, Trained, spell
from lossforge.client.saving import Destination, saving
from lossforge.errors import InvalidInput, LossforgeError
from lossforge.schemas.datasets import DatasetSummary
from lossforge.schemas.jobs import Job
from lossforge.schemas.report import Drift, EvaluationResult

if TYPE_CHECKING:
    import polars as pl

Data = Table | DatasetSummary
AnyFrame = TypeVar("AnyFrame", bound=Frame)

_ANSWERS = {".parquet": "application/vnd.apache.parquet", ".arrow": ARROW, ".arrows": ARROW}
_NOT_CSV = {".xlsx", ".xls", ".json", ".jsonl", ".tsv", ".feather", ".gz", ".zip", ".zst"}


class Client:
    """A Lossforge service. One client may be shared between threads.

    `url` and `key` default to LOSSFORGE_URL and LOSSFORGE_KEY, and then to the service on this machine and its admin
    key. `progress` is True for bars in a terminal or notebook, or a function to call with each Step.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 6,
        timeout: float | None = 600,
        progress: bool | Watcher = True,
        on_warning: Callable[[str], None] = warn,
    ) -> None:
        self._connection = connection = Connection(url, key, retries, timeout, progress, on_warning)
        self.datasets, self.jobs, self.models = Datasets(connection), Jobs(connection), Models(connection)
        self.aliases, self.losses, self.keys = Aliases(connection), Losses(connection), Keys(connection)
        self.upload = self.datasets.upload

    def train(
        self, data: Data, target: str, loss: Loss, *, params: Params | None = None, **spec: Unpack[Training]
    ) -> Trained:
        """Train a model's next version, and wait for it. `loss` is a name, or a whole `objective`."""
        job = self.start(data, {"target": target, "objective": objective_of(loss, params), **spec})
        return Trained.of(self.jobs.finish(job))

    def start(self, data: Data, spec: Mapping[str, Any], **reading: Unpack[Reading]) -> Job:
        """Submit a job of any kind without waiting. `data` is uploaded, unless it is a data set or the id of one."""
        if isinstance(data, DatasetSummary):
            return self.jobs.submit({**spec, "dataset": data.id})
        if isinstance(data, str) and data.startswith("ds_") and data[3:].isalnum() and not os.path.exists(data):
            return self.jobs.submit({**spec, "dataset": data})
        if isinstance(objective := spec.get("objective"), Mapping) and isinstance(objective.get("loss"), str):
            self.losses.get(objective["loss"])  # A mistyped name should not cost a long upload.
        dataset = self.upload(data, **reading)
        try:
            return self.jobs.submit({**spec, "dataset": dataset.id})
        except ServiceError:
            with suppress(LossforgeError):
                self.datasets.delete(dataset.id)
            raise

    def evaluate(self, ref: Ref, data: Data, *, segments: Sequence[str] = ()) -> EvaluationResult:
        """A version's figures on labelled rows."""
        job = self.start(data, {"kind": "evaluate", "model": spell(ref), "segments": segments})
        return EvaluationResult.model_validate(self.jobs.finish(job).result, extra="ignore")

    def drift(self, ref: Ref, data: Data) -> Drift:
        """How far the rows, and their scores, have moved from the version's training rows."""
        job = self.start(data, {"kind": "drift", "model": spell(ref)})
        return Drift.model_validate(self.jobs.finish(job).result, extra="ignore")

    @overload
    def predict(self, ref: Ref, table: FilePath, **options: Unpack[Scoring]) -> "pl.DataFrame": ...
    @overload
    def predict(self, ref: Ref, table: AnyFrame, **options: Unpack[Scoring]) -> AnyFrame: ...
    def predict(self, ref: Ref, table: Table, **options: Unpack[Scoring]) -> Any:
        """The id and kept columns, and the predictions: in pandas, with the same index, for pandas; else in polars."""
        answer = io.BytesIO()
        self._batch(ref, table, answer, ARROW, options)
        return frame_from(answer, table)

    def predict_file(self, ref: Ref, table: Table, destination: Destination, **options: Unpack[Scoring]) -> Scored:
        """As `predict`, straight to a file: Parquet or an Arrow stream if its name says so, or else CSV."""
        suffix = ""
        if isinstance(destination, str | os.PathLike):
            path = Path(destination).expanduser()
            if (suffix := path.suffix.lower()) in _NOT_CSV:
                raise InvalidInput(f"Predictions cannot be saved as {suffix}. Choose .csv, .parquet or .arrow.")
            if isinstance(table, str | os.PathLike) and path.is_file() and path.samefile(Path(table).expanduser()):
                raise InvalidInput(f"The predictions would replace {table}, the file being scored. Name another.")
        with saving(destination) as file:
            return self._batch(ref, table, file, _ANSWERS.get(suffix, "text/csv"), options)

    def predict_rows(self, ref: Ref, rows: Rows, **options: Unpack[Answering]) -> Predictions:
        """Online scoring, for a few rows at a time."""
        path = route("models", spell(ref), "predict")
        answer = parse(
            Predictions, self._connection.call("POST", path, json=json_of(rows), params=options, repeatable=True)
        )
        self._connection.warn(answer.warnings)
        return answer

    def explain(self, ref: Ref, table: Table | Rows, **reading: Unpack[Reading]) -> Explanation:
        path = route("models", spell(ref), "explain")
        if isinstance(table, Sequence) and not isinstance(table, str):
            response = self._connection.call("POST", path, json=json_of(table), params=reading, repeatable=True)
        else:
            with body_of(table) as body:
                response = self._connection.call("POST", path, body=body, params=reading, repeatable=True)
        answer = parse(Explanation, response)
        self._connection.warn(answer.warnings)
        return answer

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({str(self._connection.url)!r})"

    def _batch(self, ref: Ref, table: Table, file: IO[bytes], media_type: str, options: Scoring) -> Scored:
        keep = options.get("keep", ())
        # The service reads each `keep` as a line of CSV.
        quoted = ['"{}"'.format(name.replace('"', '""')) for name in ([keep] if isinstance(keep, str) else keep)]
        path, params = route("models", spell(ref), "batch"), {**options, "keep": quoted or None}
        with body_of(table) as body:
            headers = self._connection.download(
                file, "POST", path, body=body, params=params, headers={"Accept": media_type}, repeatable=True
            )
        if "lossforge-rows" not in headers:
            raise ServiceError(f"{self._connection.url} did not answer as Lossforge does. Check LOSSFORGE_URL.")
        named = {name: headers[f"lossforge-{name}"] for name in ("model", "version", "rows")}
        scored = Scored.model_validate({**named, "warnings": json.loads(headers.get("lossforge-warnings", "[]"))})
        self._connection.warn(scored.warnings)
        return scored
