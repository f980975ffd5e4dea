"""What the client raises and warns of."""

import inspect
import warnings

import httpx
from pydantic import ValidationError

from lossforge.errors import LossforgeError
from lossforge.schemas.jobs import Job
from lossforge.schemas.pages import ErrorBody


class ServiceError(LossforgeError):
    """The service refused a request. `message`, `code` and `param` are its own."""

    request_id: str | None = None


class Unreachable(LossforgeError):
    status = 503
    code = "unreachable"


class JobFailed(LossforgeError):
    """A job failed or was cancelled."""

    job: Job


class ServiceWarning(UserWarning):
    """One of the service's `warnings`."""


def refusal(response: httpx.Response) -> ServiceError:
    try:
        said = ErrorBody.model_validate_json(response.read()).error
        error = ServiceError(said.message, said.param)
        error.code = said.code
    except ValidationError:
        error = stranger(response)
    error.status, error.request_id = response.status_code, response.headers.get("x-request-id")
    return error


def stranger(response: httpx.Response) -> ServiceError:
    """For an answer from a proxy, or from another program at that address."""
    where, status = response.url.netloc.decode(), f"{response.status_code} {response.reason_phrase}"
    error = ServiceError(f"{where} answered {status}, but not as Lossforge does. Check LOSSFORGE_URL.")
    error.status, error.code = response.status_code, "unexpected_answer"
    return error


def failure(job: Job) -> JobFailed:
    cause = f"failed. {job.error.message}" if job.error and job.state == "failed" else "was cancelled."
    error = JobFailed(f"The job {job.id} {cause}", job.error.param if job.error else None)
    error.job, error.code = job, job.error.code if job.error else job.state
    return error


def warn(message: str) -> None:
    """Attributed to the caller's line, however deep in the client it arises."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ServiceWarning, level)
