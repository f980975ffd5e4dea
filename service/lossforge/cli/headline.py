"""The first things to read in a report."""

from typing import TYPE_CHECKING

from lossforge.cli.output import say, show_facts, show_table, words

if TYPE_CHECKING:
    from lossforge.schemas.report import Drift, Evaluation, Report


def show_evaluation(evaluation: "Evaluation") -> None:
    say(evaluation.rows[:1].upper() + evaluation.rows[1:], "dim")
    say()
    show_table(evaluation.headline, [[evaluation.metrics.get(name) for name in evaluation.headline]])
    for segments in evaluation.segments:
        say()
        bands = [(band.label, band.count, band.actual, band.expected) for band in segments.bands]
        show_table([segments.column, "Rows", "Actual", "Expected"], bands)
    say()


def show_report(report: "Report") -> None:
    show_evaluation(report)
    strongest = [f"{each.feature} {each.share:.0%}" for each in report.importance.features[:5] if each.share]
    threshold = report.threshold and f"{words(report.threshold.value)} ({report.threshold.rule})"
    verdict = report.comparison and report.comparison.verdict
    show_facts({"Relies on": strongest, "Threshold": threshold, "Comparison": verdict})
    say()


def show_drift(drift: "Drift") -> None:
    shifts = [drift.score, *sorted(drift.features, key=lambda shift: -shift.psi)]
    show_table(["", "PSI", "By chance, up to", "Shift"], [(s.name, s.psi, s.noise, s.level) for s in shifts])
