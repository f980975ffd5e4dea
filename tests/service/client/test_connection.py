"""Finding the key, and what is and is not sent again when a relay in front of the service misbehaves."""

import httpx
import polars as pl
import pytest

from lossforge import Client, ServiceError, Unreachable
from lossforge.client import connection
from lossforge.client.address import find_key
from lossforge.errors import InvalidInput
from tests.support.loans import loans
from tests.support.servers import LOOPBACK, free_port


@pytest.fixture
def pauses(monkeypatch):
    class Clock(list):
        sleep = list.append

    monkeypatch.setattr(connection, "time", clock := Clock())
    return clock


@pytest.fixture
def relayed(relay, service, pauses):
    with Client(relay.url, service.key) as client:
        yield client


@pytest.fixture
def on_its_machine(monkeypatch, service):
    for name in ("LOSSFORGE_KEY", "LOSSFORGE_ADMIN_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("LOSSFORGE_DATA_DIR", str(service.data_dir))


@pytest.fixture
def file(tmp_path):
    loans().write_csv(tmp_path / "loans.csv")
    return tmp_path / "loans.csv"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_the_installed_key_is_found_for_this_machine(on_its_machine, service, host):
    assert find_key(None, httpx.URL(f"http://{host}:1")) == service.key


@pytest.mark.parametrize("host", ["example.com", "192.0.2.1", "localhost.example.com", "127.0.0.1.example.com"])
def test_the_installed_key_is_kept_from_other_hosts(on_its_machine, monkeypatch, host):
    url = httpx.URL(f"http://{host}")
    assert find_key(None, url) is None
    monkeypatch.setenv("LOSSFORGE_ADMIN_KEY", "the-servers-own")
    assert find_key(None, url) is None
    monkeypatch.setenv("LOSSFORGE_KEY", "chosen")
    assert find_key(None, url) == "chosen"


def test_the_installed_key_passes_no_proxy_and_follows_no_redirect(on_its_machine, monkeypatch, service, relay):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", relay.url)
    assert Client(service.url).losses.get("focal").task == "binary"
    assert not relay.seen
    relay.faults["focal"] = [(307, {"Location": f"{relay.url}/elsewhere"})]
    with pytest.raises(ServiceError, match="307"):
        Client(relay.url).losses.get("focal")
    assert len(relay.seen) == 1


def test_a_malformed_address_is_refused():
    with pytest.raises(InvalidInput, match="must look like"):
        Client("localhost:1")


def test_an_absent_service_says_how_to_start_one(pauses):
    with pytest.raises(Unreachable, match="lossforge serve"):
        Client(f"http://{LOOPBACK}:{free_port()}", "key").losses.get("focal")
    assert len(pauses) == connection.RETRIES_BEFORE_CONTACT


def test_a_job_whose_answer_is_lost_is_made_once_and_followed_through_breaks(relay, service, trained, client, pauses):
    relay.faults = {"jobs": ["lost", (503, {})], "events": ["cut", "lost"]}
    steps, spec = [], {"model": "client-once", "booster": {"rounds": 30}, "validation": None}
    with Client(relay.url, service.key, progress=steps.append, on_warning=print) as relayed:
        assert relayed.train(trained.dataset, "income", "squared", **spec).version == 1
    assert [job.spec["model"] for job in client.jobs.list()].count("client-once") == 1
    assert [step.done for step in steps if step.stage == "train"] == list(range(1, 31))
    assert relay.faults == {"jobs": [], "events": []}


def test_an_upload_that_may_have_arrived_is_not_repeated(relay, relayed, file):
    relay.faults["datasets"] = ["lost"]
    with pytest.raises(Unreachable, match="not sent again"):
        relayed.upload(file)
    assert len(relay.seen) == 1


def test_an_upload_that_was_turned_away_waits_as_asked(relay, relayed, file, pauses):
    relay.faults["datasets"] = [(429, {"Retry-After": "7"})]
    assert relayed.upload(file).rows == 400
    assert len(pauses) == 1 and 7 <= pauses[0] < 9


def test_a_download_that_breaks_starts_again(relay, relayed, client, trained, file, tmp_path):
    relay.faults["batch"] = ["cut"]
    relayed.predict_file(trained, file, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["label"].equals(client.predict(trained, file)["label"])
    assert len(relay.seen) == 2


@pytest.mark.parametrize(("fault", "requests"), [((502, {}), 7), ((503, {"Retry-After": "3600"}), 1), ((200, {}), 1)])
def test_retries_end_in_a_plain_error(relay, relayed, fault, requests):
    relay.faults["focal"] = [fault] * 20
    with pytest.raises(ServiceError, match=f"answered {fault[0]}"):
        relayed.losses.get("focal")
    assert len(relay.seen) == requests
