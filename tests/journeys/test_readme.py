import re

import polars as pl

from lossforge.losses import BUILT_IN
from tests.support.commands import reaching
from tests.support.data import ROOT
from tests.support.deliveries import deliveries_csv
from tests.support.docs import code_blocks, run_blocks
from tests.support.servers import program
from tests.support.service import Service


def test_the_examples_run_and_agree(tmp_path):
    program("curl")
    (tmp_path / "deliveries.csv").write_text(deliveries_csv())
    with Service(tmp_path / "service") as service:
        for language in ("sh", "python"):
            run_blocks(code_blocks(ROOT / "README.md", language), language, tmp_path, reaching(service))
        asked = run_blocks(code_blocks(ROOT / "docs/distributions.md", "python"), "python", tmp_path, reaching(service))
        assert "prediction_0.95" in asked
        worked = run_blocks(code_blocks(ROOT / "docs/boosting.md", "python"), "python", tmp_path, reaching(service))
    by_curl, by_python, by_cli = (pl.read_csv(tmp_path / f"by-{way}.csv") for way in ("curl", "python", "cli"))
    assert by_curl.equals(by_python) and by_curl.equals(by_cli)
    assert 0.1 < (pl.read_csv(tmp_path / "deliveries.csv")["minutes"] > by_curl["prediction"]).mean() < 0.4
    assert worked.split() == ["x1", "10.0", "0.6152", "x1", "10.0", "0.5683"]


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_loss_is_in_the_manual():
    page = (ROOT / "docs/losses.md").read_text()
    assert [name for name in BUILT_IN if f"`{name}`" not in page] == []
