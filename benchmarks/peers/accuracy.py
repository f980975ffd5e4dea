"""The four peers on one table: `accuracy.py TRAIN.csv TEST.csv TARGET SCORE [EXPOSURE]`. Prints JSON.

Each has its defaults, native categories, learning rate 0.1 (CatBoost its own) and up to 1,000 rounds, and stops
after 50 without gain on 15% of the training rows. "callback" is XGBoost with the loss as it is usually pasted.
"""

import json
import sys
import time

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.model_selection import train_test_split

train_file, test_file, target, score, *exposure = sys.argv[1:]
known = pd.read_csv(train_file)
frame = pd.concat([known, pd.read_csv(test_file)], ignore_index=True)
y = frame.pop(target).to_numpy(float)
offset = np.log(frame.pop(exposure[0]).to_numpy()) if exposure else None
frame.columns = [f"c{i}" for i in range(frame.shape[1])]
categories = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
for name in categories:
    frame[name] = frame[name].astype(object).fillna("missing").astype(str).astype("category")
fit, stop = train_test_split(np.arange(len(known)), test_size=0.15, random_state=0)
test = np.arange(len(known), len(frame))
if exposure:
    offset += np.log(y[fit].sum() / np.exp(offset[fit]).sum())


def part(values, rows):
    return None if values is None else values[rows]


def asymmetric_weight(margin, label):
    return np.where(margin <= label, 10, 1) / (label + 1)


def pasted(margin, data):
    label = data.get_label()
    if score == "asymmetric":
        return 2 * asymmetric_weight(margin, label) * (margin - label), 2 * asymmetric_weight(margin, label)
    if score == "mae":
        return 2 * (margin - label) / (abs(margin - label) + 2), 4 / (abs(margin - label) + 2) ** 2
    p, weight = 1 / (1 + np.exp(-margin)), 1 + 9 * label
    return weight * (p - label), weight * p * (1 - p)


def pasted_metric(margin, data):
    label = data.get_label()
    if score == "log_loss":
        return "loss", float(np.mean((1 + 9 * label) * np.logaddexp(0, (1 - 2 * label) * margin)))
    error = margin - label
    return "loss", float(np.mean(abs(error) if score == "mae" else asymmetric_weight(margin, label) * error**2))


def run_xgboost(callback=False):
    objective = {"mae": "reg:absoluteerror", "log_loss": "binary:logistic", "poisson": "count:poisson"}
    params = {"eta": 0.1, "objective": objective.get(score, "reg:squarederror")}
    if score == "asymmetric":
        params |= {"objective": "reg:quantileerror", "quantile_alpha": 10 / 11}
    own = {"obj": pasted, "custom_metric": pasted_metric} if callback else {}
    data = [
        xgboost.DMatrix(frame.iloc[rows], y[rows], base_margin=part(offset, rows), enable_categorical=True)
        for rows in (fit, stop, test)
    ]
    params = {"eta": 0.1, "disable_default_eval_metric": 1} if callback else params
    model = xgboost.train(
        params, data[0], 1000, evals=[(data[1], "stop")], early_stopping_rounds=50, verbose_eval=False, **own
    )
    prediction = model.predict(data[2], iteration_range=(0, model.best_iteration + 1)).astype(float)
    return 1 / (1 + np.exp(-prediction)) if callback and score == "log_loss" else prediction


def run_lightgbm():
    objective = {"mae": "l1", "rmse": "l2", "log_loss": "binary", "poisson": "poisson"}[score]
    data = [lightgbm.Dataset(frame.iloc[rows], y[rows], init_score=part(offset, rows)) for rows in (fit, stop)]
    params = {"objective": objective, "learning_rate": 0.1, "verbose": -1}
    model = lightgbm.train(params, data[0], 1000, [data[1]], callbacks=[lightgbm.early_stopping(50, verbose=False)])
    return model.predict(frame.iloc[test]) * (np.exp(offset[test]) if exposure else 1)


def run_catboost():
    losses = {"mae": "MAE", "rmse": "RMSE", "log_loss": "Logloss", "poisson": "Poisson"}
    weight = 1 / (y + 1) if score == "asymmetric" else None
    data = [
        catboost.Pool(frame.iloc[rows], y[rows], categories, weight=part(weight, rows), baseline=part(offset, rows))
        for rows in (fit, stop)
    ]
    model = catboost.CatBoost(
        {"loss_function": losses.get(score, f"Expectile:alpha={10 / 11}"), "allow_writing_files": False}
    )
    model.fit(data[0], eval_set=data[1], early_stopping_rounds=50, verbose=False)
    margin = model.predict(frame.iloc[test], "RawFormulaVal") + (offset[test] if exposure else 0)
    return np.exp(margin) if score == "poisson" else 1 / (1 + np.exp(-margin)) if score == "log_loss" else margin


peers = {"xgboost": run_xgboost, "catboost": run_catboost}
if score != "asymmetric":
    peers["lightgbm"] = run_lightgbm
if score in ("asymmetric", "mae", "log_loss"):
    peers["callback"] = lambda: run_xgboost(callback=True)
results = {}
for name, run in peers.items():
    start = time.perf_counter()
    results[name] = {"predictions": run().tolist(), "seconds": time.perf_counter() - start}
print(json.dumps(results))
