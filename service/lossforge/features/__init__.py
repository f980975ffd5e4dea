"""The frozen encoding: the only path from a table to a matrix."""

from lossforge.features.encoder import Encoder, column_cells, column_of
from lossforge.features.encoding import DATE_PARTS, UNSEEN, Column, Encoding, Input, Pair
from lossforge.features.levels import count_levels, level_codes

__all__ = [
    "DATE_PARTS",
    "UNSEEN",
    "Column",
    "Encoder",
    "Encoding",
    "Input",
    "Pair",
    "column_cells",
    "column_of",
    "count_levels",
    "level_codes",
]
