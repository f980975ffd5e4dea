"""Real Redis, PostgreSQL and S3 servers, each private to a test run and bound to loopback."""

import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

LOOPBACK = "127.0.0.1"


def program(name):
    # Debian keeps PostgreSQL's server programs off the PATH.
    found = shutil.which(name) or next(iter(sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))), None)
    if not found:
        pytest.skip(f"needs program: {name}")
    return str(found)


def free_ports(count):
    sockets = [socket.create_server((LOOPBACK, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def free_port():
    return free_ports(1)[0]


def eventually(condition, seconds=60, every=0.05):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(every)
    return result


def clean_environment():
    """This process's, without anything that could point a test at a real installation or a cloud account."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("LOSSFORGE_", "AWS_", "PG", "PROMETHEUS_")) and not name.lower().endswith("_proxy")
    }


class Program:
    """A process that a test starts, with its output in a file."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, environment=None, **options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.environment = {**clean_environment(), **{name: str(to) for name, to in (environment or {}).items()}}
        self.options = options
        self.process = None

    def start(self):
        self.launch()
        try:
            eventually(lambda: self._alive() and self.is_ready(), seconds=300)
        except BaseException:
            self.kill()
            raise
        return self

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

    def is_ready(self):
        return True

    def family(self):
        """The process and its descendants."""
        if self.process is None or self.process.poll() is not None:
            return []
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def signal_all(self, number):
        for member in self.family():
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    @contextmanager
    def frozen(self):
        """Its sockets stay open, and nothing answers on them."""
        self.process.send_signal(signal.SIGSTOP)  # First, so that it starts no process meanwhile.
        self.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_all(signal.SIGCONT)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def stop(self):
        """Its exit status."""
        if self.process is None:
            return None
        self.process.send_signal(self.stop_signal)
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def kill(self):
        self.signal_all(signal.SIGKILL)
        if self.process:
            self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def _alive(self):
        assert self.process.poll() is None, f"{self.command} exited:\n{self.log.read_text()[-4000:]}"
        return True


class Redis(Program):
    """Keeps nothing, so it comes back empty."""

    def __init__(self, directory):
        self.port = free_port()
        self.url = f"redis://{LOOPBACK}:{self.port}/0"
        command = [program("redis-server"), "--bind", LOOPBACK, "--port", self.port, "--save", "", "--dir", directory]
        super().__init__(command, directory / "redis.log")

    def client(self):
        import redis

        return redis.Redis(LOOPBACK, self.port, retry=None)

    def is_ready(self):
        with suppress(OSError), socket.create_connection((LOOPBACK, self.port)):
            return True


class Postgres(Program):
    stop_signal = signal.SIGINT

    def __init__(self):
        initdb, postgres = program("initdb"), program("postgres")
        # The server refuses to run as root, and its user must be able to reach its directory.
        self.directory = Path(tempfile.mkdtemp(prefix="lossforge-postgres-"))
        options = {"cwd": self.directory}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            os.chown(self.directory, user.pw_uid, user.pw_gid)
            options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        data = self.directory / "data"
        arguments = ["--auth=trust", "--username=lossforge", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, data, *arguments], check=True, capture_output=True, **options)
        self.port = free_port()
        self._names = (f"test_{number}" for number in itertools.count())
        command = [postgres, "-D", data, "-h", LOOPBACK, "-p", self.port, "-k", "", "-c", "fsync=off"]
        super().__init__(command, self.directory / "postgres.log", **options)

    def url(self, database="postgres"):
        return f"postgresql://lossforge@{LOOPBACK}:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty one."""
        import psycopg

        name = next(self._names)
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory)


class Dask(Program):
    """A scheduler, or one worker with no nanny to replace it."""

    def is_ready(self):
        return any(words in self.log.read_text() for words in ("Scheduler at", "Registered to"))


class DaskCluster(ExitStack):
    """Started as an operator would, from the installation whose programs are in `scripts`."""

    def __init__(self, directory, scripts, workers=2, environment=None):
        super().__init__()
        self._directory, self._scripts, self._size, self._environment = directory, scripts, workers, environment
        self._port, self._numbers = free_port(), itertools.count()
        self.url = f"tcp://{LOOPBACK}:{self._port}"
        self.workers = []

    def __enter__(self):
        try:
            self.start_scheduler()
            for _ in range(self._size):
                self.add_worker()
        except BaseException:
            self.close()
            raise
        return self

    def start_scheduler(self):
        self.scheduler = self._start("scheduler", "--port", self._port)

    def add_worker(self):
        self.workers.append(self._start("worker", self.url, "--nthreads", 1, "--no-nanny"))

    def _start(self, *words):
        local = ["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"]
        log = self._directory / f"dask-{next(self._numbers)}.log"
        return self.enter_context(Dask([self._scripts / "dask", *words, *local], log, self._environment))


class SeaweedS3(Program):
    """`credentials` holds dummy keys and the loopback endpoint, so that no client looks for either elsewhere."""

    bucket = "lossforge"

    def __init__(self, directory):
        parts = ("master", "volume", "filer", "s3")
        flags = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        ports = dict(zip(flags, free_ports(len(flags)), strict=True))
        self.credentials = {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": "dummy-secret"}], "actions": actions}
            for key, actions in (("dummy", ["Admin"]), ("reader", ["Read", "List"]))
        ]
        (directory / "s3.json").write_text(json.dumps({"identities": identities}))
        self._prefixes = itertools.count()
        command = [
            program("weed"),
            "server",
            f"-dir={directory}",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=64",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
            *(f"-{flag}={port}" for flag, port in ports.items()),
        ]
        super().__init__(command, directory / "weed.log", cwd=directory)

    def client(self):
        import boto3
        from botocore.config import Config

        return boto3.client(
            "s3",
            endpoint_url=self.credentials["AWS_ENDPOINT_URL"],
            aws_access_key_id=self.credentials["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.credentials["AWS_SECRET_ACCESS_KEY"],
            region_name=self.credentials["AWS_REGION"],
            config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"),
        )

    def new_url(self):
        """An empty place for blobs."""
        return f"s3://{self.bucket}/test-{next(self._prefixes)}"

    def objects(self, url):
        listing = self.client().list_objects_v2(Bucket=self.bucket, Prefix=f"{url.rpartition('/')[2]}/")
        return [each["Key"] for each in listing.get("Contents", [])]

    def is_ready(self):
        from botocore.exceptions import BotoCoreError, ClientError

        client = self.client()
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=self.bucket)
        with suppress(BotoCoreError, ClientError):
            # It holds its first real write for some seconds, but not one of zeros.
            return client.put_object(Bucket=self.bucket, Key="ready", Body=os.urandom(2**16))
