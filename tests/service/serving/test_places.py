"""Which bodies may be handled in the process that answers everyone."""

import gzip
import io
import json
from functools import cache, partial

import pytest

from lossforge.errors import TooLarge
from lossforge.serving.loaded import LoadedModel, VersionKey
from lossforge.serving.places import Place, TooHeavy, light_limits
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.schemas import PredictQuery
from lossforge.serving.protocols.v2.infer import infer
from lossforge.serving.request import ScoringRequest
from lossforge.settings import Limits
from tests.support.bundles import make_bundle, sample_frame

predict, explain = (partial(codec, PredictQuery()) for codec in (codecs.predict, codecs.explain))


@cache
def model():
    return LoadedModel(VersionKey("m", 1, ""), make_bundle(columns=("age", "region"), depth=8, stop=0), b"")


def rows(count, **changes):
    return json.dumps({"rows": sample_frame(count)["age", "region"].with_columns(**changes).to_dicts()}).encode()


def columns(**values):
    return json.dumps({"columns": values}).encode()


def parquet():
    sample_frame(1).write_parquet(file := io.BytesIO())
    return file.getvalue()


def place_of(codec, body):
    place = Place.LOOP
    while place < Place.POOL:
        try:
            codec(ScoringRequest(model(), body, {}, light_limits(Limits()), place))
            break
        except TooHeavy as heavy:
            place = heavy.place
        except TooLarge:
            return Place.LARGE
    return place


NESTED = {"name": "x", "datatype": "FP64", "shape": [20_000, 2], "data": [[1, 1]] * 20_000}
CASES = {
    "one row": (predict, rows(1), Place.LOOP),
    "1,000 rows": (predict, rows(1000), Place.LOOP),
    "6,000 different categories": (predict, rows(6000, region=sample_frame(6000)["id"]), Place.THREAD),
    "27,000 of them": (predict, columns(age=[1] * 27_000, region=sample_frame(27_000)["id"].to_list()), Place.POOL),
    "80,000 values": (predict, columns(age=[1] * 40_000, region=["a"] * 40_000), Place.THREAD),
    "a little CSV": (predict, sample_frame(1000).write_csv().encode(), Place.THREAD),
    "explaining one row": (explain, rows(1), Place.THREAD),
    "explaining many": (explain, rows(5000), Place.LARGE),
    "many short rows": (predict, b"age,region\n" + b"1,a\n" * 200_000, Place.LARGE),
    "rows that leave out columns": (predict, json.dumps([{"age": 1}, {"region": "a"}] * 1000).encode(), Place.POOL),
    "gzip": (predict, gzip.compress(rows(1)), Place.POOL),
    "Parquet": (predict, parquet(), Place.POOL),
    "many lists": (infer, json.dumps({"inputs": [NESTED]}).encode(), Place.POOL),
}


@pytest.mark.parametrize("case", CASES)
def test_each_body_runs_in_its_place(case):
    codec, body, place = CASES[case]
    assert place_of(codec, body) == place
