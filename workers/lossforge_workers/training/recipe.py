"""A plan to a bundle."""

from dataclasses import replace

from lossforge.bundle import Bundle
from lossforge.planning import Plan
from lossforge.schemas.report import Tuning
from lossforge_workers.backends import Backend
from lossforge_workers.progress import Progress
from lossforge_workers.training.calibrate import calibrate, calibrate_aside, intercept_shifts
from lossforge_workers.training.choose import choose_settings
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.package import Trained, package, report_rows
from lossforge_workers.training.refit import fit_all_rows
from lossforge_workers.training.rival import train_rival
from lossforge_workers.training.tune import tune
from lossforge_workers.training.validate import Validated, validate
from lossforge_workers.training.workspace import Workspace


def train(plan: Plan, backend: Backend, progress: Progress, trained_by: str) -> Bundle:
    work = Workspace(plan, backend.load(plan, report_rows(plan).sample), backend, progress)
    trained = _with_validation(work) if plan.spec.validation else _without_validation(work)
    return package(work.source, trained, trained_by)


def _with_validation(untuned: Workspace) -> Trained:
    work, tuning, validated = _choose_and_validate(untuned)
    plan, validation = work.plan, work.plan.spec.validation
    assert validation is not None
    link, held_out = calibrate(plan, validated)
    fit = validated.fits[0]
    if validation.refit:
        fit, _ = fit_all_rows(
            work, validated.settings.model_copy(update={"rounds": validated.curves.best_round}), "refit"
        )
        fit.forest.base[:] += intercept_shifts(plan, validated)
    held_out = replace(held_out, rule=plan.spec.threshold)
    rival = train_rival(work, held_out) if plan.spec.compare else None
    resolved = {
        "booster": validated.settings,
        "validation": validation.model_copy(update={"patience": validated.patience}),
    }
    plan = replace(plan, spec=plan.spec.model_copy(update=resolved))
    return Trained(plan, fit, link, validated.curves, validated.warnings, held_out, rival, tuning)


def _choose_and_validate(work: Workspace) -> tuple[Workspace, Tuning | None, Validated]:
    """The folds' matrices last only as long as this call."""
    fits = Fits(work, work.plan.folds)
    settings = choose_settings(work.plan, work.source.width, fits, work.progress)
    if not work.plan.spec.tune:
        return work, None, validate(fits, settings, work.progress, "train")
    plan, tuning = tune(fits, settings, work.progress)
    tuned = replace(work, plan=plan)
    return tuned, tuning, validate(Fits(tuned, plan.folds), plan.spec.booster, work.progress, "train")


def _without_validation(work: Workspace) -> Trained:
    settings = choose_settings(work.plan, work.source.width, None, work.progress)
    link, warnings = calibrate_aside(work, settings)
    fit, curves = fit_all_rows(work, settings, "train")
    plan = replace(work.plan, spec=work.plan.spec.model_copy(update={"booster": settings}))
    return Trained(plan, fit, link, curves, warnings)
