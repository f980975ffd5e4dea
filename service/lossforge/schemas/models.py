"""What a trained model says about itself."""

from typing import Annotated, Any, Literal

import pydantic

from lossforge.schemas.base import Strict, TaskName
from lossforge.schemas.tables import Field

Metrics = dict[str, float | None]
Count = Annotated[int, pydantic.Field(ge=0, le=2**53)]


LinkKind = Literal["identity", "exp", "sorted", "sigmoid", "softmax", "formula", "distribution", "ordered"]


class Output(Strict):
    """One number that a model gives for each row."""

    name: str = pydantic.Field(description="A class, a quantile's level, a parameter, or the target itself.")
    link: LinkKind = pydantic.Field(description="How the margins become this prediction.")


class Scale(Strict):
    """The trees' sum s gives the margin s, or `origin` + `unit` * f(s), where `kind` names f."""

    kind: Literal["linear", "exp", "sinh", "sigmoid", "by_margin"] = "linear"
    unit: float = pydantic.Field(1.0, gt=0, le=1e30)
    origin: float = pydantic.Field(0.0, ge=-1e30, le=1e30)
    margins: list["Scale"] = pydantic.Field([], description="With `by_margin`, the scale of each.")

    def of(self, margin: int) -> "Scale":
        return self.margins[margin] if self.kind == "by_margin" else self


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
    task: TaskName
    target: Field
    outputs: list[Output] = pydantic.Field(min_length=1)
    named_outputs: bool = pydantic.Field(False, description="Whether `predict` gave the outputs their names.")
    margins: list[str] = pydantic.Field([], description="A formula's. Otherwise each output has a margin of its own.")
    scale: Scale = Scale()
    features: list[Field]
    ids: list[str] = []
    found_ids: list[str] = pydantic.Field([], description="Those of `ids` that the spec did not name.")
    exposure: Field | None = None
    offset: Field | None = None
    classes: list[str] | None = None
    positive: str | None = None
    quantiles: list[float] | None = None
    censored: bool = pydantic.Field(False, description="Whether the target is a time that may still be running.")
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

    def column_names(self, stem: str = "prediction") -> list[str]:
        """What the outputs, or with the stem `margin` the margins, are called in a table."""
        own_margins = stem == "margin" and self.margins
        names = self.margins if own_margins else [output.name for output in self.outputs]
        return (
            [f"{stem}_{name}" for name in names]
            if len(names) > 1 or (self.named_outputs and not own_margins)
            else [stem]
        )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _upgrade(cls, card: Any) -> Any:
        """Bundles of format 1, and the database's copies of their cards, list no outputs."""
        if not isinstance(card, dict) or "outputs" in card:
            return card
        try:
            return card | {"outputs": _first_format_outputs(card)}
        except (AttributeError, KeyError, TypeError):
            return card


def _first_format_outputs(card: dict[str, Any]) -> list[dict[str, Any]]:
    if card["task"] == "multiclass":
        return [{"name": name, "link": "softmax"} for name in card["classes"]]
    if card["task"] == "binary":
        return [{"name": card["classes"][-1], "link": "sigmoid"}]
    if levels := card.get("quantiles"):
        return [{"name": str(level), "link": "sorted" if len(levels) > 1 else "identity"} for level in levels]
    objective = card["spec"].get("objective")
    log = isinstance(objective, dict) and (
        objective.get("link") == "log" or objective.get("loss") in ("poisson", "gamma", "tweedie")
    )
    return [{"name": card["target"]["name"], "link": "exp" if log else "identity"}]
