"""The usual scoring script: `batch_script.py MODEL IN.csv OUT.csv`. Prints seconds, imports not counted."""

import sys
import time

import pandas as pd
import xgboost

booster = xgboost.Booster(model_file=sys.argv[1])
start = time.perf_counter()
matrix = pd.read_csv(sys.argv[2]).to_numpy("float32")
pd.DataFrame({"prediction": booster.inplace_predict(matrix, validate_features=False)}).to_csv(sys.argv[3], index=False)
print(time.perf_counter() - start)
