"""How much the model leans on each of the user's columns."""

import numpy as np

from lossforge.arrays import Floats, Indices
from lossforge.bundle import Bundle
from lossforge.schemas.report import FeatureImportance, Importance
from lossforge.scoring import Predictor
from lossforge.scoring.explain import Explainer
from lossforge_workers.evaluation.outcomes import sum_by
from lossforge_workers.evaluation.scored import Scored

MOST_ROWS = 2000
FEWEST_ROWS = 50
MOST_CONTRIBUTIONS = 2_000_000
# In TreeSHAP's steps, which for one row are about the leaves times the depth.
LEAST_BUDGET = 2e7
BUDGET_PER_ROW_AND_TREE = 0.3


def split_inputs(bundle: Bundle) -> Indices:
    """The input that each split reads."""
    input_of_column = np.array([column.input for column in bundle.encoding.columns], np.intp)
    return np.asarray(input_of_column[bundle.forest.splits["column"]])


def gains(bundle: Bundle) -> Floats:
    return sum_by(split_inputs(bundle), np.maximum(bundle.forest.splits["gain"], 0), len(bundle.card.features))


def importance(predictor: Predictor, sample: Scored, cells: Floats) -> Importance:
    """By TreeSHAP on as many rows as cost a small part of the training; by gain if that is too few to trust."""
    bundle, available = predictor.bundle, cells.shape[1]
    features = bundle.card.features
    gain, splits = gains(bundle), np.bincount(split_inputs(bundle), minlength=len(features))
    count = min(available, _affordable_rows(bundle, sample.table.profile.rows))
    sizes = None
    if count >= min(available, FEWEST_ROWS):
        weight = np.ones(available) if sample.weight is None else sample.weight
        if count < available:
            # Drawing in proportion to weight spends no rows on those that hardly count.
            picked = np.searchsorted(weight.cumsum(), np.sort(np.random.default_rng(0).random(count)) * weight.sum())
            cells, weight = cells[:, picked], np.ones(count)
        contributions = Explainer(predictor).contributions(cells)[:, : len(features)]
        sizes = weight @ np.abs(contributions).mean(axis=2) / weight.sum()
    basis = gain if sizes is None else sizes
    share, gain_share = (values / (values.sum() or 1) for values in (basis, gain))
    return Importance(
        rows="every split of the served model" if sizes is None else f"{count:,} training rows, by the served model",
        method="gain" if sizes is None else "treeshap",
        features=[
            FeatureImportance(
                feature=features[index].name,
                share=share[index],
                mean_contribution=None if sizes is None else sizes[index],
                gain_share=gain_share[index],
                splits=int(splits[index]),
            )
            for index in np.argsort(-share, kind="stable")
        ],
    )


def _affordable_rows(bundle: Bundle, training_rows: int) -> int:
    forest = bundle.forest
    leaves = (np.diff(forest.roots, append=len(forest.nodes)) + 1) / 2
    steps = float(leaves @ np.maximum(forest.depths, 1))
    budget = max(LEAST_BUDGET, BUDGET_PER_ROW_AND_TREE * training_rows * len(forest.roots))
    width = max(len(bundle.card.features), 1) * forest.outputs
    return int(min(MOST_ROWS, budget / steps, MOST_CONTRIBUTIONS / width))
