"""A plan to a bundle, step by step."""

from dataclasses import replace

from lossforge.bundle import Bundle
from lossforge.planning import Plan
from lossforge.schemas.report import Tuning
from lossforge_workers.backends import Backend
from lossforge_workers.matrix.source import Source
from lossforge_workers.progress import Progress
from lossforge_workers.training.calibrate import calibrate, calibrate_without_validation, carry_threshold
from lossforge_workers.training.check import check
from lossforge_workers.training.choose import choose, choose_without_validation
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.package import Trained, package, report_rows
from lossforge_workers.training.probabilities import costs_may_bend_probabilities, with_probabilities_of
from lossforge_workers.training.recent import validate_recent
from lossforge_workers.training.refit import fit_all_rows, served_fit
from lossforge_workers.training.rival import plain_plan, train_rival
from lossforge_workers.training.screen import screen
from lossforge_workers.training.spellings import settle_spellings
from lossforge_workers.training.spread import with_spread_planned
from lossforge_workers.training.stand_in import as_true_loss, standing_in
from lossforge_workers.training.tune import tune
from lossforge_workers.training.validate import Validated, validate
from lossforge_workers.training.workspace import Workspace


def train(given: Plan, backend: Backend, progress: Progress, trained_by: str) -> Bundle:
    screened = screen(given)
    source, trained = _fit(settle_spellings(screened), backend, progress)
    if tuning := trained.tuning:
        # The tuned loss may tell other spellings apart, and the resolved spec must give this model again.
        tuned = settle_spellings(replace(screened, spec=trained.plan.spec, loss=trained.plan.loss))
        if tuned.spelled != trained.plan.spelled:
            source, trained = _fit(tuned, backend, progress)
    return package(source, replace(trained, tuning=tuning), trained_by)


def _fit(plan: Plan, backend: Backend, progress: Progress) -> tuple[Source, Trained]:
    work = with_spread_planned(Workspace(plan, backend.load(plan, report_rows(plan).sample), backend, progress))
    steps = _with_validation if plan.spec.validation else _without_validation
    trained = as_true_loss(steps(replace(work, plan=standing_in(plan))), plan) if plan.stand_in else steps(work)
    if costs_may_bend_probabilities(plan):
        trained = with_probabilities_of(steps(replace(work, plan=plain_plan(trained.plan))), trained)
    if plan.spec.compare and trained.held_out:
        trained = replace(
            trained, compared=train_rival(replace(work, plan=replace(plan, loss=trained.plan.loss)), trained.held_out)
        )
    return work.source, trained


def _with_validation(untuned: Workspace) -> Trained:
    work, tuning, first = _choose_and_validate(untuned)
    validated, checks = check(work, first)
    recent = validate_recent(work, validated)
    on_folds = calibrate(work, validated, recent)
    fit = served_fit(work, recent or validated, on_folds.served.shift)
    calibrated = carry_threshold(work, on_folds, recent or validated, fit)
    return Trained(
        plan=validated.fill_in(work.plan),
        fit=fit,
        link=calibrated.served.link,
        curves=validated.curves,
        warnings=[*validated.warnings, *calibrated.warnings],
        threshold=calibrated.threshold,
        held_out=calibrated.held_out,
        positions=validated.positions,
        checks=checks,
        tuning=tuning,
    )


def _choose_and_validate(work: Workspace) -> tuple[Workspace, Tuning | None, Validated]:
    """The folds' matrices last only as long as this call."""
    fits, settings = choose(work)
    if not work.plan.spec.tune:
        return work, None, validate(fits, settings, work.progress, "train")
    (loss, best), tuning = tune(fits, settings)
    tuned = replace(work, plan=replace(work.plan, loss=loss))
    return tuned, tuning, validate(Fits(tuned, work.plan.folds, fits.recipe), best, work.progress, "train")


def _without_validation(work: Workspace) -> Trained:
    plan = work.plan
    recipe, settings = choose_without_validation(work)
    correction, warnings = calibrate_without_validation(work, recipe, settings)
    fit, curves = fit_all_rows(work, recipe, settings, "train")
    return Trained(
        plan.choosing(recipe=recipe, booster=settings), fit.shifted(correction.shift), correction.link, curves, warnings
    )
