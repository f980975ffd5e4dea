"""What is known about a table and its columns."""

from typing import Literal

import pydantic

from lossforge.schemas.base import Strict

ColumnType = Literal["numeric", "categorical", "date"]
Format = Literal["csv", "json", "parquet", "arrow", "xlsx", "libsvm"]
DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class ReadOptions(pydantic.BaseModel):
    """Overrides for what is otherwise detected. Other keys are ignored, since these share a query string."""

    model_config = pydantic.ConfigDict(frozen=True)

    format: Format | None = pydantic.Field(None, description="`csv` covers all delimited text; `json`, JSON Lines.")
    delimiter: str | None = pydantic.Field(
        None,
        pattern=r"^(comma|semicolon|tab|bar|space|[\t !#-/:-@\[-`{-~])$",
        description="One punctuation mark, or `comma`, `semicolon`, `tab`, `bar` or `space`.",
    )
    encoding: str | None = pydantic.Field(None, max_length=40, description="Such as `utf-8` or `cp1250`.")
    header: bool | None = pydantic.Field(None, description="Whether a row names the columns.")
    skip_rows: int | None = pydantic.Field(None, ge=0, le=1000, description="Lines above the table.")
    decimal: DecimalMark | None = pydantic.Field(None, description="The decimal mark.")
    date_order: DateOrder | None = pydantic.Field(None, description="How to read 01/02/2024.")
    sheet: str | None = pydantic.Field(None, max_length=200, description="The name of a workbook's sheet.")
    missing: str | None = pydantic.Field(None, max_length=1000, description="More words for missing, comma-separated.")


class Detected(Strict):
    """How a file was read."""

    format: Format
    compression: Literal["gzip", "zstd", "zip"] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None


class LibsvmIndexRange(Strict):
    first_index: int
    last_index: int
    absent: Literal["zero"] = "zero"


class Field(Strict):
    """How one column is parsed. A model keeps its fields, so scoring never guesses."""

    name: str
    type: ColumnType
    levels: Literal["text", "whole", "number"] = pydantic.Field(
        "text", description="How values compare as categories. `whole`: as text, but 7.0 is 7. `number`: by value."
    )
    flag: bool = pydantic.Field(False, description="Held only 0 and 1, or true and false; either pair is accepted.")
    yes_no: bool = pydantic.Field(False, description="A flag that also takes yes and no, y and n, or t and f.")
    whole: bool = pydantic.Field(False, description="Held only whole numbers, so 1.234 may well mean 1234.")
    usual_sizes: tuple[float, float] | None = pydantic.Field(
        None, description="The powers of two between which most numbers lay, leaving out their signs and 0."
    )
    missing_words: list[str] = pydantic.Field([], description="Mean missing here, besides the usual words.")
    value_words: list[str] = pydantic.Field([], description="Usual words for missing that are values here.")
    spellings: dict[str, str] = pydantic.Field(
        {}, description="Where training kept spellings such as mW and MW apart: the one that each text stands for."
    )
    stray_words: list[str] = pydantic.Field([], description="Mean missing while the column is numbers or dates.")
    decimal: DecimalMark | None = pydantic.Field(None, description="Set if the numbers held commas.")
    unit: str | None = pydantic.Field(None, description="Written beside the numbers.")
    percent: Literal["fraction", "refused"] | None = pydantic.Field(
        None, description="`fraction`: held xlsx percent cells, so 12% is 0.12. `refused`: it might be 12 or 0.12."
    )
    minus: Literal["CR", "DR"] | None = pydantic.Field(None, description="Which of the two marks a negative amount.")
    date_order: DateOrder | None = None
    century_start: int | None = pydantic.Field(
        None, description="The earliest year that two digits stand for. Null, in a field from release 0.1, is 1969."
    )
    years: tuple[int, int] | None = pydantic.Field(None, description="The first and last, if all had four digits.")
    zone: Literal["none", "offset"] | None = pydantic.Field(
        None, description="Set if no time had a zone, or if all had and some were not in UTC."
    )
    placeholder_dates: list[str] = pydantic.Field([], description="Days such as 1900-01-01 that mean missing here.")
    file_width: int | None = pydantic.Field(None, description="How many columns a file without a header had.")
    libsvm: LibsvmIndexRange | None = None


class ColumnProfile(Field):
    missing: int
    distinct: int = pydantic.Field(description="Exact for categories; for numbers and dates, estimated past 30,000.")
    infinite: int = pydantic.Field(0, description="How many of the missing cells were infinite or too large.")
    strays: int = pydantic.Field(0, description="How many of the missing cells held one of `stray_words`.")
    respelled: bool | None = pydantic.Field(
        None, description="A category, or a missing value, is written in several ways. Null if that was not recorded."
    )
    integers: bool = pydantic.Field(False, description="Every cell is a whole number in its plainest spelling.")


class TableProfile(Strict):
    rows: int
    columns: list[ColumnProfile]
    sha256: str
    sparse: bool = False
    warnings: list[str] = []
    detected: Detected | None = None
    options: ReadOptions = ReadOptions()
