"""Where a job's features are kept between fits."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from lossforge.bundle import Forest
from lossforge.features import Encoding
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge_workers.matrix.design import Design, View
from lossforge_workers.matrix.target_encoding import Lookup


class Source(Protocol):
    """Its *base* is the table before the target is consulted. Positions count the plan's labelled rows, and rise."""

    width: int
    categories: dict[int, int]  # the base's columns that hold codes, with the number of those
    parts: Indices  # each row's, for cross-fitting
    warnings: list[str]

    def values(self, column: int) -> Array:
        """One column of the base."""

    def design(self, positions: Indices, lookups: Mapping[int, Sequence[Lookup]], months: bool) -> Design:
        """For a fit on these rows, with the lookups that it has for each category."""

    def rows(self, design: Design, positions: Indices, view: View = "serve", held: bool = False) -> Any:
        """In the form that this source's backend trains on. With `held`, positions count the held-out table's rows."""

    def sums(self, forest: Forest, rows: Any) -> Floats:
        """From the production scorer: the forest's base and trees."""

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        """The served encoding and forest, and the sample's cells under them."""
