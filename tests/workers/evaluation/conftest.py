import numpy as np
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def undefined_figures_are_quiet():
    """As in the report's entry points, which these tests go around."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """Threads that wait for each other make many small products crawl on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield
