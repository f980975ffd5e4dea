"""Scoring in a process of the pool, which keeps the models that it has been sent."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from lossforge.bundle import Bundle
from lossforge.runtime.pool import UNLIMITED, Allowance, ProcessPool, Rerun
from lossforge.serving.loaded import LoadedModel, VersionKey
from lossforge.web.replies import Reply

Work = Callable[[LoadedModel], Reply]
KEPT_BYTES = 128 * 2**20

_kept: OrderedDict[VersionKey, LoadedModel] = OrderedDict()


class _NeedsModel(Rerun):
    pass


async def score_in_pool(pool: ProcessPool, model: LoadedModel, work: Work, allowance: Allowance = UNLIMITED) -> Reply:
    try:
        return await pool.run(partial(_with_model, model.key, None, work), allowance)
    except _NeedsModel:
        allowance = Allowance(allowance.cpu_seconds, allowance.memory_bytes + 2 * model.bytes)
        return await pool.run(partial(_with_model, model.key, model.packed, work), allowance)


def _with_model(key: VersionKey, packed: bytes | None, work: Work) -> Reply:
    if key not in _kept:
        if packed is None:
            raise _NeedsModel
        _kept[key] = LoadedModel(key, Bundle.from_bytes(packed), packed)
        while len(_kept) > 1 and sum(model.bytes for model in _kept.values()) > KEPT_BYTES:
            _kept.popitem(last=False)
    _kept.move_to_end(key)
    return work(_kept[key])
