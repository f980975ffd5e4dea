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
# This release of daal4py reads the base score as older XGBoost wrote it: without brackets.
config = booster.save_config().replace('"[0E0]"', '"0E0"')
booster.save_config = lambda: config
daal = daal4py.get_gbt_model_from_xgboost(booster)
del booster.save_config
prediction = daal4py.gbt_regression_prediction(fptype="float")

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
graph = convert_xgboost(booster, initial_types=[("x", FloatTensorType([None, matrix.shape[1]]))])
session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

times = {}
for name, score in {
    "oneDAL": lambda: prediction.compute(matrix, daal).prediction,
    "ONNX Runtime": lambda: session.run(None, {"x": matrix})[0],
}.items():
    np.testing.assert_allclose(score(), saved["margins"], atol=1e-3)
    times[name] = [1e3 * value for value in timeit.repeat(score, number=1, repeat=repeats)]
print(json.dumps(times))
