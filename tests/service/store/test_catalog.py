import time

import pytest
import sqlalchemy as sa

from lossforge.errors import Conflict, NotFound
from lossforge.schemas.keys import KeySpec
from lossforge.schemas.losses import SavedLoss
from lossforge.store.datasets import dataset_folder
from lossforge.store.schema import keys
from tests.support.records import add_dataset, add_job, add_version, holds, race


def test_pages_give_each_item_once_while_items_come_and_go(store):
    ids = [add_dataset(store).id for _ in range(5)]
    first = store.datasets.page(2)
    add_dataset(store)
    store.datasets.delete(first.items[-1].id)
    second = store.datasets.page(2, first.next)
    third = store.datasets.page(2, second.next)
    assert [item.id for page in (first, second, third) for item in page.items] == ids[::-1]
    assert third.next is None


def test_times_are_the_present_in_utc(store):
    created = add_dataset(store).created_at
    assert created.utcoffset().total_seconds() == 0
    assert created.timestamp() == pytest.approx(time.time(), abs=60)


def test_text_that_a_database_would_refuse_is_harmless(store):
    assert add_dataset(store, "a\0b\ud800.csv").filename == "a\ufffdb?.csv"
    for find in (store.datasets.get, store.jobs.get, store.models.get):
        with pytest.raises(NotFound):
            find("a\0' OR 1=1 --")


def test_deleting_frees_the_blobs(store):
    dataset = add_dataset(store)
    add_version(store)
    folder = store.models.resolve("eta").folder
    store.datasets.delete(dataset.id)
    store.models.delete("eta")
    store.loose.sweep()
    assert not holds(store, dataset_folder(dataset.id), "table")
    assert not holds(store, folder, "model.lossforge")


def test_versions_made_at_once_get_different_numbers(store):
    assert sorted(race(*[lambda: add_version(store)] * 6)) == [1, 2, 3, 4, 5, 6]


def test_a_number_is_never_given_twice(store):
    add_version(store)
    store.models.delete("eta")
    assert store.models.page(10).items == []
    assert add_version(store) == 2


def test_references(store):
    for _ in range(3):
        add_version(store)
    add_version(store, "other")
    store.models.move_alias("eta", "live", 1, "test")
    store.models.move_alias("eta", "live", 2, "test")
    assert [store.models.resolve(ref).version for ref in ("eta", "eta@1", "eta@live")] == [3, 1, 2]
    assert store.models.get("eta@2").aliases == ["live"]
    listed = [(each.name, each.versions, each.latest.version, each.aliases) for each in store.models.page(9).items]
    assert listed == [("eta", 3, 3, {"live": 2}), ("other", 1, 1, {})]
    assert [each.version for each in store.models.versions("eta", 9, cursor=3).items] == [2, 1]
    for ref in ("eta@", "eta@4", "eta@" + "9" * 30, "eta@²", "other@live", "etta"):
        with pytest.raises(NotFound):
            store.models.resolve(ref)


def test_what_an_alias_needs_cannot_be_deleted(store):
    add_version(store), add_version(store)
    store.models.move_alias("eta", "live", 1, "test")
    for ref in ("eta", "eta@1", "eta@live"):
        with pytest.raises(Conflict, match="'live'"):
            store.models.delete(ref)
    store.models.delete("eta@2")
    store.models.delete_alias("eta", "live")
    store.models.delete("eta@1")


def test_what_a_job_needs_cannot_be_deleted_until_it_ends(store):
    dataset = add_dataset(store)
    add_version(store)
    job = add_job(store, datasets=[dataset.id], version=store.models.resolve("eta"))
    deletions = [lambda: store.datasets.delete(dataset.id), lambda: store.models.delete("eta")]
    assert all(job.id in refusal.message for refusal in race(*deletions))
    store.jobs.cancel(job.id)
    assert race(*deletions) == [None, None]


def test_of_a_submit_and_a_delete_at_once_exactly_one_wins(store):
    for _ in range(10):
        id = add_dataset(store).id
        outcomes = race(lambda id=id: add_job(store, datasets=[id]), lambda id=id: store.datasets.delete(id))
        assert sum(isinstance(outcome, Conflict) for outcome in outcomes) == 1


def test_only_the_hash_of_a_key_is_kept(store):
    new = store.keys.add(KeySpec(name="shop", scopes=["predict"]), "test")
    assert new.key not in str(store.database.rows(sa.select(keys)))
    assert store.keys.find(new.key.encode()).scopes == ["predict"]
    store.keys.revoke(new.id)
    assert store.keys.find(new.key.encode()) is None


def test_a_saved_loss_is_not_silently_replaced(store):
    loss = SavedLoss(name="mine", formula="(y - z)**2", task="regression")
    assert race(*[lambda: store.losses.add(loss, "test")] * 3) == [None] * 3
    with pytest.raises(Conflict):
        store.losses.add(loss.model_copy(update={"formula": "abs(y - z)"}), "test")
    assert store.losses.infos() == [loss]
