"""Made-up scored rows, for checking figures without training anything."""

import numpy as np
from scipy.special import expit, softmax

from lossforge.tasks import Outcomes
from lossforge.tasks.number import Number, Rate
from lossforge.tasks.quantiles import Quantiles
from lossforge.tasks.several_classes import SeveralClasses
from lossforge.tasks.two_classes import TwoClasses

TASKS = {"regression": Number(), "rate": Rate(), "binary": TwoClasses(), "multiclass": SeveralClasses()}


def outcomes(task, label, prediction, weight=None, exposure=None, quantiles=(), **more):
    label = np.asarray(label, float)
    prediction = np.asarray(prediction, float).reshape(len(label), -1)
    margin = prediction - 0.5 if task == "binary" else prediction
    task = Quantiles(quantiles) if quantiles else TASKS[task]
    rows = np.arange(len(label))
    return Outcomes(task, label, margin, prediction, weight, exposure, levels=quantiles, rows=rows, **more)


def two_classes(rows=600, seed=0, weighted=True, **settings):
    random = np.random.default_rng(seed)
    signal = random.normal(-1, 1.3, rows)
    label = random.random(rows) < expit(signal)
    probability = expit(signal + random.normal(0, 0.5, rows)).round(2).clip(0.01, 0.99)  # rounded, for ties
    return outcomes("binary", label, probability, random.gamma(2, 1, rows) if weighted else None, **settings)


def several_classes(rows=600, seed=0):
    random = np.random.default_rng(seed)
    signal = random.normal(0, 1.5, (rows, 4))
    label = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
    return outcomes("multiclass", label, softmax(signal, axis=1), random.gamma(2, 1, rows))


def counts(rows=600, seed=0, power=1.0):
    random = np.random.default_rng(seed)
    rate, exposure = random.gamma(3, 0.3, rows), random.uniform(0.1, 1, rows)
    label = random.poisson(rate * exposure) + (power == 2)
    return outcomes("rate", label, rate * exposure, random.gamma(2, 1, rows), exposure, power=power)
