"""Feature rows, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from lossforge.runtime.arrays import Indices, at_random

CHUNK_CELLS = 2**21
# Bin edges from this many rows are as good as those from all, and far quicker to find.
CUT_SAMPLE_ROWS = 100_000


@dataclass(frozen=True)
class Rows:
    """Some rows of a matrix that need never exist whole. `read` gives float32, dense or CSR."""

    read: Callable[[Indices], Any]
    positions: Indices
    width: int
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, chosen: Indices | slice) -> Self:
        return replace(self, positions=self.positions[chosen])

    def sample(self) -> Self:
        """Enough rows to find bin edges from."""
        return replace(self, positions=at_random(self.positions, CUT_SAMPLE_ROWS))

    def chunks(self) -> Iterator[Any]:
        # Scattered rows come in smaller chunks, since reading them touches all the rows between.
        reach = max(1, (int(self.positions[-1]) - int(self.positions[0]) + 1) // len(self))
        size = len(self) if self.sparse else max(1024, CHUNK_CELLS // self.width // reach)
        for start in range(0, len(self), size):
            yield self.read(self.positions[start : start + size])
