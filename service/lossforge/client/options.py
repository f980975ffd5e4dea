"""Keyword arguments that pass through to the service, named so that editors and type checkers know them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from lossforge.schemas.tables import DateOrder, DecimalMark, Format


class Reading(TypedDict, total=False):
    """Overrides for what the service detects in a file."""

    format: Format
    delimiter: str
    encoding: str
    header: bool
    skip_rows: int
    decimal: DecimalMark
    date_order: DateOrder
    sheet: str
    missing: str


class Answering(TypedDict, total=False):
    reasons: int
    direction: Literal["any", "up", "down"]
    output: Literal["prediction", "margin"]
    quantiles: Sequence[float] | None
    above: float | None


class Scoring(Answering, Reading, total=False):
    keep: Sequence[str]


class Training(TypedDict, total=False):
    """The fields of a training spec."""

    model: str
    columns: Mapping[str, Any]
    validation: Mapping[str, Any] | None
    effort: Literal["fast", "balanced", "best"]
    booster: Mapping[str, Any]
    recipe: Mapping[str, Any]
    calibration: Literal["auto", "none"]
    threshold: Mapping[str, Any]
    compare: bool
    tune: Mapping[str, Any]
    segments: Sequence[str]
    seed: int
    webhook: str
