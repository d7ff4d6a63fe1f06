"""A user's own optimizer."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_close, blobs, both_precisions, lanes_of

import fastgd
from fastgd import kernels, reference
from fastgd._core.layout import network_layout
from fastgd.functions import wave
from fastgd.kernels.buffers import BLAS_WIDTH
from fastgd.optimizers import compiles, fits_lanes, is_elementwise, why_not_compiled
from fastgd.training.stepper import LaneStepper, Stepper

BOOST = 1.0


@dataclass(frozen=True)
class Signum(fastgd.Optimizer):
    beta: float = 0.9
    slots = 1

    def constants(self, step):
        return (self.beta,)

    @staticmethod
    def rule(x, g, lr, state, constants):
        (m,), (beta,) = state, constants
        m = beta * m + (1 - beta) * g
        return x - BOOST * lr * np.sign(m), (m,)


def optimizer_with(rule, slots=0, **declared):
    return type("Own", (fastgd.Optimizer,), {"rule": staticmethod(rule), "slots": slots, **declared})(2.0)


def test_it_trains_alike_on_both_backends():
    X, y = blobs()
    fast, twin = (
        fastgd.train(fastgd.Network(), X, y, Signum(0.01), 30, backend=b) for b in ("numba", "numpy")
    )
    assert_close(fast.params, twin.params, float)
    assert fast.history["accuracy"][-1] > 0.85


def test_a_changed_global_is_seen(backend, monkeypatch):
    assert fastgd.minimize(wave, 0, Signum(0.25), 1, backend=backend).x == -0.25
    monkeypatch.setitem(globals(), "BOOST", 2.0)
    assert fastgd.multistart(wave, [0], Signum(0.25), 1, backend=backend).x == [-0.5]


def every_operation(x, g, lr, state, constants):
    arithmetic = (-x + 1) / (2 - abs(g)), np.square(g), np.sqrt(abs(x)), np.float32(2) * g
    functions = np.exp(g), np.log(abs(x)), np.tanh(g), np.sign(g), np.clip(g, -0.5, x + 2)
    powers = g**3, g**10, g**11, g**lr, abs(x) ** -1.5, abs(g) ** 0.3, 2**g, g ** (0 * lr)
    choices = np.maximum(x, g), np.minimum(0, g), np.where((g > 0) & ~(x <= 0) | (g == 0), x, 3)
    comparisons = x * (g < x), x * (g >= 0), x * (g != 0)
    return x + 1, (*arithmetic, *functions, *powers, *choices, *comparisons, x, state[0], 1.5)


@both_precisions
def test_every_operation_agrees_with_numpy(dtype):
    (start, g), ends = np.random.default_rng(0).uniform(-1.2, 1.2, (2, 37)).astype(dtype), []
    g[0] = 0
    for package in (kernels, reference):
        x = start.copy()
        stepper = Stepper(package, optimizer_with(every_operation, 26), x, None, 0, 2)
        for step in range(2):
            package.apply_update(stepper.update, x, g, stepper.constants(0, 2), step)
        ends.append([x, *stepper.update.state])
    for found, expected in zip(*ends, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
def test_spacing_agrees_with_numpy_bit_for_bit(dtype):
    x = np.outer([1, -1, 1.9999, -3], [2.0**-90, 1, 7, 2.0**90]).astype(dtype).ravel()
    expected = np.spacing(x)
    stepper = Stepper(kernels, optimizer_with(lambda x, *_: (np.spacing(x), ())), x, None, 0, 1)
    kernels.apply_update(stepper.update, x, x.copy(), stepper.constants(0, 1), 0)
    assert x.tolist() == expected.tolist()


def every_sum(x, g, lr, state, constants):
    """Three passes. Values wait between them in their slot, and in scratch while the old one is needed."""
    early, late, old_x, _, count, last = state
    early, new_late, centred = early + g, 0.5 * late + g, g - g.mean()
    spread = np.sum(centred * early * new_late) / x.size + np.linalg.norm(x) + (x @ g) * np.dot(g, g).sum()
    step = centred / (1 + abs(spread)) + np.mean(x > 0) * late + last + np.vdot(old_x, g)
    return x - 0.01 * lr * step, (early, new_late, x, spread, count + 1, np.tanh(spread))


@both_precisions
@pytest.mark.parametrize("per_layer", [False, True])
def test_every_sum_agrees_with_numpy(dtype, per_layer):
    assert_backends_agree(optimizer_with(every_sum, 4, scalars=2, per_layer=per_layer), (3, 19, 1), dtype)


def assert_backends_agree(optimizer, sizes, dtype, in_lanes=False):
    ends, layout, lanes = [], network_layout(sizes), [lanes_of(dtype)] * in_lanes
    for package in (kernels, reference):
        x, *gradients = np.random.default_rng(0).uniform(-1, 1, (4, layout.size, *lanes)).astype(dtype)
        if in_lanes:
            stepper, apply = (
                LaneStepper(package, [optimizer] * lanes[0], x, layout),
                package.apply_lane_update,
            )
        else:
            stepper, apply = Stepper(package, optimizer, x, layout, 0, 3), package.apply_update
        fenced = np.concatenate([stepper.update.scratch, np.full(64, 7, dtype)])
        update = stepper.update._replace(scratch=fenced[:-64])
        for step, g in enumerate(gradients):
            apply(update, x, g, stepper.constants(0, 3), step)
        assert (fenced[-64:] == 7).all()
        ends.append([x, *stepper.update.state])
    assert np.isfinite(ends).all()
    for found, expected in zip(*ends, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
def test_products_wide_enough_for_blas_agree_with_numpy(dtype):
    assert_backends_agree(fastgd.Muon(0.5), (BLAS_WIDTH + 30, BLAS_WIDTH + 1, 1), dtype)


@both_precisions
@pytest.mark.parametrize("in_lanes", [False, True])
def test_symmetric_products_agree_with_numpy(dtype, in_lanes):
    def matrix_rule(W, G, lr, state, constants):
        left, right = G @ G.T, G.T @ G
        return W + left @ G, (left @ left, right @ right, (G @ W.T) @ (G @ W.T))

    optimizer = optimizer_with(
        fastgd.SGD.rule, squares=("inputs", "outputs", "inputs"), matrix_rule=staticmethod(matrix_rule)
    )
    assert_backends_agree(optimizer, (16, 17, 50, 32, 5, 4, 1), dtype, in_lanes)


def every_matrix_operation(W, G, lr, state, constants):
    (*_, count, left, right), (odd, third) = state, constants
    rows, columns = W.shape
    by_row, by_column = np.sum(G * G, axis=1), G.mean(axis=0)
    order = np.argsort(np.where(by_column > 0, 1, by_column), kind="stable")  # with ties
    values, Q = np.linalg.eigh(G.T @ G + np.diag(9.0 * np.arange(columns)))
    tall = G if rows >= columns else np.transpose(G)
    basis, triangle = np.linalg.qr(tall + 9 * np.eye(*tall.shape))
    slots = (
        np.outer(by_row, by_column)
        + G / (1 + np.linalg.norm(G, axis=1, keepdims=True))
        - W.sum(0, keepdims=True),
        G[:, order][::-1]
        + (G @ by_column + by_row @ left).sum() / G.size
        + np.dot(left, W)[np.arange(rows) - 1],
        G @ (Q * np.sqrt(values)) @ Q.T,
        (basis @ abs(triangle) @ basis.T @ tall if rows >= columns else tall.T @ basis @ basis.T)
        * np.sign(G) ** 2,
        np.trace(right),
        W,
    )
    if odd:
        W = W - 0.01 * lr * G
    if third:
        W = W * np.clip(np.exp(G), 0.5, 1.5)
    return W, (*slots, count + np.linalg.norm(G), G @ G.T / columns, right + 1)


@both_precisions
@pytest.mark.parametrize("in_lanes", [False, True])
def test_every_matrix_operation_agrees_with_numpy(dtype, in_lanes):
    optimizer = optimizer_with(
        lambda x, g, lr, state, _: (x - g, state),
        slots=6,
        scalars=1,
        squares=("inputs", "outputs"),
        matrices="all",
        matrix_rule=staticmethod(every_matrix_operation),
        matrix_constants=lambda self, step: (step % 2, step == 3),
    )
    assert compiles(optimizer)
    assert_backends_agree(optimizer, (3, 19, 33, 2, 2, 1, 1, 5), dtype, in_lanes)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda G: np.linalg.svd(G)[0], "np.svd"),
        (lambda G: G[0], "indexing"),
        (lambda G: G[np.ones(len(G), bool)], "indexing"),
        (lambda G: G[G.sum(1) > 0], "indexing"),
        (lambda G: G if G.sum() > 0 else -G, "if"),
    ],
)
def test_a_matrix_rule_that_cannot_be_traced(step, message):
    matrix_rule = staticmethod(lambda W, G, *_: (W - step(G), ()))
    optimizer = optimizer_with(fastgd.SGD.rule, matrix_rule=matrix_rule)
    assert not compiles(optimizer)
    assert f"can't use {message}" in why_not_compiled(optimizer)


def test_a_rule_that_cannot_be_traced_keeps_compiled_gradients(monkeypatch):
    def matrix_rule(W, G, lr, *_):
        U, _, V = np.linalg.svd(G, full_matrices=False)
        return W - lr * U @ V, ()

    optimizer = optimizer_with(fastgd.SGD.rule, matrix_rule=staticmethod(matrix_rule))
    expected = fastgd.train(fastgd.Network((2, 2)), *blobs(), optimizer, 3, backend="numpy").params
    monkeypatch.setattr("fastgd.reference.batch_loss_for", None)
    monkeypatch.setattr("fastgd.reference.train_steps", None)
    assert_close(fastgd.train(fastgd.Network((2, 2)), *blobs(), optimizer, 3).params, expected, float)


def in_place(x, g):
    x -= g
    return x


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x, g: x if g > 0 else g, r"if, min\(\) or max\(\)"),
        (lambda x, g: math.sqrt(g), "the math module"),
        (lambda x, g: np.linalg.norm(g, 1), "np.norm with these arguments"),
        (lambda x, g: np.sin(g), "np.sin"),
        (lambda x, g: g.std(), r"\.std"),
        (lambda x, g: g[0], "indexing"),
        (lambda x, g: sum(g), "indexing or a loop"),
        (lambda x, g: g / len(g), r"len\(\)"),
        (lambda x, g: g * np.ones(1), "a value of type ndarray"),
        (in_place, "in-place operators"),
    ],
)
def test_a_rule_that_cannot_be_traced(step, message):
    optimizer = optimizer_with(lambda x, g, *_: (step(x, g), ()))
    assert not compiles(optimizer) and not fits_lanes(optimizer)
    assert re.search(f"rule can't use {message}", why_not_compiled(optimizer))


def test_mixing_is_found_in_a_rule_that_only_numpy_can_run():
    assert is_elementwise(optimizer_with(lambda x, g, *_: (x - np.sin(g), ())))
    assert not is_elementwise(optimizer_with(lambda x, g, *_: (x - g / abs(g).max(), ())))


@both_precisions
@pytest.mark.parametrize("in_lanes", [False, True])
@pytest.mark.parametrize("scale", [0, 1e-25, 1, 1e25])
def test_qr_has_lapacks_signs_at_any_scale(scale, in_lanes, dtype):
    def matrix_rule(W, G, lr, state, constants):
        tall = G if len(G) >= G.shape[1] else G.T
        basis = np.linalg.qr(scale * (tall - 3 * np.eye(*tall.shape)))[0]
        return basis if tall is G else basis.T, ()

    optimizer = optimizer_with(lambda x, *_: (x, ()), matrix_rule=staticmethod(matrix_rule), matrices="all")
    assert_backends_agree(optimizer, (1, 1, 5, 5, 19, 70, 1), dtype, in_lanes)


def test_a_scalar_must_stay_one_number():
    with pytest.raises(ValueError, match="in the shapes that they came in"):
        fastgd.minimize("bowl", [1, 1], optimizer_with(lambda x, g, *_: (x, (g,)), scalars=1))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda x, g, *_: x - g, r"must return \(x, state\)"),
        (lambda x, g, *_: (x - g, g), r"must return \(x, state\)"),
        (lambda x, g, *_: (x - g, (g, g)), "returned 2 state values, but slots is 1"),
    ],
)
def test_a_rule_that_returns_the_wrong_thing(backend, rule, message):
    with pytest.raises(ValueError, match=message):
        fastgd.multistart(wave, [0, 1], optimizer_with(rule, 1), backend=backend)
