"""What each kind of job does, from stored tables to a result."""

from lossforge.bundle import Bundle
from lossforge.operations.planning import plan_training
from lossforge.schemas.specs import TrainSpec
from lossforge.tables import StoredTable
from lossforge_workers import training
from lossforge_workers.monitor import Monitor


def build_model(
    spec: TrainSpec, table: StoredTable, validation: StoredTable | None, monitor: Monitor, trained_by: str
) -> Bundle:
    return training.train(plan_training(spec, table, validation), monitor, trained_by).bundle
