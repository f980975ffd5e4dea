"""XGBoost, driven by our gradients, on this machine or on a cluster. Boosters stay in here; forests come out."""

from xgboost import __version__ as XGBOOST_VERSION

from lossforge_workers.backends.protocol import Backend, Boosted, History, Run, Trainer, Watch

__all__ = ["XGBOOST_VERSION", "Backend", "Boosted", "History", "Run", "Trainer", "Watch"]
