"""Cold starts, on a machine that has run the service before."""

import subprocess

from benchmarks.common import figure, seconds
from tests.support.service import SCRIPTS


def run(bench):
    (model, _), service = bench.standard_model, bench.service
    row, ready, first = {f"x{i}": 0.5 for i in range(30)}, [], []
    for _ in range(bench.repeats):
        service.stop()
        ready.append(seconds(service.start))
        first.append(seconds(lambda: service.predict(model, [row])))
    figure("`serve` until ready", ready, 3)
    figure("The first prediction after that", first)
    command = [SCRIPTS / "lossforge", "--help"]
    figure(
        "`lossforge --help`", [seconds(lambda: subprocess.run(command, capture_output=True, check=True)) for _ in ready]
    )
