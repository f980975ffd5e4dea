"""An additive model for the trees to start from: a smooth curve for each column, stored as a tree of small steps.

Trees need many rows and rounds to follow a slope, and pick up noise on the way. A penalised curve needs few.
"""

from lossforge_workers.additive.fit import fit_additive
from lossforge_workers.additive.pairs import find_pairs
from lossforge_workers.additive.sample import Aim, Sample

__all__ = ["Aim", "Sample", "find_pairs", "fit_additive"]
