"""A model's predictions set beside the labels."""

import numpy as np

from lossforge.bundle import Bundle
from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled, check_labelled
from lossforge.runtime.arrays import Floats
from lossforge.scoring import Predictor
from lossforge.tables import Notes, StoredTable
from lossforge_workers.evaluation.scored import Scored
from lossforge_workers.training.design import frames_of
from lossforge_workers.training.watching import own_loss


def scored_rows(
    source: str, table: StoredTable, data: Labelled, margins: Floats, link: Link, loss: BoundLoss | None
) -> Scored:
    own, quantiles = (own_loss(loss, link, data, margins), loss.quantiles) if loss else (None, None)
    predictions = link.apply(margins)
    return Scored(
        source, table, data.rows, data.label, data.weight, data.exposure, margins, predictions, own, quantiles
    )


def score_labelled(bundle: Bundle, table: StoredTable) -> tuple[Scored, list[str]]:
    data, loss, warnings = check_labelled(bundle.card, table)
    predictor, notes = Predictor(bundle), Notes()
    frames = frames_of(table, predictor.fields, data.rows, notes)
    margins = [predictor.margins(predictor.cells(frame, notes)) for frame in frames]
    source = f"the data set's {len(data):,} labelled rows, scored by the served model"
    return scored_rows(source, table, data, np.concatenate(margins), bundle.link, loss), warnings + notes.warnings()
