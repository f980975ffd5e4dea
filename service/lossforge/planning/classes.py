"""Which classes a target has, and which of two is the positive one."""

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput
from lossforge.features import count_levels, level_codes
from lossforge.schemas.base import Task
from lossforge.schemas.tables import Field

MAX_CLASSES = 200
NEGATIVE_WORDS = {"no", "n", "false", "f", "negative", "neg", "none", "good", "ok", "normal", "nein", "non", "-"}
POSITIVE_WORDS = {"yes", "y", "true", "t", "positive", "pos", "bad", "default", "fraud", "churn", "late", "ja", "+"}


def find_classes(values: pl.Series, field: Field, task: Task, positive: str | None, warnings: list[str]) -> list[str]:
    """Spelled as in the file. Of two classes the positive one is last; more are in order of value or name."""
    counts = count_levels(values, field)
    name, listed = field.name, _list(counts)
    if len(counts) < 2:
        raise InvalidInput(f"The target {name!r} has only one class: {listed}. Training needs two.", "target")
    if task == "binary" and len(counts) > 2:
        raise InvalidInput(
            f"The target {name!r} has {len(counts):,} values, rarest first: {listed}. This loss needs two classes. "
            "Correct the labels, or choose `softmax` or a regression loss.",
            "target",
        )
    if len(counts) > MAX_CLASSES:
        message = f"The target {name!r} has {len(counts):,} classes, and the limit is {MAX_CLASSES}."
        raise InvalidInput(f"{message} If it is a quantity, choose a regression loss.", "target")

    names = pl.Series(list(counts), dtype=pl.String)
    numbers = names.cast(pl.Float64, strict=False)
    classes: list[str] = (names if numbers.has_nulls() else names.gather(numbers.arg_sort())).to_list()
    if task == "multiclass":
        return classes
    if positive is not None:
        code = level_codes(pl.Series([positive.strip()]), field, classes)[0]
        if np.isnan(code):
            raise InvalidInput(f"{positive!r} is no class of {name!r}, which has {listed}.", "objective.positive")
        return classes if code else classes[::-1]
    if not numbers.has_nulls():
        return classes
    leaning = {c: (c.casefold() in POSITIVE_WORDS) - (c.casefold() in NEGATIVE_WORDS) for c in classes}
    classes.sort(key=lambda c: (leaning[c], -counts[c]))
    if leaning[classes[0]] == leaning[classes[1]]:
        warnings.append(f"The rarer class, {classes[1]!r}, is the positive one. Set objective.positive to change that.")
    return classes


def _list(counts: dict[str, int]) -> str:
    rarest = sorted(counts, key=counts.__getitem__)[:8]
    return ", ".join(f"{name[:40]!r} ({counts[name]:,} rows)" for name in rarest) + (", …" if len(counts) > 8 else "")
