"""Checks on how a spec's options fit its loss and each other."""

import numpy as np
from pydantic import ValidationError

from lossforge.bundle.scales import to_sums
from lossforge.errors import InvalidInput, suggest
from lossforge.losses import BoundLoss, bind
from lossforge.losses.equations import equations
from lossforge.planning.decisions import StandIn
from lossforge.planning.labelled import Labelled
from lossforge.planning.terrain import Terrain
from lossforge.schemas.specs import Booster, TrainSpec, Tune
from lossforge.tasks import task_of_loss
from lossforge.tasks.metrics import METRICS

LARGEST_LABEL, LARGEST_EXPONENT = 1e30, 50
TUNABLE = [name for name in Booster.model_fields if name not in ("rounds", "max_bin", "base_margin", "monotone")]


def check_options(spec: TrainSpec, loss: BoundLoss, sparse: bool) -> None:
    task, companions = task_of_loss(loss), spec.recipe.blend or []
    for option in "additive", "pairs":
        wanted = any(getattr(model, option) for model in (spec.recipe, *companions))
        if wanted and (sparse or spec.objective.curvature == "exact"):
            words = "a sparse table" if sparse else "exact curvature"
            raise InvalidInput(f"`{option}` cannot be used with {words}.", f"recipe.{option}")
    if spec.validation is None:
        for option in ("threshold", "compare", "tune"):
            if getattr(spec, option):
                raise InvalidInput(f"`{option}` needs held-out rows: a `validation`, and enough rows to split.", option)
    for option, part in ("validation", spec.validation), ("tune", spec.tune):
        if part and part.metric and part.metric not in task.stopping_metrics:
            fault = f"does not suit `{option}` with this loss" if part.metric in METRICS else "is an unknown metric"
            message = f"{part.metric!r} {fault}. {suggest(part.metric, task.stopping_metrics)}"
            raise InvalidInput(message, f"{option}.metric")
    if not task.takes_threshold:
        for param, value in ("threshold", spec.threshold), ("objective.positive", spec.objective.positive):
            if value is not None:
                raise InvalidInput(f"`{param}` needs a loss for two classes.", param)
    if spec.recipe.scale == "log" and not allows_log_scale(spec, loss):
        message = "A log scale needs a loss with the identity link, safe curvature, and no offset or `base_margin`."
        raise InvalidInput(message, "recipe.scale")
    if spec.tune:
        _check_ranges(spec, spec.tune, loss)


def check_way(spec: TrainSpec, loss: BoundLoss, terrain: Terrain | None, stand_in: StandIn | None) -> None:
    """Some options have no meaning for a loss that no kernel trains."""
    if loss.definition.link == "formula" and not loss.definition.predict:
        raise InvalidInput(
            "The formula does not show what its margins say of the target. Give `predict`: an expression in them that "
            f'is on the target\'s scale, such as "exp({loss.definition.margins[0]})".',
            "objective.predict",
        )
    given = {
        "booster.base_margin": spec.booster.base_margin is not None,
        "columns.exposure": spec.columns.exposure,
        "columns.offset": spec.columns.offset,
        "compare": spec.compare,
        "recipe.blur": spec.recipe.blur,
        "recipe.centre": spec.recipe.centre or any(companion.centre for companion in spec.recipe.blend or ()),
        "recipe.scale": spec.recipe.scale == "log",
        "tune.params": spec.tune and spec.tune.params,
    }
    rough, bounded = terrain and any(terrain.rough), terrain and terrain.scale.of(0).kind != "linear"
    for applies, words, options in (
        (loss.definition.link == "distribution", "a whole distribution", ["columns.offset", "tune.params"]),
        (loss.definition.link == "ordered", "ordered classes", ["columns.offset"]),
        (loss.has_several_margins, "several margins", ["booster.base_margin"]),
        (loss.has_several_margins and loss.definition.task == "regression", "several margins", ["compare"]),
        (
            stand_in,
            "a loss that prices a decision",
            ["booster.base_margin", "columns.exposure", "columns.offset", "tune.params"],
        ),
        (loss.has_several_margins and not (terrain and terrain.staged), "these margins", ["recipe.scale"]),
        (bounded, "a formula that is defined on only part of the line", ["recipe.scale"]),
        (not rough, "a loss that has no steps or caps", ["recipe.blur"]),
        (
            not (terrain or is_plain_amount(spec, loss)),
            "this link, exact curvature or `base_margin`",
            ["recipe.centre"],
        ),
    ):
        for option in options if applies else []:
            if given[option]:
                raise InvalidInput(f"`{option}` cannot be used with {words}.", option)
    if terrain and (base := spec.booster.base_margin) is not None:
        with np.errstate(all="ignore"):
            if not np.isfinite(to_sums(terrain.scale, np.array(base))):
                raise InvalidInput(f"The formula is not defined around the margin {base:g}.", "booster.base_margin")


def check_intervals(loss: BoundLoss, data: Labelled) -> None:
    """What a user says of a distribution's labels must be true of them."""
    if loss.definition.link != "distribution":
        return
    label, given = data.label, {name: float(np.asarray(loss.params[name])) for name in loss.named("fitted")}
    for name, holds, words in (
        ("floor", given["floor"] <= label.min(), f"at most the least label, {label.min():g}"),
        ("ceiling", given["ceiling"] >= label.max(), f"at least the greatest label, {label.max():g}"),
        (
            "whole",
            given["whole"] == 0 or (given["whole"] == 1 and not (label % 1).any()),
            "0, or 1 if every label is whole",
        ),
        ("logs", given["logs"] in (0, 1), "0 or 1"),
        (
            "shift",
            not given["logs"] or label.min() + given["shift"] > 0 or loss.value_scale.signed,
            "above 0, to take logarithms",
        ),
    ):
        if not holds:
            raise InvalidInput(f"{name} must be {words}.", f"objective.params.{name}")
    if "event" in data.columns and not data.columns["event"].any():
        raise InvalidInput("No row's time has ended, so there is nothing to learn times from.", "columns.event")


def is_plain_amount(spec: TrainSpec, loss: BoundLoss) -> bool:
    """Whether the recipe is free to choose how the trees reach a number."""
    return (
        loss.definition.link == "identity" and spec.objective.curvature == "safe" and spec.booster.base_margin is None
    )


def allows_log_scale(spec: TrainSpec, loss: BoundLoss) -> bool:
    if loss.has_several_margins and loss.definition.link == "formula":
        is_amount = any(each.is_direct for each in equations(loss.formula, loss.definition.margins))
        return is_amount and spec.columns.offset is None
    return is_plain_amount(spec, loss) and spec.columns.offset is None


def check_sizes(spec: TrainSpec, loss: BoundLoss, data: Labelled) -> None:
    """Margins are added up in float32, and under most links they are exponents."""
    largest = float(np.abs(data.label).max())
    if largest > LARGEST_LABEL:
        raise InvalidInput(f"The target reaches {largest:g}, past {LARGEST_LABEL:g}. Use a larger unit.", "target")
    identity = loss.definition.link in ("identity", "formula", "distribution")
    limit = min(LARGEST_LABEL, 1e9 * (largest or 1)) if identity else LARGEST_EXPONENT
    for param, values in ("booster.base_margin", spec.booster.base_margin), ("columns.offset", data.offset):
        if values is not None and (size := np.abs(values).max()) > limit:
            scale = "in the target's unit" if identity else "a logarithm under this loss"
            raise InvalidInput(f"`{param}` is {scale}, so it cannot reach {size:g}; the limit is {limit:g}.", param)


def _check_ranges(spec: TrainSpec, tune: Tune, loss: BoundLoss) -> None:
    tunable = [p.name for p in loss.definition.params if p.kind in ("number", "width", "number_or_column")]
    for group, ranges, known in ("booster", tune.booster, TUNABLE), ("params", tune.params, tunable):
        for name, (low, high) in ranges.items():
            param = f"tune.{group}.{name}"
            if name not in known or (group == "params" and name in loss.column_names):
                raise InvalidInput(f"{name!r} cannot be tuned. {suggest(name, set(known) - {name})}", param)
            if low > high:
                raise InvalidInput(f"Give the range of {name} as [low, high].", param)
            for end in (low, high):
                try:
                    if group == "booster":
                        Booster.model_validate({name: end})
                    else:
                        bind(spec.objective.model_copy(update={"params": {**spec.objective.params, name: end}}))
                except ValidationError as error:
                    raise InvalidInput(f"{name} cannot be {end:g}: {error.errors()[0]['msg']}.", param) from None
                except InvalidInput as error:
                    raise InvalidInput(error.message, param) from None
    if tune.params and tune.metric == "loss":
        message = "Losses with different parameters cannot be compared, so tuning them needs a fixed metric."
        raise InvalidInput(f"{message} Name one, such as log_loss or mae.", "tune.metric")
