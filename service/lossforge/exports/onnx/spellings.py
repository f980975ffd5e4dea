"""RE2 patterns for the ways in which a level may be written."""

import re
import unicodedata

from lossforge.schemas.tables import Field
from lossforge.tables import level_key
from lossforge.tables.words import FLAGS, PADDING, missing_words

_SPACE = r"[\s\v\x1c-\x1f\x85\p{Z}]"
_NUMBER = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?").fullmatch


def pattern_of(levels: list[str], field: Field) -> str:
    return _any_of({spelling for level in levels for spelling in _spellings(level, field)})


def pattern_in_this_case(texts: list[str]) -> str:
    forms = {unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")}
    return _any_of(set(map(_spaced, forms)), flags="")


def exact_pattern(texts: list[str]) -> str:
    padding = f"[{_escape(PADDING)}]*"
    return f"{padding}(?:{'|'.join(map(_escape, texts))}){padding}"


def pattern_of_missing(field: Field) -> str:
    return _any_of(set(map(_escape, missing_words(field))))


def _any_of(spellings: set[str], flags: str = "(?i)") -> str:
    padding = f"(?:{_SPACE}|[{_escape(PADDING)}])*"
    return f"{flags}{padding}(?:{'|'.join(sorted(spellings))}){padding}"


def _spellings(level: str, field: Field) -> list[str]:
    key = level_key(level, field) or level
    aliases = [word for word in (*FLAGS, *FLAGS.values()) if level_key(word, field) == key]
    texts = {unicodedata.normalize(form, text) for text in (level.lower(), key, *aliases) for form in ("NFC", "NFD")}
    patterns = []
    for text in texts | {level}:
        # RE2 folds case a letter at a time, so it does not know that ß is ss.
        pattern = _spaced(text).replace("ss", "(?:ss|ß)")
        if (number := _NUMBER(text)) and field.levels != "text":
            sign, whole, fraction = number.groups()
            if field.levels == "whole":
                pattern += "" if fraction else r"(?:\.0+)?"
            elif fraction:
                pattern = rf"{sign or '[+]?'}0*{whole.lstrip('0')}\.{fraction}0*"
            else:
                pattern = rf"{'[+-]?' if whole == '0' else sign or '[+]?'}0*{whole}(?:\.0*)?"
        patterns.append(pattern)
    return patterns


def _spaced(text: str) -> str:
    return f"{_SPACE}+".join(map(_escape, text.split()))


def _escape(text: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else rf"\x{{{ord(each):x}}}" for each in text)
