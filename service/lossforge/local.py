"""Scoring with an exported bundle in this process, with no server."""

import os
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Floats, Singles
from lossforge.runtime.cpu import usable_cpus
from lossforge.runtime.frames import arrow_column, is_frame_of
from lossforge.schemas.questions import Question
from lossforge.scoring import Predictor
from lossforge.scoring.explain import MAX_REASONS, Direction, Explainer
from lossforge.scoring.files import Answer, TableScoring
from lossforge.settings import Limits
from lossforge.tables import Chunk, Notes, ReadOptions, Source, name_key, scan, scan_frame


class ScoringWarning(UserWarning):
    """What the service would list under `warnings`."""


def load(path: str | os.PathLike[str]) -> "LocalModel":
    return LocalModel(Bundle.from_bytes(Path(path).read_bytes()))


class LocalModel:
    """`table` is a pandas or polars frame, or a file's path. `options` say how to read it, as on an upload."""

    def __init__(self, bundle: Bundle) -> None:
        self.card = bundle.card
        self._predictor = Predictor(bundle)

    def predict(
        self,
        table: Any,
        *,
        keep: Sequence[str] = (),
        reasons: int = 0,
        direction: Direction = "any",
        output: Answer = "prediction",
        quantiles: Sequence[float] | None = None,
        above: float | None = None,
        **options: Any,
    ) -> Any:
        """The columns that `batch` answers: a pandas frame with the same index for a pandas frame, else polars."""
        if output not in ("prediction", "margin") or direction not in ("any", "up", "down"):
            raise InvalidInput("`output` is `prediction` or `margin`, and `direction` is `any`, `up` or `down`.")
        if not 0 <= reasons <= MAX_REASONS:
            raise InvalidInput(f"`reasons` must be from 0 to {MAX_REASONS}.", "reasons")
        scoring = TableScoring(self._predictor, reasons, direction, output, _question(quantiles, above))
        chunks = self._chunks(table, [keep] if isinstance(keep, str) else keep, scoring.notes, options)
        frame = pl.concat(scoring.frames(chunks, usable_cpus()))
        _warn(scoring.warnings(), 3)
        if not is_frame_of("pandas", table):
            return frame
        return frame.to_pandas().set_axis(table.index)

    def explain(self, table: Any, **options: Any) -> dict[str, Any]:
        """`base` and `contributions` as `explain` answers them, in arrays."""
        contributions, base = self._explainer.contributions(self._cells(table, options)), self._explainer.base
        outputs = slice(None) if len(base) > 1 else 0
        return {
            "base": np.tile(base, (len(contributions), 1))[:, outputs],
            "contributions": {f.name: contributions[:, at, outputs] for at, f in enumerate(self._predictor.fields)},
        }

    def matrix(self, table: Any, **options: Any) -> Singles:
        """What the `xgboost` export takes."""
        return self._predictor.encoder.matrix(self._cells(table, options))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._predictor)

    def _cells(self, table: Any, options: dict[str, Any]) -> Floats:
        notes = Notes()
        cells = np.hstack([self._predictor.cells(c.frame, notes) for c in self._chunks(table, (), notes, options)])
        _warn(notes.warnings(), 4)
        return cells

    def _chunks(self, table: Any, keep: Sequence[str], notes: Notes, options: dict[str, Any]) -> Iterable[Chunk]:
        if unknown := options.keys() - ReadOptions.model_fields.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        fields, ids, reading = self._predictor.fields, self.card.ids, ReadOptions(**options)
        if isinstance(table, str | os.PathLike):
            source = Source(Path(table), Path(table).name, options=reading)
            return scan(source, fields, keep, Limits(), notes, keep_if_present=ids)
        if is_frame_of("pandas", table):
            table = _from_pandas(table, {name_key(name) for name in (*(field.name for field in fields), *keep, *ids)})
        if not isinstance(table, pl.DataFrame):
            raise TypeError(f"expected a pandas or polars frame or a path, not {type(table).__name__}")
        return [scan_frame(table, fields, keep, Limits(), notes, reading, keep_if_present=ids)]


def _question(quantiles: Sequence[float] | None, above: float | None) -> Question:
    try:
        return Question.model_validate({"quantiles": quantiles, "above": above})
    except ValidationError as error:
        raise InvalidInput(f"`quantiles` or `above` cannot be used: {error.errors()[0]['msg']}.") from None


def _from_pandas(frame: Any, wanted: set[str]) -> pl.DataFrame:
    columns: dict[str, pl.Series] = {}
    for label, values in frame.items():
        name = str(label)
        if name in columns:
            raise InvalidInput(f"The column {name!r} appears twice. Keep one.", name)
        if name_key(name) not in wanted:
            # Its name may yet be suggested for one that is missing.
            columns[name] = pl.repeat(None, len(frame), eager=True)
        else:
            columns[name] = pl.Series(arrow_column(values))
    return pl.DataFrame(columns)


def _warn(messages: list[str], stacklevel: int) -> None:
    for message in messages:
        warnings.warn(message, ScoringWarning, stacklevel)
