"""An operation never derives a formula that is not known to end. It asks its caller to try the formula first."""

from lossforge.runtime.pool import Rerun
from lossforge.schemas.losses import Objective, SavedLoss


class Untried(Rerun):
    def __init__(self, objective: Objective) -> None:
        super().__init__(objective)
        self.objective = objective


class Undescribed(Rerun):
    def __init__(self, losses: list[SavedLoss]) -> None:
        super().__init__(losses)
        self.losses = losses


def require_tried(objective: Objective, tried: Objective | None) -> None:
    """The parameters play no part in deriving."""
    bare = objective.model_copy(update={"params": {}, "positive": None})
    if objective.formula is not None and bare != tried:
        raise Untried(bare)
