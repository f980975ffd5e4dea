"""Work that jobs should not have to wait for. Nothing here starts a thread, so it is safe before a fork."""

from itertools import product
from typing import Any

import numpy as np

from lossforge.losses import BUILT_IN, BoundLoss, bind
from lossforge.runtime.arrays import Singles
from lossforge.schemas.losses import Objective as Named
from lossforge_workers.boosting import ordering, ranking
from lossforge_workers.boosting.objective import Objective, Problem

_LABEL = np.array([0.0, 1.0])


def derive_losses() -> None:
    for name in BUILT_IN:
        loss, start = _posed(name, {})
        loss.values(_LABEL, start.T.astype(np.float64), {})


def load_kernels() -> None:
    """Those that most jobs use. Any that is not on disk is compiled."""
    ranking.warm()
    ordering.warm()
    for name in BUILT_IN:
        _load(name, {}, exact=False)


def compile_rare_kernels() -> None:
    """Exact curvature, an exponent other than 2, and costs from columns each take another kernel."""
    for name, definition in BUILT_IN.items():
        choices = {
            param.name: (param.default, 1.0 if param.name == "gamma" else "column")
            for param in definition.params
            if param.name == "gamma" or param.kind == "number_or_column"
        }
        for values, exact in product(product(*choices.values()), (False, True)):
            _load(name, dict(zip(choices, values, strict=True)), exact)


def _posed(name: str, params: dict[str, Any]) -> tuple[BoundLoss, Singles]:
    """The loss on two rows, and their starting margins."""
    loss = bind(Named(loss=name, params=params)).fitted_to(_LABEL, ["0", "1"])
    return loss, np.zeros((2 if loss.definition.task == "multiclass" else 1, 2), np.float32)


def _load(name: str, params: dict[str, Any], exact: bool) -> None:
    (loss, start), label = _posed(name, params), _LABEL.astype(np.float32)
    Objective(Problem(loss, exact, label, np.ones_like(label), start, dict.fromkeys(loss.column_names, _LABEL)))
