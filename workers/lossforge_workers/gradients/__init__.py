"""A loss and its labels as what XGBoost is given each round: gradients and curvatures, in units that suit it."""

from lossforge_workers.gradients.problem import Gradients, Problem

__all__ = ["Gradients", "Problem"]
