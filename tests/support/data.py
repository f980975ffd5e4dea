"""Where test inputs live."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def case_file(case, name):
    return ROOT / "tests" / "cases" / case / name


def shared_file(relative):
    """A public data set kept beside the checkout, since it is not ours to ship."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs data: ../shared/{relative}")
    return path
