from typing import Annotated

from lossforge.api import late
from lossforge.api.routing import READ_OR_TRAIN, TRAIN, Service, resource
from lossforge.schemas.keys import Key
from lossforge.schemas.losses import LossInfo, LossQuery, LossValues, SavedLoss
from lossforge.schemas.pages import Page

router = resource("losses")


@router.get("", dependencies=[READ_OR_TRAIN])
def list_losses(parts: Service) -> Page[LossInfo]:
    """The built-in losses, then the saved ones, on one page."""
    return Page(items=late.registry.list_losses(parts.store))


@router.post("", status_code=201)
def save_loss(loss: SavedLoss, parts: Service, key: Annotated[Key, TRAIN]) -> LossInfo:
    """Keep a formula under a name, which jobs can then give as `objective.loss`."""
    return late.registry.save_loss(parts.store, loss, key.name)


@router.post("/evaluate", dependencies=[READ_OR_TRAIN])
def evaluate_loss(query: LossQuery, parts: Service) -> LossValues:
    """The loss, gradient and Hessian at each pair of label and margin."""
    return late.registry.evaluate(parts.store, query)


@router.get("/{name}", dependencies=[READ_OR_TRAIN])
def get_loss(name: str, parts: Service) -> LossInfo:
    """Its formula, derivatives and parameters, and when to use it."""
    return late.registry.get_loss(parts.store, name)


@router.delete("/{name}", status_code=204, dependencies=[TRAIN])
def delete_loss(name: str, parts: Service) -> None:
    """Jobs and models that used it keep their copy of the formula."""
    late.registry.delete_loss(parts.store, name)
