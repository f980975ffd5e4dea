"""Each guide's code, run against the service on the real data, and what its text says will come out."""

import re

from pytest import approx

from tests.support.data import ROOT, shared_file
from tests.support.docs import code_blocks, run_blocks


def follow(guide, files, service, directory):
    for name in files:
        (directory / name).symlink_to(shared_file(f"data/{name}"))
    blocks = code_blocks(ROOT / "docs" / "guides" / f"{guide}.md", "python")
    printed = run_blocks(blocks, "python", directory, {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key})
    assert "<svg" in next(directory.glob("*.html")).read_text(encoding="utf-8")
    return printed


def figure(printed, after):
    return float(re.search(rf"{after} (-?\d+\.?\d*)", printed)[1])


def test_credit_risk(service, tmp_path):
    printed = follow("credit-risk", ["taiwan_credit_default.csv.gz"], service, tmp_path)
    assert figure(printed, "auc:") == approx(0.78, abs=0.02)
    assert figure(printed, "Kept aside: AUC") == approx(0.78, abs=0.02)
    assert figure(printed, "decile 1: .* lift") == approx(3, abs=0.4)
    assert figure(printed, "decile 1: .* defaulted,") == approx(figure(printed, "decile 1:"), rel=0.1)
    assert "did not help: it is within chance" in printed and "score stable" in printed
    assert figure(printed, "PSI of AGE:") > figure(printed, "PSI of LIMIT_BAL:") > 0.25


def test_insurance(service, tmp_path):
    printed = follow("insurance", ["dataCar.csv.gz", "ausautoBI8999.csv.gz"], service, tmp_path)
    assert "Leaks: ['claimcst0', 'clm']" in printed
    assert figure(printed, "deviance:") == approx(0.37, abs=0.015)
    assert figure(printed, "gini:") == approx(0.1, abs=0.04)
    assert figure(printed, "Claims a year:") == approx(0.2, abs=0.05)
    assert figure(printed, "actual / expected") == approx(1, abs=0.12)
    assert "within chance of squared" in printed and printed.count("This loss") == 2 and "did worse" not in printed


def test_delivery_times(service, tmp_path):
    printed = follow("delivery-times", ["nycflights13_flights.csv.gz"], service, tmp_path)
    assert "This loss helped" in printed and "worse on mae" in printed
    assert figure(printed, "share_late:") < 0.6 * figure(printed, "share_late: .* against")
    assert figure(printed, "bias:") > 3
    assert figure(printed, "level 0.9: covers") == approx(90, abs=4)
    assert 0 < figure(printed, "six hours:") < 0.3 and 330 < figure(printed, "Promise:") < 400
    assert figure(printed, "Cost a flight:") < 45 and figure(printed, "share fined:") < 0.15
    assert figure(printed, "December:") < 80 and "score stable" in printed
