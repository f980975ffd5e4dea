"""What each of the user's columns adds to a row's margin."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lossforge.bundle import NODE, Forest
from lossforge.bundle.scales import stretch, to_margins
from lossforge.runtime.arrays import Floats, Indices
from lossforge.scoring.pair_parts import PairParts
from lossforge.scoring.predictor import Predictor
from lossforge.scoring.shap import TreeShap

Direction = Literal["any", "up", "down"]
MAX_REASONS = 20
# Reasons are picked from this many contributions at a time, so that a wide model needs no more memory.
CONTRIBUTIONS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Reasons:
    """Both [rows, count], strongest first. A contribution of 0 fills the places for which a row has no reason."""

    fields: Indices
    contributions: Floats


class Explainer:
    """`base` + a row's contributions = its margin. Safe to share between threads."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._shap = TreeShap(predictor.bundle.forest)
        encoding, fields = predictor.bundle.encoding, len(predictor.fields)
        # Each pair's contribution is gathered after the fields', and then shared by its two inputs.
        places = [*(column.input for column in encoding.columns), *range(fields, fields + len(encoding.pairs))]
        self._places = np.array(places, np.int64)
        self._pairs = [PairParts(predictor, number) for number in range(len(encoding.pairs))]
        self._scale = predictor.bundle.card.scale
        self.base = to_margins(self._scale, self._shap.base)

    def contributions(self, cells: Floats) -> Floats:
        """[rows, the predictor's fields, outputs]."""
        predictor, cells = self._predictor, np.ascontiguousarray(cells)
        predictor.offsets(cells)  # Refuses a row that has no exposure or offset.
        matrix = predictor.encoder.matrix(cells)
        totals = np.zeros((len(cells) + len(self._pairs), len(self.base), cells.shape[1]))
        self._shap.add(matrix, self._places, totals)
        totals, of_pairs = totals[: len(cells)], totals[len(cells) :]
        for pair, whole in zip(self._pairs, of_pairs, strict=True):
            of_first = pair.of_first(matrix, whole)
            totals[pair.inputs[0]] += of_first
            totals[pair.inputs[1]] += whole - of_first
        if self._scale.kind != "linear":
            totals *= self._in_margins(totals.sum(axis=0).T).T
        for index in range(len(predictor.encoder.inputs), len(cells)):
            exposure = predictor.fields[index] is predictor.bundle.card.exposure
            totals[index] = predictor.offset_shares[:, None] * (np.log(cells[index]) if exposure else cells[index])
        return totals.transpose(2, 0, 1)

    def _in_margins(self, moves: Floats) -> Floats:
        """What a unit of the sum is worth on each row's way from the base, so that the parts still add up."""
        with np.errstate(invalid="ignore", divide="ignore"):
            worth = (to_margins(self._scale, self._shap.base + moves) - self.base) / moves
        return np.where(np.abs(moves) > 1e-8, worth, stretch(self._scale, self.base))

    def reasons(self, cells: Floats, margins: Floats, count: int, direction: Direction = "any") -> Reasons:
        """The columns that move each row's margin most: the first named, the decided class's, or the middle one."""
        width, rows = cells.shape
        if self._predictor.bundle.card.margins:
            outputs = np.zeros(rows, np.intp)
        elif self._predictor.bundle.card.classes:
            outputs = margins.argmax(axis=1)
        else:
            outputs = margins.argsort(axis=1, kind="stable")[:, len(self.base) // 2]
        shape = (rows, min(count, width))
        reasons = Reasons(np.empty(shape, np.int64), np.empty(shape))
        step = max(128, CONTRIBUTIONS_AT_ONCE // (width * len(self.base)))
        for start in range(0, rows, step):
            part = slice(start, start + step)
            values = np.take_along_axis(self.contributions(cells[:, part]), outputs[part, None, None], 2)[:, :, 0]
            if direction != "any":
                values = np.maximum(values, 0) if direction == "up" else np.minimum(values, 0)
            reasons.fields[part] = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :count]
            reasons.contributions[part] = np.take_along_axis(values, reasons.fields[part], 1)
        return reasons


def warm() -> None:
    """Load or compile the kernels."""
    nodes = np.zeros(1, NODE)
    nodes["left"] = -1
    shap = TreeShap(Forest(nodes, np.zeros(1, np.int32), np.zeros(1)))
    shap.add(np.zeros((1, 1), np.float32), np.zeros(1, np.int64), np.zeros((1, 1, 1)))
