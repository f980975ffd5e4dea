"""Forest and matrix to margins to predictions."""

from lossforge.scoring.predictor import Predictor, warm
from lossforge.scoring.scorer import Scorer

__all__ = ["Predictor", "Scorer", "warm"]
