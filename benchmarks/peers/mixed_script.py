"""pandas on a mixed CSV: `mixed_script.py IN.csv` reads it, and with `MODEL OUT.csv` scores it too.

Prints seconds, imports and the model's loading not counted.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
import xgboost

DATE_PARTS = {
    "trend": lambda dates: (dates - pd.Timestamp(0)).dt.total_seconds(),
    "month": lambda dates: dates.dt.month,
    "weekday": lambda dates: dates.dt.weekday,
    "hour": lambda dates: dates.dt.hour + dates.dt.minute / 60,
}


def encoded(values, column):
    if column["kind"] == "lookup":
        return values.map(column["levels"]).fillna(column["unseen"])
    return (values if column["kind"] == "number" else DATE_PARTS[column["kind"]](values)) - column["shift"]


def score(frame, booster, columns):
    frame["opened"] = pd.to_datetime(frame["opened"], format="%m/%d/%Y %H:%M")
    matrix = np.column_stack([encoded(frame[column["input"]], column).to_numpy("float32") for column in columns])
    return pd.DataFrame({"prediction": booster.inplace_predict(matrix, validate_features=False)})


booster = xgboost.Booster(model_file=sys.argv[2]) if sys.argv[2:] else None
columns = booster and json.loads(booster.attr("lossforge"))["columns"]
start = time.perf_counter()
frame = pd.read_csv(sys.argv[1])
if booster:
    score(frame, booster, columns).to_csv(sys.argv[3], index=False)
print(time.perf_counter() - start)
