"""A formula's text read by Python itself in 80-digit arithmetic, with numerical derivatives: no code of ours."""

import mpmath

mpmath.mp.dps = 80


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


FUNCTIONS = {name: getattr(mpmath, name) for name in ("exp", "log", "log1p", "sqrt", "tanh", "cosh")} | {
    "sigmoid": sigmoid,
    "where": lambda condition, yes, no: yes if condition else no,
}


def exact(formula, y, z, **params):
    """Value, gradient and Hessian in z."""
    y, params = mpmath.mpf(y), {name: mpmath.mpf(value) for name, value in params.items()}

    def value(z):
        return eval(formula, FUNCTIONS | params | {"y": y, "z": z, "p": sigmoid(z), "pt": sigmoid((2 * y - 1) * z)})

    return [float(mpmath.diff(value, mpmath.mpf(z), order)) for order in range(3)]
