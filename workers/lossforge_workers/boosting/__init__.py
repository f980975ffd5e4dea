"""XGBoost, driven by our kernels. Boosters stay in here; forests come out."""

from xgboost import __version__ as XGBOOST_VERSION

from lossforge_workers.boosting.forests import forest_from_booster
from lossforge_workers.boosting.loop import Boosted, History, Trainer, Watch
from lossforge_workers.boosting.matrices import Rows
from lossforge_workers.boosting.objective import Objective, Problem
from lossforge_workers.boosting.warmup import compile_rare_kernels, derive_losses, load_kernels

__all__ = [
    "XGBOOST_VERSION",
    "Boosted",
    "History",
    "Objective",
    "Problem",
    "Rows",
    "Trainer",
    "Watch",
    "compile_rare_kernels",
    "derive_losses",
    "forest_from_booster",
    "load_kernels",
]
