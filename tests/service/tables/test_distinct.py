import math

import numpy as np
import polars as pl
import pytest

from lossforge.tables.distinct import Distinct


def test_each_value_is_new_once():
    distinct, seen = Distinct(math.inf), set()
    for batch in np.random.default_rng(0).integers(0, 5000, (6, 2000)):
        new = batch[distinct.add(pl.Series(batch))].tolist()
        assert sorted(new) == sorted(set(batch.tolist()) - seen)
        seen.update(new)
        assert distinct.count() == len(seen)


@pytest.mark.parametrize("count", [1024, 1025, 50_000])
def test_an_estimate_depends_on_neither_order_nor_batches(count):
    values, at_once, in_parts = np.arange(count) / 3, Distinct(1024), Distinct(1024)
    at_once.add(pl.Series(values))
    for part in np.array_split(np.random.default_rng(0).permutation(np.tile(values, 2)), 7):
        in_parts.add(pl.Series(part))
    assert at_once.count() == in_parts.count() == pytest.approx(count, rel=0.15 * (count > 1024))
