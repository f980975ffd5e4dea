"""The recipe: encode, fit the intercept, choose settings, boost, calibrate."""

from lossforge_workers.training.comparison import plain_plan, rescore_loss
from lossforge_workers.training.recipe import Trained, train
from lossforge_workers.training.testing import score_labelled

__all__ = ["Trained", "plain_plan", "rescore_loss", "score_labelled", "train"]
