"""The SIMD code checks no bounds, so every buffer gets a fence on either side.

One side is a page that can't be touched, and the other holds guard values: a stray write changes
them, and a stray read spoils the result. Each example picks which side is which.
"""

import ctypes
import mmap
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers import (
    activations,
    both_precisions,
    lanes_of,
    layered_networks,
    losses,
    narrow_networks,
    networks,
    objective_of,
    random_data,
    random_params,
    random_problem,
    row_counts,
    seeds,
    start_lanes,
    start_run,
    transformers,
    widths,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastgd import Adam, AMSGrad, Network, kernels, reference
from fastgd._core.layout import network_layout
from fastgd._core.records import Descent
from fastgd.functions import wave, wave_slope
from fastgd.kernels import dense, learners, least_squares
from fastgd.kernels._residuals import MOST_ROWS
from fastgd.training.stepper import Stepper

pytestmark = pytest.mark.usefixtures("one_blas_thread")

GUARD = 0xFF  # as a float it is NaN, and as an index -1
PAGE = mmap.PAGESIZE
sides = st.booleans()


class Fences:
    """Copies arrays, also those inside tuples, into fenced memory."""

    def __init__(self, page_after):
        self.page_after, self.margins, self.inputs, self.copies = page_after, [], [], {}

    def __call__(self, value):
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self, value))
        if not isinstance(value, np.ndarray):
            return value
        if id(value) in self.copies:  # an array that is passed twice stays one array
            return self.copies[id(value)][0]
        memory = np.frombuffer(mmap.mmap(-1, (value.nbytes // PAGE + 4) * PAGE), np.uint8)
        memory[:] = GUARD
        inside = memory[PAGE:-PAGE]
        first = len(inside) - value.nbytes if self.page_after else 0
        self.margins += [inside[:first], inside[first + value.nbytes :]]
        for page in (memory[:PAGE], memory[-PAGE:]):
            if sys.platform == "linux":
                assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), PAGE, 0) == 0
            else:
                self.margins.append(page)
        copy = np.ndarray(value.shape, value.dtype, inside, first)
        copy[...], self.copies[id(value)] = value, (copy, value)
        if not value.flags.writeable:
            copy.flags.writeable = False
            self.inputs.append((copy, value))
        return copy

    def workspace(self, work):
        """Full of NaN, to reveal a read of what was never written."""
        for array in work[1:]:
            if array.dtype.kind == "f":
                array[:] = np.nan
        return self(work)

    def assert_intact(self):
        assert all((margin == GUARD).all() for margin in self.margins)
        assert all(np.array_equal(copy, original) for copy, original in self.inputs)


def assert_same(fenced, plain):
    assert np.isfinite(fenced).all()
    assert_array_equal(fenced, plain)


@pytest.mark.skipif(sys.platform != "linux", reason="needs mprotect")
def test_the_fences_catch_strays(tmp_path):

    fences = Fences(page_after=False)
    ctypes.memset(fences(np.zeros(3)).ctypes.data + 24, 0, 1)
    with pytest.raises(AssertionError):
        fences.assert_intact()
    code = f"""
import resource, sys; sys.path[:0] = {[str(Path(__file__).parent), *sys.path]}
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
from test_memory_safety import *
x = Fences(page_after=True)(np.zeros(3)); ctypes.string_at(x.ctypes.data + 24, 2)"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGSEGV


@both_precisions
@settings(max_examples=200)
@given(networks, row_counts, row_counts, activations, losses, st.booleans(), st.booleans(), sides, seeds)
def test_training(dtype, sizes, rows, batch, activation, loss, shuffled, weighted, side, seed):
    rng, fences = np.random.default_rng(seed), Fences(side)
    objective, params = objective_of(sizes, activation, loss, 0.01), random_params(rng, sizes, dtype)
    data, held_out = (random_data(rng, sizes, loss, n, dtype, weighted) for n in (rows, batch))
    batch = max(batch, rows // 6)
    optimizer, steps = Adam(0.001, clip_norm=1), -(-rows // batch) + 1
    plain = start_run(kernels, objective, data, held_out, params, optimizer, batch, shuffled, steps)
    fenced, ends = (*fences(plain[:2]), fences.workspace(plain[2]), *fences(plain[3:])), []
    for run, update, *rest, history, end_rows, halt in (fenced, plain):
        progress = kernels.train_steps(run, update, *rest, history, end_rows, halt)
        ends.append(np.r_[progress, run.params, run.best_params, update.state.ravel(), history.ravel()])
    fences.assert_intact()
    assert_same(*ends)


@both_precisions
@settings(max_examples=100)
@given(narrow_networks, row_counts, st.integers(1, 40), activations, losses, st.integers(0, 3), sides, seeds)
def test_lanes(dtype, sizes, rows, batch, activation, loss, distinct_seeds, side, seed):
    rng, fences, ends = np.random.default_rng(seed), Fences(side), []
    starts = [random_params(rng, sizes, dtype) for _ in range(lanes_of(dtype))]
    splits = int(rng.integers(1, 3))
    data, held_out = (random_data(rng, sizes, loss, count * splits, dtype) for count in (rows, batch))
    plain = start_lanes(
        kernels, objective_of(sizes, activation, loss), data, held_out, starts, batch, distinct_seeds, splits
    )
    for arguments in ((*fences(plain[:2]), fences.workspace(plain[2]), *fences(plain[3:])), plain):
        kernels.train_lanes(*arguments)
        runs, update, *_, history, _, _ = arguments
        ends.append(np.concatenate([runs.params, runs.sums, update.state, history], axis=None))
    fences.assert_intact()
    assert_same(*ends)


@both_precisions
@settings(max_examples=100)
@given(layered_networks | transformers, st.integers(1, 30), st.integers(1, 9), st.booleans(), sides, seeds)
def test_every_kind_of_layer(dtype, model, rows, batch, weighted, side, seed):
    fences, ends = Fences(side), []
    objective, params, data = random_problem(np.random.default_rng(seed), model, rows, dtype, weighted, 0.01)
    plain = start_run(kernels, objective, data, data, params, Adam(0.001), batch, weighted, 4)
    for arguments in ((*fences(plain[:2]), fences.workspace(plain[2]), *fences(plain[3:])), plain):
        ends.append(np.r_[kernels.train_steps(*arguments), arguments[0].params])
    fences.assert_intact()
    assert_same(*ends)


@both_precisions
@settings(max_examples=30)
@given(st.integers(1, 33), st.integers(0, 80), st.sampled_from([(70, 1), (70, 3, 1)]), sides)
def test_prefetching_near_the_end_of_the_order(dtype, count, left, sizes, side):
    rng, fences, rows = np.random.default_rng(0), Fences(side), 1000
    objective, data = objective_of(sizes, "tanh", "mse"), random_data(rng, sizes, "mse", rows, dtype)
    job, work = (rows - count - left, count, 1.0, True), kernels.workspace(objective.layers, count, dtype)
    params, halt = random_params(rng, sizes, dtype), np.zeros(1, np.uint8)
    arguments = (objective, params, data, rng.permutation(rows), job, work, halt)
    assert_same(kernels.batch_loss(*fences(arguments)), kernels.batch_loss(*arguments))
    fences.assert_intact()


# The public kernels allocate their buffers themselves, so these hand fenced ones to their bodies.
@numba.njit
def dense_passes(layers, params, X, slopes, out, work):
    dense.forward_tiles(layers, params, X, out, work)
    dense.backward_tiles(layers, params, X, slopes, work)


@numba.njit
def matrix_sums(X, y, w, picks, room, gradient):
    return least_squares._matrix_sums(X, y, w, picks, room, gradient)


@both_precisions
@settings(max_examples=150)
@given(networks, row_counts, activations, sides, seeds)
def test_dense_passes(dtype, sizes, rows, activation, side, seed):
    rng, fences = np.random.default_rng(seed), Fences(side)
    params, (X, slopes, _) = random_params(rng, sizes, dtype), random_data(rng, sizes, "mse", rows, dtype)
    out = fences(np.full(slopes.shape, np.nan, dtype))
    layers = network_layout(sizes, activation).table
    work = fences.workspace(kernels.workspace(layers, rows, dtype))
    dense_passes(*fences((layers, params, X, slopes)), out, work)
    fences.assert_intact()
    assert_same(out, kernels.dense_forward(params, sizes, X, activation))
    assert_same(work.gradient, kernels.dense_backward(params, sizes, X, slopes, activation))


@both_precisions
@given(row_counts, widths | st.just(600), st.booleans(), sides, seeds)
def test_least_squares(dtype, rows, columns, with_gradient, side, seed):
    rng, fences = np.random.default_rng(seed), Fences(side)
    X, y, w = (rng.normal(size=shape).astype(dtype) for shape in ((rows, columns), rows, columns))
    room, gradient = np.full(MOST_ROWS + columns, np.nan, dtype), np.full(columns * with_gradient, np.nan)
    arguments = fences((X, y, w, np.arange(MOST_ROWS), room, gradient))
    cost, expected = kernels.ssr_grad(X, y, w)
    assert_same(matrix_sums(*arguments), cost)
    assert_same(arguments[-1].astype(dtype), expected[: len(gradient)])
    fences.assert_intact()


@both_precisions
@given(row_counts, sides, seeds)
def test_lines_and_elementary_functions(dtype, rows, side, seed):
    rng, fences = np.random.default_rng(seed), Fences(side)
    x, y = rng.uniform(1, 2, (2, rows)).astype(dtype)
    calls = [
        (kernels.line_ssr_grad, (x, y, 1, 2)),
        (kernels.line_ssr_surface, (x, y, np.ones(3), np.ones(5))),
    ]
    for kernel, arguments in [*calls, (kernels.tanh, (x,)), (kernels.sin, (x,))]:
        assert_same(kernel(*fences(arguments)), kernel(*arguments))
    fences.assert_intact()


@given(st.integers(0, 1500), sides, seeds)
def test_shuffling(rows, side, seed):
    fences, expected = Fences(side), np.zeros(rows, np.intp)
    kernels.shuffle(order := fences(expected), seed, 3)
    reference.shuffle(expected, seed, 3)
    assert_same(order, expected)
    fences.assert_intact()


@both_precisions
@pytest.mark.parametrize("grad", [wave_slope, None])
@given(widths, sides, seeds)
def test_descent_and_updates(dtype, grad, size, side, seed):
    rng, fences, ends = np.random.default_rng(seed), Fences(side), []
    x = rng.normal(size=size).astype(dtype)
    stepper = Stepper(kernels, AMSGrad(rng.uniform(0, 0.1, size), clip_value=1), x, None, 0, 3)
    run, path = (
        Descent(
            x,
            np.full_like(x, np.nan),
            np.zeros(size),
            0.0,
            np.zeros(1, np.uint8),
            np.full((2, size), 1e-3),
            np.array([0, 9]),
        ),
        np.zeros((4, size), dtype),
    )
    plain = (run, stepper.update, stepper.constants(0, 3), path, np.zeros(4))
    for run, update, constants, path, values in (fences(plain), plain):
        kernels.descent_loop(wave, grad, False)(run, update, constants, path, values, ())
        ends.append(np.r_[run.x, run.value, update.state.ravel(), path.ravel(), values])
    fences.assert_intact()
    assert_same(*ends)


@both_precisions
@given(networks, st.just(1) | row_counts, activations, losses, sides, seeds)
def test_a_learner(dtype, sizes, rows, activation, loss, side, seed):
    assume(loss != "cross_entropy" or sizes[-1] > 1)
    X, y, _ = random_data(np.random.default_rng(seed), sizes, loss, rows, dtype)
    fences, buffers_for, answers = Fences(side), learners._buffers, []
    for place in (fences, lambda value: value):

        def placed_buffers(learning, place=place):
            buffers = buffers_for(learning)
            buffers.work.units[:] = buffers.work.scratch[:] = np.nan
            return place(buffers)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(learners, "_buffers", placed_buffers)
            model = Network(sizes[1:-1], activation, loss)
            learner = kernels.learner(model, Adam(1e-4), sizes[0], sizes[-1], rows, dtype=dtype)
        for _ in range(2):
            _, d_outputs = kernels.loss(learner, place(kernels.forward(learner, place(X))), place(y))
            d_inputs = kernels.backward(learner, place(d_outputs))
            kernels.step(learner)
        answers.append(d_inputs)
    assert_same(*answers)
    fences.assert_intact()
