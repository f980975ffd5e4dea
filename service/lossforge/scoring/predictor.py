"""The one path from a typed table to predictions."""

import numpy as np
import polars as pl

from lossforge.bundle import NODE, Bundle, Forest
from lossforge.bundle.links import Link, decide
from lossforge.bundle.scales import offset_shares, to_margins
from lossforge.errors import InvalidInput
from lossforge.features import Column, Encoder, Encoding, Input, column_cells
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.tables import Field
from lossforge.scoring.scorer import SCAN_FROM_ROWS, Scorer
from lossforge.tables import Notes


class Predictor:
    """frame -> `cells` -> `margins` -> `predictions` -> `decisions`. Safe to share between threads."""

    def __init__(self, bundle: Bundle) -> None:
        card = bundle.card
        self.bundle = bundle
        self.encoder = Encoder(bundle.encoding)
        self.scorer = Scorer(bundle.forest)
        self._probability_scorer = Scorer(bundle.probability_forest) if bundle.probability_forest else None
        self._added = [field for field in (card.exposure, card.offset) if field]
        self.offset_shares = offset_shares(len(card.margins))
        self.fields = [*card.features, *self._added]

    def cells(self, frame: pl.DataFrame, notes: Notes) -> Floats:
        """[fields, rows], as `lossforge.features.encoding` defines them."""
        cells = np.empty((len(self.fields), frame.height))
        self.encoder.fill_cells(frame, cells, notes)
        for index, field in enumerate(self._added, len(self.encoder.inputs)):
            cells[index] = column_cells(frame.get_column(field.name))
        return cells

    def margins(self, cells: Floats, first_row: int = 0) -> Floats:
        """[rows, margins]. `first_row` is how many rows came before these, for messages."""
        margins = self.without_offsets(cells)
        if self._added:
            margins += self.offsets(cells, first_row)[:, None] * self.offset_shares
        return margins

    def without_offsets(self, cells: Floats) -> Floats:
        """The margins before exposure and offset."""
        return to_margins(self.bundle.card.scale, self.scorer.margins(self.encoder.matrix(cells)))

    def offsets(self, cells: Floats, first_row: int = 0) -> Floats:
        """What each row's exposure and offset add to its margin."""
        total = np.zeros(cells.shape[1])
        for field, values in zip(self._added, cells[len(self.encoder.inputs) :], strict=True):
            exposure = field is self.bundle.card.exposure
            usable = values > 0 if exposure else np.isfinite(values)
            if not usable.all():
                role = "exposure, so each row needs a number above 0" if exposure else "offset, so each row needs one"
                row = first_row + int(usable.argmin()) + 1
                raise InvalidInput(f"Column {field.name!r} is the model's {role}; row {row} has none.", field.name)
            total += np.log(values) if exposure else values
        return total

    def predictions(self, margins: Floats, cells: Floats, offsets: bool = True) -> Floats:
        """[rows, outputs]. With two classes, the one output is the positive class's probability.

        `offsets` says whether the margins include exposure and offset.
        """
        if self._probability_scorer:
            margins = self._probability_scorer.margins(self.encoder.matrix(cells))
            margins += self.offsets(cells)[:, None] if offsets else 0
        return self.bundle.link.apply(margins)

    def decisions(self, margins: Floats, predictions: Floats) -> Indices | None:
        """Each row's index in the card's `classes`; None for regression."""
        card = self.bundle.card
        return decide(margins, predictions, card.threshold) if card.classes else None


def warm() -> None:
    """Load the kernels from numba's cache, or compile them, so that no request has to. Starts no threads."""
    nodes = np.zeros(1, NODE)
    nodes["left"] = -1
    scorer = Scorer(Forest(nodes, np.zeros(1, np.int32), np.zeros(1)))
    inputs = [Input(field=Field(name="x", type="numeric"))]
    encoder = Encoder(Encoding(inputs=inputs, columns=[Column(input=0, kind="number")]))
    for rows in (1, SCAN_FROM_ROWS):
        Link(("sigmoid",)).apply(scorer.margins(encoder.matrix(np.zeros((1, rows)))))
