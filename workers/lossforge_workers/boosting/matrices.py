"""Feature rows to XGBoost's matrices, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import xgboost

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


class _Feed(xgboost.DataIter):
    def __init__(self, rows: Rows) -> None:
        super().__init__(release_data=True)
        self._rows = rows
        self.reset()

    def reset(self) -> None:
        self._chunks = self._rows.chunks()

    def next(self, input_data: Callable[..., None]) -> bool:
        if (chunk := next(self._chunks, None)) is not None:
            input_data(data=chunk)
        return chunk is not None


def training_matrix(rows: Rows, max_bin: int, threads: int) -> xgboost.DMatrix:
    cuts = None
    # On a cluster every worker must take the same steps, whatever its share.
    if len(rows) > 2 * CUT_SAMPLE_ROWS and not rows.sparse and not xgboost.collective.is_distributed():
        cuts = training_matrix(rows.sample(), max_bin, threads)
    return xgboost.QuantileDMatrix(_Feed(rows), max_bin=max_bin, nthread=threads, ref=cuts)
