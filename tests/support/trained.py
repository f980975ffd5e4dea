"""Whole training jobs on stored tables, in this process."""

from tests.support.training import fit


def build(table, target, loss, params=None, held_out=None, **spec):
    if held_out:
        spec["validation"] = {"dataset": "held-out"}
    return fit(table, loss, params, held=held_out, target=target, **spec)
