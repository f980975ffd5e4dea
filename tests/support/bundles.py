"""Bundles of every task with random trees, so that scoring is tested without training."""

import numpy as np
import polars as pl

from lossforge.bundle import NODE, Bundle, Forest
from lossforge.bundle.links import Calibration
from lossforge.features import DATE_PARTS, Column, Encoder, Encoding, Input, Pair
from lossforge.schemas.models import ModelCard, Provenance
from lossforge.schemas.tables import Field
from lossforge.scoring import Predictor
from lossforge.settings import Limits
from lossforge.tables import Notes, scan_frame

REGIONS = ["North", "south", "Île d'Yeu", "a.b*(c)", "007"]
ADDED = {"exposure": Field(name="years", type="numeric"), "offset": Field(name="prior", type="numeric")}
CLASSES = ["=low", "mid", "hög"]
# Of the default columns. `owner` is 0 or missing in many rows, and `Stamp` is shifted to be 0 in some.
PAIRS = [
    Pair(kind="sum", columns=(0, 1), factor=-0.37, fills=(41.3, None), usual=[(30.0, 5.0), (50.0, 40.0)]),
    Pair(kind="product", columns=(0, 3), centres=(40.0, 0.1)),
    Pair(kind="ratio", columns=(0, 1)),
    Pair(kind="ratio", columns=(1, 2), fills=(None, 2.0)),
]
# The card's own fields, each output's link, and the calibration.
TASKS = {
    "regression": ({"task": "regression"}, {"y": "identity"}, {}),
    "counts": ({"task": "regression", **ADDED}, {"y": "exp"}, {}),
    "quantiles": (
        {"task": "regression", "quantiles": [0.1, 0.5, 0.9]},
        dict.fromkeys(["0.1", "0.5", "0.9"], "sorted"),
        {},
    ),
    "log": ({"task": "regression", "scale": {"kind": "exp", "unit": 40}}, {"y": "identity"}, {}),
    "signed-log": (
        {"task": "regression", "quantiles": [0.1, 0.9], "scale": {"kind": "sinh", "unit": 3}},
        dict.fromkeys(["0.1", "0.9"], "sorted"),
        {},
    ),
    "spread": ({"task": "regression"}, {"mean": "identity", "sd": "exp"}, {}),
    "binary": (
        {"task": "binary", "classes": ["No", "Yes"], "positive": "Yes"},
        {"Yes": "sigmoid"},
        {"start": -1.0, "step": 0.5, "logits": (-3.0, -1.0, -0.5, 0.7, 0.9)},
    ),
    "multiclass": (
        {"task": "multiclass", "classes": CLASSES},
        dict.fromkeys(CLASSES, "softmax"),
        {"scale": 0.8, "bias": (0.1, -0.2, 0.3)},
    ),
}


def random_forest(matrix, outputs=1, rounds=20, depth=5, stop=0.15, scale=0.3, seed=0):
    """Thresholds are values of `matrix`, so some rows fall exactly on them."""
    random, nodes, roots = np.random.default_rng(seed), [], []
    for _ in range(rounds * outputs):
        roots.append(len(nodes))
        waiting = [(1000.0, 0)]
        for cover, level in waiting:
            if level == depth or random.random() < stop:
                nodes.append((0, -1, 0, random.normal() * scale, 0, cover, 0))
                continue
            column, share = random.integers(matrix.shape[1]), random.uniform(0.05, 0.95)
            threshold = random.choice(matrix[~np.isnan(matrix[:, column]), column])
            nodes.append((column, roots[-1] + len(waiting), threshold, 0, 1, cover, random.integers(2)))
            waiting += [(cover * share, level + 1), (cover * (1 - share), level + 1)]
    return Forest(np.array(nodes, NODE), np.array(roots, np.int32), random.normal(size=outputs) * scale)


def sample_frame(rows=200, seed=1):
    """Every column that a bundle here can ask for, with gaps, and an id."""
    random = np.random.default_rng(seed)

    def gappy(values):
        return [None if random.random() < 0.1 else value for value in values.tolist()]

    days = np.datetime64("2023-01-01") + random.integers(0, 700, rows)
    return pl.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "age": gappy(random.normal(40, 10, rows)),
            "Stamp": gappy(1.7e9 + random.integers(0, 50, rows)),
            "owner": gappy(random.integers(0, 2, rows)),
            "region": gappy(random.choice(REGIONS, rows)),
            "band": gappy(random.choice(["1", "2", "10", "-2.5"], rows)),
            "signed": gappy(days.astype(str)),
            "years": random.uniform(0.1, 3, rows),
            "prior": random.normal(size=rows),
        }
    )


def make_bundle(task="regression", columns=("age", "Stamp", "owner", "region", "band"), card=None, pairs=(), **forest):
    inputs = {
        "age": Input(field=Field(name="age", type="numeric", missing_words=["-999"])),
        "Stamp": Input(field=Field(name="Stamp", type="numeric")),
        "owner": Input(field=Field(name="owner", type="numeric", flag=True)),
        "region": Input(field=Field(name="region", type="categorical"), levels=REGIONS),
        "band": Input(field=Field(name="band", type="categorical", levels="number"), levels=["1", "2", "10", "-2.5"]),
        "signed": Input(field=Field(name="signed", type="date")),
    }
    made = []
    for index, name in enumerate(columns):
        if levels := inputs[name].levels:
            *values, missing = np.sin(np.arange(len(levels) + 1)).tolist()
            unseen = None if name == "region" else missing
            made.append(Column(input=index, kind="lookup", values=values, missing=missing, unseen=unseen))
        elif name == "signed":
            made += [Column(input=index, kind=part) for part in DATE_PARTS]
        else:
            kind = "nonzero" if name == "owner" else "number"
            made.append(Column(input=index, kind=kind, shift=1.7e9 if name == "Stamp" else 0))
    encoding = Encoding(inputs=[inputs[name] for name in columns], columns=made, pairs=list(pairs))
    fields = [source.field for source in encoding.inputs]
    encoder, cells = Encoder(encoding), np.empty((len(fields), 200))
    encoder.fill_cells(scan_frame(sample_frame(), fields, (), Limits(), Notes()).frame, cells, Notes())
    described, links, calibration = TASKS[task]
    full_card = ModelCard(
        target=Field(name="y", type="numeric"),
        outputs=[{"name": name, "link": link} for name, link in links.items()],
        features=fields,
        rounds=forest.get("rounds", 20),
        spec={"model": task},
        provenance=Provenance(data_sha256="", seed=0, libraries={}, trained_by="tests", trained_at=""),
        **described | (card or {}),
    )
    trees = random_forest(encoder.matrix(cells), len(links), **forest)
    bundle = Bundle(full_card, encoding, Calibration(**calibration), trees)
    return Bundle.from_bytes(bundle.to_bytes())


def cells_of(bundle, frame):
    predictor = Predictor(bundle)
    return predictor.cells(scan_frame(frame, predictor.fields, (), Limits(), Notes()).frame, Notes())


def expected(bundle, frame):
    """Margins, predictions and labels, straight from the predictor."""
    predictor = Predictor(bundle)
    cells = cells_of(bundle, frame)
    margins = predictor.margins(cells)
    predictions = predictor.predictions(margins, cells)
    decisions = predictor.decisions(margins, predictions)
    return margins, predictions, None if decisions is None else [bundle.card.classes[index] for index in decisions]
