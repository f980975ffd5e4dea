"""A scheduler and two workers on loopback, started as an operator would."""

import distributed
import numpy as np
import polars as pl
import pytest

from tests.support.samples import QUICK, sample
from tests.support.servers import DaskCluster
from tests.support.service import SCRIPTS, Service, ok
from tests.support.spellings import UNITS, as_text, with_effects


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dask")
    with (
        DaskCluster(directory, SCRIPTS) as dask,
        distributed.Client(dask.url, set_as_default=False) as client,
        Service(directory, dask_url=dask.url, dask_min_rows=1000) as service,
    ):
        yield service, client


def table(loss, seed):
    rng = np.random.default_rng(seed)
    rows = sample(loss, 20_000, seed) | {"shop": np.char.add("s", rng.integers(300, size=20_000).astype(str))}
    if loss == "poisson":
        rows["years"] = rng.uniform(0.1, 2, 20_000)
        rows["y"] = rng.poisson(rows["y"] / 300 * rows["years"])
    return pl.DataFrame(rows).sort("a").write_csv()


def tasks_run(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize("loss", ["focal", "fair", "poisson", "late_fine", "distribution"])
def test_the_held_out_score_is_one_machines(service, cluster, loss):
    (clustered, client), scores = cluster, []
    before = tasks_run(client)
    for where in (service, clustered):
        columns = {"exposure": "years"} if loss == "poisson" else {}
        model = where.train(table(loss, 0), "y", loss, columns=columns, booster={"learning_rate": 0.2, "max_depth": 4})
        test = where.upload(table(loss, 1))["id"]
        scores.append(where.run({"kind": "evaluate", "model": model, "dataset": test})["result"]["metrics"]["loss"])
    assert scores[1] == pytest.approx(scores[0], rel=0.01, abs=0.01)
    assert all(count > before[worker] for worker, count in tasks_run(client).items())


def test_curves_pairs_and_a_blend_are_one_machines(service, cluster):
    rows = sample(rows=3000)
    data, scores = pl.DataFrame(rows | {"y": rows["y"] + 2000 * rows["a"] * rows["b"]}).write_csv(), []
    recipe = {"additive": True, "pairs": True, "blend": [{"share": 0.3, "booster": QUICK}]}
    for where in service, cluster[0]:
        model = where.train(data, "y", "squared", effort="fast", booster=QUICK, recipe=recipe)
        scores.append(where.card(model)["metrics"]["loss"])
    assert scores[1] == pytest.approx(scores[0], rel=0.05)


def test_spellings_that_the_target_tells_apart_stay_apart(cluster):
    service, client = cluster
    before, fresh = tasks_run(client), with_effects(UNITS, seed=1)
    model = service.train(as_text(with_effects(UNITS)), "y", "squared", booster=QUICK)
    assert np.std(service.predict(model, as_text(fresh))["predictions"] - fresh["y"]) < 1.3
    assert tasks_run(client) != before


def test_tuning_prunes_on_the_cluster_and_a_cancelled_job_frees_it(cluster):
    service, _ = cluster
    endless = service.submit(service.spec(table("fair", 0), "y", "fair", validation=None, booster={"rounds": 20_000}))
    next(data for _, _, data in service.events(endless["id"]) if "metrics" in data)
    ok(service.http.post(f"/v1/jobs/{endless['id']}/cancel"))
    booster = {"learning_rate": 0.5, "max_depth": 2, "rounds": 12}
    model = service.train(table("fair", 0), "y", "fair", tune={"trials": 6}, booster=booster)
    assert len(ok(service.http.get(f"/v1/models/{model}/report"))["tuning"]["trials"]) == 6
