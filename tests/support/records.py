"""Small records for tests of the store, which neither reads tables nor trains."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from lossforge.errors import LossforgeError
from lossforge.schemas.keys import Key
from lossforge.schemas.models import ModelCard, Provenance
from lossforge.schemas.tables import Field, TableProfile
from lossforge.store.datasets import dataset_folder
from lossforge.store.jobs import NewJob, Submission
from lossforge.store.models import BUNDLE_FILE, NewVersion
from lossforge.store.schema import jobs, new_id

CARD = ModelCard(
    task="regression",
    target=Field(name="y", type="numeric"),
    outputs=[{"name": "y", "link": "identity"}],
    features=[Field(name="x", type="numeric")],
    rounds=1,
    spec={"objective": {"loss": "squared"}},
    metrics={"mae": 1.5},
    provenance=Provenance(data_sha256="0", seed=0, libraries={}, trained_by="test", trained_at="2026-01-01"),
)


def add_dataset(store, filename="a.csv"):
    id = new_id("ds")
    with store.loose.writing(dataset_folder(id)):
        store.blobs.put(dataset_folder(id), "table", b"rows")
        return store.datasets.add(id, filename, 4, TableProfile(rows=1, columns=[], sha256="0"), "test")


def write_version(store, folder, model="eta"):
    store.blobs.put(folder, BUNDLE_FILE, b"bundle")
    return NewVersion(model, folder, "0", 6, CARD)


def add_version(store, model="eta"):
    folder = f"imports/{new_id('bundle')}"
    with store.loose.writing(folder):
        return store.models.add(write_version(store, folder, model), "test")


def add_job(store, *, key="key", fingerprint="same", idempotency_key=None, webhook=None, most=100, **needs):
    caller = Key(id=key, name=key, scopes=["train"], created_at=datetime.now(UTC))
    submission = Submission(caller, fingerprint, idempotency_key, webhook)
    return store.jobs.add(NewJob({"kind": "train"}, **needs), submission, most)


def lapse(store, job):
    """As if the lease's time had passed."""
    with store.database.write() as connection:
        connection.execute(jobs.update().where(jobs.c.id == job.id).values(lease_until=1))


def holds(store, folder, name):
    try:
        store.blobs.get(folder, name)
    except FileNotFoundError:
        return False
    return True


def race(*calls):
    """What each call gave, or the error that it was refused with, when all were made at once."""

    def outcome(call):
        try:
            return call()
        except LossforgeError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))
