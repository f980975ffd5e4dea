"""What a running job may ask of whoever runs it."""

from lossforge.schemas.models import Metrics


class Monitor:
    """This base watches nothing and keeps nothing, which suits tests and benchmarks."""

    dask_url: str | None = None
    dask_min_rows = 0

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        """Round `number` of at most `total` has ended. `metrics` has the keys `train` and `validation`."""

    def location(self, dataset: str) -> str:
        """The directory or URL at which other machines find a data set's files. Without a store, its name is that."""
        return dataset

    def load_checkpoint(self, stage: str) -> bytes | None:
        """What an earlier attempt at this job last saved for `stage`."""
        return None

    def checkpoint_due(self) -> bool:
        return False

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        """Keep `state` where the next attempt will find it, on any machine."""
