"""Servers that the whole run shares. Each starts when a test first asks for it."""

import os

# Before NumPy loads, as in the service: a pool of these would spin beside the other tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

from tests.support.servers import Postgres, Redis, SeaweedS3
from tests.support.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """`lossforge serve` as a new user runs it, but with the causes of errors in its log."""
    with Service(tmp_path_factory.mktemp("service"), log_level="debug") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with SeaweedS3(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def redis(tmp_path):
    with Redis(tmp_path) as running:
        yield running
