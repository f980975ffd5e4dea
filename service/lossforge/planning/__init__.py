"""A spec checked against its data. The API runs this before it queues a job, and the worker starts from it."""

from lossforge.planning.labelled import Labelled, check_labelled
from lossforge.planning.plan import Plan, plan_training
from lossforge.planning.splits import Fold

__all__ = ["Fold", "Labelled", "Plan", "check_labelled", "plan_training"]
