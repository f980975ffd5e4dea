from pathlib import Path

from msgspec.json import encode

from lossforge.api.work import as_json
from lossforge.schemas.losses import LossInfo, LossQuery, Objective, SavedLoss
from lossforge.schemas.pages import Page
from lossforge.store import Store
from lossforge.web.json_bodies import parse_body
from lossforge.web.replies import Reply


def page(store: Store) -> Reply:
    from lossforge.operations.registry import list_losses

    return as_json(Page[LossInfo](items=list_losses(store)))


def get(store: Store, name: str) -> Reply:
    from lossforge.operations.registry import get_loss

    return as_json(get_loss(store, name))


def parse_new(store: Store, body: bytes | Path) -> SavedLoss:
    from lossforge.operations.registry import check_name

    loss: SavedLoss = parse_body(body, SavedLoss)
    check_name(loss.name)
    return loss


def delete(store: Store, name: str) -> None:
    from lossforge.operations.registry import delete_loss

    delete_loss(store, name)


def evaluate(store: Store, tried: Objective | None, body: bytes | Path) -> Reply:
    from lossforge.operations.registry import evaluate

    # msgspec writes floats several times as fast as pydantic.
    return Reply(encode(dict(evaluate(store, parse_body(body, LossQuery), tried))))


def describe(saved: SavedLoss) -> LossInfo:
    from lossforge.losses import describe_saved

    return describe_saved(saved)


def try_formula(objective: Objective) -> None:
    from lossforge.losses import try_deriving

    try_deriving(objective)
