"""The Python client. It loads pyarrow and polars only when it is given a frame or asked for one."""

from lossforge.client.client import Client
from lossforge.client.errors import JobFailed, ServiceError, ServiceWarning, Unreachable
from lossforge.client.progress import Step
from lossforge.client.results import Explanation, Predictions, Scored, Trained

__all__ = [
    "Client",
    "Explanation",
    "JobFailed",
    "Predictions",
    "Scored",
    "ServiceError",
    "ServiceWarning",
    "Step",
    "Trained",
    "Unreachable",
]
