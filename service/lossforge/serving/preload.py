"""Imported by the pool's fork server alone, so that each process starts ready to score."""

import importlib

from lossforge.serving.loaded import warm

for module in (
    "lossforge.runtime.memory",
    "lossforge.serving.batch",
    "lossforge.serving.online",
    "lossforge.serving.protocols.v1.codecs",
    "lossforge.serving.protocols.v2.infer",
    "pyarrow.compute",
    "pyarrow.json",
    "pyarrow.parquet",
):
    importlib.import_module(module)
warm()
