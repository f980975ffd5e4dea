"""A booster's trees as a forest."""

from itertools import chain

import msgspec
import numpy as np
import xgboost

from lossforge.bundle import NODE, Forest
from lossforge.runtime.arrays import Array


class _Tree(msgspec.Struct):
    left_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    default_left: list[int]
    loss_changes: list[float]
    sum_hessian: list[float]


class _Model(msgspec.Struct):
    trees: list[_Tree]


class _GradientBooster(msgspec.Struct):
    model: _Model


class _Learner(msgspec.Struct):
    gradient_booster: _GradientBooster


class _File(msgspec.Struct):
    learner: _Learner


def _trees(booster: xgboost.Booster) -> list[_Tree]:
    # A split that parts missing values from all others may have an infinite threshold, which JSON cannot hold.
    text = booster.save_raw("json").replace(b"Infinity", b"3.4028234e38")
    return msgspec.json.decode(text, type=_File).learner.gradient_booster.model.trees


def forest_from_booster(*boosters: xgboost.Booster) -> Forest:
    """Their trees, one booster's after another's. The base is zero: base scores are not carried over."""
    trees = [tree for booster in boosters for tree in _trees(booster)]
    sizes = np.array([len(tree.left_children) for tree in trees])
    roots = np.cumsum(sizes) - sizes

    def joined(name: str, kind: type) -> Array:
        return np.fromiter(chain.from_iterable(getattr(tree, name) for tree in trees), kind, sizes.sum())

    left, conditions = joined("left_children", np.int32), joined("split_conditions", np.float32)
    leaf = left < 0
    nodes = np.zeros(len(left), NODE)
    nodes["left"] = np.where(leaf, -1, left + np.repeat(roots, sizes))
    nodes["column"] = np.where(leaf, 0, joined("split_indices", np.int64))
    nodes["threshold"], nodes["value"] = np.where(leaf, 0, conditions), np.where(leaf, conditions, 0)
    nodes["missing_left"] = joined("default_left", np.uint8)
    nodes["gain"] = joined("loss_changes", np.float32)
    nodes["cover"] = np.maximum(joined("sum_hessian", np.float32), 0)
    return Forest(
        nodes, roots.astype(np.int32), np.zeros(len(trees) // sum(booster.num_boosted_rounds() for booster in boosters))
    )
