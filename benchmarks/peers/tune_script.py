"""Optuna over xgboost.cv, with pruning: `tune_script.py TRAIN.csv TEST.csv TRIALS`. Imports are not counted."""

import json
import sys
import time

import optuna
import pandas as pd
import xgboost
from sklearn.metrics import log_loss

start = time.perf_counter()
train, test = map(pd.read_csv, sys.argv[1:3])
data = xgboost.DMatrix(train.drop(columns="y"), train["y"])
FIXED = {"objective": "binary:logistic"}


class Prune(xgboost.callback.TrainingCallback):
    def __init__(self, trial):
        self.trial = trial

    def after_iteration(self, model, epoch, evals_log):
        if epoch % 10 == 9:
            self.trial.report(evals_log["test"]["logloss"][-1][0], epoch)
            if self.trial.should_prune():
                raise optuna.TrialPruned
        return False


def score(trial):
    params = {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
        "max_depth": trial.suggest_int("max_depth", 2, 10),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.01, 50, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.1, 200, log=True),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "colsample_bynode": trial.suggest_float("colsample_bynode", 0.1, 1),
    }
    curve = xgboost.cv(FIXED | params, data, 2000, nfold=3, early_stopping_rounds=30, callbacks=[Prune(trial)])
    trial.set_user_attr("rounds", len(curve))
    return curve["test-logloss-mean"].iloc[-1]


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner())
study.optimize(score, n_trials=int(sys.argv[3]))
booster = xgboost.train(FIXED | study.best_params, data, study.best_trial.user_attrs["rounds"])
took = time.perf_counter() - start
print(json.dumps({"seconds": took, "score": log_loss(test["y"], booster.inplace_predict(test.drop(columns="y")))}))
