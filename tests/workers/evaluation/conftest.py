import numpy as np
import pytest


@pytest.fixture(autouse=True)
def undefined_figures_are_quiet():
    """As in the report's entry points, which these tests go around."""
    with np.errstate(all="ignore"):
        yield
