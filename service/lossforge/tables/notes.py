"""Warnings gathered over many chunks."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Literal

Kind = Literal["unseen", "infinite", "marked"]

_EXAMPLES = 5
_COLUMNS = 50
_WORDING: dict[Kind, str] = {
    "unseen": "with a category unseen in training",
    "infinite": "infinite or too large",
    "marked": "with a mark in place of a value",
}


def shown(value: object) -> str:
    """A cell or a name as a message quotes it."""
    text = str(value)
    return repr(text if len(text) <= 100 else f"{text[:100]}…")


def listed(values: Iterable[object], most: int = _EXAMPLES) -> str:
    some = list(islice(values, most + 1))
    return ", ".join(map(shown, some[:most])) + (", …" if len(some) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Notes:
    def __init__(self) -> None:
        self._counts: dict[tuple[str, Kind], int] = {}
        self._examples: dict[tuple[str, Kind], dict[str, None]] = {}
        self._remarks: list[str] = []

    def add(self, column: str, kind: Kind, count: int, examples: Iterable[object] = ()) -> None:
        if not count:
            return
        self._counts[column, kind] = self._counts.get((column, kind), 0) + count
        kept = self._examples.setdefault((column, kind), {})
        for example in examples:
            if len(kept) > _EXAMPLES:
                break
            kept[str(example)] = None

    def say(self, *remarks: str) -> None:
        self._remarks += remarks

    def counts(self, kind: Kind) -> Counter[str]:
        return Counter({column: count for (column, its), count in self._counts.items() if its == kind})

    def warnings(self) -> list[str]:
        warnings = list(dict.fromkeys(self._remarks))
        for (column, kind), count in islice(self._counts.items(), _COLUMNS):
            examples = self._examples[column, kind]
            warnings.append(
                f"Column {shown(column)}: {counted(count, 'cell')} {_WORDING[kind]}"
                f"{f' ({listed(examples)})' if examples else ''}{'' if kind == 'unseen' else ', counted as missing'}."
            )
        if len(self._counts) > _COLUMNS:
            warnings.append(
                f"Cells of {counted(len(self._counts) - _COLUMNS, 'more column')} are unseen or count as missing too."
            )
        return warnings
