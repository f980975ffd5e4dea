"""What the service keeps. SQL holds the truth; a blob exists for callers only once a row names it."""

from lossforge.settings import Settings
from lossforge.store.blobs import open_blobs
from lossforge.store.database import Database
from lossforge.store.datasets import Datasets
from lossforge.store.deliveries import Deliveries
from lossforge.store.jobs import Jobs
from lossforge.store.keys import Keys
from lossforge.store.leases import Leases
from lossforge.store.loose import LooseBlobs
from lossforge.store.losses import Losses
from lossforge.store.migrate import migrate
from lossforge.store.models import Models
from lossforge.store.workers import Workers


class Store:
    def __init__(self, settings: Settings) -> None:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.database = Database(settings)
        migrate(self.database)
        self.blobs = open_blobs(settings)
        self.loose = LooseBlobs(self.database, self.blobs)
        self.datasets = Datasets(self.database)
        self.jobs = Jobs(self.database)
        self.leases = Leases(self.database, settings.lease_seconds, settings.job_attempts)
        self.models = Models(self.database)
        self.keys = Keys(self.database)
        self.losses = Losses(self.database)
        self.deliveries = Deliveries(self.database)
        self.workers = Workers(self.database)

    def close(self) -> None:
        self.database.engine.dispose()
