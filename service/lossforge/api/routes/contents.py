"""What is inside a version's bundle: its report, its trees, and the model in other formats."""

from collections.abc import Callable
from typing import Annotated

from anyio import to_thread
from fastapi import Header, Response
from msgspec.json import encode

from lossforge.api.examples import TREES
from lossforge.api.parts import Parts
from lossforge.api.routes.models import Ref
from lossforge.api.routing import FILE, READ, Service, resource
from lossforge.bundle import Bundle
from lossforge.exports import ExportFormat, export
from lossforge.operations.models import load_bundle
from lossforge.schemas.report import Report
from lossforge.store.models import StoredVersion

router = resource("models")

_EXPORTS = {"application/zip": FILE, "application/octet-stream": FILE, "application/json": {"schema": {}}}
_INERT_PAGE = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"}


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

    def answer(version: StoredVersion, bundle: Bundle) -> Response:
        if "text/html" not in accept.lower().partition("application/json")[0]:
            return Response(encode(bundle.report), media_type="application/json")
        from lossforge.reporting import render_html

        return Response(render_html(version.model, version.version, bundle), 200, _INERT_PAGE, "text/html")

    response = await _from_bundle(parts, ref, answer)
    response.headers["Vary"] = "Accept"
    return response


@router.get("/{ref}/trees", dependencies=[READ], responses={200: {"content": {"application/json": {"example": TREES}}}})
async def get_trees(ref: Ref, parts: Service) -> Response:
    """Every tree, as nested nodes. A row goes left when its value is below the threshold."""
    return await _from_bundle(
        parts, ref, lambda _, bundle: Response(encode({"trees": bundle.trees()}), media_type="application/json")
    )


@router.get("/{ref}/export", dependencies=[READ], response_class=Response, responses={200: {"content": _EXPORTS}})
async def export_model(ref: Ref, parts: Service, format: ExportFormat = "bundle") -> Response:
    """The version as a file: Lossforge's own bundle, an ONNX graph, or a model for stock XGBoost."""

    def answer(version: StoredVersion, bundle: Bundle) -> Response:
        file = export(bundle, format)
        name = f"{version.model}-{version.version}.{file.suffix.removeprefix('.')}"
        return Response(file.data, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, file.media_type)

    return await _from_bundle(parts, ref, answer)


async def _from_bundle(parts: Parts, ref: str, answer: Callable[[StoredVersion, Bundle], Response]) -> Response:
    def work() -> Response:
        version = parts.store.models.resolve(ref)
        response = answer(version, load_bundle(parts.store.blobs, version))
        response.headers.update({"Lossforge-Model": version.model, "Lossforge-Version": str(version.version)})
        return response

    return await to_thread.run_sync(work, limiter=parts.exporting)
