"""The built-in losses and the saved ones, as one registry. Importing this loads sympy.

A loss that was saved before its name became a built-in one keeps the name, until it is deleted.
"""

from functools import cache

from lossforge import losses
from lossforge.errors import Conflict, NotFound, suggest
from lossforge.operations.formulas import Undescribed, require_tried
from lossforge.schemas.losses import LossInfo, LossQuery, LossValues, Objective, SavedLoss
from lossforge.store import Store


@cache
def built_ins() -> dict[str, LossInfo]:
    return {info.name: info for info in losses.describe_built_ins()}


def list_losses(store: Store) -> list[LossInfo]:
    return list((built_ins() | {info.name: info for info in _described(store.losses.infos())}).values())


def get_loss(store: Store, name: str) -> LossInfo:
    if found := _described(store.losses.infos(name)):
        return found[0]
    if name in losses.BUILT_IN:
        return built_ins()[name]
    raise NotFound(f"There is no loss {name[:100]!r}. {suggest(name, [*losses.BUILT_IN, *store.losses.near(name)])}")


def check_name(name: str) -> None:
    if name in losses.BUILT_IN or name == "evaluate":
        raise Conflict(f"The name {name!r} is built in. Choose another.", "name")


def delete_loss(store: Store, name: str) -> None:
    """Jobs and models hold the formula itself, so none is affected."""
    if name in losses.BUILT_IN and not store.losses.find(name):
        raise Conflict(f"{name!r} is built in, and cannot be deleted.")
    store.losses.delete(name)


def spell_out(store: Store, objective: Objective) -> Objective:
    """The objective, with a saved loss replaced by its formula."""
    saved = None if objective.loss is None else store.losses.find(objective.loss)
    return losses.expand_saved(objective, saved) if saved else objective


def evaluate(store: Store, query: LossQuery, tried: Objective | None) -> LossValues:
    objective = spell_out(store, query.objective)
    require_tried(objective, tried)
    return losses.evaluate(query.model_copy(update={"objective": objective}))


def _described(stored: list[LossInfo | SavedLoss]) -> list[LossInfo]:
    if undescribed := [each for each in stored if isinstance(each, SavedLoss)]:
        raise Undescribed(undescribed[:200])
    return [each for each in stored if isinstance(each, LossInfo)]
