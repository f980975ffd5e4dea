import unicodedata
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from lossforge.errors import InvalidInput
from lossforge.exports import export
from lossforge.features import Column, Encoding, Input
from lossforge.features.spellings import with_spellings
from lossforge.schemas.tables import Field
from tests.support.bundles import PAIRS, TASKS, expected, make_bundle, random_forest, sample_frame


def run(bundle, frame):
    data = export(bundle, "onnx").data
    onnx.checker.check_model(data, full_check=True)
    session = onnxruntime.InferenceSession(data)
    feeds = {
        each.name: (column.fill_null("") if column.dtype == pl.String else column.cast(float)).to_numpy()[:, None]
        for each in session.get_inputs()
        for column in [frame.get_column(each.name)]
    }
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, feeds), strict=True))


def check(bundle, frame):
    margins, predictions, labels = expected(bundle, frame)
    outputs = run(bundle, frame)
    np.testing.assert_allclose(outputs["margin"], margins, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(outputs["prediction"], predictions, rtol=1e-9, atol=1e-9)
    assert labels == (outputs["label"].ravel().tolist() if labels else None)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [1, 300])
def test_gives_the_served_predictions(task, rows):
    check(make_bundle(task, rounds=70, depth=3), sample_frame(300).head(rows))


def test_pairs_of_columns():
    check(make_bundle(pairs=PAIRS, rounds=70), sample_frame(300))


def test_large_leaves_add_up_as_the_service_adds_them():
    check(make_bundle(rounds=200, depth=2, scale=1e6), sample_frame())


def test_a_threshold_decides_the_labels():
    check(make_bundle("binary", card={"threshold": 0.2}), sample_frame())


def test_a_model_without_splits():
    check(make_bundle("multiclass", ("signed",), depth=0), sample_frame(5))


def with_input(source, column):
    bundle = make_bundle(columns=("age",))
    matrix = np.array(column.values or [-1000, 0, 1], np.float32)[:, None]
    return replace(
        bundle,
        card=bundle.card.model_copy(update={"features": [source.field]}),
        encoding=Encoding(inputs=[source], columns=[column]),
        forest=random_forest(matrix, rounds=60),
    )


WORDS = ["North", "New  York", "Île", "Straße", "İzmir", "ΟΔΟΣ", "a.b*(c)", "007", "7.5", "none", "東京"]
APART = ["NORTH", "New York", "NEW YORK", "île"]
ODD = ["NA", "", "?", "elsewhere", "aXb(c)", "STRASSE", "new\tyork", "7", "7.0", "007.00", "+7", "7.50", "-0", "1.0"]


def kept_apart(*values):
    clusters = [[[text] for text in texts] for texts in values]
    return {"spellings": with_spellings(Field(name="x", type="categorical"), clusters).spellings}


@pytest.mark.parametrize(
    ("options", "levels"),
    [
        ({}, WORDS),
        ({"levels": "whole"}, [*WORDS, "7"]),
        ({"levels": "number"}, ["0", "1", "7", "7.5", "-7.5", "0.25", "70"]),
        ({"flag": True}, ["False", "True"]),
        ({"flag": True, "levels": "number"}, ["0", "1"]),
        (kept_apart(["North", "NORTH"], ["New York", "New  York", "NEW YORK"], ["Île", "île"]), [*WORDS, *APART]),
        (kept_apart(["Strasse", "Straße"], ["é", "e\u0301"]), ["Strasse", "Straße", "é", "e\u0301", "other"]),
        ({}, [f"N{number}" for number in range(700)]),
    ],
)
def test_text_is_read_as_the_service_reads_it(options, levels):
    source = Input(field=Field(name="x", type="categorical", **options), levels=levels)
    *values, missing, unseen = np.sin(np.arange(len(levels) + 2)).tolist()
    bundle = with_input(source, Column(input=0, kind="lookup", values=values, missing=missing, unseen=unseen))
    respelled = (str, str.upper, str.lower, " {}\t".format, "\xa0{}".format, lambda x: unicodedata.normalize("NFD", x))
    texts = [respell(text) for text in (*levels, *ODD, ".25", "true", "false", "0", "1") for respell in respelled]
    check(bundle, pl.DataFrame({"x": texts}))


def test_numbers_that_count_as_missing():
    source = Input(field=Field(name="x", type="numeric", missing_words=["-999", "unknown"]))
    frame = pl.DataFrame({"x": [None, np.inf, -np.inf, 1e39, -999, -998, 0.5]})
    check(with_input(source, Column(input=0, kind="number")), frame)


def test_an_input_may_have_an_outputs_name():
    bundle = with_input(Input(field=Field(name="prediction", type="numeric")), Column(input=0, kind="number"))
    frame = pl.DataFrame({"prediction": [0.5]})
    assert run(bundle, frame)["prediction_"] == expected(bundle, frame)[1]


def test_a_row_that_the_service_refuses_gets_no_number():
    frame = sample_frame(4).with_columns(years=pl.Series([1.0, 0.0, None, 1.0]), prior=pl.Series([0, 0, 0, None]))
    assert np.isnan(run(make_bundle("counts"), frame)["prediction"]).ravel().tolist() == [False, True, True, True]


def test_dates_are_refused_with_the_reason():
    with pytest.raises(InvalidInput, match="'signed' holds dates"):
        export(make_bundle(columns=("age", "signed")), "onnx")
