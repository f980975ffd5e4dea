"""oneDAL and ONNX Runtime on one thread: `scorers.py DIRECTORY REPEATS`. Prints milliseconds."""

import json
import sys
import timeit

import daal4py
import numpy as np
import onnxruntime
import xgboost
from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

directory, repeats = sys.argv[1], int(sys.argv[2])
booster = xgboost.Booster(model_file=f"{directory}/scorer.json")
saved = np.load(f"{directory}/scorer.npz")
matrix = saved["matrix"]

daal4py.daalinit(1)
daal = daal4py.mb.convert_model(booster)

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
graph = convert_xgboost(booster, initial_types=[("x", FloatTensorType([None, matrix.shape[1]]))])
session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

times = {}
for name, score in {
    "oneDAL": lambda: daal.predict(matrix)[:, None],
    "ONNX Runtime": lambda: session.run(None, {"x": matrix})[0],
}.items():
    np.testing.assert_allclose(score(), saved["margins"], atol=1e-3)
    times[name] = [1e3 * value for value in timeit.repeat(score, number=1, repeat=repeats)]
print(json.dumps(times))
