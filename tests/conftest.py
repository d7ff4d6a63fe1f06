import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

# The same examples on every run, and no deadline, since the first one may compile.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(params=["numba", "numpy"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def one_blas_thread():
    """NumPy and SciPy each have a BLAS, whose idle threads spin and slow the other's small products."""
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        yield
