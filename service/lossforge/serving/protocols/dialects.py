"""The `/invocations` protocols. They claim the same URLs and disagree on CSV, so a server speaks one."""

from collections.abc import Callable, Sequence
from typing import Literal

from fastapi import APIRouter, params

from lossforge.serving.online import Online
from lossforge.serving.protocols import mlflow, sagemaker

Dialect = Literal["sagemaker", "mlflow"]

# Each makes its routes from the scorer, the model's name, and the check of the key.
DIALECTS: dict[Dialect, Callable[[Online, str, Sequence[params.Depends]], APIRouter]] = {
    "sagemaker": sagemaker.routes,
    "mlflow": mlflow.routes,
}
