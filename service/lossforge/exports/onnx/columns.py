"""The encoding as ONNX nodes: raw columns to the matrix."""

import math
from collections.abc import Callable
from functools import cache, partial, reduce

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput
from lossforge.exports.onnx.graph import DOUBLE, FLOAT, INT64, Graph
from lossforge.exports.onnx.spellings import exact_pattern, pattern_in_this_case, pattern_of, pattern_of_missing
from lossforge.features import Encoding, Input, Pair
from lossforge.features.encoder import FLOAT32_MAX
from lossforge.features.encoding import LARGEST_PAIR
from lossforge.features.levels import codes_by_key
from lossforge.schemas.tables import Field
from lossforge.tables.words import level_keys, missing_numbers, tidied

# RE2 refuses a pattern whose program is too large.
LEVELS_A_PATTERN = 200


def add_matrix(graph: Graph, encoding: Encoding, used: list[int]) -> str:
    """Only the columns in `used`, so an input on which no tree splits stands in nobody's way."""

    @cache
    def cells_of(source: int) -> str:
        return _add_cells(graph, encoding.inputs[source])

    @cache
    def column_at(index: int) -> str:
        if index >= len(encoding.columns):
            pair = encoding.pairs[index - len(encoding.columns)]
            return _add_pair(graph, pair, [column_at(at) for at in pair.columns])
        column = encoding.columns[index]
        cell = cells_of(column.input)
        if column.kind == "lookup":
            cell = graph("Gather", np.array([column.unseen, *column.values, column.missing], np.float64), cell)
        elif column.kind == "nonzero":
            cell = graph("Where", graph("Equal", cell, 0.0), math.nan, cell)
        elif column.shift:
            cell = graph("Sub", cell, column.shift)
        return graph("Cast", cell, to=FLOAT)

    return graph("Concat", *map(column_at, used), axis=1)


def _add_pair(graph: Graph, pair: Pair, columns: list[str]) -> str:
    # A runtime may drop a cast to float that is followed at once by one back, and with it the rounding.
    negated = [graph("Cast", graph("Neg", column), to=DOUBLE) for column in columns]
    doubles = [graph("Neg", each) for each in negated]
    a, b = (
        graph("Sub", value if fill is None else graph("Where", graph("IsNaN", value), fill, value), centre)
        for value, fill, centre in zip(doubles, pair.fills, pair.centres, strict=True)
    )
    if pair.kind == "sum":
        value = graph("Add", a, graph("Mul", b, pair.factor))
    elif pair.kind == "product":
        value = graph("Mul", a, b)
    else:
        value = graph("Div", a, graph("Abs", graph("Where", graph("Less", b, 0.0), 0.0, b)))
    for beyond, bound in ("Greater", LARGEST_PAIR), ("Less", -LARGEST_PAIR):
        value = graph("Where", graph(beyond, value, bound), bound, value)
    return graph("Cast", value, to=FLOAT)


def add_numbers(graph: Graph, field: Field) -> str:
    """The input, with NaN for all that counts as missing."""
    absent = graph("Greater", graph("Abs", field.name), FLOAT32_MAX)
    for number in missing_numbers(field):
        absent = graph("Or", absent, graph("Equal", field.name, number))
    return graph("Where", absent, math.nan, field.name)


def _add_cells(graph: Graph, source: Input) -> str:
    field = source.field
    if field.type == "numeric":
        return add_numbers(graph, field)
    if field.type == "date" or (field.levels == "number" and (field.unit or field.decimal)):
        what = "dates" if field.type == "date" else "categories that are numbers with units or commas"
        raise InvalidInput(
            f"Column {field.name!r} holds {what}, which ONNX has no operator to read, so it cannot give the served "
            "predictions. Export the model as `bundle`, or train with that column in `columns.ignore`.",
            "format",
        )
    return _add_level_number(graph, source)


def _add_level_number(graph: Graph, source: Input) -> str:
    """1 for the first level, one past the last for a missing value, and 0 for an unseen one."""
    field, merged = source.field, source.field.model_copy(update={"spellings": {}})
    codes = codes_by_key(field, source.levels)
    apart = {text: codes.get(key, -1) + 1 for text, key in field.spellings.items()}
    keys = level_keys(pl.Series(source.levels, dtype=pl.String), merged)
    usual = {level: apart.get(key, code) for code, (level, key) in enumerate(zip(source.levels, keys, strict=True), 1)}
    number = _add_match(graph, field.name, usual, partial(pattern_of, field=merged))
    # As in the service, a nearer match overrides.
    for tidy, pattern in (True, pattern_in_this_case), (False, exact_pattern):
        if texts := {text: code for text, code in apart.items() if (text == tidied(text)) == tidy}:
            nearer = _add_match(graph, field.name, texts, pattern)
            number = graph("Where", graph("Greater", nearer, 0), nearer, number)
    blank = graph("RegexFullMatch", field.name, pattern=pattern_of_missing(field))
    return graph("Where", blank, len(source.levels) + 1, number)


def _add_match(graph: Graph, name: str, numbers: dict[str, int], pattern: Callable[[list[str]], str]) -> str:
    """The number of the text that matches, or 0.

    A look-up table would miss a text in other letter case or with stray spaces, which the service accepts. So each
    bit of the number comes from a pattern of all the texts that have that bit.
    """
    number = graph.filled(name, 0)
    for bit in (2**power for power in range(max(numbers.values(), default=0).bit_length())):
        texts = [text for text, code in numbers.items() if code & bit]
        matches = [
            graph("RegexFullMatch", name, pattern=pattern(texts[start : start + LEVELS_A_PATTERN]))
            for start in range(0, len(texts), LEVELS_A_PATTERN)
        ]
        if matches:
            found = graph("Cast", reduce(partial(graph, "Or"), matches), to=INT64)
            number = graph("Add", number, graph("Mul", found, bit))
    return number
