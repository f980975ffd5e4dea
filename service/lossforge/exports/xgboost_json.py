"""The forest in XGBoost's JSON model format, with the encoding and the link in its `lossforge` attribute."""

import json
import math
from typing import Any

import msgspec
import numpy as np

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.features import Encoder
from lossforge.runtime.arrays import Array
from lossforge.tables.words import missing_numbers, missing_words

NO_PARENT = 2**31 - 1


def to_xgboost(bundle: Bundle) -> bytes:
    forest, width = bundle.forest, str(max(bundle.encoding.width, 1))
    scale = bundle.card.scale
    if bundle.probability_forest:
        reason = "this model has one set of trees for its labels and another for its probabilities"
        raise InvalidInput(f"Export it as a bundle or as ONNX: {reason}.", "format")
    if scale.origin or scale.kind in ("sigmoid", "by_margin"):
        reason = "this model's margins are kept inside the bounds of its formula, which XGBoost's format cannot do"
        raise InvalidInput(f"Export it as a bundle or as ONNX: {reason}.", "format")
    base = forest.base + (np.log(scale.unit) if scale.kind == "exp" else 0)
    count, roots = len(forest.roots), forest.roots.tolist()
    trees = [
        _tree(number, forest.nodes[root:end], root, width)
        for number, (root, end) in enumerate(zip(roots, [*roots[1:], None], strict=True))
    ]
    learner = {
        "attributes": {"lossforge": json.dumps(_recipe(bundle))},
        "feature_names": [],
        "feature_types": [],
        "gradient_booster": {
            "name": "gbtree",
            "model": {
                "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
                "iteration_indptr": list(range(0, count + 1, forest.outputs)),
                "tree_info": [number % forest.outputs for number in range(count)],
                "trees": trees,
            },
        },
        "learner_model_param": {
            "base_score": json.dumps(base.tolist()),
            "boost_from_average": "0",
            "num_class": "0",
            "num_feature": width,
            "num_target": str(forest.outputs),
        },
        # XGBoost's own links know nothing of our calibration. With this one, it never passes a margin off as more.
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    return msgspec.json.encode({"learner": learner, "version": [3, 2, 0]})


def _tree(number: int, nodes: Array, root: int, width: str) -> dict[str, Any]:
    leaf = nodes["left"] < 0
    left, splits = nodes["left"] - root, np.flatnonzero(~leaf)
    parents = np.full(len(nodes), NO_PARENT)
    parents[left[splits]] = parents[left[splits] + 1] = splits
    arrays = {
        "left_children": np.where(leaf, -1, left),
        "right_children": np.where(leaf, -1, left + 1),
        "parents": parents,
        "split_indices": nodes["column"],
        "split_conditions": np.where(leaf, nodes["value"], nodes["threshold"]),
        "split_type": np.zeros(len(nodes), int),
        "default_left": (nodes["missing_left"] != 0).astype(int),
        "base_weights": nodes["value"],
        "loss_changes": nodes["gain"],
        "sum_hessian": nodes["cover"],
    }
    return {
        "id": number,
        "tree_param": {"num_deleted": "0", "num_feature": width, "num_nodes": str(len(nodes)), "size_leaf_vector": "1"},
        **{name: values.tolist() for name, values in arrays.items()},
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }


def _link_name(bundle: Bundle) -> str:
    """XGBoost gives the trees' sums, so here the scale is part of the link."""
    link, scale = bundle.link.kind or "by_output", bundle.card.scale.kind
    name = link if scale == "linear" else scale if link == "identity" else f"{link}_{scale}"
    # A reader that knows nothing of rounding must fail.
    return f"rounded_{name}" if bundle.calibration.rounding else name


def _recipe(bundle: Bundle) -> dict[str, Any]:
    """What it takes to go from a table to the matrix, and from margins to predictions."""
    card, codes, columns = bundle.card, Encoder(bundle.encoding).codes, []
    for column in bundle.encoding.columns:
        field = bundle.encoding.inputs[column.input].field
        described: dict[str, Any] = {"input": field.name, "kind": column.kind}
        if (levels := codes[column.input]) is not None:
            spelled = {text: levels[key] for text, key in field.spellings.items() if key in levels}
            described["levels"] = {key: column.values[code] for key, code in (levels | spelled).items()}
            if spelled:  # a reader that knows only lower case must fail
                described["kind"] = "exact_lookup"
            blank, unseen = (math.nan if value is None else value for value in (column.missing, column.unseen))
            described |= {"blank": blank, "unseen": unseen, "missing": sorted(missing_words(field))}
            # A reader that knows only this one value must fail where it would be wrong for one of the two.
            if column.missing == column.unseen:
                described["other"] = unseen
        else:
            described |= {"shift": column.shift, "missing": missing_numbers(field)}
        columns.append(described)
    return {
        # A pair has no `input`, so a reader that knows nothing of pairs fails.
        "columns": columns + [pair.model_dump(exclude={"usual"}) for pair in bundle.encoding.pairs],
        "exposure": card.exposure.name if card.exposure else None,
        "offset": card.offset.name if card.offset else None,
        "link": {"kind": _link_name(bundle), "unit": card.scale.unit, **bundle.calibration.model_dump()},
        **card.model_dump(include={"task", "outputs", "margins", "classes", "positive", "quantiles", "threshold"}),
        "program": bundle.program and bundle.program.model_dump(),
    }
