"""A real table gets to a scored file by each way in, following the manual's own words."""

import shutil

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.browser import chromium, console, download, sign_in
from tests.support.commands import Command, reaching
from tests.support.data import ROOT, shared_file
from tests.support.docs import code_blocks, run_blocks
from tests.support.servers import program
from tests.support.service import Service

DOCS = ROOT / "docs"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Its own, since the manual's model names are fixed."""
    with Service(tmp_path_factory.mktemp("new-user")) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    shutil.copy(shared_file("data/telco_churn.csv"), tmp_path / "customers.csv")
    return tmp_path


def follow(blocks, language, folder, service):
    return run_blocks(blocks, language, folder, reaching(service) | {"LOSSFORGE_KEY": "", "LOSSFORGE_ADMIN_KEY": ""})


def check_scored(path):
    customers, scored = pl.read_csv(shared_file("data/telco_churn.csv")), pl.read_csv(path)
    churned = customers["Churn"] == "Yes"
    assert scored.columns == ["customerID", "prediction", "label"]
    assert scored["customerID"].equals(customers["customerID"])
    assert set(scored["label"]) == {"Yes", "No"}
    assert roc_auc_score(churned, scored["prediction"]) > 0.83
    assert scored["prediction"].mean() == pytest.approx(churned.mean(), rel=0.1)


def test_by_the_command_line(folder, service):
    follow([block for block in code_blocks(DOCS / "cli.md", "sh") if "curl" not in block], "sh", folder, service)
    check_scored(folder / "scored.csv")


def test_by_curl(folder, service):
    program("curl")
    follow([block for block in code_blocks(DOCS / "cli.md", "sh") if "curl" in block], "sh", folder, service)
    check_scored(folder / "scored-by-curl.csv")


def test_by_the_client(folder, service):
    check = "assert offline['prediction'].equals(scores['prediction'])"
    follow([*code_blocks(DOCS / "client.md", "python"), check], "python", folder, service)
    check_scored(folder / "scored.csv")


def test_by_the_console(folder, service):
    with chromium() as browser, console(browser, service.url) as page:
        sign_in(page, Command(folder, reaching(service))("key").stdout.strip())
        page.get_by_label("Drop a file").set_input_files(folder / "customers.csv")
        page.get_by_role("link", name="Train a model").click()
        page.get_by_label("focal").check()
        page.get_by_role("button", name="Start training").click()
        page.get_by_role("link", name="Read the report").click()
        page.get_by_role("link", name="Score", exact=True).click()
        page.get_by_label("Drop a file").set_input_files(folder / "customers.csv")
        check_scored(download(page, "Download CSV"))
