"""A learner, from Python and from compiled code, against its twin and against ``train``."""

import copy
import gc
import pickle
import weakref

import numba
import numpy as np
import pytest
from helpers import (
    activations,
    assert_close,
    both_packages,
    both_precisions,
    layered_networks,
    losses,
    networks,
    random_data,
    row_counts,
    run_code,
    seeds,
    transformers,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import LBFGS, SAM, SGD, Adam, Linear, Network, Transformer, kernels, reference
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.optimizers import OPTIMIZERS

pytestmark = pytest.mark.usefixtures("one_blas_thread")

MODEL = Network((5, 6), loss="mse")
X = np.random.default_rng(0).normal(size=(12, 3))
Y = np.sin(X[:, :2])


def learn(package, learner, X, y):
    outputs = package.forward(learner, X)
    loss, d_outputs = package.loss(learner, outputs, y)
    d_inputs = package.backward(learner, d_outputs)
    package.step(learner)
    return outputs, loss, d_outputs, d_inputs, learner.gradient, learner.params


@numba.njit
def fit(learner, X, y, steps):
    for _ in range(steps):
        again = True
        while again:
            loss, d_outputs = kernels.loss(learner, kernels.forward(learner, X), y)
            kernels.backward(learner, d_outputs)
            again = kernels.step(learner, loss)


def assert_twins_agree(model, widths, X, y, dtype):
    """On all the rows, and then on fewer."""
    pair = [
        (each, each.learner(model, SGD(1e-4), *widths, len(X), dtype=dtype)) for each in (kernels, reference)
    ]
    for rows in (len(X), len(X) // 2 + 1, 1):
        for ours, theirs in zip(*(learn(*each, X[:rows], y[:rows]) for each in pair), strict=True):
            assert_close(ours, theirs, dtype)


@both_precisions
@given(networks, row_counts, activations, losses, seeds)
def test_dense_networks(dtype, sizes, rows, activation, loss, seed):
    assume(loss != "cross_entropy" or sizes[-1] > 1)
    X, y, _ = random_data(np.random.default_rng(seed), sizes, loss, rows, dtype)
    assert_twins_agree(Network(sizes[1:-1], activation, loss), (sizes[0], sizes[-1]), X, y, dtype)


@both_precisions
@settings(max_examples=25)
@given(layered_networks | transformers, st.integers(1, 9), seeds)
def test_every_kind_of_layer(dtype, model, rows, seed):
    rng = np.random.default_rng(seed)
    if isinstance(model, Transformer):
        assert_twins_agree(
            model, (None, None), *rng.integers(model.vocabulary, size=(2, rows, model.context)), dtype
        )
    else:
        assert_twins_agree(model, (3, 3), *rng.normal(size=(2, rows, 3)), dtype)


@pytest.mark.parametrize("rows", [1, 4])
@pytest.mark.parametrize("model", [Linear(), MODEL, Network((4, 4), "gelu", norm="layer", residual=True)])
def test_the_inputs_derivative_is_that_of_differences(model, rows):
    learner, direction = kernels.learner(model, SGD(0), 3, 2, rows), np.cos(X[:rows])
    learner.params[:] += np.sin(np.arange(len(learner.params)))
    above, below = (kernels.forward(learner, X[:rows] + move * direction) for move in (1e-6, -1e-6))
    kernels.forward(learner, X[:rows])
    slope = np.sum(kernels.backward(learner, Y[:rows]) * direction)
    assert slope == pytest.approx(np.sum((above - below) * Y[:rows]) / 2e-6, rel=1e-6)


@pytest.mark.parametrize(
    "optimizer",
    [
        *(kind(0.01 * kind.rate_scale) for kind in OPTIMIZERS.values()),
        Adam(fastgd.CosineDecay(0.1, 20), clip_norm=0.1, average=0.9),
        LBFGS(1),
        SAM(Adam(0.01)),
    ],
    ids=lambda optimizer: optimizer.state_name(),
)
def test_a_compiled_loop_takes_the_steps_of_train(optimizer):
    learner = kernels.learner(MODEL, optimizer, 3, 2, len(X), seed=4)
    fit(learner, X, Y, 15)
    assert_allclose(
        learner.averaged, fastgd.train(MODEL, X, Y, optimizer, 15, seed=4).params, rtol=0, atol=1e-9
    )


@both_packages
def test_a_probe_asks_for_the_batch_again(package):
    learner = package.learner(MODEL, SAM(SGD(0.1)), 3, 2, len(X))
    for expected in (True, False):
        loss, d_outputs = package.loss(learner, package.forward(learner, X), Y)
        package.backward(learner, d_outputs)
        assert package.step(learner, loss) is expected
    assert_allclose(learner.params, fastgd.train(MODEL, X, Y, SAM(SGD(0.1)), 1).params, atol=1e-14)
    with pytest.raises(ValueError, match=r"call step\(learner, loss\)"):
        package.step(learner)


def test_the_schedule_and_the_constants_go_on_for_any_number_of_steps():
    steps = 2 * MOST_STEPS_AT_ONCE + 50
    optimizer = Adam(fastgd.CosineDecay(1e-4, steps), beta2=0.9999)
    learner = kernels.learner(MODEL, optimizer, 3, 2, len(X))
    for part in (MOST_STEPS_AT_ONCE - 1, steps - MOST_STEPS_AT_ONCE + 1):
        fit(learner, X, Y, part)
    assert_allclose(learner.params, fastgd.train(MODEL, X, Y, optimizer, steps).params, rtol=0, atol=1e-9)


def test_a_schedule_fails_only_at_its_bad_step_and_with_its_own_error():
    learner = kernels.learner(MODEL, SGD(lambda taken: ([0.1] * 37)[taken]), 3, 2, len(X))
    fit(learner, X, Y, 37)
    with pytest.raises(IndexError):
        fit(learner, X, Y, 1)
    assert_allclose(learner.params, fastgd.train(MODEL, X, Y, SGD(0.1), 37).params, atol=1e-12)


@numba.njit
def passes(learner, X, d_outputs):
    return kernels.forward(learner, X).copy(), kernels.backward(learner, d_outputs).copy()


@pytest.mark.parametrize(
    ("X", "d_outputs"),
    [
        (X[0], 2),
        (X[:1].astype(np.float32), np.ones(1)),
        (np.asfortranarray(X[:4]), Y[:4, 0]),
        (np.arange(24).reshape(4, 6)[:, ::2], Y[:4, :1]),
    ],
)
def test_compiled_callers_may_pass_any_layout_and_type(X, d_outputs):
    ours, twin = (package.learner(MODEL, SGD(0.1), 3, 1, 4) for package in (kernels, reference))
    outputs, d_inputs = passes(ours, X, d_outputs)
    assert_close(outputs, reference.forward(twin, X), np.float64)
    assert_close(d_inputs, reference.backward(twin, d_outputs), np.float64)


@pytest.mark.parametrize(
    ("X", "d_outputs", "message"),
    [
        (X[:5], Y[:5], "X must have 3 columns and 1 to 4 rows"),
        (X[::2], Y[::2], "X must have 3 columns and 1 to 4 rows"),
        (X[:0], Y[:0], "X must have 3 columns"),
        (Y[:3], Y[:3], "X must have 3 columns"),
        (X[:3], Y[:2], "d_outputs must have the shape"),
        (X[:3], X[:2], "d_outputs must have the shape"),
    ],
)
def test_shapes_are_checked(X, d_outputs, message):
    with pytest.raises(ValueError, match=message):
        passes(kernels.learner(MODEL, SGD(0.1), 3, 2, 4), X, d_outputs)
    twin = reference.learner(MODEL, SGD(0.1), 3, 2, 4)
    with pytest.raises(ValueError, match=message):
        reference.forward(twin, X), reference.backward(twin, d_outputs)


@both_packages
@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("cross_entropy", [0, 2], "whole numbers from 0 to 1"),
        ("cross_entropy", [0, 0.5], "whole numbers from 0 to 1"),
        ("cross_entropy", np.eye(2), "1 number for each row"),
        ("binary_cross_entropy", -np.eye(2), "whole numbers from 0 to 1"),
        ("poisson", -np.eye(2), "at least 0"),
        ("mse", [1, 2], "2 numbers for each row"),
    ],
)
def test_targets_are_checked(package, loss, y, message):
    with pytest.raises(ValueError, match=message):
        package.loss(package.learner(Linear(loss), SGD(0.1), 3, 2, 4), np.ones((2, 2)), y)


@both_packages
@pytest.mark.parametrize("token", [-1, 5, 0.5, 1e30])
def test_tokens_are_checked(package, token):
    with pytest.raises(ValueError, match="tokens from 0 to 4"):
        package.forward(package.learner(Transformer(4, 1, 1, 2, 5), SGD(0.1)), [0, token])


@both_packages
def test_a_backward_pass_needs_a_forward_pass_at_the_same_weights(package):
    learner = package.learner(MODEL, SGD(0.1), 3, 2)
    for spoil in (package.step, lambda learner: package.backward(learner, Y[0])):
        package.forward(learner, X[0])
        spoil(learner)
        with pytest.raises(ValueError, match="needs a call of forward"):
            package.backward(learner, Y[0])


@both_packages
def test_assigning_to_its_arrays_fills_them(package):
    learner = package.learner(Linear(), SGD(0.5), 2, 1)
    learner.params = [1, 2, 3]
    learner.gradient += 2
    package.step(learner)
    assert package.forward(learner, [10, 100]).item() == 102


class Uncompiled(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - lr * np.sin(g), ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((MODEL, SGD(1)), "inputs must be a whole number"),
        ((Linear("cross_entropy"), SGD(1), 3, 1), "outputs must be a whole number of at least 2"),
        ((MODEL, SGD(1), 3, 2, 0), "rows must be a whole number"),
        ((MODEL, SGD(1), 3, 2, 10**9), "the limit is"),
        ((MODEL, Uncompiled(1), 3, 2), "needs a compiled rule.*np.sin"),
        ((Transformer(), SGD(1), 3, 2), "its context, 32"),
    ],
)
def test_what_cannot_be_made(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernels.learner(*arguments)


def test_a_learner_is_neither_a_global_nor_the_twins():
    learner = kernels.learner(MODEL, SGD(0.1), 3, 2)
    with pytest.raises(ValueError, match="as an argument"):
        numba.njit(lambda: kernels.step(learner))()
    with pytest.raises(ValueError, match=r"must come from fastgd\.reference\.learner"):
        reference.step(learner)


@both_packages
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda learner: pickle.loads(pickle.dumps(learner))])
def test_a_copy_goes_on_by_itself(package, duplicate):
    learner = package.learner(MODEL, Adam(0.1, average=0.5), 3, 2, len(X))
    learn(package, learner, X, Y)
    other, before = duplicate(learner), learner.params.copy()
    learn(package, other, X, Y)
    assert_array_equal(learner.params, before)
    learn(package, learner, X, Y)
    assert_array_equal(learner.averaged, other.averaged)


def test_a_learner_lives_as_long_as_it_is_held_and_no_longer():
    learner = numba.njit(lambda learner: learner)(kernels.learner(MODEL, Adam(0.1), 3, 2, len(X)))
    gc.collect()
    fit(learner, X, Y, 3)
    assert_allclose(learner.params, fastgd.train(MODEL, X, Y, Adam(0.1), 3).params, atol=1e-12)
    learning = weakref.ref(learner.learning)
    del learner
    gc.collect()
    assert learning() is None


_LOOP = """
import numba, numpy as np, fastgd
from fastgd import kernels

@numba.njit(cache=CACHE)
def loop(learner, X, steps):
    for step in range(steps):
        _, d_outputs = kernels.loss(learner, kernels.forward(learner, X), X[:, 0])
        kernels.backward(learner, d_outputs)
        kernels.step(learner)

def make(optimizer, rows):
    return kernels.learner(fastgd.Network(loss="mse"), optimizer, 2, 1, rows), np.ones((rows, 2), np.float32)
"""


@pytest.mark.slow
def test_its_calls_allocate_nothing():
    code = """
from numba.core.runtime import rtsys
def allocations(learner, X, steps):
    before = rtsys.get_allocation_stats().alloc
    loop(learner, X, steps)
    return rtsys.get_allocation_stats().alloc - before
for arguments in (make(fastgd.Adam(0.01), 1), make(fastgd.SOAP(0.01), 300)):
    print(allocations(*arguments, 0) > 0, allocations(*arguments, 5000) - allocations(*arguments, 0))
"""
    assert run_code(_LOOP.replace("CACHE", "False") + code, NUMBA_NRT_STATS=1).split() == ["True", "0"] * 2


@pytest.mark.slow
def test_ctrl_c_reaches_a_compiled_loop():
    code = """
import signal
loop(*(arguments := make(fastgd.Adam(0.01), 1)), 1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    loop(*arguments, 10**9)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_code(_LOOP.replace("CACHE", "False") + code) == "interrupted"


@pytest.mark.slow
def test_a_cached_caller_holds_no_address(tmp_path):
    ending = (
        "loop(*(a := make(fastgd.Adam(0.01), 1)), 9)\nprint(a[0].params.sum(), len(loop.stats.cache_hits))"
    )
    (tmp_path / "caller.py").write_text(_LOOP.replace("CACHE", "True") + ending)
    first, second = (run_code("import caller", cwd=tmp_path).split() for _ in range(2))
    assert (first, second) == ([first[0], "0"], [first[0], "1"])
