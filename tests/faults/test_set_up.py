"""Faults that waiting will not cure are named at start-up."""

import sqlite3
import subprocess
from contextlib import closing

import psycopg
import pytest

from lossforge.errors import LossforgeError, Misconfigured
from lossforge.settings import Settings
from lossforge.store import Store
from lossforge.store.set_up import set_up_store
from tests.support.servers import LOOPBACK, Postgres, clean_environment, eventually, free_port
from tests.support.service import SCRIPTS, Service


def complaint(data_dir, **settings):
    with pytest.raises(LossforgeError) as raised:
        set_up_store(Settings(data_dir=data_dir, **settings))
    assert "again" not in raised.value.message
    return raised.value.message


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(scope="module")
def guarded():
    """A server with the role `guest`, which must give its password."""
    postgres = Postgres()
    rules = postgres.directory / "data" / "pg_hba.conf"
    rules.write_text(f"host all guest {LOOPBACK}/32 scram-sha-256\n{rules.read_text()}")
    with postgres:
        execute(postgres.url(), "CREATE ROLE guest LOGIN PASSWORD 'made-up-right'")
        yield postgres


def as_guest(url, password="made-up-right"):
    return url.replace("lossforge@", f"guest:{password}@")


@pytest.mark.parametrize("command", [["lossforge", "serve", "--port", "0", "--processes", "2"], ["lossforge-worker"]])
def test_each_command_names_the_fault_once_and_exits(tmp_path, guarded, command):
    (tmp_path / "file").touch()
    wrong_password = {"LOSSFORGE_DATABASE_URL": as_guest(guarded.url(), "made-up-wrong")}
    for variables, words in (
        (wrong_password, 'password authentication failed for user "guest"'),
        ({"LOSSFORGE_BLOB_URL": (tmp_path / "file" / "blobs").as_uri()}, "Not a directory"),
    ):
        environment = clean_environment() | {"LOSSFORGE_DATA_DIR": str(tmp_path / "data")} | variables
        done = subprocess.run([SCRIPTS / command[0], *command[1:]], env=environment, capture_output=True, text=True)
        assert (done.returncode, done.stderr.count(words)) == (1, 1), done.stderr
        assert not [each for each in ("Traceback", "shortly", "made-up") if each in done.stderr]


def test_a_worker_names_a_library_that_cannot_be_loaded(tmp_path):
    (tmp_path / "xgboost.py").write_text("raise ValueError('libomp is not installed')")
    command = [SCRIPTS / "lossforge-worker", "--data-dir", tmp_path / "data"]
    environment = clean_environment() | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, "libomp is not installed" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_a_database_that_cannot_be_reached_is_named(tmp_path, guarded):
    for url, words in (
        (guarded.url("absent"), 'database "absent" does not exist'),
        (guarded.url().replace("lossforge@", "nobody@"), 'role "nobody" does not exist'),
        (guarded.url().replace("lossforge@", "guest@"), "no password supplied"),
        (guarded.url() + "?sslmode=require", "does not support SSL"),
        (guarded.url() + "?colour=red", 'invalid connection option "colour"'),
        (f"postgresql://lossforge@{LOOPBACK}:{free_port()}/any", "Connection refused"),
        (f"postgresql://lossforge@{LOOPBACK}:port/any", "LOSSFORGE_DATABASE_URL"),
        (as_guest(guarded.url(), "made@up"), "%40"),
        ("sqlite://", "sqlite:///FILE"),
        (f"sqlite:///{tmp_path}/absent/lossforge.db", "unable to open database file"),
    ):
        assert words in complaint(tmp_path, database_url=url)


def test_missing_rights_are_named(tmp_path, guarded):
    url = guarded.new_database()
    execute(url, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    message = complaint(tmp_path, database_url=as_guest(url))
    assert ("Cannot create the tables" in message, "permission denied for schema public" in message) == (True, True)

    Store(Settings(data_dir=tmp_path, database_url=url)).close()
    execute(url, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest")
    assert "permission denied for table" in complaint(tmp_path, database_url=as_guest(url))
    assert "read-only" in complaint(tmp_path, database_url=f"{url}?options=-cdefault_transaction_read_only%3Don")

    execute(url, "GRANT ALL ON ALL TABLES IN SCHEMA public TO guest")
    with closing(Store(Settings(data_dir=tmp_path, database_url=as_guest(url)))) as store:
        set_up_store(store.settings)
        execute(url, "REVOKE ALL ON jobs FROM guest")
        with pytest.raises(Misconfigured, match="permission denied for table jobs"):
            store.jobs.page(1)


def test_a_database_that_does_not_suit_is_named(tmp_path, guarded):
    taken = guarded.new_database()
    execute(taken, "CREATE TABLE jobs (theirs integer)")
    assert '"jobs" already exists' in complaint(tmp_path, database_url=taken)
    execute(guarded.url(), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "ENCODING 'UTF8'" in complaint(tmp_path, database_url=guarded.url("latin"))
    (tmp_path / "lossforge.db").write_text("km,minutes\n" * 100)
    assert "lossforge.db: file is not a database" in complaint(tmp_path)


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "3.35 or newer" in complaint(tmp_path)


def test_a_bucket_that_cannot_be_used_is_named(tmp_path, s3, monkeypatch):
    for url, variables, words in (
        ("s3://absent/prefix", {}, "'absent' does not exist"),
        (s3.new_url(), {"AWS_ACCESS_KEY_ID": "made-up"}, "AWS_ACCESS_KEY_ID"),
        (s3.new_url(), {"AWS_SECRET_ACCESS_KEY": "made-up"}, "AWS_SECRET_ACCESS_KEY"),
        (s3.new_url(), {"AWS_ACCESS_KEY_ID": "reader"}, "denies access"),
        (s3.new_url(), {"AWS_ENDPOINT_URL": s3.credentials["AWS_ENDPOINT_URL"][7:]}, "AWS_ENDPOINT_URL"),
        ("s3:///prefix", {}, "LOSSFORGE_BLOB_URL"),
    ):
        for name, value in (s3.credentials | variables).items():
            monkeypatch.setenv(name, value)
        assert words in complaint(tmp_path, blob_url=url)


def test_it_starts_without_s3_or_redis_and_says_why(tmp_path, s3, redis):
    redis.client().config_set("requirepass", "made-up-right")
    away = s3.credentials | {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{free_port()}"}
    urls = {"blob_url": s3.new_url(), "redis_url": redis.url.replace("//", "//:made-up-wrong@")}
    with Service(tmp_path, workers=0, **urls, **away) as service:
        eventually(lambda: service.lines(event="the blob store is not answering; starting without it"))
        (line, *_) = eventually(lambda: service.lines(event="Redis cannot be used; jobs go on without it"))
        assert ("password" in line["cause"], "made-up" in service.log.read_text()) == (True, False)
