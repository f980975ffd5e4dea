from functools import partial

import pytest

from lossforge.tables.formats import delimited, text
from tests.support.tables import as_csv, store


@pytest.fixture
def upload(tmp_path):
    return partial(store, tmp_path)


@pytest.fixture
def column(upload):
    def upload_one(values, delimiter=",", **options):
        rows = [["x", "n"], *([value, number] for number, value in enumerate(values))]
        return upload(as_csv(rows, delimiter=delimiter), **options)

    return upload_one


@pytest.fixture
def small_blocks(monkeypatch):
    """Puts the seams between blocks into a small file."""
    blocks = text.Text.blocks

    def small(self, size, largest=0, *, lines=True):
        return blocks(self, 700, 0, lines=lines) if largest else blocks(self, size, lines=lines)

    monkeypatch.setattr(text.Text, "blocks", small)
    monkeypatch.setattr(delimited, "_BY_ROW_BLOCK", 200)
