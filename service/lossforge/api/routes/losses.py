from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import Request, Response

from lossforge.api.openapi import takes
from lossforge.api.routing import READ_OR_TRAIN, TRAIN, Service, json_body, resource
from lossforge.api.work import losses as work
from lossforge.schemas.keys import Key
from lossforge.schemas.losses import LossInfo, LossQuery, LossValues, SavedLoss
from lossforge.schemas.pages import Page

router = resource("losses")

_SMALL_BYTES = 2**18


@router.get("", dependencies=[READ_OR_TRAIN], response_model=Page[LossInfo])
async def list_losses(parts: Service) -> Response:
    """The built-in losses, then the saved ones, on one page."""
    return await parts.formulas.with_descriptions(lambda: parts.lanes.records.respond(work.page))


@router.post("", status_code=201, openapi_extra=takes(SavedLoss))
async def save_loss(request: Request, parts: Service, key: Annotated[Key, TRAIN]) -> LossInfo:
    """Keep a formula under a name, which jobs can then give as `objective.loss`."""
    async with json_body(request, parts) as body:
        loss = await parts.lanes.records.run(work.parse_new, body.data)
    info = await parts.formulas.describe(loss)
    await to_thread.run_sync(parts.store.losses.add, loss, key.name, info)
    return info


@router.post("/evaluate", dependencies=[READ_OR_TRAIN], response_model=LossValues, openapi_extra=takes(LossQuery))
async def evaluate_loss(request: Request, parts: Service) -> Response:
    """The loss, gradient and Hessian at each pair of label and margin."""
    async with json_body(request, parts) as body:
        large = isinstance(body.data, Path) or len(body.data) > _SMALL_BYTES
        lane = parts.lanes.large_evaluations if large else parts.lanes.evaluations
        return await parts.formulas.with_trial(lambda tried: lane.respond(work.evaluate, tried, body.data))


@router.get("/{name}", dependencies=[READ_OR_TRAIN], response_model=LossInfo)
async def get_loss(name: str, parts: Service) -> Response:
    """Its formula, derivatives and parameters, and when to use it."""
    return await parts.formulas.with_descriptions(lambda: parts.lanes.records.respond(work.get, name))


@router.delete("/{name}", status_code=204, dependencies=[TRAIN])
async def delete_loss(name: str, parts: Service) -> None:
    """Jobs and models that used it keep their copy of the formula."""
    await parts.lanes.records.run(work.delete, name)
