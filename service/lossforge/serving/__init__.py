"""Scoring over HTTP: our own routes, the standard protocols, and the cache of models behind them."""

from lossforge.serving.cache import ScorerCache
from lossforge.serving.fast_path import FastPath
from lossforge.serving.loaded import LoadedModel, ModelSource, VersionKey, warm
from lossforge.serving.protocols.v1.routes import scoring_routes
from lossforge.serving.protocols.v2.routes import open_routes

__all__ = [
    "FastPath",
    "LoadedModel",
    "ModelSource",
    "ScorerCache",
    "VersionKey",
    "open_routes",
    "scoring_routes",
    "warm",
]
