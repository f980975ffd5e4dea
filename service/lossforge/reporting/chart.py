"""The geometry of a small chart: data in, SVG coordinates out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeGuard

WIDTH, HEIGHT = 380, 260
LEFT, RIGHT, TOP, BOTTOM = 58, 364, 10, 218
LARGEST = 1e300  # beyond this, a span could overflow

Values = Sequence[float | None]


class Scale:
    """Maps the range of `values`, widened to round numbers, onto pixels from `start` to `end`."""

    def __init__(self, values: Iterable[float | None], start: float, end: float, whole: bool = False) -> None:
        known = [value for value in values if _drawable(value)]
        low, high = min(known, default=0.0), max(known, default=1.0)
        if high - low <= max(1e-9 * abs(high), 1 / LARGEST):
            room = max(abs(high) / 10, 0.1)
            low, high = low - room, high + room
        power = 10.0 ** math.floor(math.log10((high - low) / 6))
        self.step = next(power * factor for factor in (1, 2, 5, 10, 20) if (high - low) / (power * factor) <= 6.5)
        if whole:
            self.step = 1 if high - low < 10 else self.step
        self._first, self._last = math.floor(low / self.step + 1e-6), math.ceil(high / self.step - 1e-6)
        self.start, self.end = start, end

    def __call__(self, value: float) -> float:
        along = (value / self.step - self._first) / max(self._last - self._first, 1)
        return round(self.start + along * (self.end - self.start), 1)

    def ticks(self, shares: bool) -> list[tuple[float, str]]:
        values = [index * self.step for index in range(self._first, self._last + 1)]
        largest = max(map(abs, values))
        units = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
        unit, suffix = (0.01, "%") if shares else next((u for u in units if 5 * u[0] <= largest < 1e13), (1, ""))
        texts = [f"{value / unit:.10g}{suffix if value else ''}".replace("-", "\N{MINUS SIGN}") for value in values]
        return list(zip(map(self, values), texts, strict=True))


def _drawable(value: float | None) -> TypeGuard[float]:
    return value is not None and abs(value) < LARGEST


@dataclass(frozen=True)
class Series:
    name: str  # empty to leave it out of the legend
    x: Values
    y: Values
    colour: str = "model"  # a class in the style sheet
    mark: Literal["line", "dots", "joined", "bars"] = "line"
    margin: Values = ()  # half the length of each point's error bar


class Point(NamedTuple):
    x: float
    y: float
    low: float
    high: float


@dataclass
class Chart:
    title: str
    x_title: str
    y_title: str
    series: list[Series]
    shares: str = ""  # which of "x" and "y" read as percentages
    whole_x: bool = False
    frame: tuple[int, ...] = field(default=(WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM), init=False)

    def __post_init__(self) -> None:
        points = [point for series in self.series for point in self._data_points(series)]
        floor = [0.0] if any(series.mark == "bars" for series in self.series) else []
        self.x = Scale((point.x for point in points), LEFT, RIGHT, self.whole_x)
        self.y = Scale([*floor, *(end for point in points for end in (point.low, point.high))], BOTTOM, TOP)

    def points(self, series: Series) -> list[Point]:
        return [Point(self.x(point.x), *map(self.y, point[1:])) for point in self._data_points(series)]

    def _data_points(self, series: Series) -> list[Point]:
        least, most = (0, 1) if "y" in self.shares else (-LARGEST, LARGEST)
        points = []
        for x, y, margin in zip(series.x, series.y, series.margin or [0] * len(series.x), strict=False):
            if _drawable(x) and _drawable(y):
                reach = margin if _drawable(margin) else 0
                points.append(Point(x, y, max(y - reach, least), min(y + reach, most)))
        return points
