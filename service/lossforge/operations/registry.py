"""The built-in losses and the saved ones, as one registry. Importing this loads sympy."""

from functools import cache, lru_cache

from lossforge import losses
from lossforge.errors import Conflict, NotFound, suggest
from lossforge.schemas.losses import LossInfo, LossQuery, LossValues, Objective, SavedLoss
from lossforge.store import Store


@cache
def built_ins() -> dict[str, LossInfo]:
    return {info.name: info for info in losses.describe_built_ins()}


def list_losses(store: Store) -> list[LossInfo]:
    return [*built_ins().values(), *(_describe(saved.model_dump_json()) for saved in store.losses.all())]


def get_loss(store: Store, name: str) -> LossInfo:
    if name in losses.BUILT_IN:
        return built_ins()[name]
    if saved := store.losses.find(name):
        return _describe(saved.model_dump_json())
    known = [*losses.BUILT_IN, *(each.name for each in store.losses.all())]
    raise NotFound(f"There is no loss {name[:100]!r}. {suggest(name, known)}")


def save_loss(store: Store, loss: SavedLoss, by: str) -> LossInfo:
    if loss.name in losses.BUILT_IN or loss.name == "evaluate":
        raise Conflict(f"The name {loss.name!r} is built in. Choose another.", "name")
    info = _describe(loss.model_dump_json())
    store.losses.add(loss, by)
    return info


def delete_loss(store: Store, name: str) -> None:
    """Jobs and models hold the formula itself, so none is affected."""
    if name in losses.BUILT_IN:
        raise Conflict(f"{name!r} is built in, and cannot be deleted.")
    store.losses.delete(name)


def spell_out(store: Store, objective: Objective) -> Objective:
    """The objective, with a saved loss replaced by its formula."""
    if objective.loss is None or objective.loss in losses.BUILT_IN:
        return objective
    saved = store.losses.find(objective.loss)
    return losses.expand_saved(objective, saved) if saved else objective


def evaluate(store: Store, query: LossQuery) -> LossValues:
    return losses.evaluate(query.model_copy(update={"objective": spell_out(store, query.objective)}))


@lru_cache(maxsize=1024)
def _describe(definition: str) -> LossInfo:
    return losses.describe_saved(SavedLoss.model_validate_json(definition))
