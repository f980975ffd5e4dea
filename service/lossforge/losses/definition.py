"""What it takes to define a loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.base import TaskName
from lossforge.schemas.losses import LinkName, ParamInfo, ParamValue, Predict
from lossforge.schemas.models import LinkKind

INVERSES: dict[LinkName, LinkKind] = {
    "identity": "identity",
    "log": "exp",
    "logit": "sigmoid",
    "softmax": "softmax",
    "formula": "formula",
    "distribution": "distribution",
    "ordered": "ordered",
}


@dataclass(frozen=True)
class Domain:
    """The labels that a loss accepts. With `flag`, it binds only while that parameter is on."""

    words: str
    above: float = -np.inf
    inclusive: bool = False
    flag: str | None = None
    at_most: float = np.inf

    def outside(self, label: Floats, params: Mapping[str, ParamValue]) -> Array:
        above = self.above if self.flag is None or params[self.flag] else -np.inf
        return (label < above if self.inclusive else label <= above) | (label > self.at_most)


def spread(label: Floats) -> float:
    """A typical distance from the median, in the label's unit. Never zero."""
    distance = np.abs(label - np.median(label))
    return float(np.median(distance) or distance.mean() or abs(label[0]) or 1.0)


@dataclass(frozen=True)
class Loss:
    name: str
    formula: str
    task: TaskName
    link: LinkName
    use: str
    punishes: str
    params: tuple[ParamInfo, ...] = ()
    domain: Domain = Domain("any number")
    # A tenth of the spread keeps the rounded part of a robust loss narrow, so that it acts like MAE.
    auto_width: Callable[[Floats], float] = lambda label: spread(label) / 10
    keeps_total: bool = False  # the predicted total on the training rows should equal the actual one
    mistake_costs: tuple[str, str] | None = None  # the parameters that price a false alarm and a miss
    margins: tuple[str, ...] = ("z",)  # an exposure or an offset adds to the first
    predict: Predict | None = None  # under the link `formula`
    describe: Callable[[Floats], dict[str, float]] = lambda label: {}  # gives the `fitted` parameters from the labels
    has_steps: bool = False  # of a built-in loss; a typed one is examined on the data

    @property
    def inverse_link(self) -> LinkKind:
        """What turns margins into predictions."""
        return INVERSES[self.link]

    @property
    def names_its_margins(self) -> bool:
        """Otherwise each output has a margin of its own."""
        return self.link == "formula" or self.takes_intervals

    @property
    def takes_intervals(self) -> bool:
        """Whether it learns each label as an interval, with a centre m and a scale exp(s)."""
        return self.link in ("distribution", "ordered")

    @property
    def predictions(self) -> dict[str, str]:
        """Each expression of `predict` by its name, which is empty for a lone one."""
        return {"": self.predict} if isinstance(self.predict, str) else self.predict or {}


def number(
    name: str, default: float, description: str, low: float = 1e-9, high: float = 1e9, exclusive: bool = False
) -> ParamInfo:
    return ParamInfo(
        name=name,
        kind="number",
        default=default,
        description=description,
        minimum=low,
        maximum=high,
        exclusive=exclusive,
    )


def flag(name: str, description: str) -> ParamInfo:
    return ParamInfo(name=name, kind="flag", default=False, description=description)


def width(name: str, description: str) -> ParamInfo:
    description += " In the target's unit; `auto` follows the target's spread."
    return ParamInfo(
        name=name, kind="width", default="auto", description=description, minimum=0, maximum=1e30, exclusive=True
    )


def fitted(name: str, description: str) -> ParamInfo:
    description += " `auto` reads it from the labels."
    return ParamInfo(name=name, kind="fitted", default="auto", description=description, minimum=-1e30, maximum=1e30)


def cost(name: str, default: float, description: str) -> ParamInfo:
    description += " A number, or the name of a column."
    return number(name, default, description).model_copy(update={"kind": "number_or_column"})
