"""A loss and its labels as what XGBoost is given each round: gradients and curvatures, in units that suit it."""

from lossforge_workers.gradients.general import GeneralProblem
from lossforge_workers.gradients.problem import Gradients, Problem

AnyProblem = Problem | GeneralProblem

__all__ = ["AnyProblem", "Gradients", "Problem"]
