import os
import subprocess
import sys
from pathlib import Path

JOBS = """
from numba.core import event

from lossforge.tasks import cutoffs
from lossforge_workers.runner.warmup import warm
from tests.support.samples import sample
from tests.support.training import fit, store

store(sample())
warm(kernels=True)
cutoffs.PACKED_FROM_ROWS = 100
with event.install_recorder("numba:compile") as compiles:
    for loss, params, curvature, max_bin in [
        ("focal", {"gamma": 0.7}, "safe", 256),
        ("focal", {}, "exact", 256),
        ("cost_sensitive", {"false_negative": "a"}, "safe", 1024),
        ("multiclass_focal", {"gamma": 3}, "safe", 256),
        ("quantile", {"level": [0.1, 0.9]}, "safe", 256),
    ]:
        objective = {"loss": loss, "params": params, "curvature": curvature}
        fit(sample(loss), objective, booster={"rounds": 2, "max_bin": max_bin})
print([str(entry.data["dispatcher"]) for _, entry in compiles.buffer])
"""


def test_once_the_kernels_are_compiled_no_built_in_loss_waits_for_one(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path)}
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", JOBS], env=environment, cwd=root, capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr
