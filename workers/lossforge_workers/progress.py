"""What a running job tells whoever runs it, and asks it to keep."""

from lossforge.schemas.models import Metrics


class Progress:
    """This base hears nothing and keeps nothing, which suits trials, tests and benchmarks."""

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        """Round `number` of at most `total` has ended. `metrics` has the keys `train` and `validation`."""

    def load_checkpoint(self, stage: str) -> bytes | None:
        """What an earlier attempt at this job last saved for `stage`."""
        return None

    def checkpoint_due(self) -> bool:
        return False

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        """Keep `state` where the next attempt will find it, on any machine."""


class RoundsOnly(Progress):
    """For a fit too short to be worth a checkpoint."""

    def __init__(self, outer: Progress) -> None:
        self._outer = outer

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        self._outer.round(stage, number, total, metrics)


class KeyedProgress(RoundsOnly):
    """Finds only checkpoints with the same `key`, which stands for all that shapes the trees."""

    def __init__(self, outer: Progress, key: str) -> None:
        super().__init__(outer)
        self._key = key

    def load_checkpoint(self, stage: str) -> bytes | None:
        return self._outer.load_checkpoint(f"{stage} {self._key}")

    def checkpoint_due(self) -> bool:
        return self._outer.checkpoint_due()

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        self._outer.save_checkpoint(f"{stage} {self._key}", state)
