from datetime import date, datetime, timedelta

import pytest

from lossforge.errors import InvalidInput
from lossforge.tables import Notes
from tests.support.tables import as_xlsx, cells, in_every_format, score

WORDS = [f"word {letter}" for letter in "abcdef"]


def amounts(count):
    return [f"{number * 1.25 + 0.01:.2f}" for number in range(count)]


def wholes(count):
    return list(map(str, range(count)))


def days(count):
    return [str(date(2020, 1, 1) + timedelta(number)) for number in range(count)]


@pytest.mark.parametrize(
    ("values", "strays", "kind"),
    [
        (amounts(20), ["tbd"], "numeric"),
        (amounts(19) * 9, ["tbd"], "categorical"),
        (days(20), ["tbd"], "date"),
        (days(19), ["tbd"], "categorical"),
        (amounts(20), ["tbd"] * 1500, "numeric"),
        (amounts(30), WORDS[:5] * 6, "numeric"),
        (amounts(29), WORDS[:5] * 6, "categorical"),
        (amounts(114), WORDS, "numeric"),
        (amounts(113), WORDS, "categorical"),
        (amounts(60), ["7B", "1.2.3", "<0.01", "12 kg"], "numeric"),
        (days(1500), ["2024-02-30", "17", "TBD"], "date"),
        (wholes(60), ["online"], "numeric"),
        (wholes(500), ["2A"], "numeric"),
        (wholes(499) * 2, ["2A"], "categorical"),
        (wholes(600), ["V45"] * 7, "categorical"),
        ([f"{number:05}" for number in range(600)], ["abroad"], "categorical"),
        ([f"{amount} kg" for amount in amounts(30)], ["3 g"], "numeric"),
        (wholes(3), ["k.A.", "#NV", "#WERT!"], "numeric"),
    ],
    ids=range(18),
)
def test_a_few_words_among_many_values(column, small_blocks, values, strays, kind):
    for written in (values + strays, strays + values):
        table = column(written, header=True)
        profile = table.profile.columns[0]
        assert (profile.type, profile.missing) == (kind, 0 if kind == "categorical" else len(strays))
        if kind != "categorical":
            assert repr(strays[0]) in " ".join(table.profile.warnings)


def test_strays_are_named_with_their_lines_and_can_be_kept(column, small_blocks):
    written = amounts(900)
    written[700], written[701], written[850] = "about 5", "about 5", "12 kg"
    table = column(written)
    assert cells(table)["x"] == [None if " " in cell else float(cell) for cell in written]
    (warning,) = table.profile.warnings
    assert "3 stray cells among its numbers counted as missing: 'about 5' on line 702, '12 kg' on line 852." in warning
    assert table.profile.columns[0].strays == 3
    assert table.read([table.field("x", "categorical")])["x"].to_list() == written


def test_among_few_values_strays_can_be_called_missing(column):
    written = wholes(5) * 9 + ["tbd", "-999"]
    assert "categorical because of 1 stray cell among its numbers: 'tbd'" in column(written).profile.warnings[0]
    mended = column(written, missing="TBD,-999").profile.columns[0]
    assert (mended.type, mended.missing) == ("numeric", 2)


def test_strays_in_every_format(upload):
    expected = {"x": [*map(float, amounts(30)), None], "day": [*map(datetime.fromisoformat, days(30)), None]}
    mixed = as_xlsx([["x", "day"], *([x or "tbd", day or "open"] for x, day in zip(*expected.values(), strict=True))])
    for data in (mixed, *in_every_format({"x": [*amounts(30), "tbd"], "day": [*days(30), "open"]}).values()):
        assert cells(upload(data)) == expected


@pytest.mark.parametrize("values", [amounts(30), days(30)])
def test_at_scoring_trainings_words_are_missing_and_new_ones_refused(column, values):
    fields, notes = [column([*values, "Pending"]).field("x")], Notes()
    assert score("x\nPENDING\n#NV\n", fields, notes) == {"x": [None, None]}
    assert "2 cells with a mark in place of a value ('PENDING', '#NV')" in notes.warnings()[0]
    with pytest.raises(InvalidInput, match="'x', line 2: 'refused' is not a"):
        score("x\nrefused\n", fields)
    assert score("x\nrefused\n", fields, missing="refused") == {"x": [None]}
