"""A column can take a formula's margin off the target's scale, as in `(z * quantity - y)**2`."""

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.losses import BoundLoss
from lossforge.losses.bound import Columns
from lossforge.losses.equations import equations
from lossforge.planning.labelled import Labelled
from lossforge.runtime.arrays import Floats, at_random, row_numbers
from lossforge.schemas.losses import Objective

ROWS = 300
# Predictions to try, as multiples of a row's label, the nearest first.
FACTORS = np.array(sorted(np.geomspace(1e-3, 1e3, 301), key=lambda factor: abs(factor - 1)))
# Of the target's total. Less is a mark-up, such as a contract's minutes of grace.
MOST_MOVED = 0.2


@np.errstate(all="ignore")
def check_on_scale(objective: Objective, loss: BoundLoss, data: Labelled) -> None:
    """Unless the user has said what to serve, a row's loss must be least near where the prediction is its label."""
    worked_out = objective.formula and not (objective.link or objective.predict)
    if not (worked_out and data.columns and loss.definition.link in ("identity", "log")):
        return
    for equation in equations(loss.formula, loss.definition.margins):
        if equation.margin is not None and not {s.name for s in equation.margin.free_symbols} & data.columns.keys():
            return
    some = data.take(at_random(row_numbers(len(data)), ROWS))
    found = _best_factors(loss, some.label, some.columns)
    without = _best_factors(loss, some.label, dict.fromkeys(some.columns, np.ones(len(some))))
    moved, size = np.minimum(np.abs(found - 1), np.abs(found - without)), np.abs(some.label)
    if moved @ size > MOST_MOVED * size.sum():
        served = (
            loss.definition.margins[0] if loss.definition.link == "identity" else f"exp({loss.definition.margins[0]})"
        )
        raise InvalidInput(
            f"Through {', '.join(map(repr, loss.column_names.values()))}, the formula takes {served} off the target's "
            "scale. Take that column out of the formula, and name it as `columns.exposure` if it multiplies the "
            f'prediction, or as `columns.offset` if it adds to it. To serve {served} as it is, give "predict": '
            f'"{served}"; of the report\'s figures, only the loss then holds.',
            "objective.predict",
        )


def _best_factors(loss: BoundLoss, label: Floats, columns: Columns) -> Floats:
    tried = label * FACTORS[:, None]
    margins = tried if loss.definition.link == "identity" else np.log(tried)
    values = np.nan_to_num(loss.formula.value(label, margins, loss.arguments(label, columns)), nan=np.inf)
    return np.asarray(FACTORS[values.argmin(axis=0)])
