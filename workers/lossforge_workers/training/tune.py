"""Optuna over booster and loss parameters. Every trial uses the same matrices."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import optuna

from lossforge.losses import BoundLoss
from lossforge.schemas.models import Metrics
from lossforge.schemas.report import Tuning
from lossforge.schemas.specs import Booster, Range
from lossforge.tasks.cutoffs import PROBABLY
from lossforge.tasks.metrics import METRICS
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.progress import Progress, RoundsOnly
from lossforge_workers.training.choose_settings import default_patience
from lossforge_workers.training.fit import known_link
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import metric_gain
from lossforge_workers.training.validate import validate, watched_metric

SEARCHED: dict[str, Range] = {
    "max_depth": (1, 12),
    "min_child_weight": (0.01, 200),
    "reg_lambda": (0.1, 1000),
    "subsample": (0.5, 1),
    "colsample_bynode": (0.1, 1),
}
# Trials learn this much faster than the final model. Their order barely changes, and they cost far less.
HASTE = 2.5

Choice = tuple[BoundLoss, Booster]


def tune(fits: Fits, defaults: Booster) -> tuple[Choice, Tuning]:
    """The loss and settings to train with, and an account of the trials."""
    plan = fits.plan
    spec, tuning = plan.spec, plan.spec.tune
    assert tuning is not None and spec.validation is not None
    wanted = tuning.metric or spec.validation.metric
    # Losses with different parameters cannot be compared, so tuning those needs a metric that stays the same.
    wanted, _ = watched_metric(plan, plan.task.neutral_metrics[0] if tuning.params and wanted == "loss" else wanted)
    metric, maximise = fits.stopping_metric(wanted), METRICS[wanted].better == "higher"
    ranges = {name: span for name, span in SEARCHED.items() if getattr(spec.booster, name) is None} | tuning.booster
    hasty = defaults.model_dump()
    if spec.booster.learning_rate is None:
        hasty["learning_rate"] = max(hasty["learning_rate"], min(0.3, HASTE * hasty["learning_rate"]))

    def run(trial: optuna.Trial) -> float:
        settings = Booster.model_validate(hasty | _draw(trial, "booster", ranges))
        params = _draw(trial, "params", tuning.params)
        pruner = _Pruner(trial, metric, settings, fits.work.progress, tuning.trials)
        loss = plan.loss.with_params(params) if params else None
        history = fits.boost(settings, pruner, "tune", metric, default_patience(settings, 10), False, loss).history
        trial.set_user_attr("rounds", history.best_round)
        score = history.rounds[history.best_round - 1]["validation"][metric]
        if score is None:
            raise optuna.TrialPruned
        return score

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize" if maximise else "minimize",
        sampler=optuna.samplers.TPESampler(seed=spec.seed, n_startup_trials=8),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
    )
    # The untuned model is the first trial, so tuning has to beat it.
    # Its neighbours follow, before pruning starts: a shallower tree learns slowly, and would be cut off too soon.
    for change in {}, {"max_depth": hasty["max_depth"] - 1, "subsample": 0.5}, {"max_depth": hasty["max_depth"] + 1}:
        start = hasty | change
        study.enqueue_trial(_within("booster", start, ranges) | _within("params", plan.loss.params, tuning.params))
    study.optimize(run, n_trials=tuning.trials, timeout=tuning.seconds)

    finished = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
    first = study.trials[0]
    best = study.best_trial if finished else first

    def choice(trial: optuna.trial.FrozenTrial) -> Choice:
        drawn = _split(trial.params)
        return plan.loss.with_params(drawn["params"]), Booster.model_validate(defaults.model_dump() | drawn["booster"])

    confirmed = best.number == first.number or _holds_up(fits, wanted, choice(first), choice(best), len(study.trials))
    best = best if confirmed else first
    report = {
        "rows": "the held-out rows, scored by each trial's model at its best round",
        "metric": metric,
        "best": _split(best.params) | {"value": best.value},
        "confirmed": confirmed,
        "trials": [
            {"number": t.number, "state": t.state.name.lower(), "value": t.value, **t.user_attrs, **_split(t.params)}
            for t in study.trials
            if t.state.is_finished()
        ],
    }
    return choice(best), Tuning.model_validate(report)


def _within(group: str, values: Mapping[str, Any], ranges: dict[str, Range]) -> dict[str, Any]:
    return {f"{group}.{name}": min(max(values[name], low), high) for name, (low, high) in ranges.items()}


def _holds_up(fits: Fits, wanted: str, untuned: Choice, tuned: Choice, trials: int) -> bool:
    """The best of many trials is partly luck, and was hasty. So it must win again, on a new split, at the real rate."""
    plan, validation = fits.plan, fits.plan.spec.validation
    assert validation is not None
    folds = plan.folds if validation.dataset else plan.split(validation, plan.spec.seed + 1)
    both = []
    for loss, settings in untuned, tuned:
        again = Fits(replace(fits.work, plan=replace(plan, loss=loss)), folds, fits.recipe)
        validated = validate(again, settings, RoundsOnly(fits.work.progress), "confirm", curves=False)
        link = known_link(plan, loss) or plan.plain_link
        both.append(outcomes_of(loss, link, validated.held, validated.margins))
    # The rows are still the ones that chose it. The luckiest of n equal trials leads by about this much.
    luck = math.sqrt(2 * math.log(trials))
    return metric_gain(wanted, *both).beyond(luck + PROBABLY)


def _draw(trial: optuna.Trial, group: str, ranges: dict[str, Range]) -> dict[str, Any]:
    return {
        name: trial.suggest_int(f"{group}.{name}", int(low), int(high))
        if (group, name) == ("booster", "max_depth")
        else trial.suggest_float(f"{group}.{name}", low, high, log=0 < 20 * low <= high)
        for name, (low, high) in ranges.items()
    }


def _split(drawn: dict[str, Any]) -> dict[str, Any]:
    groups: dict[str, Any] = {"booster": {}, "params": {}}
    for key, value in drawn.items():
        group, name = key.split(".", 1)
        groups[group][name] = value
    return groups


class _Pruner(Progress):
    """Trials are compared where rate times rounds doubles, which is fair to different learning rates."""

    def __init__(self, trial: optuna.Trial, metric: str, settings: Booster, outer: Progress, trials: int) -> None:
        self._trial, self._metric, self._outer, self._trials = trial, metric, outer, trials
        self._rate, self._step = settings.learning_rate or 1.0, 0

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        if (value := metrics["validation"][self._metric]) is None or math.log2(number * self._rate) < self._step:
            return
        self._outer.round(stage, self._trial.number + 1, self._trials, metrics)
        self._trial.report(value, self._step)
        self._step += 1
        if self._trial.should_prune():
            raise optuna.TrialPruned
