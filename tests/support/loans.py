"""A small table whose names and values are awkward for a terminal, a page or a URL."""

import numpy as np
import polars as pl

MARKUP = "<img src=x onerror=alert(1)>"
RICH = "[/bold] rate"


def loans(rows=400):
    random = np.random.default_rng(0)
    income, rate = random.normal(50, 15, rows).round(1), random.uniform(1, 9, rows).round(2)
    region = random.choice(["north", "south", "<b>east</b>"], rows)
    risk = (50 - income) / 10 + (rate - 5) / 3 + 2 * (region == "north") - 1.5 + random.logistic(size=rows)
    return pl.DataFrame(
        {
            "loan": [f"L{number:04}" for number in range(rows)],
            "income": income,
            RICH: rate,
            MARKUP: region,
            "branch, floor": random.choice(["007", "A1"], rows),
            "default": np.where(risk > 0, "yes", "no"),
        }
    )
