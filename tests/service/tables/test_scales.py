"""Numbers that may be a hundred or a thousand times off."""

from types import SimpleNamespace

import numpy as np
import pytest

from lossforge.errors import InvalidInput
from lossforge.serving.decode.values import NotPlain, PlainValues
from lossforge.tables import Notes
from tests.support.tables import as_xlsx, in_every_format, score


@pytest.mark.parametrize("form", ["{}", "{:,}", "{}.0"])
@pytest.mark.parametrize("data", ["x,n\n1.234,1\n870,2\n4.000,3\n", "x,n\n1.234,0.5\n870,2\n4.000,3\n"])
def test_a_point_separates_thousands_if_training_had_such_whole_numbers(column, upload, form, data):
    fields, notes = [column(map(form.format, range(1, 5000, 7))).field("x")], Notes()
    assert score(data, fields, notes)["x"] == upload(data).read(fields)["x"].to_list() == [1234, 870, 4000]
    assert "separating thousands" in notes.warnings()[0]
    assert score(data, fields, decimal=".")["x"] == [1.234, 870, 4]
    assert score(data, [fields[0].model_copy(update={"usual_sizes": None})])["x"] == [1.234, 870, 4]


@pytest.mark.parametrize(
    ("trained", "written"),
    [
        (range(18, 90), ["45.125"]),
        (range(5000), ["1.234", "12.5"]),
        (range(5000), ["250.000"]),
        ([0.5, 3000], ["1.234"]),
    ],
)
def test_a_point_that_is_decimal_stays_so(column, trained, written):
    notes = Notes()
    data = "x,n\n" + "".join(f"{cell},1\n" for cell in written)
    assert score(data, [column(trained).field("x")], notes)["x"] == list(map(float, written))
    assert not notes.warnings()


def test_a_point_that_fits_either_way_is_refused(column, small_blocks):
    with pytest.raises(InvalidInput, match=r"line 2: '1.234'.*Set `decimal`"):
        score("x,n\n1.234,1\n", [column([1, 2, 30, 4000]).field("x")])
    with pytest.raises(InvalidInput, match=r"'12.5' has a decimal point, after"):
        score("x,n\n" + "1.234,1\n" * 300 + "12.5,1\n", [column(range(5000)).field("x")])


def sheet(values, number_format, every=1):
    formats = {f"A{row + 2}": number_format for row in range(0, len(values), every)}
    return as_xlsx([["x"], *([value] for value in values)], formats=formats)


POINTS = list(range(1, 61))
TRAINED = {
    "text": "x\n" + "".join(f"{point}%\n" for point in POINTS),
    "signs": sheet(POINTS, '0.0"%"'),
    "cells": sheet([point / 100 for point in POINTS], "0.0%"),
}


@pytest.mark.parametrize("trained", TRAINED)
def test_what_shows_as_a_percentage_is_one(upload, trained):
    fields, expected = [upload(TRAINED[trained]).field("x")], [0.157, 0.3] if trained == "cells" else [15.7, 30]
    for data in (sheet([15.7, 30], '0.0"%"'), sheet([15.7, 30], r"0.0\ \%"), sheet([0.157, 0.3], "0%", every=2)):
        assert score(data, fields)["x"] == upload(data).read(fields)["x"].to_list() == expected


@pytest.mark.parametrize("trained", TRAINED)
@pytest.mark.parametrize(
    ("points", "fractions", "warned"),
    [
        ([0.157], [15.7], True),
        ([0.2, 0, 0.4], [20, 0, 40], True),
        ([150], [1.5], False),
        ([0.2, 9, 30], [20, 0.1, 0.3], False),
    ],
)
def test_bare_numbers_on_the_other_scale_are_pointed_out(upload, trained, points, fractions, warned):
    fields, values = [upload(TRAINED[trained]).field("x")], fractions if trained == "cells" else points
    files = in_every_format({"x": values, "n": [1] * len(values)})
    for name in ("plain.csv", "rows.json", "table.xlsx", "table.parquet"):
        scored, stored = Notes(), Notes()
        assert (
            score(files[name], fields, scored)["x"] == upload(files[name]).read(fields, stored)["x"].to_list() == values
        )
        assert ["100 times" in " ".join(notes.warnings()) for notes in (scored, stored)] == [warned] * 2
    plain = PlainValues(SimpleNamespace(fields=fields, encoder=SimpleNamespace(codes=[None])))
    if warned:
        with pytest.raises(NotPlain):
            plain.from_matrix(np.array([values]).T)
    else:
        assert plain.from_matrix(np.array([values]).T).tolist() == [values]


def test_bare_numbers_among_trainings_percentages_are_pointed_out(column):
    assert "1 cell without a % sign" in column(["12%", "30%", "0.2"]).profile.warnings[1]


def test_points_that_may_separate_thousands_are_pointed_out_at_upload(column):
    counts = range(800, 3000, 37)
    written = [f"{count:,}".replace(",", ".") for count in counts]
    assert "If the point separates thousands" in column(written).profile.warnings[0]
    table = column(written, decimal=",")
    assert table.read([table.field("x")])["x"].to_list() == list(counts)
    for fractions in (table, column([f"{count / 100:.3f}" for count in counts]), column([*written, "2.5"])):
        assert not fractions.profile.warnings
