"""The usual training script: `train_script.py DATA.csv hand|sympy BOOSTER_JSON`. Imports are not counted."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def by_hand(margin, label):
    side = 2 * label - 1
    right = 1 / (1 + np.exp(-side * margin))
    wrong, log_right = 1 - right, np.log(right)
    common = (0.75 - 0.5 * label) * wrong * wrong
    return side * common * (2 * right * log_right - wrong), common * right * (5 * wrong + log_right * (2 - 6 * right))


def by_sympy():
    import sympy

    z, y = sympy.symbols("z y")
    p = 1 / (1 + sympy.exp(-z))
    loss = -0.25 * y * (1 - p) ** 2 * sympy.log(p) - 0.75 * (1 - y) * p**2 * sympy.log(1 - p)
    return sympy.lambdify((z, y), (loss.diff(z), loss.diff(z, 2)))


slopes, params = by_hand if sys.argv[2] == "hand" else by_sympy(), json.loads(sys.argv[3])
idle, start = peak_megabytes(), time.perf_counter()
frame = pd.read_csv(sys.argv[1])
label = frame.pop("y").to_numpy("float32")
data = xgboost.QuantileDMatrix(frame, label)
booster = xgboost.train(params | {"base_score": 0}, data, params.pop("rounds"), obj=lambda z, _: slopes(z, label))
booster.save_model(f"{sys.argv[1]}.ubj")
took, peak = time.perf_counter() - start, peak_megabytes()
error = float(np.mean((booster.inplace_predict(frame[:100_000]) > 0) != label[:100_000]))
print(json.dumps({"seconds": took, "largest": peak, "added": peak - idle, "error": error}))
