"""Work that jobs should not have to wait for. Nothing here starts a thread, so it is safe before a fork."""

from collections.abc import Iterator

import numpy as np

from lossforge.losses import BUILT_IN, BoundLoss, bind
from lossforge.schemas.losses import Objective as Named
from lossforge_workers.boosting import ordering, ranking
from lossforge_workers.boosting.objective import Objective, Problem

_LABEL = np.array([0.0, 1.0])


def _built_in() -> Iterator[tuple[BoundLoss, int]]:
    """Each loss and its number of outputs."""
    for name, definition in BUILT_IN.items():
        yield bind(Named(loss=name)).fitted_to(_LABEL, ["0", "1"]), 2 if definition.task == "multiclass" else 1


def derive_losses() -> None:
    for loss, outputs in _built_in():
        loss.values(_LABEL, np.zeros((2, outputs)), {})


def load_kernels() -> None:
    """Compiles those that are not on disk."""
    ranking.warm()
    ordering.warm()
    for usual, outputs in _built_in():
        # An exponent of 2 has a kernel of its own.
        for loss in usual, *([usual.with_params({"gamma": 1.0})] if "gamma" in usual.params else []):
            start, label = np.zeros((outputs, 2), np.float32), _LABEL.astype(np.float32)
            Objective(Problem(loss, False, label, np.ones_like(label), start, {}))
