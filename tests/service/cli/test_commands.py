import json
import os
import pty
import signal
from contextlib import suppress

import polars as pl
import pytest

from tests.support.commands import Command, packages_loaded_by, reaching
from tests.support.loans import MARKUP, RICH, loans
from tests.support.servers import LOOPBACK, Program, eventually, free_port
from tests.support.service import SCRIPTS, ok

TRAIN = ("train", "loans.csv", "--target", "default", "--id", "loan")


@pytest.fixture(scope="module")
def lossforge(service, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cli")
    loans().write_csv(directory / "loans.csv")
    return Command(directory, reaching(service))


@pytest.fixture(scope="module")
def training(lossforge):
    options = ["--param", "alpha=.6", "--ignore", '"branch, floor"', "--booster", "rounds=20", "--segment", MARKUP]
    return lossforge(*TRAIN, "--loss", "focal", "--model", "cli", "--compare", *options)


def test_help_loads_no_large_library():
    loaded = packages_loaded_by("from lossforge.cli import app\napp(['train', '--help'], standalone_mode=False)")
    assert not loaded & {"httpx", "numpy", "polars", "fastapi", "sqlalchemy"}


def test_train_prints_the_reports_headline(service, training):
    report = ok(service.http.get("/v1/models/cli@1/report"))
    assert report["spec"]["objective"]["params"]["alpha"] == 0.6
    assert report["spec"]["columns"]["ignore"] == ["branch, floor"]
    for words in ("cli@1", f"{report['metrics']['auc']:.4g}", report["comparison"]["verdict"][:60], RICH, MARKUP):
        assert words in training.stdout


def test_options_lie_over_a_spec_file(lossforge, service):
    objective = {"formula": "where(y > z, k, j) * (y - z)**2", "task": "regression", "params": {"k": 2, "j": 1}}
    spec = {"target": "income", "objective": objective, "booster": {"rounds": 3, "max_depth": 2}, "validation": None}
    (lossforge.directory / "spec.json").write_text(json.dumps(spec))
    options = ["--param", "k=9", "--booster", "rounds=4", "--weight", RICH, "--ignore", "loan,default"]
    trained = lossforge.json("train", "loans.csv", "--spec", "spec.json", *options)
    card = service.card(f"{trained['model']}@{trained['version']}")
    assert card["spec"]["objective"]["params"] == {"k": 9, "j": 1}
    assert (card["rounds"], card["spec"]["booster"]["max_depth"], card["spec"]["columns"]["weight"]) == (4, 2, RICH)
    assert card["spec"]["validation"] is None


def test_predict_gives_the_services_file(lossforge, service, training):
    source = lossforge.directory / "loans.csv"
    expected = service.send("/v1/models/cli@1/batch", source, keep="income", reasons=2).text
    assert (
        lossforge("predict", "cli", "-", "--keep", "income", "--reasons", 2, input=source.read_text()).stdout
        == expected
    )
    assert lossforge.json("predict", "cli", source, "-o", "out.parquet")["rows"] == 400
    assert pl.read_parquet(lossforge.directory / "out.parquet").columns == ["loan", "prediction", "label"]


def test_warnings_stay_out_of_the_answer(lossforge, training):
    done = lossforge("predict", "cli", "-", input=loans().with_columns(pl.lit("west").alias(MARKUP)).write_csv())
    assert "warning: " in done.stderr and "west" in done.stderr
    assert len(done.stdout.splitlines()) == 401


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (("train", "loans.csv", "--target", "[/defualt]", "--loss", "focal"), 1, "[/defualt]"),
        (("train", "absent.csv", "--target", "y", "--loss", "focal"), 1, "absent.csv: No such file"),
        (("predict", "cli", "loans.csv", "-o", "absent/out.csv"), 1, "absent/out.csv: No such file"),
        (TRAIN, 2, "lossforge losses list"),
        ((*TRAIN, "--loss", "focal", "--param", "alpha"), 2, "name=value"),
        (("predict", "cli", "loans.csv", "--read", "delimeter=tab"), 2, "Did you mean"),
        (("models", "delete", "cli"), 2, "--all"),
        (("serve", "--port", "0", "--no-auth"), 2, "--bundle"),
    ],
)
def test_mistakes_have_a_message_and_a_status(lossforge, words, status, message):
    done = lossforge(*words, status=status)
    assert message in done.stderr
    assert not done.stdout


def test_with_no_service_or_no_key_it_says_what_to_do(service, tmp_path):
    elsewhere = {"LOSSFORGE_DATA_DIR": str(tmp_path / "none")}
    absent = Command(tmp_path, elsewhere | {"LOSSFORGE_URL": f"http://{LOOPBACK}:{free_port()}"})
    assert "`lossforge serve`" in absent("models", "list", status=3).stderr
    assert "LOSSFORGE_KEY" in Command(tmp_path, reaching(service) | elsewhere)("models", "list", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_names_from_a_file_stay_text(lossforge):
    loans().rename({"income": "\x1b[2Jincome"}).write_csv(lossforge.directory / "escape.csv")
    out = lossforge("datasets", "upload", "escape.csv").stdout
    assert RICH in out and r"\x1b[2Jincome" in out and "\x1b" not in out


def test_a_terminal_shows_progress_and_ctrl_c_cancels(lossforge, service):
    terminal, its_end = pty.openpty()
    command = Command(lossforge.directory, reaching(service) | {"TERM": "xterm", "COLUMNS": "120"})
    with command.start(
        *TRAIN, "--loss", "logistic", "--model", "cli-endless", "--tune", 1000, stderr=its_end
    ) as process:
        os.close(its_end)
        drawn = b""
        try:
            while b"of at most 1,000" not in drawn:
                drawn += os.read(terminal, 4096)
        finally:
            process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while os.read(terminal, 4096):
                pass
    os.close(terminal)
    assert process.returncode == 130
    job = next(job for job in lossforge.json("jobs", "list") if job["spec"]["model"] == "cli-endless")
    assert service.wait(job["id"])["state"] == "cancelled"
    assert "was cancelled" in lossforge("jobs", "wait", job["id"], status=1).stderr


def test_a_data_set_is_scored_and_measured_in_the_background(lossforge, service, training):
    dataset = lossforge.json("datasets", "upload", "loans.csv", "--read", "delimiter=comma")["id"]
    assert dataset in lossforge("datasets", "list", "--limit", 1).stdout
    (lossforge.directory / "score.json").write_text(json.dumps({"kind": "score", "model": "cli", "dataset": dataset}))
    job = lossforge("jobs", "submit", "score.json").stdout.strip()
    assert "succeeded" in lossforge("jobs", "wait", job).stdout
    lossforge("jobs", "download", job, "-o", "background.csv")
    assert (lossforge.directory / "background.csv").read_text() == lossforge("predict", "cli", "loans.csv").stdout
    assert "auc" in lossforge("evaluate", "cli", dataset).stdout
    assert "stable" in lossforge("drift", "cli", dataset).stdout
    lossforge("jobs", "delete", job)
    lossforge("datasets", "delete", dataset)
    assert service.http.get(f"/v1/datasets/{dataset}").status_code == 404


def test_models_move_between_names_and_servers(lossforge, service, training, tmp_path):
    assert lossforge("models", "export", "cli").stdout == "cli-1.lossforge\n"
    assert lossforge.json("models", "import", "cli-copy", "cli-1.lossforge")["version"] == 1
    lossforge("aliases", "set", "cli-copy", "live", 1)
    for words in (("models", "versions"), ("models", "show"), ("aliases", "list")):
        assert "live" in lossforge(*words, "cli-copy").stdout
    lossforge("aliases", "delete", "cli-copy", "live")
    lossforge("models", "delete", "cli-copy", "--all")
    assert service.http.get("/v1/models/cli-copy").status_code == 404

    port, bundle = free_port(), lossforge.directory / "cli-1.lossforge"
    words = ["serve", "--bundle", bundle, "--port", port, "--data-dir", tmp_path]
    with Program([SCRIPTS / "lossforge", *words], tmp_path / "log") as server:
        eventually(lambda: '"ready"' in server.log.read_text())
        alone = Command(
            lossforge.directory, {"LOSSFORGE_URL": f"http://{LOOPBACK}:{port}", "LOSSFORGE_DATA_DIR": str(tmp_path)}
        )
        assert alone("predict", "cli-1", "loans.csv").stdout == lossforge("predict", "cli", "loans.csv").stdout


def test_losses_and_keys(lossforge, service):
    lossforge("losses", "save", "cli_late", "--formula", "k * (y - z)**2", "--task", "regression", "--param", "k=3")
    assert "k * (y - z)**2" in lossforge("losses", "show", "cli_late").stdout
    lossforge("losses", "delete", "cli_late")
    assert service.http.get("/v1/losses/cli_late").status_code == 404

    reader = service.client(lossforge("keys", "create", "cli", "--scope", "read,predict").stdout.strip())
    assert (reader.get("/v1/models").status_code, reader.get("/v1/keys").status_code) == (200, 403)
    lossforge("keys", "revoke", lossforge.json("keys", "list", "--limit", 1)[0]["id"])
    assert reader.get("/v1/models").status_code == 401
