import io

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from lossforge.errors import InvalidInput
from lossforge.tables import Notes
from tests.support.data import shared_file
from tests.support.tables import cells, fields_of, score

TRAIN = "# made by hand\n+1 qid:7 3:2.5 1:1 # a remark\r\n\n-1\n+1\t2:-1\n"


def test_absent_entries_are_zero_and_names_are_the_files_indexes(upload):
    table = upload(TRAIN)
    assert cells(table) == {"label": [1, -1, 1], "f1": [1, 0, 0], "f2": [0, 0, -1], "f3": [2.5, 0, 0]}
    assert table.field("f2").libsvm.model_dump() == {"first_index": 1, "last_index": 3, "absent": "zero"}
    assert table.read([table.field("label", "categorical")])["label"].to_list() == ["+1", "-1", "+1"]
    assert table.place(1) == "line 4"
    assert list(cells(upload("1 0:1 1:1\n"))) == ["label", "f0", "f1"]


def test_scoring_keeps_the_trained_base_and_width(upload):
    features = fields_of(upload(TRAIN))[1:]
    for data in ("0 2:5", "2:5", "0 1:0 2:5 3:0", "f3,f2,f1\n0,5,0"):
        assert score(data, features) == {"f1": [0], "f2": [5], "f3": [0]}
    assert score("0\n", features) == {"f1": [0], "f2": [0], "f3": [0]}
    notes = Notes()
    assert score("0 1:1\n0 2:5 9:1", features, notes)["f2"] == [0, 5]
    assert "index 9 on line 2" in notes.warnings()[0]
    with pytest.raises(InvalidInput, match="index 0 on line 1"):
        score("0 0:1 1:5", features)
    assert upload("1 1:4\n").read(features).rows() == [(4, 0, 0)]


@pytest.mark.parametrize("entry", ["2:x", "2", "-1:1", "1.5:1", "1:2", "2:1:1"])
def test_a_bad_entry_is_refused_with_its_line(upload, entry):
    with pytest.raises(InvalidInput, match=f"'{entry}' on line 2"):
        upload(f"1 1:1\n0 1:1 {entry}\n")


def test_wide_data_stays_sparse(upload):
    matrix = sparse.random_array((300, 5_000_000), density=2e-6, format="csr", rng=0)
    dump_svmlight_file(matrix, np.arange(300) % 2, file := io.BytesIO())
    table = upload(file.getvalue())
    names, found = table.sparse()
    used = np.unique(matrix.indices)
    assert table.profile.sparse
    assert names == [f"f{index}" for index in used]
    np.testing.assert_allclose(found.toarray(), matrix[:, used].toarray())
    assert table.read([table.field(names[5])]).to_series().to_list() == list(found[:, [5]].toarray().ravel())
    assert {column.distinct for column in table.profile.columns} <= {2, 3}


def test_agaricus_matches_scikit_learn(upload):
    path = shared_file("data/agaricus.txt.test")
    matrix, labels = load_svmlight_file(str(path), zero_based=False)
    table = upload(path.read_bytes())
    np.testing.assert_array_equal(table.read(fields_of(table)).to_numpy(), np.c_[labels, matrix.toarray()])
