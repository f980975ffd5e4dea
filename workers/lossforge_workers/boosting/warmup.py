"""Work that jobs should not have to wait for."""

import numpy as np

from lossforge import scoring
from lossforge.losses import BUILT_IN, bind
from lossforge.schemas.losses import Objective as Named
from lossforge_workers.boosting.filling import fill
from lossforge_workers.boosting.objective import Objective, Problem


def preload(kernels: bool = False) -> None:
    """Derive the built-in losses and, if asked, load or compile their kernels. Safe before a fork."""
    scoring.warm()
    label = np.array([0, 1], np.float32)
    if kernels:
        fill(label, label, np.zeros(0, np.intp))
    for name, definition in BUILT_IN.items():
        loss = bind(Named(loss=name)).fitted_to(label.astype(np.float64), ["0", "1"])
        outputs = 2 if definition.task == "multiclass" else 1
        loss.values(label.astype(np.float64), np.zeros((2, outputs)), {})
        if kernels:
            problem = Problem(loss, False, label, np.ones(2, np.float32), np.zeros((outputs, 2), np.float32), {})
            Objective(problem).slopes(np.zeros((2, outputs), np.float32))
