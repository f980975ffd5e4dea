"""The built-in losses. An entry here is all that a loss needs, whether it has one margin or several.

y is the label, z the margin, and pt the probability that the margins give the true class.
"""

import numpy as np

from lossforge.losses.definition import Domain, Loss, cost, fitted, flag, number, spread, width
from lossforge.losses.intervals import LIKELIHOOD, describe_amounts, describe_times
from lossforge.schemas.losses import ParamInfo

TWO_CLASSES = Domain("two classes")
CLASSES = Domain("two or more classes")
NOT_NEGATIVE = Domain("numbers from 0 up", above=0, inclusive=True)
POSITIVE = Domain("numbers above 0", above=0)

UNDER = number("under", 10, "Weight of a prediction that is too low.")
OVER = number("over", 1, "Weight of a prediction that is too high.")
GAMMA = number("gamma", 2, "How fast easy rows fade; 0 is plain cross-entropy.", 0, 10)
DELTA = width("delta", "The error at which the loss turns from squared to linear.")
CLASS_WEIGHTS = ParamInfo(
    name="class_weights",
    kind="class_weights",
    default={},
    description="A weight by class name (1 for those left out), a list in class order, or `balanced`.",
    minimum=1e-9,
    maximum=1e9,
)
ORDER = ParamInfo(
    name="order",
    kind="order",
    default="auto",
    description="The classes from the lowest to the highest. `auto` sorts classes that are numbers.",
)
CUTS = ParamInfo(
    name="cuts",
    kind="cuts",
    default="auto",
    description="Where each class ends on the scale of m, in training. `auto` follows the classes' shares.",
    minimum=-1e3,
    maximum=1e3,
)
BASELINE = ParamInfo(
    name="baseline",
    kind="baseline",
    default="auto",
    description="The share of all rows that has ended by each of some times. `auto` is Kaplan-Meier's estimate.",
)
LOG_ROOT_OF_TWO_PI = 0.918938533204673
HUBER = "where(abs(z - y) <= delta, (z - y)**2 / 2, delta * (abs(z - y) - delta / 2))"
# One over the dispersion. It is capped, or the two lgammas would cancel to rounding error on Poisson counts.
SIZE = "(1 / (exp(d) + 1e-6))"
LABELS_DESCRIBED = (
    fitted("floor", "The least possible value."),
    fitted("ceiling", "The greatest possible value."),
    fitted("whole", "1 if every value is a whole number, or else 0."),
    fitted("logs", "1 to learn the logarithm of the value plus `shift`, or 0 to learn it as it is."),
    fitted("shift", "Keeps that logarithm finite at 0."),
)
ALIKE = "Too high and too low alike"

_LOSSES = (
    Loss(
        "logistic",
        "-log(pt)",
        "binary",
        "logit",
        use="Two classes, when the probability is what matters. The baseline for the other two-class losses.",
        punishes="Confident mistakes, in either class alike.",
        domain=TWO_CLASSES,
    ),
    Loss(
        "weighted_cross_entropy",
        "-where(y > 0, positive_weight, 1) * log(pt)",
        "binary",
        "logit",
        use="A rare positive class, such as defaults, where a miss costs a fixed multiple of a false alarm.",
        punishes="Missed positives, `positive_weight` times more than false alarms.",
        params=(number("positive_weight", 10, "Weight of a positive row."),),
        domain=TWO_CLASSES,
    ),
    Loss(
        "focal",
        "-where(y > 0, alpha, 1 - alpha) * (1 - pt)**gamma * log(pt)",
        "binary",
        "logit",
        use="Two classes where most rows are easy, and the few hard ones decide the result.",
        punishes="Hard rows far more than easy ones; with `alpha` under 0.5, false alarms more than misses.",
        params=(number("alpha", 0.5, "Weight of positives; negatives get 1 - alpha.", 0, 1, exclusive=True), GAMMA),
        domain=TWO_CLASSES,
    ),
    Loss(
        "cost_sensitive",
        "-where(y > 0, false_negative, false_positive) * log(pt)",
        "binary",
        "logit",
        use="Fraud and lending, where each mistake has a price, which may differ from row to row.",
        punishes="Whichever mistake costs more on that row.",
        params=(
            cost("false_negative", 5, "Cost of a missed positive."),
            cost("false_positive", 1, "Cost of a false alarm."),
        ),
        mistake_costs=("false_positive", "false_negative"),
        domain=TWO_CLASSES,
    ),
    Loss(
        "squared",
        "(z - y)**2",
        "regression",
        "identity",
        use="The mean of a target without wild outliers. The baseline for the other regression losses.",
        punishes=f"{ALIKE}; large errors far more than small ones.",
    ),
    Loss(
        "asymmetric_squared",
        "where(z <= y, under, over) * (z - y)**2 / where(relative, y + 1, 1)",
        "regression",
        "identity",
        use="Delivery times and stock levels, where falling short is worse than overshooting.",
        punishes="By default, a prediction that is too low, ten times more than one too high.",
        params=(UNDER, OVER, flag("relative", "Divide by y + 1, so that an error counts less on a large target.")),
        domain=Domain("any number, or above -1 with `relative`", above=-1, flag="relative"),
    ),
    Loss(
        "absolute",
        "abs(z - y)",
        "regression",
        "identity",
        use="The median, or the least mean absolute error.",
        punishes=f"{ALIKE}, in proportion to the error.",
    ),
    Loss(
        "fair",
        "c**2 * (abs(z - y) / c - log1p(abs(z - y) / c))",
        "regression",
        "identity",
        use="A smooth absolute error for heavy-tailed targets, such as claim sizes.",
        punishes=f"{ALIKE}; outliers only in proportion.",
        params=(width("c", "The error at which the loss is half way from squared to linear."),),
    ),
    Loss(
        "pseudo_huber",
        "delta**2 * (sqrt(1 + ((z - y) / delta)**2) - 1)",
        "regression",
        "identity",
        use="A smooth absolute error that turns linear sooner than the fair loss.",
        punishes=f"{ALIKE}; outliers only in proportion.",
        params=(DELTA,),
    ),
    Loss(
        "log_cosh",
        "scale**2 * log(cosh((z - y) / scale)) / where(relative, y, 1)",
        "regression",
        "identity",
        use="A smooth absolute error or, with `relative`, a smooth percentage error.",
        punishes=f"{ALIKE}; with `relative`, errors on small targets more.",
        params=(
            width("scale", "The error at which the loss turns from squared to linear."),
            flag("relative", "Divide by y."),
        ),
        domain=Domain("any number, or above 0 with `relative`", above=0, flag="relative"),
    ),
    Loss(
        "huber",
        HUBER,
        "regression",
        "identity",
        use="Squared error for ordinary rows, without letting outliers take over.",
        punishes=f"{ALIKE}; errors past `delta` only in proportion.",
        params=(DELTA,),
    ),
    Loss(
        "asymmetric_huber",
        f"where(z <= y, under, over) * {HUBER}",
        "regression",
        "identity",
        use="Falling short is worse than overshooting, and the data has outliers.",
        punishes="By default, a prediction that is too low, ten times more; errors past `delta` only in proportion.",
        params=(UNDER, OVER, DELTA),
    ),
    Loss(
        "linex",
        "scale**2 * (exp(where(punish_over, z - y, y - z) / scale) - where(punish_over, z - y, y - z) / scale - 1)",
        "regression",
        "identity",
        use="Safety margins: an error on one side soon becomes ruinous, and on the other is only a waste.",
        punishes="A prediction that is too low, exponentially (too high with `punish_over`); the other side linearly.",
        params=(
            width("scale", "The error over which the steep side grows by a factor of e."),
            flag("punish_over", "Make too high the steep side."),
        ),
        # Wide enough that the furthest outlier cannot outweigh all other rows.
        auto_width=lambda label: max(2 * spread(label), float(np.ptp(label)) / 6),
    ),
    Loss(
        "quantile",
        "where(z <= y, level, level - 1) * (y - z)",
        "regression",
        "identity",
        use="A promise that holds for a set share of rows or, with several levels, an interval.",
        punishes="A prediction that is too low by `level`, and one too high by 1 - `level`.",
        params=(
            number("level", 0.5, "A level, or a list of up to 20.", 0, 1, True).model_copy(update={"kind": "levels"}),
        ),
    ),
    Loss(
        "mape",
        "abs(z - y) / y",
        "regression",
        "identity",
        use="The least mean absolute percentage error. It predicts below the median.",
        punishes="Errors on small targets, and so a prediction that is too high more than one too low.",
        domain=POSITIVE,
    ),
    Loss(
        "rmsle",
        "(z - log1p(y))**2",
        "regression",
        "formula",
        use="Amounts that span powers of ten and may be zero, where being out by a factor is what matters.",
        punishes="Relative errors, too high and too low alike.",
        domain=NOT_NEGATIVE,
        predict="max(expm1(z), 0)",
    ),
    Loss(
        "late_fine",
        "fine * (y > z) + early * max(z - y, 0)",
        "regression",
        "identity",
        use="A promised time, where being late costs a fixed fine and each unit of padding costs a little.",
        punishes="Any lateness, by `fine`; a promise that is too long, by `early` for each unit.",
        params=(cost("fine", 50, "Cost of being late, by however much."), cost("early", 1, "Cost of a unit to spare.")),
        has_steps=True,
    ),
    Loss(
        "normal",
        f"s + ((y - m) * exp(-s))**2 / 2 + {LOG_ROOT_OF_TWO_PI}",
        "regression",
        "formula",
        use="The mean and the standard deviation of each row, where errors are about bell-shaped.",
        punishes="Errors that are large beside the spread that it gave, and a spread that is wider than needed.",
        margins=("m", "s"),
        predict={"mean": "m", "sd": "exp(s)"},
    ),
    Loss(
        "log_normal",
        f"s + ((log(y) - m) * exp(-s))**2 / 2 + log(y) + {LOG_ROOT_OF_TWO_PI}",
        "regression",
        "formula",
        use="Positive amounts and times with a long right tail, whose relative spread differs from row to row.",
        punishes="Relative errors that are large beside the spread that it gave.",
        domain=POSITIVE,
        margins=("m", "s"),
        predict={"mean": "exp(m + exp(2 * s) / 2)", "median": "exp(m)", "sigma": "exp(s)"},
    ),
    Loss(
        "poisson",
        "2 * (where(y > 0, y * log(y), 0) - y * z - y + exp(z))",
        "regression",
        "log",
        use="Counts, such as claims in a policy's time at risk. Name that time as the exposure.",
        punishes="Predicting almost none where some occur.",
        domain=NOT_NEGATIVE,
        keeps_total=True,
    ),
    Loss(
        "gamma",
        "2 * (z - log(y) + y * exp(-z) - 1)",
        "regression",
        "log",
        use="Positive amounts whose spread grows with their size, such as the cost of a claim.",
        punishes="Relative errors; too low more than too high.",
        domain=POSITIVE,
        keeps_total=True,
    ),
    Loss(
        "tweedie",
        "2 * (y**(2 - power) / ((1 - power) * (2 - power)) - y * exp((1 - power) * z) / (1 - power)"
        " + exp((2 - power) * z) / (2 - power))",
        "regression",
        "log",
        use="Amounts that are often exactly zero, such as a policy's total claims.",
        punishes="Too low more than too high, between Poisson and gamma.",
        params=(number("power", 1.5, "Near 1 it acts as `poisson`, near 2 as `gamma`.", 1, 2, exclusive=True),),
        domain=NOT_NEGATIVE,
        keeps_total=True,
    ),
    Loss(
        "negative_binomial",
        f"lgamma({SIZE}) - lgamma(y + {SIZE}) + lgamma(y + 1) + y * softplus(log({SIZE}) - z)"
        f" + {SIZE} * softplus(z - log({SIZE}))",
        "regression",
        "formula",
        use="Counts that vary more than Poisson's do. Their variance is mean + dispersion * mean².",
        punishes="Counts that are unlikely under the mean and the dispersion that it gave.",
        domain=NOT_NEGATIVE,
        margins=("z", "d"),
        predict={"mean": "exp(z)", "dispersion": f"1 / {SIZE}"},
    ),
    Loss(
        "zero_inflated_poisson",
        "softplus(q) + where(y > 0, exp(z) - y * z + lgamma(y + 1), -logaddexp(q, -exp(z)))",
        "regression",
        "formula",
        use="Counts with more zeros than Poisson's, as where some policyholders would never claim.",
        punishes="Counts that are unlikely under the rate and the share of extra zeros that it gave.",
        domain=NOT_NEGATIVE,
        margins=("z", "q"),
        predict={"mean": "sigmoid(-q) * exp(z)", "rate": "exp(z)", "extra_zeros": "sigmoid(q)"},
    ),
    Loss(
        "beta",
        "where(y == 0, softplus(-zero), softplus(zero) + where(y == 1, softplus(-one), softplus(one)"
        " + lgamma(sigmoid(m) * exp(k)) + lgamma(sigmoid(-m) * exp(k)) - lgamma(exp(k))"
        " - (sigmoid(m) * exp(k) - 1) * log(y) - (sigmoid(-m) * exp(k) - 1) * log1p(-y)))",
        "regression",
        "formula",
        use="Shares such as loss given default. Exact zeros and ones each get a chance of their own.",
        punishes="Shares that are unlikely under the distribution that it gave.",
        domain=Domain("shares from 0 to 1", above=0, inclusive=True, at_most=1),
        margins=("m", "k", "zero", "one"),
        predict={
            "mean": "sigmoid(-zero) * (sigmoid(one) + sigmoid(-one) * sigmoid(m))",
            "zero": "sigmoid(zero)",
            "one": "sigmoid(-zero) * sigmoid(one)",
            "mean_between": "sigmoid(m)",
            "precision": "exp(k)",
        },
    ),
    Loss(
        "distribution",
        LIKELIHOOD,
        "regression",
        "distribution",
        use="Any quantile, or the chance of passing any value, chosen at scoring time. One model answers them all.",
        punishes="Values that are unlikely under the distribution that it gave.",
        params=LABELS_DESCRIBED,
        margins=("m", "s"),
        describe=describe_amounts,
    ),
    Loss(
        "survival",
        LIKELIHOOD,
        "regression",
        "distribution",
        use="Time to default, lapse or arrival, where some rows are still running. Name `columns.event`.",
        punishes="Ends, and survivals, that are unlikely under the distribution that it gave.",
        params=(
            cost("event", 1, "1 where the time ended, and 0 where it was still running."),
            BASELINE,
            *LABELS_DESCRIBED,
        ),
        domain=NOT_NEGATIVE,
        margins=("m", "s"),
        describe=describe_times,
    ),
    Loss(
        "softmax",
        "-class_weights * log(pt)",
        "multiclass",
        "softmax",
        use="More than two classes.",
        punishes="Confident mistakes; those on a class with a higher weight more.",
        params=(CLASS_WEIGHTS,),
        domain=CLASSES,
    ),
    Loss(
        "multiclass_focal",
        "-class_weights * (1 - pt)**gamma * log(pt)",
        "multiclass",
        "softmax",
        use="More than two classes, of very unequal size or difficulty.",
        punishes="Hard rows far more than easy ones.",
        params=(GAMMA, CLASS_WEIGHTS),
        domain=CLASSES,
    ),
    Loss(
        "ordinal",
        LIKELIHOOD,
        "multiclass",
        "ordered",
        use="Classes with an order, such as rating grades or bands of severity. Two trees a round serve any number.",
        punishes="Confident mistakes; those that are many classes off most.",
        params=(ORDER, CUTS),
        domain=Domain("three or more classes with an order"),
        margins=("m", "s"),
    ),
)
BUILT_IN = {loss.name: loss for loss in _LOSSES}
