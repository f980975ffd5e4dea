"""What a trained model says about itself."""

from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

from lossforge.bundle import Forest
from lossforge.features import Encoding
from lossforge.planning import Plan
from lossforge.schemas.models import Curves, ModelCard, Provenance
from lossforge.schemas.specs import TrainSpec
from lossforge_workers.boosting import XGBOOST_VERSION, History


@cache
def library_versions() -> dict[str, str]:
    libraries = ("lossforge", "numba", "numpy", "polars", "scikit-learn", "scipy", "sympy")
    return {"python": python_version(), "xgboost": XGBOOST_VERSION} | {name: version(name) for name in libraries}


def make_card(
    plan: Plan,
    spec: TrainSpec,
    encoding: Encoding,
    forest: Forest,
    curves: Curves,
    trained_by: str,
    warnings: list[str],
) -> ModelCard:
    """`spec` has every choice filled in."""
    if not len(forest.splits):
        warnings = [
            *warnings,
            "The model made no split, so it predicts the same for every row. Either no feature tells anything about "
            "the target, or min_child_weight, gamma or exact curvature rules every split out.",
        ]
    libsvm = any(source.field.libsvm for source in encoding.inputs)
    return ModelCard(
        task=plan.task,
        target=plan.roles.target,
        features=[source.field for source in encoding.inputs],
        ids=[plan.table.field(name).name for name in spec.columns.id],
        exposure=plan.roles.exposure,
        offset=plan.roles.offset,
        classes=plan.classes,
        positive=plan.classes[1] if plan.classes and plan.task == "binary" else None,
        quantiles=plan.loss.quantiles,
        absent_entries="zero" if libsvm else None,
        rounds=len(forest.roots) // forest.outputs,
        spec=_resolved(plan, spec),
        curves=curves,
        provenance=Provenance(
            data_sha256=plan.table.profile.sha256,
            seed=spec.seed,
            libraries=library_versions(),
            trained_by=trained_by,
            trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        ),
        warnings=warnings,
    )


def _resolved(plan: Plan, spec: TrainSpec) -> dict[str, Any]:
    objective: dict[str, Any] = {"params": dict(plan.loss.params)}
    if spec.objective.formula:
        objective["link"] = plan.loss.definition.link
    if plan.classes and plan.task == "binary":
        objective["positive"] = plan.classes[1]
    resolved = spec.model_copy(update={"objective": spec.objective.model_copy(update=objective)})
    return resolved.model_dump(mode="json", exclude={"webhook"})


def make_curves(history: History, metric: str) -> Curves:
    train, validation = (
        {name: [metrics[rows][name] for metrics in history.rounds] for name in history.rounds[0][rows]}
        for rows in ("train", "validation")
    )
    return Curves(metric=metric, best_round=history.best_round, train=train, validation=validation)


def describe_held_out(plan: Plan, count: int) -> str:
    validation = plan.spec.validation
    assert validation is not None
    if validation.dataset:
        rows = f"{count:,} rows of the validation data set"
    elif validation.time:
        rows = f"the latest {count:,} rows by {validation.time}, held out"
    else:
        rows = f"{count:,} held-out rows" + (f" in whole groups of {validation.group}" if validation.group else "")
    if validation.folds:
        return f"{rows}, each scored by the one of {validation.folds} fold models that did not see it, before the refit"
    return f"{rows}, scored by the {'model before the refit' if validation.refit else 'served model'}"
