import subprocess
import sys

from tests.support.data import ROOT

# In a process of its own, since other tests leave kernels loaded.
PROGRAM = """
import gc, json
from numba.core.dispatcher import Dispatcher
from lossforge.settings import Limits
from lossforge.serving.places import Place
from lossforge.serving.loaded import LoadedModel, VersionKey, warm
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.request import ScoringRequest
from lossforge.serving.protocols.v1.schemas import PredictQuery
from support.bundles import TASKS, make_bundle, sample_frame

def kernels():
    found = (each for each in gc.get_objects() if issubclass(type(each), Dispatcher))
    return {(each.__name__, str(types)) for each in found for types in each.signatures}

warm()
warmed = kernels()
for task in TASKS:
    for columns in (("age",), ("age", "region", "signed")):
        served = LoadedModel(VersionKey("m", 1, ""), make_bundle(task, columns), b"")
        for rows in (0, 1, 300):
            frame = sample_frame(300).head(rows)
            for body in (json.dumps({"rows": frame.to_dicts()}), frame.write_csv()):
                for codec in (codecs.predict, codecs.explain):
                    codec(PredictQuery(reasons=1), ScoringRequest(served, body.encode(), {}, Limits(), Place.LARGE))
assert warmed and kernels() == warmed, kernels() - warmed
"""


def test_no_request_needs_a_kernel_that_warming_left_out():
    run = subprocess.run([sys.executable, "-c", PROGRAM], cwd=ROOT / "tests", capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
