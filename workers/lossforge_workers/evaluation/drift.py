"""How far a table's features and scores have moved from the training data's, as population stability indexes."""

from collections.abc import Iterator

import numpy as np
from pydantic import ValidationError
from scipy.special import chdtri

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Floats
from lossforge.schemas.report import Drift, DriftBin, DriftReference, Histogram, Shift
from lossforge.scoring import Predictor
from lossforge.tables import Notes, StoredTable
from lossforge.tasks import Outcomes
from lossforge_workers.evaluation.ranges import OTHER, choose_edges, place, range_labels

MOST_LEVELS = 20
SMALLEST_SHARE = 1e-4  # stands in for an empty bin, whose logarithm would be infinite
MODERATE, LARGE = 0.1, 0.25
UNKNOWN = "(missing or unseen)"


def drift_reference(predictor: Predictor, cells: Floats, rows: str, held_out: Outcomes | None) -> DriftReference:
    """Shares by bin. They travel in the bundle, so drift needs no training data."""
    histograms = []
    for name, levels, values in _series(predictor, cells):
        histogram = Histogram(name=name, shares=[])
        if levels:
            counts = np.bincount(values[~np.isnan(values)].astype(np.intp), minlength=len(levels))
            histogram.levels = [levels[code] for code in np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
        else:
            histogram.edges = choose_edges(values).tolist()
        histogram.shares = (_count(histogram, levels, values) / len(values)).tolist()
        histograms.append(histogram)
    width = len(predictor.fields)
    # A model is surer of its training rows than of any others, which on a small table would pass for drift.
    card = predictor.bundle.card
    if held_out and not card.offset and not (card.exposure and card.named_outputs):
        scores = held_out.task.served(held_out) / (1 if held_out.exposure is None else held_out.exposure[:, None])
        for histogram, values in zip(histograms[width:], scores.T, strict=True):
            histogram.held_out_shares = (_count(histogram, [], values) / len(values)).tolist()
    return DriftReference(rows=rows, count=cells.shape[1], features=histograms[:width], scores=histograms[width:])


def stored_reference(bundle: Bundle) -> DriftReference | None:
    """None if the bundle, which may have been imported, holds none that fits its model."""
    try:
        reference = DriftReference.model_validate(bundle.report.get("drift_reference"))
    except ValidationError:
        return None
    card = bundle.card
    names = [field.name for field in (*card.features, card.exposure, card.offset) if field]
    fits = [each.name for each in reference.features] == names and len(reference.scores) == len(card.outputs)
    return reference if fits else None


def drift(predictor: Predictor, reference: DriftReference, table: StoredTable) -> Drift:
    """Reads the table a chunk at a time, and needs no labels."""
    rows, notes = table.profile.rows, Notes()
    if not rows:
        raise InvalidInput("The data set has no rows, so it has no distribution to compare.", "dataset")
    histograms = [*reference.features, *reference.scores]
    counts = [np.zeros(len(histogram.shares)) for histogram in histograms]
    for frame in table.frames(predictor.fields, notes):
        series = _series(predictor, predictor.cells(frame, notes))
        for histogram, count, (_, levels, values) in zip(histograms, counts, series, strict=True):
            count += _count(histogram, levels, values)
    dates = {field.name for field in predictor.fields if field.type == "date"}
    shifts = [
        _shift(histogram, reference.count, count, histogram.name in dates)
        for histogram, count in zip(histograms, counts, strict=True)
    ]
    width = len(reference.features)
    score = max(shifts[width:], key=lambda shift: (shift.level == "large", shift.level == "moderate", shift.psi))
    features = sorted(shifts[:width], key=lambda shift: -shift.psi)
    return Drift(
        rows=f"all {rows:,} rows of the data set",
        reference_rows=reference.rows,
        score=score,
        features=features,
        warnings=[*notes.warnings(), *_warnings([score, *features])],
    )


def _series(predictor: Predictor, cells: Floats) -> Iterator[tuple[str, list[str], Floats]]:
    """The name, levels and values of each field, and then of each output."""
    card, inputs = predictor.bundle.card, predictor.bundle.encoding.inputs
    for index, field in enumerate(predictor.fields):
        yield field.name, inputs[index].levels if index < len(inputs) else [], cells[index]
    # Exposure and offset have their own indexes; left in, a change of policy term would look like a change of risk.
    scores = predictor.predictions(predictor.without_offsets(cells), cells, offsets=False)
    for name, values in zip(card.column_names(), scores.T, strict=True):
        yield name, [], values


def _count(histogram: Histogram, levels: list[str], values: Floats) -> Floats:
    if levels:
        shown = {level: index for index, level in enumerate(histogram.levels)}
        bin_of_code = np.array([*(shown.get(level, len(shown)) for level in levels), len(shown) + 1])
        bins = bin_of_code[np.nan_to_num(values, nan=len(levels)).astype(np.intp)]
    else:
        bins = place(values, np.array(histogram.edges))
    return np.bincount(bins, minlength=len(histogram.levels) + len(histogram.edges) + 2).astype(np.float64)


def _psi(before: Floats, now: Floats) -> float:
    before, now = np.maximum(before, SMALLEST_SHARE), np.maximum(now, SMALLEST_SHARE)
    return float(((now - before) * np.log(now / before)).sum())


def _shift(histogram: Histogram, reference_rows: int, count: Floats, dates: bool) -> Shift:
    before, now = np.array(histogram.shares), count / count.sum()
    psi = _psi(before, now)
    held_out_psi = _psi(np.array(histogram.held_out_shares), now) if histogram.held_out_shares else None
    nearest = psi if held_out_psi is None else min(psi, held_out_psi)
    used = np.flatnonzero(before + now)
    # Between two samples of one population, PSI is about chi-squared times this sum of reciprocals.
    noise = float(chdtri(max(len(used) - 1, 1), 0.01) * (1 / reference_rows + 1 / count.sum()))
    labels = [*histogram.levels, OTHER, UNKNOWN] if histogram.levels else range_labels(np.array(histogram.edges), dates)
    return Shift(
        name=histogram.name,
        psi=psi,
        held_out_psi=held_out_psi,
        noise=noise,
        level="stable" if nearest < max(MODERATE, noise) else "moderate" if nearest < LARGE else "large",
        bins=[DriftBin(label=labels[index], training=before[index], current=now[index]) for index in used],
    )


def _warnings(shifts: list[Shift]) -> list[str]:
    moved = [f"{shift.name!r} (PSI {shift.psi:.2f})" for shift in shifts if shift.level == "large"]
    more = f" and {len(moved) - 5} more" if len(moved) > 5 else ""
    return [f"Far from the training data: {', '.join(moved[:5])}{more}."] if moved else []
