import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.bundles import make_bundle, sample_frame
from tests.support.servers import Postgres
from tests.support.service import Service, ok


def test_loaded_models_answer_keys_in_use_while_postgresql_is_frozen(tmp_path):
    small, large = (sample_frame(rows).write_csv() for rows in (1, 20_000))
    with Postgres() as postgres, Service(tmp_path, workers=0, database_url=postgres.new_database()) as service:
        ok(service.send("/v1/models/m/versions", make_bundle().to_bytes()))
        with service.client(service.new_key("predict")["key"]) as caller, ThreadPoolExecutor(50) as others:

            def score(route, body):
                return caller.post(f"/v1/models/m/{route}", content=body, timeout=60).raise_for_status().content

            one_row = score("predict", small)
            postgres.signal_all(signal.SIGSTOP)
            try:
                # These take every thread that FastAPI's routes share.
                stuck = [others.submit(service.http.get, "/v1/datasets") for _ in range(50)]
                thaw = time.monotonic() + 3
                while time.monotonic() < thaw:
                    assert score("predict", small) == one_row
                    time.sleep(0.05)
                frozen = [score(route, large) for route in ("predict", "batch", "explain")]
            finally:
                postgres.signal_all(signal.SIGCONT)
            assert frozen == [score(route, large) for route in ("predict", "batch", "explain")]
            assert {answer.result().status_code for answer in stuck} <= {200, 503}
