"""``pytest --benchmark-only``: each file here times one topic of the table of cases."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from fastgd._core.threads import one_blas_thread
from fastgd.speed.cases import CASES, Sides

# By case and size: the benchmark of each side that has been timed.
_timed: dict[tuple[str, int], dict[str, Any]] = {}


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
def clock(benchmark: Any, request: pytest.FixtureRequest) -> Iterator[Callable[..., Any]]:
    """Once both sides are timed, each has the speedup in its ``extra_info``, which the JSON holds."""
    yield benchmark.pedantic if request.config.getoption("--quick", default=False) else benchmark
    if not benchmark.stats:  # it failed, or timing is switched off
        return
    name, size, side = request.node.callspec.params["call"]
    benchmark.extra_info.update(case=name, size=size, side=side)
    sides = _timed.setdefault((name, size), {})
    sides[side] = benchmark.stats
    for each in sides.values() if len(sides) == 2 else ():
        each.extra_info["speedup"] = sides["twin"].stats.median / sides["kernel"].stats.median


@pytest.hookimpl(wrapper=True)  # so that it follows pytest-benchmark's own tables
def pytest_terminal_summary(terminalreporter: Any) -> Iterator[None]:
    yield
    if pairs := {key: sides for key, sides in _timed.items() if len(sides) == 2}:
        terminalreporter.section("speedup over NumPy, by the medians")
        terminalreporter.line(f"{'case':<32}{'size':>12}{'kernel, us':>16}{'NumPy, us':>16}{'speedup':>10}")
    for (name, size), sides in pairs.items():
        times = "".join(f"{1e6 * sides[side].stats.median:>16,.1f}" for side in ("kernel", "twin"))
        terminalreporter.line(f"{name:<32}{size:>12,}{times}{sides['twin'].extra_info['speedup']:>9.2f}x")
