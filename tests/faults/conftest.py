"""Each test here runs on SQLite and on PostgreSQL, with real processes."""

import pytest

from tests.support.deliveries import deliveries_csv
from tests.support.service import Service, ok

DATABASES = ["sqlite", "postgresql"]


def _database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""


@pytest.fixture(params=DATABASES)
def database_url(request):
    """An empty database."""
    return _database_url(request)


@pytest.fixture(scope="module", params=DATABASES)
def _api(request, tmp_path_factory):
    settings = {"database_url": _database_url(request), "lease_seconds": 3, "checkpoint_seconds": 0.2, "threads": 1}
    with Service(tmp_path_factory.mktemp("faults"), workers=0, **settings) as service:
        service.data = service.upload(deliveries_csv(5000))
        yield service


@pytest.fixture
def api(_api):
    """A service with no worker and nothing queued. `api.data` is a data set of deliveries."""
    yield _api
    for job in ok(_api.http.get("/v1/jobs"))["items"]:
        ok(_api.http.post(f"/v1/jobs/{job['id']}/cancel"))
