"""How headers and category values compare, and which words mean that a value is missing."""

import re
import unicodedata
from collections.abc import Collection
from datetime import datetime

import polars as pl

from lossforge.schemas.tables import Field

PADDING = " \t\r\n\0\x0b\x0c\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
PLAIN_MISSING = frozenset({"", "na", "n/a", "nan", "null", "<na>", "\\n"})
MISSING = PLAIN_MISSING | _SPREADSHEET_ERRORS | {"?"}
# Among words these can be values: a cover of "None", a rating of "-", a tag of "#nv".
MISSING_AMONG_NUMBERS = MISSING.union(
    {"none", "nil", "nat", "n.a.", "k.a.", "k. a.", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "."},
    {"#nv", "#wert!", "#bezug!", "#zahl!", "#n/d", "#n/b", "#valeur!", "#¡valor!", "#valor!", "#valore!", "#waarde!"},
)

TRUE_FALSE = {"false": "0", "true": "1"}
FLAGS = TRUE_FALSE | {"no": "0", "yes": "1", "n": "0", "y": "1", "f": "0", "t": "1"}

_MOST_MARKS = 100
_MANY_CELLS = 1000
_NARROW = {0xFEE0 + code: code for code in range(0x21, 0x7F)}
_POINT_ZERO = re.compile(r"(-?[0-9]+)\.0+")
_WHOLE = re.compile(r"([+-]?[0-9]{1,100})(?:\.0*)?")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?")


def tidied(text: str) -> str:
    """Letter width, runs of spaces and the way an accent is stored do not count."""
    if not text.isascii():
        text = text.translate(_NARROW)
        if not _piles_up_marks(text):
            text = unicodedata.normalize("NFC", text)
    return " ".join(text.strip(PADDING).split())


def _piles_up_marks(text: str) -> bool:
    """Normalising sorts each run of accents in quadratic time, and no language has a long one."""
    return len(text) > _MOST_MARKS and "M" * _MOST_MARKS in "".join(map(unicodedata.category, text))[::2]


def name_key(name: str) -> str:
    """Nor does letter case."""
    return tidied(name).casefold()


def missing_words(field: Field) -> Collection[str]:
    usual = MISSING if field.type == "categorical" and field.levels != "number" else MISSING_AMONG_NUMBERS
    if field.type == "categorical" and field.value_words:
        usual = usual.difference(field.value_words)
    if field.type != "categorical" and field.stray_words:
        usual = usual.union(field.stray_words)
    return usual.union(field.missing_words) if field.missing_words else usual


def flag_words(field: Field) -> dict[str, str]:
    return FLAGS if field.yes_no else TRUE_FALSE


def missing_numbers(field: Field) -> list[float]:
    """Stand-ins such as -999 that the upload called missing."""
    return [float(word) for word in field.missing_words if _NUMBER.fullmatch(word)]


def cell_text(value: object) -> str:
    """The text of a typed cell. Formats differ on whether 7 is 7.0, and a date its midnight, so here they agree."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def trimmed(text: pl.Series, missing: Collection[str] = ("",)) -> pl.Series:
    if len(text) > _MANY_CELLS and longer_than_all(bare := text.alias("").str.strip_chars(PADDING), missing):
        return bare.alias(text.name)
    cell = pl.first().str.strip_chars(PADDING)
    return text.to_frame().select(pl.when(~cell.str.to_lowercase().is_in(list(missing))).then(cell)).to_series()


def longer_than_all(text: pl.Series, words: Collection[str]) -> bool:
    """Whether no cell can be one of the words. That holds for most dates, and is quicker to see than to compare."""
    return (text.str.len_chars() > max(map(len, words), default=0)).all()


def level_key(value: object, field: Field) -> str | None:
    """What `level_keys` gives for one raw value, or None if it is missing."""
    if value is None:
        return None
    text = cell_text(value).strip(PADDING)
    return None if text.lower() in missing_words(field) else _key(text, field)


def level_keys(values: pl.Series, field: Field) -> pl.Series:
    """The text by which the values of a typed categorical column compare."""
    spellings = values.alias("").unique().drop_nulls()
    if len(spellings) > 100 and field.levels != "number" and not field.spellings:
        # Where lower case is all it takes, as with most ids, Python need not see each value.
        plain = spellings.str.contains(r"^[!-~]+( [!-~]+)*$")
        if plain.all() and not spellings.str.contains(r"\.0+$").any():
            return values.alias("").str.to_lowercase().alias(values.name)
    old = spellings.to_list()
    new = [_key(text, field) for text in old]
    return values if new == old else values.alias("").replace_strict(old, new, default=None).alias(values.name)


def _key(text: str, field: Field) -> str:
    key, apart = _merged_key(text, field), field.spellings
    return apart.get(text) or apart.get(tidied(text)) or apart[key] if key in apart else key


def _merged_key(text: str, field: Field) -> str:
    key = name_key(text)
    if field.levels == "number":
        key = _by_value(key, field)
    elif field.levels == "whole" and (whole := _POINT_ZERO.fullmatch(key)):
        key = whole[1]
    if not field.flag:
        return key
    key = flag_words(field).get(key, key)
    return key if field.levels == "number" else {"0": "false", "1": "true"}.get(key, key)


def _by_value(key: str, field: Field) -> str:
    number = key.replace(name_key(field.unit), "").strip() if field.unit else key
    if "," in number:
        number = number.replace(",", "") if field.decimal == "." else number.replace(".", "").replace(",", ".")
    if whole := _WHOLE.fullmatch(number):
        return str(int(whole[1]))
    return cell_text(float(number)) if _NUMBER.fullmatch(number) else key
