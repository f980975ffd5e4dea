"""The two calls that every round makes, through XGBoost's C API.

Its Python wrappers hold the GIL for longer than a small table's tree takes to grow, and copy a large table's margins.
"""

import ctypes

import msgspec
import numpy as np
import xgboost
from xgboost.libpath import find_lib_path

from lossforge.runtime.arrays import Singles

_API = ctypes.CDLL(find_lib_path()[0])
_API.XGBGetLastError.restype = ctypes.c_char_p
# From 3.5, XGBoost refuses to predict before the first round unless it is told that this is training.
_MARGINS = b'{"type": 1, "training": true, "iteration_begin": 0, "iteration_end": 0, "strict_shape": true}'


def grow(booster: xgboost.Booster, matrix: xgboost.DMatrix, number: int, gradient: Singles, curvature: Singles) -> None:
    """One round, on slopes [rows, outputs]."""
    arrays = (msgspec.json.encode(values.__array_interface__) for values in (gradient, curvature))
    _check(_API.XGBoosterTrainOneIter(booster.handle, matrix.handle, number, *arrays))


def add_margins(booster: xgboost.Booster, matrix: xgboost.DMatrix, start: Singles, sums: Singles) -> None:
    """Set `sums` [rows, outputs] to `start` plus the booster's trees."""
    shape, dimensions, address = ctypes.POINTER(ctypes.c_uint64)(), ctypes.c_uint64(), ctypes.c_void_p()
    answers = map(ctypes.byref, (shape, dimensions, address))
    _check(_API.XGBoosterPredictFromDMatrix(booster.handle, matrix.handle, _MARGINS, *answers))
    assert address.value and tuple(shape[: dimensions.value]) == sums.shape
    borrowed = (ctypes.c_float * sums.size).from_address(address.value)
    np.add(start, np.frombuffer(memoryview(borrowed), np.float32).reshape(sums.shape), out=sums)


def _check(status: int) -> None:
    if status:
        raise xgboost.core.XGBoostError(_API.XGBGetLastError().decode(errors="replace"))
