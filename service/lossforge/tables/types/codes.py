"""Tells codes that look like numbers from amounts, by a column's spellings."""

import re
from collections import Counter
from collections.abc import Collection

_DOTTED = re.compile(r"([0-9]+)(?:\.(0|[1-9][0-9]{0,2}))?")  # 1.05 and -1.5 are amounts
_FEW_CODES = 16


def dotted_twins(spellings: Collection[str]) -> list[str]:
    """Cells such as 1.1 that stand beside 1.10, in a column that might number versions or sections."""
    if not all(map(_DOTTED.fullmatch, spellings)):
        return []
    return sorted(text for text in spellings if "." in text and f"{text}0" in spellings)


def are_dotted_codes(spellings: Collection[str]) -> bool:
    """After the point, codes count up from 1 and so have 1.1 and 1.10; the cents of amounts are spread up to 99."""
    if not any(twin.endswith(".1") for twin in dotted_twins(spellings)):
        return False
    if any(f"{text}.0" in spellings for text in spellings):  # 2 beside 2.0 shows that trailing zeros come and go
        return False
    counts = {int(text.partition(".")[2] or 0) for text in spellings}
    if len(spellings) <= _FEW_CODES and max(counts) <= 30 and not all(text.startswith("0") for text in spellings):
        return True
    return counts >= {9, 10, 11} and max(counts) < 50


def are_slips(padded: Counter[str], spellings: Collection[str], present: int) -> bool:
    """Whether the cells with a leading zero are a rare few, of another width than the rest. Postcodes share theirs."""
    if len(spellings) <= _FEW_CODES or padded.total() > max(1, present // 200):
        return False
    widths = Counter(len(text) for text in spellings if text not in padded)
    return all(2 * widths[len(text)] < widths.total() for text in padded)
