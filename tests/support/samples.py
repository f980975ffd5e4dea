"""Small made-up tables whose truth is known."""

import numpy as np

from lossforge.losses import BUILT_IN

QUICK = {"rounds": 40, "learning_rate": 0.2}

# The others name their margins or have steps, and tests/workers/training/test_costs.py holds them to the same.
BY_KERNEL = {name: loss for name, loss in BUILT_IN.items() if not (loss.names_its_margins or loss.has_steps)}


def sample(task="regression", rows=600, seed=0):
    """y rises with a and b, and is higher for kind `north`. `task` may be a loss's name."""
    task = BUILT_IN[task].task if task in BUILT_IN else task
    rng = np.random.default_rng(seed)
    (a, b), kind = rng.random((2, rows)), rng.choice(["north", "south", "east", "west"], rows)
    noisy = 3 * a + b + (kind == "north") + rng.normal(0, 0.5, rows)
    y = {"regression": 100 * np.exp(noisy / 2), "binary": 1 * (noisy > 3), "multiclass": np.digitize(noisy, [1.5, 3])}
    return {"a": a, "b": b, "kind": kind, "y": y[task]}


def rows_of(table, chosen):
    return {name: values[chosen] for name, values in table.items()}
