"""What a trained model says about itself."""

from typing import Annotated, Any

import pydantic

from lossforge.schemas.base import Strict, Task
from lossforge.schemas.tables import Field

Metrics = dict[str, float | None]
Count = Annotated[int, pydantic.Field(ge=0, le=2**53)]


class Provenance(Strict):
    data_sha256: str
    seed: int
    libraries: dict[str, str]
    trained_by: str
    trained_at: str


class Curves(Strict):
    """Each metric after each round. `best_round` counts from 1."""

    metric: str
    best_round: int
    train: dict[str, list[float | None]] = {}
    validation: dict[str, list[float | None]] = {}


class ModelCard(Strict):
    task: Task
    target: Field
    features: list[Field]
    ids: list[str] = []
    exposure: Field | None = None
    offset: Field | None = None
    classes: list[str] | None = None
    positive: str | None = None
    quantiles: list[float] | None = None
    threshold: float | None = None
    absent_entries: str | None = None
    rounds: Count
    spec: dict[str, Any]
    metrics: Metrics = {}
    metrics_rows: str = ""
    train_metrics: Metrics = {}
    curves: Curves | None = None
    provenance: Provenance
    warnings: list[str] = []
