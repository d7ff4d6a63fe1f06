"""A learner in a user's compiled loop, beside the one that they would write in plain Numba."""

import itertools
import subprocess
import sys
from functools import partial

import numpy as np

from bench.peers import in_numba
from bench.peers.table import Call, Table
from fastgd import Adam, Network, kernels
from fastgd._core.records import Array
from fastgd.speed.cases import callers, check_agreement, data

_SHAPES = (4, 16, 16, 1), (8, 32, 32, 2), (16, 64, 64, 4)
_RATE = 0.001

# Each prints the seconds from its imports to the end of its first step. fastgd's include loading its kernels.
_FIRST_STEP = """
import time, numba, numpy as np, fastgd
from bench.peers import in_numba
from fastgd import kernels
from fastgd.speed.cases import callers
X, Y, began = np.ones((1, 1, 4)), np.ones((1, 1, 1)), time.perf_counter()
{}
print(time.perf_counter() - began)
"""
_OURS = """
learner = kernels.learner(fastgd.Network((16, 16), loss="mse"), fastgd.Adam(0.1), 4, 1)
callers.compiled(callers.online)(learner, X, Y)
"""
_THEIRS = "in_numba.with_loops(np.ones(369), np.array([4, 16, 16, 1]), X, Y, 0.1)"


def _race(table: Table, sizes: tuple[int, ...], rows: int, dtype: type) -> None:
    steps = 20_000 if rows == 1 else 1000
    X = data.normal((steps, rows, sizes[0]), dtype)
    Y, model = np.sin(X[..., : sizes[-1]]), Network(sizes[1:-1], loss="mse")
    make = partial(kernels.learner, model, Adam(_RATE), sizes[0], sizes[-1], rows, dtype=dtype)
    start = make().params

    def ours() -> Array:
        callers.compiled(callers.online)(learner := make(), X, Y)
        return learner.params - start

    def build(products: str) -> Call:
        def theirs() -> Array:
            getattr(in_numba, f"with_{products}")(params := start.copy(), np.array(sizes), X, Y, _RATE)
            return params - start

        return theirs

    check = partial(check_agreement, "a learner", ours(), tolerance=1e-3)
    form, theirs = table.fastest(build, {"products": ["loops", "blas"]}, check)
    work = f"{'-'.join(map(str, sizes))} learner, batch {rows}, {steps:,} steps, {np.dtype(dtype)}"
    table.race(work, ours, f"plain Numba ({form})", theirs)


def _first_step_seconds(code: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_STEP.format(code)]))


def run(table: Table) -> None:
    shapes = _SHAPES[:1] if table.quick else _SHAPES
    for dtype, rows, sizes in itertools.product((np.float64, np.float32), (1, 32), shapes):
        _race(table, sizes, rows, dtype)
    times = [[_first_step_seconds(code) for code in (_OURS, _THEIRS)] for _ in range(min(table.rounds, 7))]
    table.print_row(
        "compiling a learner's caller, kernels cached", "plain Numba (loops)", *np.transpose(times)
    )
