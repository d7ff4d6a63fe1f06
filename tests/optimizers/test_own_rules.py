"""A user's own optimizer."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_close, blobs, both_precisions

import fastgd
from fastgd import kernels, reference
from fastgd.functions import wave
from fastgd.training.stepper import Stepper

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


def optimizer_with(rule, slots=0):
    return type("Own", (fastgd.Optimizer,), {"rule": staticmethod(rule), "slots": slots})(2.0)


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


def in_place(x, g):
    x -= g
    return x


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x, g: x if g > 0 else g, r"if, min\(\) or max\(\)"),
        (lambda x, g: math.sqrt(g), "the math module"),
        (lambda x, g: np.linalg.norm(g), "np.norm"),
        (lambda x, g: np.sin(g), "np.sin"),
        (lambda x, g: g.mean(), r"\.mean"),
        (lambda x, g: g[0], "indexing"),
        (lambda x, g: sum(g), "indexing or a loop"),
        (lambda x, g: g / len(g), r"len\(\)"),
        (lambda x, g: g * np.ones(1), "a value of type ndarray"),
        (in_place, "in-place operators"),
    ],
)
def test_a_rule_that_cannot_be_traced(step, message):
    with pytest.raises(ValueError, match=f"rule can't use {message}.*works elementwise"):
        fastgd.minimize(wave, 0, optimizer_with(lambda x, g, *_: (step(x, g), ())))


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
