"""Work that no job should have to wait for. Nothing here starts a thread, so it is safe before a fork.

Run as a program, it compiles every built-in loss once for this machine. A worker does that in the background.
"""

import hashlib
import importlib
import os
import signal
import subprocess
import sys
from importlib.metadata import version
from itertools import product
from pathlib import Path

import lossforge
from lossforge.runtime.kernel_cache import kernel_directory
from lossforge.runtime.lifeline import signal_after


def warm(kernels: bool) -> None:
    """Load the libraries and derive the losses. With `kernels`, load training's too, compiling any not on disk."""
    import numpy as np

    from lossforge import scoring
    from lossforge.losses import BUILT_IN, bind
    from lossforge.schemas.losses import Objective
    from lossforge.scoring import explain
    from lossforge.tables.types import dates
    from lossforge_workers.additive import pairs, trees
    from lossforge_workers.backends.cpu import binning, row_order
    from lossforge_workers.gradients import Gradients, Problem, intervals
    from lossforge_workers.matrix import unseen
    from lossforge_workers.training.package import library_versions

    importlib.import_module("lossforge_workers.runner.jobs")
    importlib.import_module("pyarrow.parquet")  # `tables` leaves this until it is needed, as it is in every job
    library_versions()
    for module in (
        scoring,
        explain,
        *([binning, dates, intervals, pairs, row_order, trees, unseen] if kernels else []),
    ):
        module.warm()
    label = np.array([0.0, 1.0])
    for name, definition in BUILT_IN.items():
        # A cost from a column takes another kernel than a number does.
        costs = {p.name: (p.default, "column") for p in definition.params if p.kind == "number_or_column"}
        for values in product(*costs.values()):
            loss = bind(Objective(loss=name, params=dict(zip(costs, values, strict=True)))).fitted_to(label, ["0", "1"])
            columns, singles = dict.fromkeys(loss.column_names, label), label.astype(np.float32)
            start = np.zeros((2 if definition.link == "softmax" else len(definition.margins), 2), np.float32)
            loss.values(label, start.T.astype(np.float64), columns)
            for exact in (
                (False, True) if kernels and not (definition.names_its_margins or definition.has_steps) else ()
            ):
                Gradients(Problem(loss, exact, singles, np.ones_like(singles), start, columns))


def _marker() -> Path:
    """Named by all that would make numba compile again."""
    sources = [*Path(lossforge.__file__).parent.glob("losses/*.py"), *Path(__file__).parents[1].rglob("*.py")]
    state = sys.version, version("numba"), [(path, path.stat().st_mtime) for path in sorted(sources)]
    return kernel_directory() / f"compiled-{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"


def is_compiled() -> bool:
    return _marker().exists()


def start_compiling() -> "subprocess.Popen[bytes] | None":
    """Keep the result: the process stops when its input closes, so that it cannot outlive the worker."""
    return None if is_compiled() else subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE)


if __name__ == "__main__":
    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_after(lambda: os.read(0, 1), signal.SIGKILL)
    warm(kernels=True)
    _marker().touch()
