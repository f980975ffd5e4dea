import re

from lossforge.settings import Settings
from tests.support.data import ROOT
from tests.support.deliveries import deliveries_csv
from tests.support.docs import code_blocks, run_blocks
from tests.support.servers import LOOPBACK, program
from tests.support.service import Service


def test_the_api_page_s_commands_run(tmp_path):
    program("curl"), program("jq")
    (tmp_path / "deliveries.csv").write_text(deliveries_csv())
    with Service(tmp_path) as service:
        environment = {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key, "no_proxy": LOOPBACK}
        printed = run_blocks(code_blocks(ROOT / "docs" / "api.md", "sh"), "sh", tmp_path, environment)
        assert '"state": "succeeded"' in printed
        assert service.card("eta@production")["version"] == 1


def test_the_operations_page_names_every_setting():
    documented = set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs" / "operations.md").read_text()))
    assert {name.upper() for name in Settings.model_fields} - documented == {"LIMITS"}
