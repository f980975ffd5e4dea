import dataclasses

import numpy as np
import pandas as pd
import pytest

from lossforge.bundle import Bundle, DamagedBundle, Forest
from lossforge.errors import InvalidInput
from lossforge.features import DATE_PARTS, Column, Encoder, Encoding, Input
from lossforge.schemas.tables import Field
from tests.support.bundles import make_bundle


def test_a_bundle_comes_back_whole():
    bundle = make_bundle("multiclass")
    again = Bundle.from_bytes(bundle.to_bytes())
    assert (again.card, again.encoding, again.link) == (bundle.card, bundle.encoding, bundle.link)
    assert list(again.trees()) == list(bundle.trees())


def test_damage_anywhere_is_refused_or_changes_nothing():
    data = make_bundle().to_bytes()
    refused = 0
    for at in range(0, len(data), 23):
        try:
            assert Bundle.from_bytes(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]).to_bytes() == data
        except InvalidInput:
            refused += 1
        with pytest.raises(DamagedBundle):
            Bundle.from_bytes(data[:at])
    assert refused > 0.9 * len(data) / 23


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("left", 0, "outside its tree"),
        ("left", 2**31 - 1, "outside its tree"),
        ("left", -1, "one parent"),
        ("column", 999, "column"),
        ("column", -1, "column"),
        ("threshold", np.nan, "not finite"),
    ],
)
def test_bad_indices_are_refused_even_with_right_checksums(name, value, words):
    bundle = make_bundle()
    nodes = bundle.forest.nodes.copy()
    nodes[name][np.flatnonzero(nodes["left"] >= 0)[0]] = value
    forged = dataclasses.replace(bundle, forest=Forest(nodes, bundle.forest.roots, bundle.forest.base))
    with pytest.raises(DamagedBundle, match=words):
        Bundle.from_bytes(forged.to_bytes())


def test_date_parts_agree_with_pandas():
    seconds = np.random.default_rng(0).integers(-4 * 10**9, 8 * 10**9, 5000)
    columns = [Column(input=0, kind=kind) for kind in DATE_PARTS[1:]]
    encoder = Encoder(Encoding(inputs=[Input(field=Field(name="at", type="date"))], columns=columns))
    dates = pd.to_datetime(seconds, unit="s")
    wanted = [dates.month, dates.day_of_week, dates.hour + dates.minute / 60 + dates.second / 3600]
    np.testing.assert_allclose(encoder.matrix(seconds[None].astype(float)).T, wanted, 1e-6)
