"""Users' data frames, handled without importing a library that they have not."""

import sys
from contextlib import suppress
from typing import Any


def is_frame_of(library: str, table: object) -> bool:
    return library in sys.modules and isinstance(table, sys.modules[library].DataFrame)


def arrow_column(values: Any) -> Any:
    """A pandas column as an Arrow array. Numbers and Arrow-backed text are not copied."""
    import pyarrow as pa

    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = pa.array(values, from_pandas=True)
        at_an_offset = str(getattr(array.type, "tz", "")).startswith(("+", "-"))  # polars refuses one such as +05:30
        if not at_an_offset and not isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType):
            return array
    # A mix of numbers and text, or a type of pandas' own such as the bands from `cut`, goes as it would in CSV.
    if values.dtype == "category":
        values = values.map(str, na_action="ignore")  # Or one missing cell would turn (0, 5] into (0.0, 5.0].
    return pa.array(values.astype("string"), from_pandas=True)
