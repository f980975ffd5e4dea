"""The Dockerfile and the Compose file. No engine is needed: their own commands run here as processes."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.data import ROOT
from tests.support.deliveries import QUICK, ROW, deliveries_csv
from tests.support.servers import LOOPBACK, Redis, clean_environment, eventually
from tests.support.service import SCRIPTS, Service, Worker, ok

PASSWORDS = {"POSTGRES_PASSWORD": "made-up-1", "REDIS_PASSWORD": "made-up-2"}
DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def works(command):
    """`docker` can be there without its Compose plug-in, and the old `docker-compose` writes no JSON."""
    if not shutil.which(command[0]):
        return False
    return "--format" in subprocess.run([*command, "config", "--help"], capture_output=True, text=True).stdout


def compose(passwords):
    commands = (["docker-compose"], ["docker", "compose"])
    command = next((each for each in commands if works(each)), None)
    if command is None:
        pytest.skip("needs program: docker-compose")
    command += ["--env-file", "/dev/null", "--file", ROOT / "docker-compose.yml", "config", "--format", "json"]
    environment = {name: value for name, value in clean_environment().items() if name not in PASSWORDS}
    return subprocess.run(command, env=environment | passwords, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    return json.loads(compose(PASSWORDS).stdout)["services"]


def instruction(name):
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", DOCKERFILE, re.MULTILINE)[1])


def here(words, port=None):
    """A container's command, with this installation's program, on loopback and a free port."""
    words = [word.replace("0.0.0.0", LOOPBACK).replace("8000", str(port)) for word in words]
    return [str(SCRIPTS / words[0]), *words[1:]]


def test_there_is_no_built_in_password_and_only_the_api_is_published(services):
    refused = compose({})
    assert (refused.returncode != 0, "_PASSWORD" in refused.stderr) == (True, True)
    ports = {name: each["ports"] for name, each in services.items() if "ports" in each}
    assert [(name, port["host_ip"]) for name, (port,) in ports.items()] == [("api", LOOPBACK)]
    assert services["api"]["environment"]["LOSSFORGE_ADMIN_KEY"] == ""


def test_the_image_is_built_from_files_that_exist_and_does_not_run_as_root():
    assert re.findall(r"^USER (\S+)", DOCKERFILE, re.MULTILINE) == ["10001"]
    allowed = (ROOT / ".dockerignore").read_text().split()
    for copied in re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.MULTILINE):
        assert all(list(ROOT.glob(name)) and f"!{name.rstrip('*')}" in allowed for name in copied.split())


def test_the_image_s_command_and_health_check(tmp_path):
    service = Service(tmp_path, data_dir=tmp_path / "data")
    service.command = here(instruction("CMD"), service.port)
    check = here(instruction("HEALTHCHECK"), service.port)
    with service:
        assert subprocess.run(check, env=clean_environment()).returncode == 0
        service.train(deliveries_csv(), "minutes", "squared", **QUICK)
        assert service.stop() == 0
    assert subprocess.run(check, env=clean_environment(), capture_output=True).returncode != 0


def test_the_composed_commands_train_and_score_together(tmp_path, services, postgres):
    redis = Redis(tmp_path)
    redis.command += services["redis"]["command"][1:]
    database = postgres.new_database().partition("@")[2]

    def settings(name):
        moved = {
            variable: value.replace("postgres:5432/lossforge", database).replace(
                "redis:6379", f"{LOOPBACK}:{redis.port}"
            )
            for variable, value in services[name]["environment"].items()
        }
        return {**moved, "data_dir": tmp_path / "data"}

    api, worker = Service(tmp_path, processes=2, **settings("api")), Worker(tmp_path, **settings("worker"))
    api.command, worker.command = here(services["api"]["command"], api.port), here(services["worker"]["command"])
    check = here(services["worker"]["healthcheck"]["test"][1:])
    with ExitStack() as stack:
        for each in (redis, api, worker):
            stack.enter_context(each)
        eventually(lambda: ok(api.http.get("/readyz"))["status"] == "ok")
        assert api.predict(api.train(deliveries_csv(), "minutes", "squared", **QUICK), [ROW])["version"] == 1
        assert subprocess.run(check, env=worker.environment).returncode == 0
        assert (worker.stop(), api.stop()) == (0, 0)
        assert subprocess.run(check, env=worker.environment, capture_output=True).returncode == 1
