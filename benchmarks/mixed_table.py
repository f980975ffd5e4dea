"""A made-up table like those that users bring: numbers, long-tailed categories and a date in the US style."""

import numpy as np
import polars as pl

LEVELS = (8, 60, 400, 3000, 20_000)
NUMBERS = 14


def mixed(rows, seed=0):
    """The features, and a smooth signal of them. Every seed follows the same rule."""
    rule, rng = np.random.default_rng(12345), np.random.default_rng(seed)
    numbers = rng.standard_normal((NUMBERS, rows))
    signal = rule.normal(0, 0.3, NUMBERS) @ numbers + 0.5 * numbers[0] * numbers[1] + np.sin(2 * numbers[2]) / 2
    numbers[3:6] = np.exp(numbers[3:6]) * 100
    numbers[6:9][rng.random((3, rows)) < 0.05] = np.nan
    columns = {f"x{at}": pl.Series(values.round(3)).fill_nan(None) for at, values in enumerate(numbers)}
    for count in LEVELS:
        shares = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, rows, p=shares / shares.sum())
        signal += rule.normal(0, 0.4, count)[codes]
        columns[f"of_{count}"] = pl.Series([f"level-{code}" for code in range(count)]).gather(codes)
    minutes = rng.integers(0, 3 * 365 * 1440, rows)
    signal += 0.3 * np.sin(minutes * (2 * np.pi / 1440)) + 0.3 * (minutes // 1440 % 7 >= 5)
    moments = pl.Series(np.datetime64("2021-01-04", "ms") + minutes.astype("timedelta64[m]"))
    return pl.DataFrame(columns | {"opened": moments.dt.strftime("%m/%d/%Y %H:%M")}), signal


def two_classes(rows, seed=0):
    frame, signal = mixed(rows, seed)
    return frame.with_columns(y=1 * (signal + np.random.default_rng(seed + 1000).logistic(size=rows) > 1.5))


def twelve_classes(rows, seed=0):
    """Bands of a noisy amount, so the classes have an order, though nothing says so."""
    frame, signal = mixed(rows, seed)
    amount = signal + np.random.default_rng(seed + 1000).normal(0, 0.5, rows)
    return frame.with_columns(y=np.searchsorted(np.linspace(-2.5, 2.5, 11), amount))
