"""Tables in which the way a value is written may matter."""

import numpy as np
import polars as pl

UNITS = {"mW": 0, "MW": 6, "kW": 3, "KW": 3, "null": 9, "NULL": 9, "N/A": -3, None: -3, "a B": 0, "A b": 5, "A  b": 9}


def with_effects(effects, rows=2000, seed=0, slope=5):
    """Each spelling of `code` adds its effect to y, beside noise of 1."""
    rng = np.random.default_rng(seed)
    chosen, x = rng.integers(len(effects), size=rows), rng.random(rows)
    y = np.array(list(effects.values()))[chosen] + slope * x + rng.normal(size=rows)
    return {"code": np.array(list(effects), object)[chosen].tolist(), "x": x, "y": y}


def as_text(table):
    return pl.DataFrame(table).write_csv()
