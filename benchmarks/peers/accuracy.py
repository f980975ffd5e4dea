"""One peer on one table: `accuracy.py PEER THREADS TRAIN.csv TEST.csv TARGET SCORE [EXPOSURE]`. Prints JSON.

XGBoost, LightGBM and CatBoost have their defaults, native categories, learning rate 0.1 (CatBoost its own) and up to
1,000 rounds, and stop after 50 without gain on 15% of the training rows. "callback" is XGBoost with the loss as it is
usually pasted. ChimeraBoost has its defaults. AutoGluon bags boosters, forests and linear models on five folds.
A peer's time runs from the files to the predictions. It prints null if it has no fitting loss.
"""

import importlib
import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

name, threads, train_file, test_file, target, score, *exposure = sys.argv[1:]
threads = int(threads)
library = importlib.import_module({"callback": "xgboost", "autogluon": "autogluon.tabular"}.get(name, name))
AUTOGLUON_SECONDS = 240  # of one core. A few tables would take it over ten minutes.
CLASSIFIES = score in ("log_loss", "classes")


class Data:
    def __init__(self, rows=None):
        known = pd.read_csv(train_file)
        known = known.sample(min(rows, len(known)), random_state=0) if rows else known
        frame = pd.concat([known, pd.read_csv(test_file, nrows=rows)], ignore_index=True)
        self.y = frame.pop(target).to_numpy(float)
        self.offset = np.log(frame.pop(exposure[0]).to_numpy()) if exposure else None
        for column in frame.select_dtypes(exclude=["number", "bool"]):
            frame[column] = as_feature(frame[column])
        frame.columns = [f"c{i}" for i in range(frame.shape[1])]
        self.frame, self.categories = frame, list(frame.select_dtypes("category"))
        self.known, self.test = np.arange(len(known)), np.arange(len(known), len(frame))
        self.fit, self.stop = train_test_split(self.known, test_size=0.15, random_state=0)
        self.classes = int(self.y.max()) + 1
        if exposure:
            self.offset += np.log(self.y[self.fit].sum() / np.exp(self.offset[self.fit]).sum())

    def rows(self, rows):
        return self.frame.iloc[rows], self.y[rows]

    def offsets(self, rows):
        return None if self.offset is None else self.offset[rows]

    def of_every_class(self, probabilities, seen):
        """A rare class may have no training row."""
        if score == "log_loss":
            return probabilities[:, 1]
        every = np.zeros((len(probabilities), self.classes))
        every[:, np.asarray(seen, int)] = probabilities
        return every


def as_feature(text):
    if text.name == "opened":  # the date of the mixed table, which a modeller would parse
        return pd.to_datetime(text, format="%m/%d/%Y %H:%M").astype("int64") / 1e9
    return text.astype(object).fillna("missing").astype(str).astype("category")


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


def run_xgboost(data):
    params = {
        "mae": {"objective": "reg:absoluteerror"},
        "log_loss": {"objective": "binary:logistic"},
        "classes": {"objective": "multi:softprob", "num_class": data.classes},
        "poisson": {"objective": "count:poisson"},
        "asymmetric": {"objective": "reg:quantileerror", "quantile_alpha": 10 / 11},
    }.get(score, {})
    own = {"obj": pasted, "custom_metric": pasted_metric} if name == "callback" else {}
    fit, stop, test = (
        library.DMatrix(*data.rows(rows), base_margin=data.offsets(rows), enable_categorical=True)
        for rows in (data.fit, data.stop, data.test)
    )
    params = {"eta": 0.1, "nthread": threads} | ({"disable_default_eval_metric": 1} if own else params)
    model = library.train(
        params, fit, 1000, evals=[(stop, "stop")], early_stopping_rounds=50, verbose_eval=False, **own
    )
    prediction = model.predict(test, iteration_range=(0, model.best_iteration + 1)).astype(float)
    return 1 / (1 + np.exp(-prediction)) if own and score == "log_loss" else prediction


def run_lightgbm(data):
    objective = {"mae": "l1", "rmse": "l2", "log_loss": "binary", "classes": "multiclass", "poisson": "poisson"}[score]
    fit, stop = (library.Dataset(*data.rows(rows), init_score=data.offsets(rows)) for rows in (data.fit, data.stop))
    params = {"objective": objective, "learning_rate": 0.1, "verbose": -1, "num_threads": threads}
    params["num_class"] = data.classes if score == "classes" else 1
    model = library.train(params, fit, 1000, [stop], callbacks=[library.early_stopping(50, verbose=False)])
    return model.predict(data.frame.iloc[data.test]) * (np.exp(data.offset[data.test]) if exposure else 1)


def run_catboost(data):
    losses = {"mae": "MAE", "rmse": "RMSE", "log_loss": "Logloss", "classes": "MultiClass", "poisson": "Poisson"}
    fit, stop = (
        library.Pool(
            *data.rows(rows),
            data.categories,
            weight=1 / (data.y[rows] + 1) if score == "asymmetric" else None,
            baseline=data.offsets(rows),
        )
        for rows in (data.fit, data.stop)
    )
    loss = losses.get(score, f"Expectile:alpha={10 / 11}")
    model = library.CatBoost({"loss_function": loss, "allow_writing_files": False, "thread_count": threads})
    model.fit(fit, eval_set=stop, early_stopping_rounds=50, verbose=False)
    if CLASSIFIES:
        return data.of_every_class(model.predict(data.frame.iloc[data.test], "Probability"), model.classes_)
    margin = model.predict(data.frame.iloc[data.test], "RawFormulaVal") + (data.offset[data.test] if exposure else 0)
    return np.exp(margin) if score == "poisson" else margin


def run_chimeraboost(data):
    options, (frame, y) = {"random_state": 0, "thread_count": threads}, data.rows(data.known)
    categories, test = [frame.columns.get_loc(column) for column in data.categories], data.frame.iloc[data.test]
    if CLASSIFIES:
        model = library.ChimeraBoostClassifier(**options).fit(frame, y, cat_features=categories)
        return data.of_every_class(model.predict_proba(test), model.classes_)
    model = library.ChimeraBoostRegressor(loss={"mae": "MAE", "rmse": "RMSE", "poisson": "Poisson"}[score], **options)
    # It takes no offset. A rate weighted by its exposure has the same Poisson loss.
    weight, later = (np.exp(data.offset[rows]) if exposure else 1 for rows in (data.known, data.test))
    model.fit(frame, y / weight, cat_features=categories, sample_weight=weight if exposure else None)
    return model.predict(test) * later


def run_autogluon(data):
    kind, metric = {
        "mae": ("regression", "mean_absolute_error"),
        "rmse": ("regression", "root_mean_squared_error"),
        "log_loss": ("binary", "log_loss"),
        "classes": ("multiclass", "log_loss"),
    }[score]
    (frame, y), test = data.rows(data.known), data.frame.iloc[data.test]
    with tempfile.TemporaryDirectory() as directory:
        predictor = library.TabularPredictor("y", kind, metric, f"{directory}/model", verbosity=0).fit(
            frame.assign(y=y.astype(int) if CLASSIFIES else y),
            hyperparameters={family: {} for family in ("GBM", "CAT", "XGB", "RF", "XT", "LR")},
            num_bag_folds=5,
            time_limit=AUTOGLUON_SECONDS / threads,
            num_cpus=threads,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        )
        if not CLASSIFIES:
            return predictor.predict(test).to_numpy()
        probabilities = predictor.predict_proba(test)
        return data.of_every_class(probabilities.to_numpy(), probabilities.columns)


RUNS = {
    "callback": (run_xgboost, "rmse classes poisson"),
    "xgboost": (run_xgboost, ""),
    "lightgbm": (run_lightgbm, "asymmetric"),
    "catboost": (run_catboost, ""),
    "chimeraboost": (run_chimeraboost, "asymmetric"),
    "autogluon": (run_autogluon, "asymmetric poisson"),
}
run, lacks = RUNS[name]
if score in lacks.split():
    print("null")
    sys.exit()
if name == "chimeraboost":
    run(Data(2500))  # compiles
start = time.perf_counter()
predictions = run(Data())
print(json.dumps({"seconds": time.perf_counter() - start, "predictions": predictions.tolist()}))
