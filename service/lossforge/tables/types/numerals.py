"""Numbers as people write them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from lossforge.schemas.tables import DecimalMark, Detected, Field
from lossforge.tables.words import MISSING_AMONG_NUMBERS, PADDING

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_WITH_POINT = (
    rf"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
    r"|[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3}|(?:[' ][0-9]{3})+)(?:\.[0-9]+)?)"
)
_WITH_COMMA = (
    rf"[+-]?(?:[0-9]+(?:,[0-9]+)?{_EXPONENT}|[1-9][0-9]{{0,2}}(?:(?:\.[0-9]{{3}})+|(?:[' ][0-9]{{3}})+)(?:,[0-9]+)?)"
)
_CURRENCY = r"(?:[$€£¥₹₩₽]|R\$|USD|EUR|GBP|CHF)"
# A letter joined to digits is more often a code (7B) than a unit, so only well-known units may touch the number.
_UNIT = rf" *(?:%|{_CURRENCY}|°[CF]?|kg|mg|km|cm|mm|ml|ms|lbs?|kWh)| \p{{L}}[\p{{L}}/²³]{{0,11}}\.?"
_MILLI_OR_MEGA = re.compile("[mM](?:W|Wh|V|J|Pa|Hz|\N{GREEK CAPITAL LETTER OMEGA})")
_PARTS = rf"^([+-]?) *({_CURRENCY}?) *([+-]?) *([0-9.,' ]*[0-9]\.?{_EXPONENT})((?:{_UNIT})?)$"
# Words and dates are turned away at a glance, since taking a cell apart is slow.
_NO_NUMBER, _LETTERED_NUMBER = r"^[A-Za-z]|[0-9][-/:][0-9]", rf"^(?:{_CURRENCY}|(?i:inf|nan))"
_AFTER = rf"((?: *(?:%|{_CURRENCY}))?)"
# How ledgers write amounts. Each pattern gives way to its text here, followed by its groups.
_LEDGER_FORMS = {
    rf"^(.*[0-9])[.,]--?{_AFTER}$": "",  # 12,- is a round sum
    rf"^(.*[.,][0-9][0-9])\+{_AFTER}$": "",
    rf"^({_CURRENCY}?) *[(<] *-?(.*)[)>]{_AFTER}$": "-",
    rf"^(.*[0-9](?: *(?:%|{_CURRENCY}))?) ?-{_AFTER}$": "-",
}
_LEDGER_ZERO = rf"^({_CURRENCY}) *-$|^- *({_CURRENCY})$"  # Excel's Accounting format
# How exports keep a spreadsheet from reading a cell. Without a fraction, that marks a code.
_KEPT_AS_TEXT = r"""^="(.*[.,][0-9]+)"$|^'(.*[.,][0-9]+)$"""
_BEFORE_SIDE = rf"(?i)^(.*[0-9](?: ?{_CURRENCY})?) *"
_PLAIN_SIGNS = {
    **{chr(0xFEE0 + ord(sign)): sign for sign in "0123456789.,+-%()"},
    **dict.fromkeys("\xa0\u2009\u202f", " "),
    **dict.fromkeys("\N{MINUS SIGN}\N{HYPHEN}\N{NON-BREAKING HYPHEN}\N{FIGURE DASH}\N{EN DASH}\N{EM DASH}", "-"),
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}
_TRANSLATION = str.maketrans(_PLAIN_SIGNS)
_POINT, _COMMA = re.compile(_WITH_POINT), re.compile(_WITH_COMMA)
_DECORATION = re.compile(rf"^(?:[-(< ]|{_CURRENCY})+|(?:[-)> %]|{_CURRENCY}|[CD][Rr]| [a-zA-Z]{{1,3}}\.?$){{1,9}}$")


class NumberReadings(NamedTuple):
    """Each cell's value if the decimal mark is a point, and if it is a comma; null where it cannot be."""

    point: pl.Series
    comma: pl.Series
    units: pl.Series

    def under(self, mark: DecimalMark | None) -> pl.Series:
        first, second = (self.comma, self.point) if mark == "," else (self.point, self.comma)
        return first.zip_with(first.is_not_null(), second)

    def ambiguous(self) -> pl.Series:
        return (self.point != self.comma).fill_null(False)


def read_numbers(text: pl.Series) -> NumberReadings:
    """`text` is trimmed."""
    text = text.set(text.str.contains(_NO_NUMBER).fill_null(False) & ~text.str.contains(_LETTERED_NUMBER), None)
    if not text.count():
        return NumberReadings(text.cast(pl.Float64), text.cast(pl.Float64), text)
    frame = pl.DataFrame({"cell": text}).with_columns(digits="cell", unit=pl.lit(None, pl.String))
    if text.str.contains(r"[^0-9.,eE+-]|[+-]$").any():
        plain = text.str.replace(_KEPT_AS_TEXT, "${1}${2}").str.replace_many(_PLAIN_SIGNS)
        if plain.str.contains(r"[)>]|.[+-]|^-[^0-9]*$").any():
            plain = plain.str.replace(_LEDGER_ZERO, "${1}0${2}")
            for form, start in _LEDGER_FORMS.items():
                plain = plain.str.replace(form, start + "${1}${2}${3}")
        sign, currency, inner_sign, body, unit = (pl.col("parts").struct.field(group) for group in "12345")
        frame = frame.with_columns(parts=plain.str.extract_groups(_PARTS)).with_columns(
            digits=sign + inner_sign + body, unit=(currency + unit).str.strip_chars().replace("", None)
        )
    digits = pl.col("digits")
    special = pl.col("cell").cast(pl.Float64, strict=False)
    special = pl.when(~special.is_finite()).then(special)

    def value(pattern: str, plain: pl.Expr) -> pl.Expr:
        return (
            pl.when(digits.str.contains(f"^{pattern}$")).then(plain.cast(pl.Float64, strict=False)).otherwise(special)
        )

    point = value(_WITH_POINT, digits.str.replace_all("[,' ]", ""))
    comma = value(_WITH_COMMA, digits.str.replace_all("[.' ]", "").str.replace(",", ".", literal=True))
    return NumberReadings(*frame.select(point.alias("point"), comma.alias("comma"), "unit"))


def is_unit(units: pl.Series, unit: str) -> pl.Series:
    """In any letter case, except that mW is not MW."""
    same = units.str.to_lowercase() == unit.lower()
    return same & (units != unit[0].swapcase() + unit[1:]) if _MILLI_OR_MEGA.fullmatch(unit) else same


def on_side(text: pl.Series, side: str) -> pl.Series:
    """Which cells end in `side`, which is CR or DR."""
    return text.str.contains(rf"{_BEFORE_SIDE}{side}\.?$")


def signed(text: pl.Series, minus: str) -> pl.Series:
    """With a minus in place of the side `minus`, and without the other side."""
    return text.str.replace(rf"{_BEFORE_SIDE}{minus}\.?$", "-${1}").str.replace(rf"{_BEFORE_SIDE}[CD]R\.?$", "${1}")


@dataclass
class DecimalMarks:
    """What a column's cells say about the decimal mark: 1,5 proves a comma, while 1,500 leaves it in doubt."""

    proven: set[DecimalMark] = field(default_factory=set)
    doubtful: set[DecimalMark] = field(default_factory=set)
    commas: bool = False

    def see(self, text: pl.Series, readings: NumberReadings) -> None:
        has_point, has_comma = readings.point.is_not_null(), readings.comma.is_not_null()
        if (has_point & ~has_comma).any():
            self.proven.add(".")
        if (has_comma & ~has_point).any():
            self.proven.add(",")
        with_comma = text.str.contains(",", literal=True)
        self.commas |= bool((with_comma & (has_point | has_comma)).any())
        self.doubtful.update("," if comma else "." for comma in with_comma.filter(readings.ambiguous()).unique())

    def settle(self, file: Detected, trained: Field | None = None) -> DecimalMark | None:
        """The mark by which to read the doubtful cells, or None if that would be a guess."""
        if len(self.proven) == 1:
            return next(iter(self.proven))
        if not self.doubtful:
            return file.decimal or "."
        if self.doubtful == {"."} and file.delimiter == ",":
            return "."
        if self.proven or len(self.doubtful) == 2:
            return None
        if file.decimal:
            return file.decimal
        if self.doubtful == {"."}:
            return "." if points_are_decimal(file, trained) else None
        if trained and trained.decimal == ",":
            return None if file.delimiter == "," else ","
        grouped = bool(trained and trained.decimal == ".")
        return "." if file.delimiter == "," or (grouped and file.delimiter != ";") else None


def points_are_decimal(file: Detected, trained: Field | None) -> bool:
    """Whether 1.234 is a fraction, in a column whose other cells prove nothing."""
    if file.decimal or file.delimiter == ",":
        return file.decimal != ","
    if trained is None:
        return file.delimiter != ";" and file.format != "xlsx"
    return trained.decimal != "," and not (trained.whole and file.format in ("csv", "xlsx"))


def _bare(cell: str) -> str:
    cell = cell.strip(PADDING)[:1000].translate(_TRANSLATION)
    if cell[:1].isdigit() and cell[-1].isdigit():
        return cell
    return _DECORATION.sub("", cell) or ("0" if re.match(_LEDGER_ZERO, cell) else "")


def is_number(cell: str) -> bool:
    bare = _bare(cell)
    return bool(_POINT.fullmatch(bare) or _COMMA.fullmatch(bare)) or bare.lower() in ("inf", "-inf")


def is_missing(cell: str) -> bool:
    return cell.strip(PADDING).lower() in MISSING_AMONG_NUMBERS


def mark_of_sample(columns: Iterable[Sequence[str]]) -> DecimalMark | None:
    """The decimal mark on which a file's numeric columns agree."""
    proven: set[DecimalMark] = set()
    for column in columns:
        joined = "".join(column)
        if "," not in joined and ("." in proven or "." not in joined):
            continue
        cells = [_bare(cell) for cell in column if not is_missing(cell)]
        points = [bool(_POINT.fullmatch(cell)) for cell in cells]
        commas = [bool(_COMMA.fullmatch(cell)) for cell in cells]
        if all(points) and not all(commas):
            proven.add(".")
        elif all(commas) and not all(points) and "," in joined:
            proven.add(",")
    return proven.pop() if len(proven) == 1 else None
