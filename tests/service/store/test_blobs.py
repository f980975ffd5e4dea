import os
import shutil

import pytest

from lossforge.errors import Unavailable
from lossforge.store import Store
from lossforge.store.datasets import dataset_folder
from lossforge.store.loose import let_go
from tests.support.records import add_dataset, holds, write_version


def test_a_file_can_be_written_replaced_and_streamed(store):
    data = os.urandom(3 * 2**20 + 5)
    store.blobs.put("results/a", "file", b"first")
    store.blobs.put("results/a", "file", data)
    size, pieces = store.blobs.stream("results/a", "file")
    assert (size, b"".join(pieces), store.blobs.get("results/a", "file")) == (len(data), data, data)


def test_a_folder_comes_back_whole_with_or_without_a_local_copy(store, tmp_path):
    files = {"original": os.urandom(17 * 2**20), "table.parquet": b"typed", "empty": b""}
    (tmp_path / "staged").mkdir()
    for name, data in files.items():
        (tmp_path / "staged" / name).write_bytes(data)
    store.blobs.move_in("datasets/a", tmp_path / "staged")
    for _ in range(2):
        assert {path.name: path.read_bytes() for path in store.blobs.fetch("datasets/a", tmp_path).iterdir()} == files
        shutil.rmtree(store.settings.data_dir / "cache", ignore_errors=True)


def test_deleting_a_folder_spares_one_whose_name_it_begins(store, tmp_path):
    for folder in ("results/job-1", "results/job-10"):
        store.blobs.put(folder, "file", b"x")
    store.blobs.delete("results/job-1")
    store.blobs.delete("results/job-1")
    assert holds(store, "results/job-10", "file")
    for read in (store.blobs.get, store.blobs.stream):
        with pytest.raises(FileNotFoundError):
            read("results/job-1", "file")
    with pytest.raises(FileNotFoundError):
        store.blobs.fetch("results/job-1", tmp_path)


def test_a_write_that_fails_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.loose.writing("imports/a"):
        store.blobs.put("imports/a", "file", b"x")
        raise ZeroDivisionError
    assert not holds(store, "imports/a", "file")


def test_a_write_that_the_store_broke_off_goes_in_the_next_sweep(store):
    with pytest.raises(Unavailable), store.loose.writing("imports/a"):
        store.blobs.put("imports/a", "file", b"x")
        raise Unavailable("The second file could not be stored.")
    store.loose.sweep()
    assert not holds(store, "imports/a", "file")


def test_an_error_after_the_commit_does_not_take_the_blob_from_its_owner(store):
    with pytest.raises(Unavailable), store.loose.writing("imports/a"):
        store.models.add(write_version(store, "imports/a"), "test")
        raise Unavailable("The commit's answer was lost.")
    store.loose.sweep()
    assert holds(store, "imports/a", "model.lossforge")


def test_the_sweep_takes_what_a_crash_left_but_not_a_write_in_hand(store):
    with store.loose.writing("imports/a"):
        version = write_version(store, "imports/a")
    store.loose.sweep()
    assert holds(store, "imports/a", "model.lossforge")

    with store.database.write() as connection:
        let_go(connection, "imports/a", seconds=-1)
    with pytest.raises(Unavailable):
        store.models.add(version, "test")
    store.loose.sweep()
    assert not holds(store, "imports/a", "model.lossforge")


def test_the_sweep_spares_blobs_that_its_database_does_not_know(store, settings, tmp_path):
    dataset = add_dataset(store)
    stranger = Store(settings.model_copy(update={"database_url": f"sqlite:///{tmp_path}/other.db"}))
    stranger.loose.sweep()
    assert holds(store, dataset_folder(dataset.id), "table")
