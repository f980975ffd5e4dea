"""Whole training jobs, report included, in this process."""

from lossforge.schemas.specs import TrainSpec
from lossforge_workers.modelling import build_model
from lossforge_workers.monitor import Monitor


def build(table, target, loss, params=None, held_out=None, **spec):
    if held_out:
        spec["validation"] = {"dataset": "held-out"}
    spec = TrainSpec(dataset="table", target=target, objective={"loss": loss, "params": params or {}}, **spec)
    return build_model(spec, table, held_out, Monitor(), "test")
