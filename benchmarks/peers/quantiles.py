"""ChimeraBoost's quantiles, with its defaults: `quantiles.py TRAIN.csv TEST.csv TARGET`. Prints JSON."""

import json
import sys
import time

import numpy as np
import pandas as pd
from chimeraboost import ChimeraBoostQuantileRegressor

train_file, test_file, target = sys.argv[1:]
train, test = pd.read_csv(train_file), pd.read_csv(test_file).drop(columns=target)
y = train.pop(target).to_numpy(float)
categories = [at for at, name in enumerate(train) if not pd.api.types.is_numeric_dtype(train[name])]


def run(rows):
    model = ChimeraBoostQuantileRegressor(quantiles=np.arange(1, 20) / 20, random_state=0)
    return model.fit(train[:rows], y[:rows], cat_features=categories).predict(test)


run(300)  # compiles
start = time.perf_counter()
predictions = run(len(train))
print(json.dumps({"seconds": time.perf_counter() - start, "predictions": predictions.tolist()}))
