"""A user's rule gives what NumPy gives, or the compiled backend refuses it."""

import functools
import itertools
import logging
import random
import sys
import threading
from dataclasses import dataclass
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, blobs
from numpy.testing import assert_array_equal

import fastgd
from fastgd.functions import wave
from fastgd.optimizers import compiles, fits_lanes, why_not_compiled
from fastgd.optimizers.traits import needs_numpy
from fastgd.training import many
from fastgd.training.trainer import Trainer

X, Y = blobs()
MODEL = fastgd.Network((3,))
CALLS = 0


def stepping_by(direction, for_matrices=False, lr=0.1):
    """x -= lr·direction(x, g, lr), as the rule or as the matrix rule."""
    rule = staticmethod(lambda x, g, lr, *_: (x - lr * direction(x, g, lr), ()))
    rules = {"matrix_rule" if for_matrices else "rule": rule}
    return type("Own", (fastgd.SGD,), rules)(lr)


def weights(optimizer, backend="numba", **options):
    return fastgd.train(MODEL, X, Y, optimizer, 5, backend=backend, **options).params


@dataclass(frozen=True)
class ReadsSelf(fastgd.Optimizer):
    beta: float = 0.9
    slots = 1

    def rule(self, x, g, lr, state, constants):
        m = self.beta * state[0] + g
        return x - lr * m, (m,)


@dataclass(frozen=True)
class MatrixReadsSelf(ReadsSelf):
    def matrix_rule(self, W, G, lr, state, constants):
        return W - lr * self.beta * G, state


def run_many(optimizers):
    trainer = Trainer.of(MODEL, X, Y)
    return [
        ending.params
        for ending in many.run_many(
            [many.Run(trainer, each, 0) for each in optimizers], 5 * trainer.steps_per_epoch
        )
    ]


@pytest.mark.parametrize("kind", [ReadsSelf, MatrixReadsSelf])
def test_each_run_gets_its_own_setting_from_self(kind):
    optimizers = [kind(lr, beta) for lr in (0.1, 0.2) for beta in (0.9, 0.3)]
    for found, optimizer in zip(run_many(optimizers), optimizers, strict=True):
        assert_close(found, weights(optimizer, "numpy"), float)


def test_runs_with_equal_traces_still_share_lanes(monkeypatch):
    groups, train = [], many.Lanes.train
    monkeypatch.setattr(many.Lanes, "train", lambda self, runs: groups.append(len(runs)) or train(self, runs))
    run_many([ReadsSelf(0.1), ReadsSelf(0.1, 0.3), ReadsSelf(0.2), ReadsSelf(0.3)])
    assert groups == [3, 1]


def test_a_neighbours_rates_do_not_turn_one_rate_into_an_array():
    plain = stepping_by(lambda x, g, lr: g * np.sum(lr))
    found, _ = run_many([plain, type(plain)([0.1] * 13)])
    assert_close(found, weights(plain, "numpy"), float)


def late(count):
    """No trace of a few calls would show it."""
    return 1.0 if count < 1000 else 0.0


def global_counter():
    def count():
        global CALLS
        CALLS += 1
        return CALLS

    globals()["CALLS"] = 0
    return count


def closure_counter():
    calls = 0

    def count():
        nonlocal calls
        calls += 1
        return calls

    return count


def attribute_counter(holder):
    def count():
        holder.calls = getattr(holder, "calls", 0) + 1
        return holder.calls

    return count


def item_counter(cells):
    def count(cells=cells):
        cells[0] += 1
        return int(cells[0])

    return count


@dataclass(slots=True)
class Tally:
    calls: int = 0

    def __call__(self):
        self.calls += 1
        return self.calls


def numpys_own_generator():
    np.random.seed(0)
    return lambda: np.random.normal()


def pythons_own_generator():
    def draw():
        from random import random

        return random()

    random.seed(0)
    return draw


# Each makes a function that gives the same series of numbers, one for each call.
SERIES = {
    "global": global_counter,
    "closure": closure_counter,
    "attribute": lambda: attribute_counter(SimpleNamespace()),
    "class attribute": lambda: attribute_counter(type("Holder", (), {})),
    "slot": Tally,
    "list": lambda: item_counter([0]),
    "dict": lambda: item_counter({0: 0}),
    "array": lambda: item_counter(np.zeros(1)),
    "count": lambda: functools.partial(next, itertools.count()),
    "generator": lambda: (n for n in range(10_000)).__next__,
    "Generator": lambda: np.random.default_rng(0).normal,
    "RandomState": lambda: np.random.RandomState(0).normal,
    "np.random": numpys_own_generator,
    "random": pythons_own_generator,
}
EACH_SERIES = pytest.mark.parametrize("series", SERIES.values(), ids=SERIES)


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("for_matrices", [False, True])
@pytest.mark.parametrize("use", [float, late])
def test_python_state_is_refused_and_random_draws_run_in_python(name, for_matrices, use):
    draw = SERIES[name]()
    optimizer = stepping_by(lambda x, g, lr: g * use(draw()), for_matrices)
    assert not compiles(optimizer) and not fits_lanes(optimizer)
    if name in ("Generator", "RandomState", "np.random", "random"):
        assert np.isfinite(weights(optimizer)).all() and not needs_numpy(optimizer)
        return
    assert needs_numpy(optimizer)
    with pytest.raises(ValueError, match=r"can't use random draws, or Python state.*numpy"):
        weights(optimizer)


@EACH_SERIES
def test_numpy_gets_the_whole_series(series):
    draw = series()
    expected, draw = -0.1 * sum(draw() for _ in range(3)), series()
    optimizer = stepping_by(lambda x, g, lr: draw())
    assert fastgd.minimize(wave, 0, optimizer, 3, backend="numpy").x == pytest.approx(expected)


def test_global_draws_follow_the_runs_seed():
    optimizer = stepping_by(lambda x, g, lr: g + np.random.normal(size=len(g)) * random.random())
    start, data = np.zeros(3), (np.eye(2), [0, 1])
    first, again, other = (
        fastgd.train(fastgd.Linear(), *data, optimizer, 3, seed=seed, init=start).params for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all()


def test_a_draw_from_a_fresh_generator_is_refused():
    assert not compiles(stepping_by(lambda x, g, lr: g + np.random.default_rng().normal()))
    assert not compiles(stepping_by(lambda x, g, lr: g * (np.random.default_rng().random() > 1e-9)))


def test_multistart_on_numpy_takes_a_rule_that_draws():
    rng = np.random.default_rng(0)
    noisy = stepping_by(lambda x, g, lr: g + 1e-9 * rng.normal())
    ends = (fastgd.multistart(wave, [1, 2], each, 5, backend="numpy").x for each in (noisy, fastgd.SGD(0.1)))
    np.testing.assert_allclose(*ends, atol=1e-8)


def test_an_array_kept_in_python_is_refused():
    kept = {}
    assert not compiles(stepping_by(lambda x, g, lr: g + x - kept.setdefault("start", x)))


def test_a_setting_that_turns_state_on_is_seen_in_a_rule_already_trusted():
    options, count = {"counts": False}, closure_counter()
    optimizer = stepping_by(lambda x, g, lr: g * late(count() if options["counts"] else 0))
    assert compiles(optimizer)
    options["counts"] = True
    assert not compiles(optimizer)


def test_draws_in_constants_and_a_cached_setting_compile():
    class Noisy(fastgd.Optimizer):
        @functools.cached_property
        def scale(self):
            return 0.5

        def constants(self, step):
            return (rng.normal(size=len(step)),)

        def rule(self, x, g, lr, state, constants):
            return x - lr * (g + self.scale * constants[0]), ()

    rng = np.random.default_rng(0)
    expected, rng = weights(Noisy(0.1), "numpy"), np.random.default_rng(0)
    assert_close(weights(Noisy(0.1)), expected, float)
    assert compiles(Noisy(0.1))


@pytest.mark.parametrize("for_matrices", [False, True])
def test_a_value_that_a_callback_sets_is_seen(for_matrices, backend):
    options = {"boost": 1.0}
    optimizer = stepping_by(lambda x, g, lr: options["boost"] * g, for_matrices)
    found = weights(optimizer, backend, callbacks=[lambda epoch: options.update(boost=0.0)])
    assert_close(found[:6], fastgd.train(MODEL, X, Y, fastgd.SGD(0.1), 1).params[:6], float)


@pytest.mark.parametrize("for_matrices", [False, True])
@pytest.mark.parametrize(
    "direction",
    [
        lambda x, g, lr: (g > 0) + (x > 0),
        lambda x, g, lr: np.where(x > 0, g > 0, False) + abs((g > 0) * (x > 0)) + (lr > 1),
        lambda x, g, lr: 1.0 * (g > 0) + (x > 0) + np.sum(g > 0) + np.sum(lr > 0),
        lambda x, g, lr: g * np.vdot(g != 0, x != 0),
        lambda x, g, lr: np.dot(lr, g) + np.dot(g, 2) + g.dot(lr),
    ],
)
def test_the_backends_agree_on_truth_values_and_dot(direction, for_matrices):
    optimizer = stepping_by(direction, for_matrices, lr=0.01)
    assert_close(weights(optimizer), weights(optimizer, "numpy"), float)


def test_a_product_of_truth_matrices_is_one():
    optimizer = stepping_by(lambda W, G, lr: (G != 0) @ (W != 0).T @ G, for_matrices=True)
    assert_close(weights(optimizer), weights(optimizer, "numpy"), float)


@pytest.mark.parametrize(
    "direction",
    [
        lambda x, g, lr: (g > 0) - (x > 0),
        lambda x, g, lr: ~g,
        lambda x, g, lr: g & x,
        lambda x, g, lr: lr @ g,
        lambda x, g, lr: np.vdot(lr, g),
    ],
)
def test_what_numpy_refuses_does_not_compile(direction, backend):
    with pytest.raises((TypeError, ValueError)):
        weights(stepping_by(direction), backend)


def with_fallback(x, g, lr):
    try:
        return np.sin(g)
    except ValueError:
        return g


@pytest.mark.parametrize("for_matrices", [False, True])
@pytest.mark.parametrize("direction", [with_fallback, lambda x, g, lr: g if np.isscalar(lr) else 2 * g])
def test_a_rule_that_differs_while_it_is_recorded_runs_in_python(direction, for_matrices):
    optimizer = stepping_by(direction, for_matrices)
    assert "other values when it is recorded" in why_not_compiled(optimizer)
    assert_close(weights(optimizer), weights(optimizer, "numpy"), float)


def test_a_default_that_would_be_ignored_is_refused():
    class Annotated(fastgd.Adam):
        beta1: float = 0.5

    class Plain(fastgd.Adam):
        beta1 = 0.5

    @dataclass(frozen=True)
    class Decorated(fastgd.Adam):
        beta1 = 0.5

    @dataclass(frozen=True)
    class Inheriting(Annotated):
        pass

    for kind in (Annotated, Plain, Decorated, Inheriting):
        with pytest.raises(ValueError, match=r"sets beta1 = 0.5, but its default would stay 0.9.*@dataclass"):
            kind(0.1)


@pytest.mark.parametrize("slots", [False, True])
def test_a_default_that_is_declared_is_used(slots):
    @dataclass(frozen=True, slots=slots)
    class Declared(fastgd.Adam):
        beta1: float = 0.5

    class Undecorated(Declared):
        note: str = "not a setting"

    assert_array_equal(weights(Undecorated(0.1)), weights(fastgd.Adam(0.1, beta1=0.5)))


@pytest.mark.parametrize(
    "held",
    [
        pd.DataFrame({"a": [1.0, 2], "b": ["x", "y"]}),
        logging.getLogger("a rule"),
        threading.Lock(),
        sys.stderr,
        functools.cache(lambda: 1),
        numba.njit(lambda: 1),
        np.ones((300, 300))[::2].T,
    ],
    ids=lambda held: type(held).__name__,
)
def test_what_a_rule_only_holds_is_no_state(held):
    assert compiles(stepping_by(lambda x, g, lr: g * (held is not None)))
