"""The codecs of `predict` and `explain`."""

from typing import Any

import msgspec

from lossforge.runtime.arrays import Floats
from lossforge.serving.decode.values import NotPlain
from lossforge.serving.protocols.v1.schemas import PredictQuery, TableQuery
from lossforge.serving.request import Reply, ScoringRequest
from lossforge.tables import Source

encode = msgspec.json.Encoder().encode


def predict(query: PredictQuery, request: ScoringRequest) -> Reply:
    if query.reasons:
        request.slow()
    return answer(query, request, read_table(query, request))


def explain(query: TableQuery, request: ScoringRequest) -> Reply:
    request.slow()
    model, cells = request.model, read_table(query, request)
    request.admit(cells.shape[1], (len(cells) + 1) * model.outputs)
    contributions, base = model.explainer.contributions(cells), model.explainer.base.tolist()
    fields = model.predictor.fields
    content = {
        "model": model.name,
        "version": model.version,
        "base": [base if model.outputs > 1 else base[0]] * cells.shape[1],
        "contributions": {field.name: by_row(contributions[:, index]) for index, field in enumerate(fields)},
        "warnings": request.notes.warnings(),
    }
    return Reply(encode(content))


def read_table(query: TableQuery, request: ScoringRequest) -> Floats:
    body = request.body
    if not query.overrides:
        try:
            return request.model.plain_json.cells(body, request.notes)
        except NotPlain:
            request.start_again()
    return request.read_file(Source(body, query.filename, request.header(b"content-type") or None, query.options))


def answer(query: PredictQuery, request: ScoringRequest, cells: Floats) -> Reply:
    model = request.model
    margins, predictions, labels = request.score(cells)
    content: dict[str, Any] = {
        "model": model.name,
        "version": model.version,
        "predictions": by_row(margins if query.output == "margin" else predictions),
    }
    if labels is not None:
        content["labels"] = labels
    if query.reasons:
        content["reasons"] = _reasons(query, request, cells, margins)
    content["warnings"] = request.notes.warnings()
    return Reply(encode(content))


def by_row(values: Floats) -> list[Any]:
    """A number for each row; a list, where there are several outputs."""
    rows: list[Any] = (values.ravel() if values.shape[1] == 1 else values).tolist()
    return rows


class _Reason(msgspec.Struct, gc=False):
    column: str
    contribution: float


def _reasons(query: PredictQuery, request: ScoringRequest, cells: Floats, margins: Floats) -> list[list[_Reason]]:
    request.slow()
    request.admit(cells.shape[1], request.model.outputs + 3 * query.reasons)
    names = [field.name for field in request.model.predictor.fields]
    reasons = request.model.explainer.reasons(cells, margins, query.reasons, query.direction)
    return [
        [_Reason(names[field], value) for field, value in zip(fields, values, strict=True) if value]
        for fields, values in zip(reasons.fields.tolist(), reasons.contributions.tolist(), strict=True)
    ]
