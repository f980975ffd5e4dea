"""The forest as ONNX nodes."""

import numpy as np

from lossforge.bundle import Forest
from lossforge.exports.onnx.graph import DOUBLE, ML, Graph
from lossforge.runtime.arrays import Array

ROUNDS_AT_ONCE = 64


def add_forest(graph: Graph, forest: Forest, matrix: str, columns: Array) -> str:
    """The margins, as doubles. `columns` lists, in rising order, the encoding's columns that `matrix` holds.

    A runtime adds an ensemble's leaves in any order, and with large targets float32 then differs from the served sum
    by more than is promised. So each tree is an output of its own, and a running sum adds them in order.
    """
    step, total = ROUNDS_AT_ONCE * forest.outputs, None
    for first in range(0, len(forest.roots), step):
        leaves = _add_ensemble(graph, forest, first, min(first + step, len(forest.roots)), matrix, columns)
        rounds = graph("Reshape", leaves, [-1, min(step, len(forest.roots) - first) // forest.outputs, forest.outputs])
        terms = graph("Concat", total, rounds, axis=1) if total else rounds
        total = graph("Gather", graph("CumSum", terms, 1), [-1], axis=1)
    return graph("Add", graph("Cast", graph("Squeeze", total, [1]), to=DOUBLE), forest.base)


def _add_ensemble(graph: Graph, forest: Forest, first: int, last: int, matrix: str, columns: Array) -> str:
    bounds = np.append(forest.roots, len(forest.nodes))[first : last + 1]
    nodes = forest.nodes[bounds[0] : bounds[-1]]
    trees = np.repeat(np.arange(last - first), np.diff(bounds))
    numbers, left, leaf = np.arange(*bounds[[0, -1]]) - bounds[trees], nodes["left"] - bounds[trees], nodes["left"] < 0
    arrays = {
        "nodes_treeids": trees,
        "nodes_nodeids": numbers,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LT"),
        "nodes_featureids": np.where(leaf, 0, np.searchsorted(columns, nodes["column"])),
        "nodes_values": nodes["threshold"],
        "nodes_truenodeids": np.where(leaf, 0, left),
        "nodes_falsenodeids": np.where(leaf, 0, left + 1),
        "nodes_missing_value_tracks_true": (~leaf & (nodes["missing_left"] != 0)).astype(int),
        "target_treeids": trees[leaf],
        "target_nodeids": numbers[leaf],
        "target_ids": trees[leaf],
        "target_weights": nodes["value"][leaf],
    }
    attributes = {name: values.tolist() for name, values in arrays.items()}
    return graph("TreeEnsembleRegressor", matrix, domain=ML, n_targets=last - first, **attributes)
