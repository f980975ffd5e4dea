"""The demo, run outside the checkout from each kind of install, and stopped part way."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.data import ROOT
from tests.support.servers import LOOPBACK, Program, clean_environment, eventually, free_port, program
from tests.support.service import SCRIPTS

pytestmark = pytest.mark.timeout(1200)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def isolated(directory):
    """The user's own settings point at nothing, and the demo must not follow them."""
    (directory / "tmp").mkdir()
    nowhere = f"{LOOPBACK}:{free_port()}"
    return {
        "TMPDIR": str(directory / "tmp"),
        "OMP_WAIT_POLICY": "passive",
        "LOSSFORGE_URL": f"http://{nowhere}",
        "LOSSFORGE_REDIS_URL": f"redis://{nowhere}",
        "LOSSFORGE_DATA_DIR": str(directory / "tmp" / "own"),
    }


def wheel(directory):
    run(program("uv"), "build", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


def git_url(directory):
    """A repository of the files as they are now, less what git ignores."""
    git, repository = program("git"), directory / "repository"
    for name in ("service", "workers"):
        shutil.copytree(ROOT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in filter(Path.is_file, ROOT.iterdir()):
        if path.name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(path, repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        run(git, *words, cwd=repository)
    return f"git+{repository.as_uri()}"


def figures(output, loss):
    row = re.search(rf"^{loss} {{2,}}(.*)$", output, re.MULTILINE)
    return [float(number.replace(",", "")) for number in re.findall(r"[\d.,]+", row[1])]


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_demo(tmp_path, source):
    uv, venv = program("uv"), tmp_path / "venv"
    run(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    run(uv, "pip", "install", "--python", venv, source(tmp_path), cwd=tmp_path)
    environment = clean_environment() | isolated(tmp_path)
    environment.pop("PYTHONPATH", None)
    output = run(venv / "bin" / "lossforge", "demo", cwd=tmp_path, env=environment)

    assert figures(output, "asymmetric_squared")[0] < 25 < 40 < figures(output, "squared")[0]
    assert figures(output, "focal")[0] > figures(output, "logistic")[0]
    assert not list((tmp_path / "tmp").iterdir())

    def console_files(package):
        return {path.relative_to(package) for path in package.glob("api/console/static/**/*")}

    assert console_files(next(venv.glob("lib/*/site-packages/lossforge"))) == console_files(ROOT / "service/lossforge")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_demo_leaves_no_process(tmp_path, ending):
    # A shell's background jobs, a CI run among them, would pass on an ignored SIGINT.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with Program([SCRIPTS / "lossforge", "demo"], tmp_path / "log", isolated(tmp_path), **options) as demo:
        eventually(lambda: "How long" in demo.log.read_text() and len(demo.family()) > 3, seconds=300)
        started = demo.family()[1:]
        demo.process.send_signal(ending)
        status = demo.process.wait(60)
        eventually(lambda: not any(map(alive, started)))
    assert "Traceback" not in demo.log.read_text()
    if ending == signal.SIGINT:
        assert status == 130
        assert not list((tmp_path / "tmp").iterdir())


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
