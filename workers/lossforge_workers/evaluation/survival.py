"""The predicted chance of lasting, beside Kaplan-Meier's estimate of it."""

import numpy as np

from lossforge.schemas.report import Horizon, Survival, SurvivalBand
from lossforge.tasks import Outcomes
from lossforge.tasks.censoring import brier_scores, kaplan_meier
from lossforge.tasks.outcomes import Ranking

BANDS = 5


def survival(outcomes: Outcomes) -> Survival:
    time, ended, weight, at = outcomes.label, outcomes.ended, outcomes.weights, np.array(outcomes.levels)
    lasting, found = outcomes.prediction[:, 2:], []
    briers = np.average(brier_scores(time, ended, weight, lasting, at), axis=0, weights=weight)
    for horizon, expected, brier in zip(at, lasting.T, briers, strict=True):
        ranking = Ranking.of(expected)
        band = ranking.bands(weight, BANDS)[ranking.level]
        bands = [
            SurvivalBand(
                count=int(own.sum()),
                expected=np.average(expected[own], weights=weight[own]),
                actual=kaplan_meier(time[own], ended[own], weight[own], np.array([horizon]))[0],
            )
            for own in (band == number for number in np.unique(band))
        ]
        found.append(Horizon(time=horizon, brier=brier, bands=bands))
    return Survival(rows=outcomes.source, horizons=found)
