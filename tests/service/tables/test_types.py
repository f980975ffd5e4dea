from datetime import datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from lossforge.errors import InvalidInput
from lossforge.features import level_codes
from lossforge.tables import level_key, level_keys
from lossforge.tables.words import tidied
from tests.support.tables import as_parquet, cells


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1", " 2.5 ", "+3", "1e3", ".5", "-0"], [1, 2.5, 3, 1000, 0.5, 0]),
        (["1", "NA", "n/a", " ", "null", "NaN", "None", "?", "-", "#N/A"], [1] + [None] * 9),
        (["1", "inf", "-Infinity", "1e39", "3e38"], [1, None, None, None, 3e38]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1,234", "999"], [1234, 999]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "\uff11\uff12", "\N{MINUS SIGN}3", "(4.5)"], [1234.5, 12, -3, -4.5]),
        (["$1,200.50", "-$3", "7"], [1200.5, -3, 7]),
        (['="12.5"', '="-3.25"', "'7.5"], [12.5, -3.25, 7.5]),
        (['="00731"', '="731"'], None),
        (["02/2023", "11/2024"], [datetime(2023, 2, 1), datetime(2024, 11, 1)]),
        (["10.65%", "7 %"], [10.65, 7]),
        ([" 36 months", " 60 months"], [36, 60]),
        (["999999999999999", "1"], [999999999999999, 1]),
        (["007", "7", "NA", "-"], ["007", "7", None, None]),
        (["01.10", "01.1"], ["01.10", "01.1"]),
        (["9007199254740993", "9007199254740992"], None),
        (["1" * 400, "2"], None),
        (["7", "8", "7B"], None),
        (["1 kg", "2 g"], None),
        (["1.2.10", "1.3.11"], None),
        (["DE", "NA", "ZA", ""], ["DE", "NA", "ZA", None]),
        (["EMEA", "NA", "APAC"], None),
        (["YES", "NA", "NO", "N/A"], ["YES", None, "NO", None]),
        (["None", "Basic", "NULL"], ["None", "Basic", None]),
        (["Null", "Smith", "Nan"], None),
        (["true", "None", "FALSE"], ["true", None, "FALSE"]),
    ],
)
def test_cells_by_their_column(column, written, expected):
    assert cells(column(written))["x"] == (expected or written)
    assert cells(column(written[::-1]))["x"] == (expected or written)[::-1]


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31 14:05",
        "2024-01-31T14:05:00.000Z",
        "2024-01-31T15:35:00+01:30",
        "2024/1/31 14:05:00",
        "31/01/2024 14:05",
        "1/31/24 2:05 PM",
        "31.01.2024 14:05",
        "31-Jan-24 14:05",
        "31-JAN-24 02.05.00.000000 PM",
        "31-JAN-24 03.05.00.000000000 PM +01:00",
        "31.01.2024 14.05",
        "31JAN2024:14:05:00",
        "January 31st, 2024 at 2:05pm",
        "Wed, 31 Jan 2024 14:05:00 GMT",
    ],
)
def test_date_spellings(column, written):
    assert cells(column([written, "NA"] * 60))["x"] == [datetime(2024, 1, 31, 14, 5), None] * 60


def test_an_ambiguous_date_is_never_guessed(column, upload):
    table = column(["01/02/2024", "03/04/2024"])
    assert table.field("x").type == "categorical"
    assert "date_order" in table.profile.warnings[0]
    with pytest.raises(InvalidInput, match=r"line 2: '01/02/2024'.*date_order"):
        table.read([table.field("x", "date")])
    assert cells(column(["01/02/2024"], date_order="mdy"))["x"] == [datetime(2024, 1, 2)]
    assert cells(column(["01/02/2024", "13/02/2024"]))["x"][0] == datetime(2024, 2, 1)
    assert cells(upload("a,b\n01/02/2024,1/31/2024\n"))["a"] == [datetime(2024, 1, 2)]


def test_an_ambiguous_number_is_never_guessed(column, upload):
    with pytest.raises(InvalidInput, match=r"'x', line 3: '1,234'.*decimal"):
        column(["7", "1,234"], ";")
    with pytest.raises(InvalidInput, match=r"'x', line 2: '3.931'.*decimal"):
        column(["3.931", "512"], ";")
    assert cells(upload('[{"x": 1.234}, {"x": "2,5"}, {"x": "1.234"}]'))["x"] == [1.234, 2.5, 1234]
    assert cells(column(["1,234"], ";", decimal=","))["x"] == [1.234]
    assert cells(column(["1.234"], ";", decimal=","))["x"] == [1234]
    assert cells(upload("a;b\n1.234;0,5\n"))["a"] == [1234]
    assert cells(upload("a;b\n1,234;0.5\n"))["a"] == [1234]


@pytest.mark.parametrize(
    ("usual", "last", "kind"),
    [("7", "7B", "categorical"), ("7", "07", "categorical"), ("7", "0.5", "numeric"), ("", "word", "categorical")],
)
def test_the_last_row_counts_as_much_as_the_first(column, small_blocks, usual, last, kind):
    table = column([usual] * 600 + [last])
    read = float if kind == "numeric" else str
    assert cells(table)["x"] == [read(usual) or None] * 600 + [read(last)]
    assert table.profile.columns[0].distinct == 1 + bool(usual)


def test_a_late_decimal_comma_changes_earlier_rows(column, small_blocks):
    assert cells(column(["1.234"] * 600 + ["0,5"], ";"))["x"] == [1234] * 600 + [0.5]


def test_infinite_cells_and_empty_columns_are_reported(upload):
    profile = upload("ratio,spare\n1,\ninf,\n1e39,\nnan,\n").profile
    assert [(column.missing, column.infinite) for column in profile.columns] == [(3, 2), (4, 0)]
    assert "'spare'" in profile.warnings[0]
    assert "'ratio': 2 cells infinite" in profile.warnings[1]


@pytest.mark.parametrize("written", [["1", "-1"], ["+1", "-1"], ["1.0", "0.0"], ["1", "2.50"], ["1", "NA"]])
def test_numbers_read_as_labels_keep_their_spelling(column, small_blocks, written):
    table = column(written * 200)
    found = table.read([table.field("n"), table.field("x", "categorical")])
    assert found.rows() == [(n, None if cell == "NA" else cell) for n, cell in enumerate(written * 200)]


def test_types_can_be_overridden(column):
    for written, kind, expected in [
        ("007", "numeric", 7),
        ("TRUE", "numeric", 1),
        ("20240131", "date", datetime(2024, 1, 31)),
        ("45322.5", "date", datetime(2024, 1, 31, 12)),
        ("1706702400", "date", datetime(2024, 1, 31, 12)),
        ("2024-01-31", "categorical", "2024-01-31"),
    ]:
        table = column([written])
        assert table.read([table.field("x", kind)]).item() == expected
    with pytest.raises(InvalidInput, match=r"no column 'xx'\. Did you mean 'x'"):
        table.field("xx")


def test_serial_dates_are_pointed_out(upload):
    assert "columns.date" in upload("due date,y\n45322,1\n45323,0\n").profile.warnings[0]


@pytest.mark.parametrize(
    ("trained", "alike", "unlike"),
    [
        (["New York", "é"], ["New York", "NEW\xa0york", "new  york"], "NewYork"),
        (["é", "x"], ["é", "e\u0301", "É"], "e"),
        (["a", "x"], ["a", "\uff21"], "á"),
        (["1", "2"], ["1", "1.0", "+1", "1e0", 1, 1.0], "1.5"),
        (["0", "1"], ["1", True, "TRUE", "y"], False),
        (["true", "false"], ["true", True, 1, "1.0", "t", "Yes"], "no"),
        (["7", "7B"], ["7", "7.0", 7, 7.0], "07"),
        (["7.0", "7B"], ["7.0"], "7"),
        (["9007199254740993", "1"], ["9007199254740993", 9007199254740993], 9007199254740992),
    ],
)
def test_level_keys(column, trained, alike, unlike):
    field = column(trained).field("x", "categorical")
    (key,) = {level_key(value, field) for value in alike}
    assert key != level_key(unlike, field)
    texts = [value for value in alike if isinstance(value, str)]
    assert level_keys(pl.Series("*", [*texts, None]), field).to_list() == [key] * len(texts) + [None]


@pytest.mark.parametrize("size", [0, 1, 1000])
def test_distinct_numbers_agree_with_a_set(column, small_blocks, size):
    values = [*np.random.default_rng(size).normal(size=size).round(2).tolist(), 0.0, -0.0]
    assert column([*values[:20], None, *values[10:]]).profile.columns[0].distinct == len(set(values))


def test_distinct_is_exact_for_categories_and_close_for_numbers(column, upload):
    assert column([f"Id{n}" for n in range(150_000)] + ["ID0", " id1"]).profile.columns[0].distinct == 150_000
    rows = np.arange(500_000)
    few, many = upload(as_parquet(pa.table({"few": rows % 30_000 / 4, "many": rows % 400_000 / 4}))).profile.columns
    assert (few.distinct, many.distinct) == (30_000, pytest.approx(400_000, rel=0.03))


def test_a_pile_of_accents_is_left_unsorted():
    pile = "a" + "\N{COMBINING ACUTE ACCENT}\N{COMBINING GRAVE ACCENT BELOW}" * 5000
    assert tidied(pile) == pile
    assert tidied("e\N{COMBINING ACUTE ACCENT}" * 5000) == "\N{LATIN SMALL LETTER E WITH ACUTE}" * 5000


@pytest.mark.parametrize(
    "written", [["1.1", "1.10", "1.2", "1.20"], [f"{major}.{minor}" for major in range(4) for minor in range(14)]]
)
def test_versions_are_codes(column, written):
    table = column(written * 3)
    assert (cells(table)["x"], table.profile.columns[0].distinct) == (written * 3, len(written))
    assert "two codes" in table.profile.warnings[0]


@pytest.mark.parametrize(
    "written",
    [
        ["1.5", "1.50", "2.25", "3"],
        ["1.1", "1.10", "1.05"],
        ["1.1", "1.10", "2", "2.0"],
        ["1.1", "1.10", "4.99"],
        ["0.1", "0.10", "0.15", "0.2"],
        ["1.10", *(str(tenths / 10) for tenths in range(60))],
        [form.format(cents / 100) for cents in range(110, 200) for form in ("{}", "{:.2f}")],
    ],
)
def test_amounts_with_varying_decimals_are_numbers(column, written):
    assert cells(column(written))["x"] == list(map(float, written))


@pytest.mark.parametrize(
    ("form", "what"),
    [
        *((form, "dates") for form in ("23-01-{}", "01.{}.2023", "2023-01-{} 00:00:00 EST", "2023-{}-01")),
        ("Fri Jan {} 00:00:00 CET 2023", "dates"),
        *((form, "durations") for form in ("{}:31:00", "1{}:05", "{} days 01:30:00")),
    ],
)
def test_dates_and_durations_that_cannot_be_read_are_pointed_out(column, form, what):
    table = column([form.format(number) for number in range(10, 32)])
    assert f"is categorical because {what} like" in table.profile.warnings[0]


def test_one_leading_zero_among_ages_is_a_slip(column, small_blocks):
    ages = list(range(18, 90)) * 3
    table = column([*ages, "045"])
    assert cells(table)["x"] == [*ages, 45]
    assert "'045'" in table.profile.warnings[0]
    for codes in ([*ages, *["045"] * 9], [*range(10_000, 10_300), "02134"], [f"{n:06}" for n in range(900)]):
        assert "categorical because of leading zeros" in column(codes).profile.warnings[0]


def test_a_released_flag_takes_only_true_and_false(column):
    field = column(["true", "false"]).field("x").model_copy(update={"yes_no": False})
    assert [level_key(word, field) for word in ("1", "True", "yes")] == ["true", "true", "yes"]


@pytest.mark.parametrize("repeats", [1, 300])
def test_level_codes_of_few_values_and_of_many(column, repeats):
    field, values = column(["North", "south"]).field("x"), ["south", "North", "NORTH", None, "east", "South"]
    codes = level_codes(pl.Series("*", values * repeats), field, ["North", "south"], -1)
    np.testing.assert_array_equal(codes, [1, 0, 0, np.nan, -1, 1] * repeats)


def test_typed_numbers_are_sampled_like_text(upload):
    numbers = np.random.default_rng(0).normal(size=30_000)
    assert upload(as_parquet(pa.table({"x": numbers}))).field("x").percent is None
