"""``pytest --benchmark-only``: each file here times one topic of the table of cases."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases import CASES, Sides


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="run each benchmark once, at its smallest size")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    quick = metafunc.config.getoption("--quick", default=False)
    runs = [
        pytest.param(
            (case.name, size, side),
            id=f"{case.name}-{size}-{side}",
            marks=pytest.mark.benchmark(group=f"{case.name} {size:>10,}", min_time=0.001, max_time=0.2),
        )
        for case in CASES.values()
        if metafunc.function.__name__ == f"test_{case.topic}"
        for size in (case.sizes[:1] if quick else case.sizes)
        for side in ("kernel", "twin")
    ]
    metafunc.parametrize("call", runs, indirect=True)


@functools.lru_cache(maxsize=1)  # a twin runs right after its kernel, on the same data
def _checked(name: str, size: int) -> Sides:
    return CASES[name].checked(size)


@pytest.fixture
def call(request: pytest.FixtureRequest) -> Iterator[Callable[[], Any]]:
    """One side of a case, warm, and known to agree with the other."""
    name, size, side = request.param
    with one_blas_thread():
        yield getattr(_checked(name, size), side)


@pytest.fixture
def clock(benchmark: Any, pytestconfig: pytest.Config) -> Callable[..., Any]:
    return benchmark.pedantic if pytestconfig.getoption("--quick", default=False) else benchmark
