"""What a worker hands to the child that runs a job. The child never touches the database."""

from dataclasses import dataclass
from pathlib import Path

from lossforge.schemas.jobs import Job
from lossforge.schemas.tables import TableProfile
from lossforge.store.models import StoredVersion


@dataclass(frozen=True)
class Assignment:
    job: Job
    profiles: dict[str, TableProfile]
    version: StoredVersion | None
    scratch: Path
