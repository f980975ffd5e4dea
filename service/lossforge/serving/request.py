"""One online request on its way to cells and scores, whichever protocol it came by."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from lossforge.errors import InvalidInput, TooLarge
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.serving.decode.arrow import STREAM_START, arrow_cells
from lossforge.serving.decode.values import NotPlain
from lossforge.serving.loaded import LoadedModel
from lossforge.serving.places import (
    LIGHT_STEPS,
    LOOP_NUMBERS,
    LOOP_STEPS,
    LOOP_VALUES,
    THREAD_VALUES,
    Place,
    TooHeavy,
    place_to_decode,
    place_to_read,
)
from lossforge.settings import Limits
from lossforge.tables import Chunk, Notes, Source, parse_json, scan, scan_columns, scan_rows

# What a cell, and a number on its way into an answer, take in memory.
CELL_BYTES, ANSWER_BYTES = 8, 48
WARNINGS_HEADER_BYTES = 3000

Message = TypeVar("Message")
STEPS_AN_ANSWER = 100  # working out a quantile and writing it take about as long as this many nodes


class Scores(NamedTuple):
    margins: Floats
    predictions: Floats
    labels: list[str] | None


class ScoringRequest:
    __slots__ = ("_values", "body", "filename", "headers", "limits", "model", "notes", "place")

    def __init__(
        self,
        model: LoadedModel,
        body: bytes,
        headers: dict[bytes, bytes],
        limits: Limits,
        place: Place,
        filename: str | None = None,
    ) -> None:
        self.model, self.body, self.headers, self.filename = model, body, headers, filename
        self.limits, self.place = limits, place
        self.notes, self._values = Notes(), 0
        if headers.get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
            self.needs(Place.THREAD)
            self.body = _inflate(body, limits.online_bytes)

    def needs(self, place: Place) -> None:
        """Call this ahead of work that the places before `place` must not do."""
        if self.place < place:
            raise TooHeavy(place)

    def weigh(self, values: int) -> None:
        """Call this ahead of handling values one by one in Python."""
        self._values += values
        if self._values > LOOP_VALUES:
            self.needs(Place.POOL if self._values > THREAD_VALUES else Place.THREAD)

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def media_type(self) -> str:
        return self.header(b"content-type").partition(";")[0].strip().lower()

    def decode(self, data: bytes, kind: type[Message]) -> Message:
        self._place_decoding(data)
        try:
            try:
                return msgspec.json.decode(data, type=kind)
            except msgspec.ValidationError:
                raise
            except (ValueError, RecursionError):
                # Python's clients write a bare NaN, which only the slower parser takes.
                return msgspec.convert(self.parse_json(data), kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise InvalidInput(f"The body is not a request of this protocol: {error}.") from None

    def parse_json(self, data: bytes) -> Any:
        self._place_decoding(data)
        self.needs(Place.THREAD)
        return parse_json(data, self.limits)

    def _place_decoding(self, data: bytes) -> None:
        if self.place < Place.POOL:
            self.needs(place_to_decode(data))

    def read_plain(self) -> Floats | None:
        """None unless a short cut takes the body."""
        try:
            if self.model.plain.all_numeric and self.body.startswith(STREAM_START):
                return arrow_cells(self.model.plain, self.body)
            self._place_decoding(self.body)
            return self.model.plain_json.cells(self.body, self.notes, self.weigh)
        except NotPlain:
            self.notes = Notes()
            return None

    def read_file(self, source: Source) -> Floats:
        if self.place < Place.POOL:
            self.needs(place_to_read(source, self.body, len(self.model.plain.fields)))
        return self.read_chunks(scan(source, self.model.predictor.fields, (), self.limits, self.notes))

    def read_columns(self, columns: Mapping[str, Array | list[Any]]) -> Floats:
        self.admit(max(map(len, columns.values()), default=0), self.model.width)
        try:
            return self.model.plain.from_columns(columns, self.notes, self.weigh)
        except NotPlain:
            self.needs(Place.THREAD)
            self.notes = Notes()
        lists = {name: values if isinstance(values, list) else values.tolist() for name, values in columns.items()}
        return self.read_chunks([scan_columns(lists, self.model.predictor.fields, (), self.limits, self.notes)])

    def read_rows(self, rows: Sequence[Mapping[str, Any]]) -> Floats:
        self.admit(len(rows), self.model.width)
        return self.read_chunks([scan_rows(rows, self.model.predictor.fields, (), self.limits, self.notes)])

    def read_matrix(self, matrix: Array) -> Floats:
        """[rows, fields], in the model's order: numbers, or objects."""
        names = [field.name for field in self.model.predictor.fields]
        if matrix.shape[1] != len(names):
            order = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
            raise InvalidInput(f"Each row has {matrix.shape[1]} values, but the model takes {len(names)}: {order}.")
        self.admit(len(matrix), self.model.width)
        if matrix.dtype == object:
            return self.read_columns(dict(zip(names, matrix.T.tolist(), strict=True)))
        with suppress(NotPlain):
            return self.model.plain.from_matrix(matrix)
        return self.read_columns(dict(zip(names, matrix.T, strict=True)))

    def read_chunks(self, chunks: Iterable[Chunk]) -> Floats:
        parts, rows = [], 0
        for chunk in chunks:
            rows += chunk.frame.height
            self.admit(rows, self.model.width)
            parts.append(self.model.predictor.cells(chunk.frame, self.notes))
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def admit(self, rows: int, answered: int) -> None:
        """Refuse more rows than fit in memory, when each is answered with this many numbers."""
        most = self.limits.unpacked_bytes // (CELL_BYTES * len(self.model.plain.fields) + ANSWER_BYTES * answered)
        if rows > most:
            raise TooLarge(f"One such request holds at most {most:,} rows for this model. Send fewer, or use `batch`.")

    def admit_explaining(self, rows: int, answered: int) -> None:
        self.admit(rows, answered)
        self.needs(Place.LARGE if rows * self.model.explain_steps > LIGHT_STEPS else Place.THREAD)

    def score(self, cells: Floats, more_answers: int = 0) -> Scores:
        model, predictor, rows = self.model, self.model.predictor, cells.shape[1]
        if rows * model.steps > LOOP_STEPS or rows * (model.width + more_answers) > LOOP_NUMBERS:
            self.admit(rows, model.width + more_answers)
            heavy = rows * (model.steps + STEPS_AN_ANSWER * more_answers) > LIGHT_STEPS
            self.needs(Place.LARGE if heavy else Place.THREAD)
        margins = predictor.margins(cells)
        predictions = predictor.predictions(margins, cells)
        return Scores(margins, predictions, _labels(model.classes, predictor.decisions(margins, predictions)))


def naming_headers(model: LoadedModel, warnings: Sequence[str]) -> dict[str, str]:
    """For answers whose format has no place for these. Proxies refuse long headers, so the warnings are cut short."""
    shown: list[str] = []
    for warning in warnings:
        shown.append(warning if len(warning) <= 300 else f"{warning[:299]}…")
        if len(json.dumps(shown)) > WARNINGS_HEADER_BYTES:
            shown[-1] = f"{len(warnings) - len(shown) + 1} more warnings did not fit."
            break
    return {
        "Lossforge-Model": model.name,
        "Lossforge-Version": str(model.version),
        "Lossforge-Warnings": json.dumps(shown).replace("\x7f", r"\u007f"),
    }


def _labels(classes: list[str], decisions: Indices | None) -> list[str] | None:
    return None if decisions is None else [classes[decision] for decision in decisions.tolist()]


def _inflate(body: bytes, limit: int) -> bytes:
    pieces: list[bytes] = []
    try:
        # A gzip stream may be several, end to end.
        while body and len(pieces) < 1000:
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            pieces.append(inflater.decompress(body, limit + 1))
            body, limit = inflater.unused_data, limit - len(pieces[-1])
            if limit < 0:
                raise TooLarge("The body unpacks to more than this route's limit. Send less at a time.")
            if not inflater.eof:
                raise zlib.error("it is cut short")
        if body:
            raise zlib.error("it is in too many pieces")
    except zlib.error as error:
        raise InvalidInput(f"The body is not packed as its Content-Encoding says: {error}.") from None
    return b"".join(pieces)
