import json

import pyarrow as pa
import pytest

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Field
from tests.support.tables import as_csv, as_parquet, as_xlsx, cells, fields_of, in_every_format, score


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("70.25", "1234.50-"),
        ("70.25+", "1,234.50 -"),
        ("70,25", "1.234,50-"),
        ("70.25", "(1,234.50)"),
        ("70.25", "<1234.50>"),
        ("70.25", "- 1234.50"),
        ("70.25", "\N{EN DASH}1234.50"),
        (" $70.25 ", " $(1,234.50)"),
        (" $    70.25 ", " $ (1,234.50)"),
        ("$70.25", "($1,234.50)"),
        ("$70.25", "$-1,234.50"),
        ("$70.25", "$1,234.50-"),
        ("70,25 €", "1.234,50- €"),
        ("70,25 €", "1\xa0234,50 €-"),
        ("70,25 €", "(1.234,50) €"),
        ("70,25 €", "(1.234,50 €)"),
        ("CHF 70.25", "CHF -1'234.50"),
        ("70.25%", "(1234.50%)"),
        ("70.25%", "(1234.50)%"),
        ("70.25", "1,234.50 CR"),
        ("70.25", "1234.50DR"),
        ("$70.25 Cr", "$1,234.50 Dr"),
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_negative_amounts(column, upload, positive, negative, delimiter):
    table = column([negative, positive, negative], delimiter)
    assert cells(table)["x"] == [-1234.5, 70.25, -1234.5]
    for value, cell in ((-1234.5, negative), (70.25, positive)):
        assert score(json.dumps([{"x": cell}]), [table.field("x")]) == {"x": [value]}
    assert cells(upload(as_csv([["x", "k"], [negative, "a"]], delimiter=delimiter))).keys() == {"x", "k"}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["$5.00", " $-   ", "$(2.00)"], [5, 0, -2]),
        (["5,00 €", " -   € "], [5, 0]),
        (["12,-", "3,50", "7,--"], [12, 3.5, 7]),
        (["12.-", "3.50"], [12, 3.5]),
        (["1.5 Cr", "2 Cr"], [1.5, 2]),
        (["1", "2+", "2-"], None),
        (["10-20", "20-30"], None),
        (["-5-", "3"], None),
        (["5-km", "10-km"], None),
    ],
)
def test_dashes_that_are_no_minus(column, written, expected):
    assert cells(column(written, ";"))["x"] == (expected or written)


def test_a_side_that_training_did_not_have_is_refused(column):
    with pytest.raises(InvalidInput, match="'5 CR' is not a number"):
        score("x\n5 CR\n", [column(["1", "-2"]).field("x")])


def percent_cells(number_format="0.0%"):
    return as_xlsx([[], [None, "x"], [None, 0.07], [None, 0.143]], formats=dict.fromkeys(["B3", "B4"], number_format))


@pytest.mark.parametrize(("trained", "expected"), [("x\n5%\n20%\n", [7, 14.3]), (percent_cells(), [0.07, 0.143])])
def test_a_percentage_is_read_as_in_training_whatever_the_format(upload, trained, expected):
    fields = fields_of(upload(trained))
    cell_formats = ["0%", "0.00%", "#,##0.000 %;[Red]-#,##0.000 %"]
    files = [*in_every_format({"x": ["7%", "14.3%"]}).values(), *map(percent_cells, cell_formats)]
    for data in (*files, json.dumps({"x": expected}), as_parquet(pa.table({"x": expected}))):
        assert score(data, fields) == {"x": expected}
        assert upload(data).read(fields)["x"].to_list() == expected


@pytest.mark.parametrize("number_format", ['0.0"%"', r"0.0\%", "0.0_%", "0.00"])
def test_a_percent_sign_that_is_only_shown_changes_nothing(upload, number_format):
    assert score(percent_cells(number_format), fields_of(upload("x\n5%\n"))) == {"x": [0.07, 0.143]}


def test_percent_cells_beside_typed_ones(upload):
    data = as_xlsx([["x"], [0.07], ["12%"], ["#N/A"], [0.5]], formats={"A2": "0%", "A4": "0%"})
    assert cells(upload(data)) == {"x": [0.07, 0.12, None, 0.5]}
    assert score(data, fields_of(upload("x\n5%\n"))) == {"x": [7, 12, None, 0.5]}


def test_percentages_for_a_column_of_bare_numbers(upload):
    fractions, points = (fields_of(upload(data)) for data in ("x\n0.05\n0.2\n1.1\n", "x\n5\n20.5\n0.5\n"))
    for fields in (fractions, [Field(name="x", type="numeric")]):
        assert score(percent_cells(), fields) == {"x": [0.07, 0.143]}
    for data, fields in ((percent_cells(), points), ("x\n7%\n", points), ("x\n7%\n", fractions)):
        with pytest.raises(InvalidInput, match=r"'x', \w+ \d: '7%' is a percentage"):
            score(data, fields)
        with pytest.raises(InvalidInput, match="is a percentage"):
            upload(data).read(fields)


def test_milli_is_not_mega(upload):
    table = upload(as_csv([["x"], *([f"{number} MW"] for number in range(30)), ["40 Mw"], ["500 mW"]]))
    assert cells(table)["x"][-3:] == [29, 40, None]
    assert "'500 mW' on line 33" in " ".join(table.profile.warnings)
    assert score("x\n7 mw\n", fields_of(table)) == {"x": [7]}
    with pytest.raises(InvalidInput, match="'7 mW' is not a number"):
        score("x\n7 mW\n", fields_of(table))


@pytest.mark.parametrize("unit", ["kr.", "Stk.", "шт."])
def test_a_unit_may_be_abbreviated_with_a_point(column, unit):
    table = column([f"1.234,50 {unit}", f"-70,25 {unit}"], ";")
    assert cells(table)["x"] == [1234.5, -70.25]
    assert score(f"x;n\n8,5 {unit};1\n", [table.field("x")]) == {"x": [8.5]}
