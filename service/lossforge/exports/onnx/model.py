"""The whole graph: encoding, forest, exposure and offset, link, and labels."""

import math
from importlib.metadata import version

import numpy as np
from onnx import helper

from lossforge.bundle import Bundle
from lossforge.bundle.links import EXP_LIMIT, LOGIT_LIMIT, Link
from lossforge.bundle.scales import offset_shares, sum_limit
from lossforge.errors import InvalidInput
from lossforge.exports.onnx.columns import add_matrix, add_numbers
from lossforge.exports.onnx.graph import DOUBLE, INT64, IR_VERSION, OPSETS, STRING, Graph
from lossforge.exports.onnx.program import add_columns, add_program, add_sigmoid
from lossforge.exports.onnx.trees import add_forest
from lossforge.schemas.models import Scale

# An ONNX file holds 2 GB.
MAX_NODES = 30_000_000


def to_onnx(bundle: Bundle) -> bytes:
    card, forest = bundle.card, bundle.forest
    if len(forest.nodes) > MAX_NODES:
        raise InvalidInput(f"This model's {len(forest.nodes):,} nodes do not fit in an ONNX file.", "format")
    fields = [*card.features, *filter(None, (card.exposure, card.offset))]
    second, graph = bundle.probability_forest, Graph(field.name for field in fields)
    used = np.unique((forest.followed_by(second) if second else forest).splits["column"])
    if len(used):
        matrix = add_matrix(graph, bundle.encoding, used.tolist())
    else:
        matrix = graph.filled(fields[0].name, np.float32(0))
    margins = _add_scale(graph, card.scale, add_forest(graph, forest, matrix, used))
    if offsets := _add_offsets(graph, bundle):
        margins = graph("Add", margins, graph("Mul", offsets, offset_shares(len(card.margins))))
    linked = graph("Add", add_forest(graph, second, matrix, used), offsets or 0.0) if second else margins
    predictions = _add_link(graph, bundle.link, linked)
    results = {"prediction": (predictions, DOUBLE, len(card.outputs))}
    if card.classes:
        results["label"] = (_add_labels(graph, bundle, margins, predictions), STRING, 1)
    results["margin"] = (margins, DOUBLE, forest.outputs)

    outputs = []
    for name, (value, kind, width) in results.items():
        if offsets:
            # A graph cannot refuse a row, as the service does, but it need not make up an answer.
            value = graph("Where", graph("IsNaN", offsets), np.array("", object) if kind == STRING else math.nan, value)
        outputs.append(helper.make_tensor_value_info(graph.output(name, value), kind, ["rows", width]))
    inputs = [
        helper.make_tensor_value_info(field.name, DOUBLE if field.type == "numeric" else STRING, ["rows", 1])
        for field in fields
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "lossforge", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(domain, number) for domain, number in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="lossforge",
        producer_version=version("lossforge"),
    )
    described = card.model_dump_json(
        include={"task", "outputs", "margins", "classes", "positive", "quantiles", "threshold"}
    )
    helper.set_model_props(model, {"lossforge": described})
    data: bytes = model.SerializeToString()
    return data


def _add_scale(graph: Graph, scale: Scale, sums: str) -> str:
    if scale.kind == "linear":
        return sums
    if scale.kind == "by_margin":
        columns = zip(scale.margins, add_columns(graph, sums, len(scale.margins)), strict=True)
        return graph("Concat", *(_add_scale(graph, *pair) for pair in columns), axis=1)
    sums = graph("Clip", sums, -sum_limit(scale), sum_limit(scale))
    raised = add_sigmoid(graph, sums) if scale.kind == "sigmoid" else graph("Exp", sums)
    if scale.kind == "sinh":  # ONNX Runtime has no Sinh for doubles
        raised = graph("Div", graph("Sub", raised, graph("Reciprocal", raised)), 2.0)
    return graph("Add", graph("Mul", raised, scale.unit), scale.origin)


def _add_offsets(graph: Graph, bundle: Bundle) -> str | None:
    terms = []
    if exposure := bundle.card.exposure:
        positive = graph("Where", graph("Greater", exposure.name, 0.0), add_numbers(graph, exposure), math.nan)
        terms.append(graph("Log", positive))
    if offset := bundle.card.offset:
        terms.append(add_numbers(graph, offset))
    return graph("Sum", *terms) if terms else None


def _add_link(graph: Graph, link: Link, margins: str) -> str:
    calibration = link.calibration
    match link.kind:
        case "identity" | "sorted":
            if link.kind == "sorted":
                margins = graph("TopK", margins, [len(link.kinds)], outputs=2, axis=1, largest=0)
            if to := calibration.rounding:
                whole = graph("Floor", graph("Add", graph("Div", margins, to.step), to.lift))
                margins = graph("Add", graph("Mul", whole, to.step), to.nudge)
            return margins if calibration.floor is None else graph("Max", margins, calibration.floor)
        case "formula":
            assert link.program
            return add_program(graph, link.program, margins)
        case "ordered":
            centre, spread = add_columns(graph, margins, 2)
            steepness = graph("Exp", graph("Neg", graph("Clip", spread, -LOGIT_LIMIT, LOGIT_LIMIT)))
            distances = graph("Mul", graph("Sub", calibration.cuts, centre), calibration.scale)
            below = add_sigmoid(graph, graph("Mul", distances, steepness))
            # Each class has the chance below its own cut, less that below the one before.
            steps = np.eye(len(link.kinds) - 1, len(link.kinds))
            return graph("Add", graph("MatMul", below, steps - np.roll(steps, 1, axis=1)), np.eye(len(link.kinds))[-1])
        case "softmax":
            return graph(
                "Softmax", graph("Add", graph("Mul", margins, calibration.scale), calibration.bias or 0.0), axis=1
            )
        case "sigmoid":
            position = graph("Div", graph("Sub", margins, calibration.start), calibration.step)
            inside = graph(
                "Where", graph("Greater", position, 0.0), graph("Min", position, len(calibration.logits) - 2.0), 0.0
            )
            knot = graph("Cast", inside, to=INT64)
            past = graph("Sub", position, graph("Cast", knot, to=DOUBLE))
            rise = graph("Mul", past, graph("Gather", np.diff(calibration.logits), knot))
            logit = graph(
                "Clip", graph("Add", graph("Gather", calibration.logits, knot), rise), -LOGIT_LIMIT, LOGIT_LIMIT
            )
            return add_sigmoid(graph, logit)
    return graph("Where", np.array(link.kinds) == "exp", graph("Exp", graph("Min", margins, EXP_LIMIT)), margins)


def _add_labels(graph: Graph, bundle: Bundle, margins: str, predictions: str) -> str:
    card = bundle.card
    if len(card.outputs) > 1:
        decisions = graph("ArgMax", predictions if card.margins else margins, axis=1)
    elif card.threshold is None:
        decisions = graph("Cast", graph("Greater", margins, 0.0), to=INT64)
    else:
        decisions = graph("Cast", graph("GreaterOrEqual", predictions, card.threshold), to=INT64)
    return graph("Gather", np.array(card.classes, object), decisions)
