"""How much the model leans on each of the user's columns."""

import numpy as np

from lossforge.bundle import Bundle
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.report import FeatureImportance, Importance
from lossforge.scoring import Predictor
from lossforge.scoring.explain import Explainer
from lossforge.tasks import Outcomes
from lossforge.tasks.outcomes import sum_by

MOST_ROWS = 2000
FEWEST_ROWS = 256
MOST_CONTRIBUTIONS = 2_000_000
# In TreeSHAP's steps, which for one row are about the leaves times the depth.
LEAST_BUDGET = 2e7
BUDGET_PER_ROW_AND_TREE = 0.3


def split_inputs(bundle: Bundle) -> Indices:
    """[splits, 2]: the inputs that each split reads. They are the same unless it splits a pair."""
    return np.asarray(np.array(bundle.encoding.owners, np.intp).reshape(-1, 2)[bundle.forest.splits["column"]])


def gains(bundle: Bundle) -> Floats:
    halves = np.repeat(np.maximum(bundle.forest.splits["gain"], 0), 2) / 2
    return sum_by(split_inputs(bundle).ravel(), halves, len(bundle.card.features))


def importance(predictor: Predictor, sample: Outcomes, cells: Floats, training_rows: int) -> Importance:
    """By TreeSHAP, on as many rows as cost a small part of the training."""
    bundle, available = predictor.bundle, cells.shape[1]
    features = bundle.card.features
    count = min(available, _affordable_rows(bundle, training_rows))
    weight = np.ones(available) if sample.weight is None else sample.weight
    if count < available:
        random = np.random.default_rng(0)
        # Drawing in proportion to weight spends no rows on those that hardly count.
        picked = random.choice(available, count, replace=sample.weight is not None, p=weight / weight.sum())
        cells, weight = cells[:, picked], np.ones(count)
    contributions = Explainer(predictor).contributions(cells)[:, : len(features)]
    sizes = weight @ np.abs(contributions).mean(axis=2) / weight.sum()
    share, gain_share = (values / (values.sum() or 1) for values in (sizes, gains(bundle)))
    first, second = split_inputs(bundle).T
    splits = np.bincount(np.append(first, second[second != first]), minlength=len(features))
    return Importance(
        rows=sample.source if count == available else f"a random {count:,} training rows, scored by the served model",
        features=[
            FeatureImportance(
                feature=features[index].name,
                share=share[index],
                mean_contribution=sizes[index],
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
    return int(min(MOST_ROWS, max(FEWEST_ROWS, budget / steps), max(MOST_CONTRIBUTIONS / width, 1)))
