"""A formula's text read by Python itself in 80-digit arithmetic, with numerical derivatives: no code of ours."""

import mpmath

mpmath.mp.dps = 80


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


FUNCTIONS = {
    name: getattr(mpmath, name) for name in ("exp", "log", "log1p", "sqrt", "tanh", "cosh", "expm1", "erf")
} | {
    "lgamma": mpmath.loggamma,
    "normal_cdf": mpmath.ncdf,
    "normal_logcdf": lambda x: mpmath.log(mpmath.ncdf(x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)),
    "logaddexp": lambda a, b: mpmath.log(mpmath.exp(a) + mpmath.exp(b)),
    "sigmoid": sigmoid,
    "where": lambda condition, yes, no: yes if condition else no,
}


def exact(formula, y, at, margin="z", **params):
    """Value, gradient and Hessian in one margin, which is `at`."""
    y, params = mpmath.mpf(y), {name: mpmath.mpf(value) for name, value in params.items()}

    def value(z):
        return eval(formula, FUNCTIONS | params | {"y": y, margin: z, "p": sigmoid(z), "pt": sigmoid((2 * y - 1) * z)})

    return [float(mpmath.diff(value, mpmath.mpf(at), order)) for order in range(3)]
