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
