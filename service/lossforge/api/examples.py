"""Examples for the OpenAPI document."""

from fastapi.openapi.models import Example

_DATASET = "ds_6412f0a9c3b2e81d77a04c5f"

JOBS: dict[str, Example] = {
    "train": {
        "summary": "Train, with being late ten times as bad as being early",
        "value": {
            "dataset": _DATASET,
            "target": "air_time",
            "model": "eta",
            "objective": {"loss": "asymmetric_squared", "params": {"under": 10, "over": 1, "relative": True}},
            "columns": {"ignore": ["arr_time"]},
        },
    },
    "formula": {
        "summary": "Train on a loss of your own",
        "value": {
            "dataset": _DATASET,
            "target": "air_time",
            "objective": {"formula": "where(y > z, k, 1) * abs(y - z)**1.5", "task": "regression", "params": {"k": 4}},
        },
    },
    "score": {
        "summary": "Score a stored data set",
        "value": {"kind": "score", "model": "eta@production", "dataset": _DATASET, "keep": ["flight"]},
    },
    "evaluate": {
        "summary": "Measure a version on labelled rows",
        "value": {"kind": "evaluate", "model": "eta@3", "dataset": _DATASET, "segments": ["carrier"]},
    },
    "drift": {
        "summary": "Compare a data set with the training data",
        "value": {"kind": "drift", "model": "eta", "dataset": _DATASET},
    },
}

TREES = {
    "trees": [
        {
            "feature": "distance",
            "threshold": 950.0,
            "gain": 812.4,
            "cover": 1000.0,
            "missing": "left",
            "left": {"value": -4.1, "cover": 560.0},
            "right": {"value": 5.3, "cover": 440.0},
            "output": 0,
        }
    ]
}
