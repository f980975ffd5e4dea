import json

import pytest

from lossforge.errors import Conflict, TooManyRequests
from lossforge.schemas.pages import ErrorInfo
from lossforge.store.leases import LeaseLost, Outcome, checkpoint_folder, result_folder
from tests.support.records import add_job, holds, lapse, race, write_version


def trained(store, attempt):
    return Outcome({"metrics": {}}, version=write_version(store, result_folder(attempt)))


def test_jobs_are_claimed_oldest_first_and_once_each(store):
    ids = [add_job(store).id for _ in range(6)]
    assert store.leases.claim().id == ids[0]
    claimed = [job.id for job in race(*[store.leases.claim] * 8) if job]
    assert sorted(claimed) == ids[1:]


def test_a_worker_that_lost_its_lease_can_write_nothing(store):
    add_job(store)
    old = store.leases.claim()
    lapse(store, old)
    new = store.leases.claim()
    assert (new.id, new.attempt) == (old.id, 2)
    for write in (
        lambda: store.leases.renew(old),
        lambda: store.leases.hand_back(old),
        lambda: store.leases.fail(old, ErrorInfo(code="late", message="Late.")),
        lambda: store.leases.succeed(old, trained(store, old)),
    ):
        with pytest.raises(LeaseLost):
            write()
    store.leases.succeed(new, trained(store, new))
    assert store.jobs.get(new.id).result == {"model": "eta", "version": 1, "metrics": {}}
    assert store.models.resolve("eta").folder == result_folder(new)


def test_a_worker_that_may_not_take_over_still_takes_queued_jobs(store):
    add_job(store)
    lapse(store, store.leases.claim())
    queued = add_job(store)
    assert store.leases.claim(lambda: False).id == queued.id
    assert store.leases.claim(lambda: False) is None
    assert store.leases.claim(lambda: True).attempt == 2


def test_a_late_renewal_keeps_a_job_that_nobody_took(store):
    add_job(store)
    job = store.leases.claim()
    lapse(store, job)
    store.leases.renew(job)
    assert store.leases.claim() is None


def test_a_job_that_outlives_three_workers_fails_but_hand_backs_do_not_count(store):
    job = add_job(store)
    for _ in range(4):
        store.leases.hand_back(store.leases.claim())
    for _ in range(3):
        lapse(store, store.leases.claim())
    assert store.leases.claim() is None
    assert store.jobs.get(job.id).error.code == "worker_lost"


def test_a_job_handed_back_with_a_delay_waits(store):
    add_job(store)
    store.leases.hand_back(store.leases.claim(), delay=60)
    assert store.leases.claim() is None


def test_a_cancelled_job_publishes_nothing_and_leaves_nothing(store):
    add_job(store)
    job = store.leases.claim()
    store.blobs.put(checkpoint_folder(job), "fit", b"state")
    store.loose.sweep()
    assert holds(store, checkpoint_folder(job), "fit")
    store.jobs.cancel(job.id)
    store.loose.sweep()
    with pytest.raises(LeaseLost):
        store.leases.succeed(job, trained(store, job))
    store.leases.disown(job)
    store.loose.sweep()
    assert store.models.page(9).items == []
    assert not holds(store, checkpoint_folder(job), "fit")
    assert not holds(store, result_folder(job), "model.lossforge")


def test_a_worker_unsure_whether_it_published_does_not_destroy_its_version(store):
    add_job(store)
    job = store.leases.claim()
    store.leases.succeed(job, trained(store, job))
    store.leases.disown(job)
    store.loose.sweep()
    assert holds(store, result_folder(job), "model.lossforge")


def test_events_are_numbered_in_order_and_hold_no_nan(store):
    add_job(store)
    job = store.leases.claim()
    rounds = [{"stage": "fit", "round": n, "total": 3, "metrics": {"train": {"loss": float("nan")}}} for n in (1, 2, 3)]
    store.leases.renew(job, rounds[:2])
    store.leases.succeed(job, Outcome({}), rounds[2:])
    events = store.jobs.events(job.id, after=1)
    assert [event[:2] for event in events] == [(2, "state"), (3, "round"), (4, "round"), (5, "round"), (6, "state")]
    assert json.loads(events[1].data)["metrics"] == {"train": {"loss": None}}
    assert store.jobs.get(job.id).progress.round == 3


def test_repeats_of_an_idempotency_key_make_one_job(store):
    assert len({job.id for job in race(*[lambda: add_job(store, idempotency_key="a")] * 6)}) == 1
    with pytest.raises(Conflict):
        add_job(store, idempotency_key="a", fingerprint="different")
    add_job(store, idempotency_key="a", fingerprint="different", key="another caller")
    assert len(store.jobs.page(9).items) == 2


def test_the_limit_on_queued_jobs_holds_under_a_race(store):
    outcomes = race(*[lambda: add_job(store, most=3)] * 8)
    assert sum(isinstance(outcome, TooManyRequests) for outcome in outcomes) == 5


def test_a_webhook_is_owed_once_the_job_ends_and_one_sender_takes_it(store):
    job = add_job(store, webhook="http://127.0.0.1/hook")
    assert store.deliveries.take(60) is None
    store.jobs.cancel(job.id)
    (delivery,) = filter(None, race(*[lambda: store.deliveries.take(60)] * 4))
    assert json.loads(delivery.body)["type"] == "job.cancelled"
    store.deliveries.postpone(delivery.id, -1)
    assert store.deliveries.take(60).tries == 2
