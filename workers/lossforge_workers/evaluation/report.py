"""The sections that labelled rows support, put together."""

import numpy as np

from lossforge.schemas.models import ModelCard
from lossforge.schemas.report import Evaluation
from lossforge.tables import StoredTable
from lossforge.tasks import Outcomes
from lossforge.tasks.metrics import measure
from lossforge_workers.evaluation import bands, curves, figures
from lossforge_workers.evaluation.segments import segments
from lossforge_workers.evaluation.survival import survival


# An undefined figure comes out as NaN, which the report's types turn into null.
@np.errstate(all="ignore")
def evaluate(
    outcomes: Outcomes, card: ModelCard, table: StoredTable, columns: list[str], plain: Outcomes | None = None
) -> Evaluation:
    """`columns` are those of `table` to break the figures down by."""
    metrics, sections, deciles = measure(outcomes), outcomes.task.sections, bands.deciles(outcomes)
    roc, precision_recall = curves.roc_and_precision_recall(outcomes) if "roc" in sections else (None, None)
    return Evaluation(
        rows=outcomes.source,
        metrics=metrics,
        task=card.task,
        target=card.target.name,
        count=len(outcomes),
        weighted=outcomes.weight is not None,
        deviance_power=outcomes.power if "deviance" in metrics else None,
        headline=outcomes.task.headline(outcomes),
        segments=[segments(outcomes, card, table, column) for column in dict.fromkeys(columns)],
        deciles=deciles if "deciles" in sections else None,
        confusion=figures.confusion(outcomes, card.classes or []) if "confusion" in sections else None,
        calibration=bands.calibration(deciles) if "calibration" in sections else None,
        roc=roc,
        precision_recall=precision_recall,
        lorenz=curves.lorenz(outcomes, plain) if "lorenz" in sections else None,
        residuals=figures.residuals(outcomes) if "residuals" in sections else None,
        quantiles=figures.quantiles(outcomes, metrics) if "quantiles" in sections else None,
        survival=survival(outcomes) if "survival" in sections else None,
    )
