"""Did the special loss help? A paired bootstrap against the plain loss, on the same held-out rows."""

from typing import NamedTuple

import numpy as np

from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.report import Comparison, Difference, Outcome
from lossforge.schemas.specs import TrainSpec
from lossforge.tables import StoredTable
from lossforge.tasks.metrics import by_group, find_metric, measure
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.tally import Tally
from lossforge_workers.evaluation.bands import double_lift
from lossforge_workers.evaluation.segments import read_column
from lossforge_workers.evaluation.threshold import OwnThresholds

RESAMPLES = 1000
MOST_CLUSTERS = 500
FEWEST_CLUSTERS = 10
TIME_BLOCKS = 40
MOST_SCORES = 1000
# Two runs of one loss can differ in float32's last digits.
NEGLIGIBLE = 1e-6


class Clusters(NamedTuple):
    """What the bootstrap draws: rows that may depend on each other stay together."""

    of_row: Indices
    total: int
    name: str


def compare(
    model: Outcomes, plain: Outcomes, table: StoredTable, groups: Indices | None, spec: TrainSpec
) -> Comparison:
    """`groups` numbers the rows that stayed together in the split."""
    plain_loss, metrics = model.task.plain_loss, measure(model)
    random = np.random.default_rng(spec.seed)
    clusters = _clusters(model, table, groups, spec, random)
    # The first line takes each cluster once, and so gives the estimate that the resamples vary around.
    draws = np.vstack(
        [np.ones(clusters.total), random.multinomial(clusters.total, [1 / clusters.total] * clusters.total, RESAMPLES)]
    )
    resampled, plain_resampled = (_resample(each, list(metrics), clusters, draws) for each in (model, plain))
    plain_metrics = measure(plain, metrics)
    differences = {
        name: _difference(name, value, plain_metrics.get(name), resampled[name] - plain_resampled[name], clusters)
        for name, value in metrics.items()
    }
    decided = [name for name in _deciders(model, spec) if name in differences and differences[name].outcome]
    decider = decided[0] if decided else None
    return Comparison(
        rows=model.source,
        plain_loss=plain_loss,
        helped=decider is not None and differences[decider].outcome == "better",
        verdict=_verdict(differences, decider, plain_loss, model.task.headline(model), clusters),
        decided_by=decider,
        method=f"95% intervals from {RESAMPLES:,} paired resamples of {clusters.name}",
        differences=differences,
        double_lift=double_lift(model, plain),
    )


def _clusters(
    outcomes: Outcomes, table: StoredTable, groups: Indices | None, spec: TrainSpec, random: np.random.Generator
) -> Clusters:
    rows, validation = len(outcomes), spec.validation
    if validation and validation.time:
        order = read_column(table, outcomes, validation.time)[1].rank("ordinal").fill_null(1).to_numpy()
        blocks = min(rows, TIME_BLOCKS)
        return Clusters((order.astype(np.intp) - 1) * blocks // rows, blocks, f"{blocks} blocks of time")
    member, name = np.arange(rows), "rows"
    if groups is not None:
        member = np.unique(groups, return_inverse=True)[1]
        name = f"groups of {validation.group!r}" if validation and validation.group else "rows with their copies"
    members = int(member.max()) + 1
    if members <= MOST_CLUSTERS:
        return Clusters(member, members, f"{members:,} {name}")
    # Random lots are as independent as their members, and make the cost the same for any number of rows.
    lot = random.permutation(members) % MOST_CLUSTERS
    return Clusters(lot[member], MOST_CLUSTERS, f"{members:,} {name}, in {MOST_CLUSTERS} random lots")


def _resample(outcomes: Outcomes, names: list[str], clusters: Clusters, draws: Floats) -> dict[str, Floats]:
    # The luck of the threshold is part of the luck of the sample. Held fixed, it would pass for a real difference.
    kind = OwnThresholds if outcomes.rule else Tally
    return by_group(kind(outcomes, clusters.of_row, clusters.total, MOST_SCORES, draws), names)


def _difference(
    name: str, model: float | None, plain: float | None, resampled: Floats, clusters: Clusters
) -> Difference:
    difference = low = high = None
    outcome: Outcome | None = None
    if model is not None and plain is not None:
        difference = model - plain
        spread = resampled[1:] - resampled[0]
        spread = spread[np.isfinite(spread)]
        if clusters.total >= FEWEST_CLUSTERS and len(spread) > RESAMPLES / 2:
            low, high = (difference + np.quantile(spread, [0.025, 0.975])).tolist()
            if better := find_metric(name).better:
                margin = NEGLIGIBLE * abs(plain)
                clear = low > margin or high < -margin
                outcome = "unclear" if not clear else "better" if (low > 0) == (better == "higher") else "worse"
    return Difference(model=model, plain=plain, difference=difference, low=low, high=high, outcome=outcome)


def _deciders(model: Outcomes, spec: TrainSpec) -> list[str]:
    """The job's own aim first. It is fixed by the spec, so that the verdict cannot pick a metric that flatters."""
    aims = []
    if rule := spec.threshold:
        aims.append("cost" if rule.costs else "precision" if rule.recall else "recall")
    if spec.tune and spec.tune.metric:
        aims.append(spec.tune.metric)
    if spec.validation and spec.validation.metric != "loss":
        aims.append(spec.validation.metric)
    # Where each row has its own price, the loss is only a means to labels that cost less.
    if model.mistake_cost is not None and any(isinstance(value, str) for value in spec.objective.params.values()):
        aims.append("cost")
    # This loss is not least at the true probabilities, so on served ones it would favour the wrong model.
    if spec.objective.loss == "multiclass_focal":
        aims.append("log_loss")
    return [*aims, "loss", *model.task.neutral_metrics]


def _verdict(
    differences: dict[str, Difference], decider: str | None, plain: str, shown: list[str], clusters: Clusters
) -> str:
    if decider is None:
        return f"There is too little held out ({clusters.name}) to tell whether this loss helped."
    found = differences[decider]
    opening = {
        "better": f"This loss helped: it beat {plain}",
        "worse": f"This loss did not help: it did worse than {plain}",
        "unclear": f"This loss did not help: it is within chance of {plain}",
    }[str(found.outcome)]
    verdict = (
        f"{opening} on {'the loss itself' if decider == 'loss' else decider}, {_brief(found.model)} against "
        f"{_brief(found.plain)} (95% interval of the difference: {_brief(found.low)} to {_brief(found.high)})."
    )
    for outcome in ("better", "worse"):
        others = [name for name in shown if name in differences and differences[name].outcome == outcome]
        if others and outcome != found.outcome:
            verdict += f" It is {outcome} on {', '.join(others)}."
    return verdict


def _brief(value: float | None) -> str:
    assert value is not None
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
