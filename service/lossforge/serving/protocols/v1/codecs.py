"""The codecs of `predict` and `explain`."""

from typing import Any

import msgspec

from lossforge.runtime.arrays import Floats
from lossforge.scoring import questions
from lossforge.serving.places import Place
from lossforge.serving.protocols.v1.schemas import PredictQuery, TableQuery
from lossforge.serving.request import ScoringRequest
from lossforge.tables import Source
from lossforge.web.replies import Reply

encode = msgspec.json.Encoder().encode


def predict(query: PredictQuery, request: ScoringRequest) -> Reply:
    if query.reasons:
        request.needs(Place.THREAD)
    return answer(query, request, read_table(query, request))


def explain(query: TableQuery, request: ScoringRequest) -> Reply:
    request.needs(Place.THREAD)
    model, cells = request.model, read_table(query, request)
    request.admit_explaining(cells.shape[1], (len(cells) + 1) * model.margins)
    contributions, base = model.explainer.contributions(cells), model.explainer.base.tolist()
    fields = model.predictor.fields
    content = {
        "model": model.name,
        "version": model.version,
        "base": [base if model.margins > 1 else base[0]] * cells.shape[1],
        "contributions": {field.name: by_row(contributions[:, index]) for index, field in enumerate(fields)},
        "warnings": request.notes.warnings(),
    }
    return Reply(encode(content))


def read_table(query: TableQuery, request: ScoringRequest) -> Floats:
    if not query.overrides and (cells := request.read_plain()) is not None:
        return cells
    filename, content_type = query.filename or request.filename, request.header(b"content-type") or None
    return request.read_file(Source(request.body, filename, content_type, query.options))


def answer(query: PredictQuery, request: ScoringRequest, cells: Floats) -> Reply:
    model = request.model
    if query.reasons:
        request.admit_explaining(cells.shape[1], model.width + 3 * query.reasons)
    if asked := query.is_asked:
        questions.check_question(model.predictor.bundle.card, query, query.output)
    margins, predictions, labels = request.score(cells, len(query.quantiles or ()))
    if asked:
        predictions = questions.answer(model.predictor.bundle, margins, query)
    content: dict[str, Any] = {
        "model": model.name,
        "version": model.version,
        "predictions": by_row(margins if query.output == "margin" else predictions),
    }
    if query.quantiles:
        content |= {"predictions": predictions.tolist(), "outputs": list(map(str, query.quantiles))}
    elif model.output_names and query.output == "prediction":
        content |= {"predictions": predictions.tolist(), "outputs": model.output_names}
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
    names = [field.name for field in request.model.predictor.fields]
    reasons = request.model.explainer.reasons(cells, margins, query.reasons, query.direction)
    return [
        [_Reason(names[field], value) for field, value in zip(fields, values, strict=True) if value]
        for fields, values in zip(reasons.fields.tolist(), reasons.contributions.tolist(), strict=True)
    ]
