"""Where a job's features are kept between fits."""

from typing import Any, Protocol

from lossforge.bundle import Forest
from lossforge.features import Encoding
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge_workers.matrix.design import Design


class Source(Protocol):
    """Positions count the plan's labelled rows, and rise."""

    width: int
    warnings: list[str]

    def design(self, positions: Indices, gradients: Array, curvatures: Array) -> Design:
        """Fitted on these rows alone, from their slopes [outputs, rows] at the intercept."""

    def rows(self, design: Design, positions: Indices, held: bool = False, training: bool = False) -> Any:
        """In the form that this source's backend trains on. With `held`, positions count the held-out table's rows."""

    def sums(self, forest: Forest, rows: Any) -> Floats:
        """From the production scorer: the forest's base and trees, without exposure and offset."""

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        """The served encoding and forest, and the sample's cells under them."""
