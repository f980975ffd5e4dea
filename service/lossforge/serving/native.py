"""The codecs of `predict` and `explain`."""

from typing import Any

import msgspec

from lossforge.runtime.arrays import Floats
from lossforge.serving.call import Call, Reply
from lossforge.serving.plain import NotPlain
from lossforge.serving.plain_arrow import STREAM_START, arrow_cells
from lossforge.serving.schemas import PredictQuery, TableQuery
from lossforge.tables import Source

encode = msgspec.json.Encoder().encode


def predict(query: PredictQuery, call: Call) -> Reply:
    if query.reasons:
        call.slow()
    return answer(query, call, read_table(query, call))


def explain(query: TableQuery, call: Call) -> Reply:
    call.slow()
    served, cells = call.served, read_table(query, call)
    call.admit(cells.shape[1], (len(cells) + 1) * served.outputs)
    contributions, base = served.explainer.contributions(cells), served.explainer.base.tolist()
    fields = served.predictor.fields
    content = {
        "model": served.name,
        "version": served.version,
        "base": [base if served.outputs > 1 else base[0]] * cells.shape[1],
        "contributions": {field.name: by_row(contributions[:, index]) for index, field in enumerate(fields)},
        "warnings": call.notes.warnings(),
    }
    return Reply(encode(content))


def read_table(query: TableQuery, call: Call) -> Floats:
    body = call.body
    if not query.overrides:
        try:
            if body.startswith(STREAM_START):
                return arrow_cells(call.served.plain, body, call.notes)
            return call.served.plain_json.cells(body, call.notes)
        except NotPlain:
            call.start_again()
    return call.read_file(Source(body, query.filename, call.header(b"content-type") or None, query.options))


def answer(query: PredictQuery, call: Call, cells: Floats) -> Reply:
    served = call.served
    margins, predictions, labels = call.score(cells)
    content: dict[str, Any] = {
        "model": served.name,
        "version": served.version,
        "predictions": by_row(margins if query.output == "margin" else predictions),
    }
    if labels is not None:
        content["labels"] = labels
    if query.reasons:
        content["reasons"] = _reasons(query, call, cells, margins)
    content["warnings"] = call.notes.warnings()
    return Reply(encode(content))


def by_row(values: Floats) -> list[Any]:
    """A number for each row; a list, where there are several outputs."""
    rows: list[Any] = (values.ravel() if values.shape[1] == 1 else values).tolist()
    return rows


class _Reason(msgspec.Struct, gc=False):
    column: str
    contribution: float


def _reasons(query: PredictQuery, call: Call, cells: Floats, margins: Floats) -> list[list[_Reason]]:
    call.slow()
    call.admit(cells.shape[1], call.served.outputs + 3 * query.reasons)
    names = [field.name for field in call.served.predictor.fields]
    reasons = call.served.explainer.reasons(cells, margins, query.reasons, query.direction)
    return [
        [_Reason(names[field], value) for field, value in zip(fields, values, strict=True) if value]
        for fields, values in zip(reasons.fields.tolist(), reasons.contributions.tolist(), strict=True)
    ]
