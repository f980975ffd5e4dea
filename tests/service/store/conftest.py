"""Every test here runs on SQLite with local files, and on PostgreSQL with S3."""

import pytest

from lossforge.settings import Settings
from lossforge.store import Store


@pytest.fixture(params=["sqlite-files", "postgresql-s3"])
def settings(request, tmp_path, monkeypatch):
    urls = {"database_url": None, "blob_url": None}
    if request.param == "postgresql-s3":
        s3 = request.getfixturevalue("s3")
        urls = {"database_url": request.getfixturevalue("postgres").new_database(), "blob_url": s3.new_url()}
        for name, value in s3.credentials.items():
            monkeypatch.setenv(name, value)
    return Settings(data_dir=tmp_path / "data", lease_seconds=60, **urls)


@pytest.fixture
def store(settings):
    opened = Store(settings)
    yield opened
    opened.close()
