"""Numbers that may be a hundred or a thousand times off."""

import pytest

from lossforge.errors import InvalidInput
from lossforge.tables import Notes
from tests.support.tables import score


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
