"""The wheel, installed as users will have it, and run outside the checkout."""

import ast
import io
import re
import shutil
import signal
import subprocess
import sys
import tomllib
import zipfile
from contextlib import ExitStack, contextmanager
from importlib.metadata import packages_distributions
from pathlib import Path

import openpyxl
import polars as pl
import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.data import ROOT
from tests.support.deliveries import ROW, deliveries_csv
from tests.support.servers import LOOPBACK, DaskCluster, Program, clean_environment, eventually, free_port, program
from tests.support.service import SCRIPTS, Service, ok, variables

pytestmark = pytest.mark.timeout(1200)

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DECLARED = [Requirement(line) for lines in (PROJECT["dependencies"], *EXTRAS.values()) for line in lines]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


class Install:
    """An environment. Its compiled kernels last from one set of extras to the next, which saves most of the time."""

    def __init__(self, directory, python):
        self.directory, self.scripts = directory, directory / "venv" / "bin"
        self.variables = {"XDG_CACHE_HOME": str(directory / "cache"), "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
        run(program("uv"), "venv", "--python", python, directory / "venv", cwd=directory)

    def pip(self, verb, *words):
        return run(program("uv"), "pip", verb, "--python", self.scripts / "python", *words, cwd=self.directory)

    def hold_only(self, wheel, extras=(), *others):
        self.pip("install", "--exact", f"{wheel}[{','.join(extras)}]", *others)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run(program("uv"), "build", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    """On Python 3.13, which gets a newer XGBoost than 3.11 can."""
    directory = tmp_path_factory.mktemp("newest")
    found = subprocess.run([program("uv"), "python", "find", "3.13"], capture_output=True, text=True, cwd=directory)
    if found.returncode:
        pytest.skip("needs program: python3.13")
    return Install(directory, found.stdout.strip())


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


def as_workbook(frame):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for row in (frame.columns, *frame.rows()):
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


@contextmanager
def serving(request, install, extras, **settings):
    """The install's service, with each of `extras` put to use."""
    directory, settings = request.getfixturevalue("tmp_path"), settings | install.variables
    with ExitStack() as stack:
        if "dask" in extras:
            dask = stack.enter_context(DaskCluster(directory, install.scripts, 2, variables(settings)))
            settings |= {"dask_url": dask.url, "dask_min_rows": 0}
        if "postgres" in extras:
            settings["database_url"] = request.getfixturevalue("postgres").new_database()
        service = stack.enter_context(Service(directory, scripts=install.scripts, **settings))
        yield service
        assert service.stop() == 0


def do_the_main_job(service, install, extras):
    """The README's, and a look at each library that it does not reach."""
    directory, table = service.directory, pl.read_csv(deliveries_csv(2000).encode())
    table.write_csv(directory / "deliveries.csv")
    environment = clean_environment() | install.variables | {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key}
    for words in (
        "train deliveries.csv --target minutes --loss asymmetric_squared --param under=4 --model eta "
        "--booster rounds=60 --booster learning_rate=0.3 --booster max_depth=3",
        "predict eta deliveries.csv -o scored.csv",
    ):
        run(install.scripts / "lossforge", *words.split(), cwd=directory, env=environment)
    late = table["minutes"] - pl.read_csv(directory / "scored.csv")["prediction"]
    assert 0.1 < (late > 0).mean() < 0.4
    assert late.abs().mean() < 4  # The table's noise alone gives 2.4.

    in_json = service.predict("eta", [ROW])["predictions"]
    assert service.predict("eta", {name.upper(): [value] for name, value in ROW.items()})["predictions"] == in_json
    assert service.predict("eta", as_workbook(pl.DataFrame([ROW])), "row.xlsx")["predictions"] == in_json
    for path in ("/", "/metrics", "/openapi.json", "/v1/losses", "/v1/models/eta/export?format=xgboost"):
        assert service.http.get(path, follow_redirects=True).status_code == 200, path
    exported = service.http.get("/v1/models/eta/export?format=onnx")
    assert exported.is_success if "onnx" in extras else "lossforge[onnx]" in exported.text
    eventually(lambda: ok(service.http.get("/readyz"))["status"] == "ok")


def test_the_lowest_declared_versions_do_the_main_job(request, tmp_path, wheel, s3, redis):
    if sys.version_info >= (3, 12):
        pytest.skip("the lowest versions are those for the lowest Python")
    floors = {each.name: next(bound.version for bound in each.specifier if bound.operator == ">=") for each in DECLARED}
    lowest = Install(tmp_path, sys.executable)
    lowest.hold_only(wheel, EXTRAS, *(f"{name}=={number}" for name, number in floors.items()))
    with serving(request, lowest, EXTRAS, redis_url=redis.url, blob_url=s3.new_url(), **s3.credentials) as service:
        do_the_main_job(service, lowest, EXTRAS)
        tuned = service.train(deliveries_csv(), "minutes", "squared", tune={"trials": 2}, booster={"rounds": 5})
        assert service.http.get(f"/v1/models/{tuned}/report", headers={"Accept": "text/html"}).is_success


def test_the_newest_versions_run_the_demo(tmp_path, wheel, newest):
    newest.hold_only(wheel)
    assert re.findall(r"^xgboost[\w-]*", newest.pip("freeze"), re.MULTILINE) == ["xgboost"]
    environment = clean_environment() | newest.variables | isolated(tmp_path)
    output = run(newest.scripts / "lossforge", "demo", cwd=tmp_path, env=environment)

    assert figures(output, "asymmetric_squared")[0] < 25 < 40 < figures(output, "squared")[0]
    assert figures(output, "focal")[0] > figures(output, "logistic")[0]
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize("extra", EXTRAS)
def test_each_extra_alone_does_the_main_job(request, wheel, newest, extra):
    newest.hold_only(wheel, [extra])
    with serving(request, newest, [extra]) as service:
        do_the_main_job(service, newest, [extra])


def test_an_install_from_git_has_the_wheel_s_files_and_the_wheel_has_the_console(tmp_path, wheel):
    target = tmp_path / "target"
    run(program("uv"), "pip", "install", "--python", sys.executable, "--no-deps", "--target", target, git_url(tmp_path))

    def files(root, pattern):
        return {str(path.relative_to(root)) for path in root.glob(pattern) if path.is_file()}

    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert files(target, "lossforge/**/*") | files(target, "lossforge_workers/**/*") == packed
    assert set() < files(ROOT / "service", "lossforge/api/console/static/**/*") <= packed


def test_every_library_that_is_imported_is_declared():
    imported = set()
    for path in [*ROOT.glob("service/**/*.py"), *ROOT.glob("workers/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    libraries = imported - sys.stdlib_module_names - {"lossforge", "lossforge_workers", "xgboost"}
    providers, declared = packages_distributions(), {canonicalize_name(each.name) for each in DECLARED}
    assert [name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_demo_leaves_no_process(tmp_path, ending):
    # A shell's background jobs, a CI run among them, would pass on an ignored SIGINT.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with Program([SCRIPTS / "lossforge", "demo"], tmp_path / "log", isolated(tmp_path), **options) as demo:
        eventually(lambda: demo.process.poll() is not None or is_training(demo), seconds=300)
        assert demo.process.poll() is None, demo.log.read_text()
        started = demo.family()[1:]
        demo.process.send_signal(ending)
        status = demo.process.wait(60)
        eventually(lambda: not any(map(alive, started)))
    assert "Traceback" not in demo.log.read_text()
    if ending == signal.SIGINT:
        assert status == 130
        assert not list((tmp_path / "tmp").iterdir())


def is_training(demo):
    return "How long" in demo.log.read_text() and len(demo.family()) > 3


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
