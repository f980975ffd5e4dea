"""Peers on censored times, and their judge: `survival.py TRAIN.csv TEST.csv TIME EVENT OURS.csv`. Prints JSON.

OURS.csv has a column for each horizon, named by it, with each test row's chance of lasting past it. XGBoost has a rate
of 0.1 and stops early on 15% of the rows; scikit-survival has its defaults. Its metrics judge every side.
"""

import json
import sys

import numpy as np
import pandas as pd
import xgboost
from scipy.stats import norm
from sklearn.model_selection import train_test_split
from sksurv.ensemble import GradientBoostingSurvivalAnalysis
from sksurv.linear_model.coxph import BreslowEstimator
from sksurv.metrics import brier_score, concordance_index_censored
from sksurv.util import Surv

train_file, test_file, time_name, event_name, our_file = sys.argv[1:]
known, ours = pd.read_csv(train_file), pd.read_csv(our_file)
frame = pd.concat([known, pd.read_csv(test_file)], ignore_index=True)
time, ended = np.maximum(frame.pop(time_name).to_numpy(float), 0.5), frame.pop(event_name).to_numpy(bool)
features, horizons = pd.get_dummies(frame).astype(float), ours.columns.to_numpy(float)
train, test = np.arange(len(known)), np.arange(len(known), len(frame))
fit, stop = train_test_split(train, test_size=0.15, random_state=0)


def boosted(objective, **labels):
    fitting, stopping = (
        xgboost.DMatrix(features.to_numpy()[rows], **{name: values[rows] for name, values in labels.items()})
        for rows in (fit, stop)
    )
    watch = {"evals": [(stopping, "stop")], "early_stopping_rounds": 50, "verbose_eval": False}
    booster = xgboost.train({"objective": objective, "eta": 0.1}, fitting, 1000, **watch)
    return booster[: booster.best_iteration + 1].predict(xgboost.DMatrix(features.to_numpy()), output_margin=True)


def by_breslow(risk):
    baseline = BreslowEstimator().fit(risk[train], ended[train], time[train])
    return np.array([curve(horizons) for curve in baseline.get_survival_function(risk[test])])


def judged(lasting):
    every, tested = Surv.from_arrays(ended, time), Surv.from_arrays(ended[test], time[test])
    return {
        "concordance": concordance_index_censored(ended[test], time[test], -lasting.mean(axis=1))[0],
        "brier": brier_score(every, tested, lasting, horizons)[1].mean(),
    }


log_time = boosted("survival:aft", label_lower_bound=time, label_upper_bound=np.where(ended, time, np.inf))
filled = features.fillna(features.iloc[train].median()).to_numpy()
trees = GradientBoostingSurvivalAnalysis(random_state=0).fit(filled[train], Surv.from_arrays(ended[train], time[train]))
chances = {
    "aft": norm.sf(np.log(horizons) - log_time[test, None]),
    "cox": by_breslow(boosted("survival:cox", label=np.where(ended, time, -time)).astype(float)),
    "sksurv": by_breslow(trees.predict(filled)),
    "ours": ours.to_numpy(),
}
print(json.dumps({name: judged(lasting) for name, lasting in chances.items()}))
