"""Scoring over HTTP: the native routes, the standard protocols, and the cache of models behind them."""

from lossforge.serving.cache import ScorerCache
from lossforge.serving.fast_path import FastPath
from lossforge.serving.models import ModelSource, Served, VersionKey, warm
from lossforge.serving.routes import scoring_routes
from lossforge.serving.v2.routes import open_routes

__all__ = ["FastPath", "ModelSource", "ScorerCache", "Served", "VersionKey", "open_routes", "scoring_routes", "warm"]
