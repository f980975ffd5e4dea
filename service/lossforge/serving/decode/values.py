"""Decoded values, and arrays of numbers, straight to cells."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import msgspec
import numpy as np

from lossforge.features import UNSEEN
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.tables import Field
from lossforge.scoring import Predictor
from lossforge.serving.decode.dates import PlainDates
from lossforge.tables import Notes, level_key, missing_numbers, name_key
from lossforge.tables.types.sizes import mostly_within, other_percent_scale

LARGEST = 3e38
LONGEST = 200


# Told how many values are about to be parsed in Python. It may raise to stop.
Weigh = Callable[[int], None]


class NotPlain(Exception):
    pass


class PlainValues:
    def __init__(self, predictor: Predictor) -> None:
        self.fields = predictor.fields
        self.all_numeric = all(field.type == "numeric" for field in self.fields)
        self._slots = {name_key(field.name): slot for slot, field in enumerate(self.fields)}
        self._levels: dict[int, Callable[[Any], float]] = {}
        for slot, (field, codes) in enumerate(zip(self.fields, predictor.encoder.codes, strict=False)):
            if codes is not None:
                self._levels[slot] = lru_cache(len(codes) + 64, typed=True)(partial(_level_cell, field, codes))
        self._dates = {slot: PlainDates(field) for slot, field in enumerate(self.fields) if field.type == "date"}
        self._sentinels = [(at, number) for at, field in enumerate(self.fields) for number in missing_numbers(field)]
        self._percentages = [
            (at, sizes) for at, field in enumerate(self.fields) if (sizes := other_percent_scale(field))
        ]
        self.bind = lru_cache(16)(self._bind)

    def _bind(self, names: tuple[str, ...]) -> list[int | None]:
        """The field that each name stands for, if any."""
        keys = [name_key(name) for name in names]
        slots = [self._slots.get(key) for key in keys]
        if len(set(keys)) < len(keys) or len(slots) - slots.count(None) < len(self.fields):
            raise NotPlain
        if len(names) > len(self.fields) + 500 or max(map(len, names)) > LONGEST:
            raise NotPlain
        return slots

    def from_matrix(self, matrix: Array) -> Floats:
        """`matrix` is [rows, fields] of numbers, with NaN for missing."""
        if not self.all_numeric:
            raise NotPlain
        return self.finish(_in_range(np.array(matrix.T, np.float64, order="C")))

    def from_columns(self, columns: Mapping[str, Array | list[Any]], notes: Notes, weigh: Weigh) -> Floats:
        """An array holds numbers, with NaN for missing; a list holds what JSON can."""
        lengths = set(map(len, columns.values()))
        if len(lengths) != 1:
            raise NotPlain
        cells = np.empty((len(self.fields), lengths.pop()))
        bound = dict(zip(self.bind(tuple(columns)), columns.values(), strict=True))
        for slot, field in enumerate(self.fields):
            values = bound[slot]
            if field.type != "numeric":
                self.fill(cells, slot, values if isinstance(values, list) else values.tolist(), notes, weigh)
            else:
                cells[slot] = numbers_of(values) if isinstance(values, list) else values
        return self.finish(_in_range(cells))

    def finish(self, cells: Floats) -> Floats:
        """Blank the numbers, such as -999, that were declared to mean missing. Odd percentages need a warning."""
        for slot, number in self._sentinels:
            if self.fields[slot].type == "numeric":
                cells[slot, cells[slot] == number] = np.nan
        for slot, sizes in self._percentages:
            if mostly_within(cells[slot], *sizes):
                raise NotPlain
        return cells

    def fill(self, cells: Floats, slot: int, values: Sequence[Any], notes: Notes, weigh: Weigh) -> None:
        """Write a column of categories or dates."""
        try:
            dates = self._dates.get(slot)
            weigh(len(values) if dates else len(set(values)))
            found = dates.cells(values) if dates else list(map(self._levels[slot], values))
        except (TypeError, ValueError) as error:
            raise NotPlain from error
        if found is None:
            raise NotPlain
        cells[slot] = found
        if not dates and UNSEEN in found:
            unseen = [value.strip() for value, cell in zip(values, found, strict=True) if cell == UNSEEN]
            notes.add(self.fields[slot].name, "unseen", len(unseen), unseen)


def _level_cell(field: Field, codes: dict[str, int], value: Any) -> float:
    if not (len(value) <= LONGEST if isinstance(value, str) else value is None or abs(value) < 2**53):
        raise NotPlain
    key = level_key(value, field)
    if key is None:
        return math.nan
    if key not in codes and not isinstance(value, str):
        raise NotPlain
    return codes.get(key, UNSEEN)


def _in_range(cells: Floats) -> Floats:
    if np.count_nonzero(np.abs(cells) > LARGEST):
        raise NotPlain
    return cells


def numbers_of(values: list[Any]) -> Floats:
    try:
        return as_floats(msgspec.convert(values, list[float | None]), len(values))
    except (ValueError, OverflowError) as error:
        raise NotPlain from error


def as_floats(values: Iterable[float | None], count: int) -> Floats:
    """None becomes NaN."""
    return _in_range(np.fromiter(values, np.float64, count))
