"""What is inside a version's bundle: its report, its trees, and the model in other formats."""

from typing import Annotated

from fastapi import Header, Response

from lossforge.api.examples import TREES
from lossforge.api.routes.models import Ref
from lossforge.api.routing import FILE, READ, Service, resource
from lossforge.api.work import models as work
from lossforge.exports import ExportFormat
from lossforge.schemas.report import Report

router = resource("models")

_EXPORTS = {"application/zip": FILE, "application/octet-stream": FILE, "application/json": {"schema": {}}}


@router.get(
    "/{ref}/report",
    dependencies=[READ],
    response_model=Report,
    responses={200: {"content": {"text/html": {"schema": {"type": "string"}}}}},
)
async def get_report(
    ref: Ref, parts: Service, accept: Annotated[str, Header(include_in_schema=False)] = ""
) -> Response:
    """JSON, or one self-contained page for `Accept: text/html`."""
    as_page = "text/html" in accept.lower().partition("application/json")[0]
    return await parts.lanes.bundles.respond(work.report, ref, as_page)


@router.get("/{ref}/trees", dependencies=[READ], responses={200: {"content": {"application/json": {"example": TREES}}}})
async def get_trees(ref: Ref, parts: Service) -> Response:
    """Every tree, as nested nodes. A row goes left when its value is below the threshold."""
    return await parts.lanes.bundles.respond(work.trees, ref)


@router.get("/{ref}/export", dependencies=[READ], response_class=Response, responses={200: {"content": _EXPORTS}})
async def export_model(ref: Ref, parts: Service, format: ExportFormat = "bundle") -> Response:
    """The version as a file: Lossforge's own bundle, an ONNX graph, or a model for stock XGBoost."""
    return await parts.lanes.bundles.respond(work.export, ref, format)
