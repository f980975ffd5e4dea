import re

from lossforge.schemas.tables import Field


def missing_numbers(field: Field) -> list[float]:
    """The numbers, such as -999, that were declared to mean missing."""
    return [float(word) for word in field.missing_words if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word)]
