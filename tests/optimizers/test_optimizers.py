"""Optimizers as values, their rates, and a user's own."""

import dataclasses
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastgd
from fastgd._core.backends import MOST_STEPS_AT_ONCE
from fastgd.optimizers import OPTIMIZERS, by_name
from fastgd.optimizers.base import step_constants

EACH = pytest.mark.parametrize("kind", OPTIMIZERS.values(), ids=OPTIMIZERS)
BACKENDS = pytest.mark.parametrize("backend", ["numba", "numpy"])
X = np.random.default_rng(0).normal(size=(40, 3))
Y = X @ [1, -2, 0.5] + np.sin(9 * X[:, 0])


def fit(optimizer, epochs=20, rows=X, **options):
    return fastgd.train(fastgd.Linear(), rows, Y, optimizer, epochs, **options)


@EACH
def test_an_optimizer_is_an_immutable_value(kind):
    value = kind(fastgd.Warmup(0.1, 5), clip_norm=2)
    assert value == pickle.loads(pickle.dumps(value)) == kind(fastgd.Warmup(0.1, 5), clip_norm=2.0)
    assert len({kind(1), kind(1.0), kind(np.float32(1)), kind(0.5), kind(1, clip_value=1)}) == 3
    assert [other for other in OPTIMIZERS.values() if other(0.1) == kind(0.1)] == [kind]
    assert eval(repr(value), vars(fastgd).copy()) == value
    with pytest.raises(dataclasses.FrozenInstanceError):
        value.lr = 1


@EACH
def test_the_table_matches_the_public_names(kind):
    assert getattr(fastgd, kind.__name__) is by_name(kind.__name__) is kind


def test_names():
    assert by_name(" EMA-momentum") is by_name("ema_momentum") is fastgd.EMAMomentum
    with pytest.raises(ValueError, match=r"optimizer must be one of sgd, momentum.*got 'Adma'"):
        by_name("Adma")


@EACH
@pytest.mark.parametrize("bad", [-0.1, np.nan, np.inf, "0.1", 1j])
def test_every_setting_refuses_a_bad_value_by_name(kind, bad):
    for field in dataclasses.fields(kind):
        with pytest.raises(ValueError, match=f"{field.name} must be a finite number"):
            kind(**{"lr": 0.1, field.name: bad})


@EACH
def test_decays_stay_below_one_and_limits_above_zero(kind):
    limits = dict.fromkeys(["beta", "beta1", "beta2", "alpha", "rho"], 1)
    limits |= dict.fromkeys(["eps", "clip_norm", "clip_value"], 0)
    for name in limits.keys() & vars(kind(0.1)):
        with pytest.raises(ValueError, match=f"{name} must be"):
            kind(0.1, **{name: limits[name]})


@pytest.mark.parametrize("lr", [None, [], [0.1, -1], [0.1, np.nan], np.ones((2, 2))])
def test_bad_rates(lr):
    with pytest.raises(ValueError, match="lr"):
        fastgd.SGD(lr)


@EACH
@BACKENDS
def test_a_gradient_that_is_always_zero_leaves_its_parameter_alone(kind, backend):
    params = fit(kind(0.01), 5, (X * [1, 0, 1]).astype(np.float32), backend=backend).params
    assert np.isfinite(params).all() and params[1] == 0 and params[0] > 0


@EACH
def test_decays_of_zero_give_finite_constants(kind):
    zeros = {name: 0 for name in ("beta", "beta1", "beta2", "alpha", "rho") if hasattr(kind, name)}
    assert all(np.isfinite(value).all() for value in kind(0.01, **zeros).constants(np.arange(1.0, 9)))


@EACH
@BACKENDS
def test_each_parameter_follows_its_own_rate(kind, backend):
    # Orthogonal columns with a mean of zero make the parameters independent.
    rows, rates = np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (10, 1)), [0.001, 0, 0.003]
    separate = [fit(kind(rate), rows=rows, backend=backend).params[i] for i, rate in enumerate(rates)]
    assert_allclose(fit(kind(rates), rows=rows, backend=backend).params, separate, rtol=1e-9)


def test_rates_are_copied_and_counted():
    rates = np.array([0.1, 0.2])
    optimizer = fastgd.SGD(rates)
    rates[0] = 9
    assert optimizer == fastgd.SGD([0.1, 0.2])
    with pytest.raises(ValueError, match="lr has 2 rates but there are 4 parameters"):
        fit(optimizer)


@EACH
def test_constants_do_not_depend_on_where_a_table_starts(kind):
    optimizer, dtype = kind(fastgd.Warmup(fastgd.CosineDecay(0.1, 5000), 50)), np.dtype(float)
    whole = step_constants(optimizer, 0, 5000, dtype)
    for taken, count in [(0, 0), (0, 1), (3, 4), (370, 20), (4090, 20)]:
        assert_allclose(step_constants(optimizer, taken, count, dtype), whole[taken:][:count], rtol=1e-14)


@EACH
@BACKENDS
def test_a_run_goes_on_across_the_end_of_a_table(kind, backend):
    optimizer, options = kind(fastgd.CosineDecay(0.01, 5000)), {"batch_size": 4, "backend": backend}
    epochs = MOST_STEPS_AT_ONCE // 10 + 6
    first = fit(optimizer, 200, **options)
    halves = fit(optimizer, epochs - 200, init=first, **options)  # neither half needs a second table
    assert_allclose(fit(optimizer, epochs, **options).params, halves.params, rtol=1e-12)


@EACH
def test_with_lr_keeps_the_other_settings(kind):
    assert kind(0.1, clip_value=3).with_lr(0.5) == kind(0.5, clip_value=3)
    assert kind(0.1, clip_value=3).settings() == {"clip_value": 3}


def test_with_lr_keeps_the_shape_of_the_rate():
    assert fastgd.Adam([1, 4], beta1=0.5).with_lr(2) == fastgd.Adam([0.5, 2], beta1=0.5)
    ramp = fastgd.SGD(fastgd.Warmup(fastgd.StepDecay(1, 10), 5))
    assert ramp.with_lr(2) == fastgd.SGD(fastgd.Warmup(fastgd.StepDecay(2, 10), 5))
    with pytest.raises(ValueError, match="no rate to vary"):
        fastgd.SGD(lambda taken: 0.1).with_lr(2)
    for optimizer in (ramp, fastgd.SGD(1), fastgd.SGD([1, 2])):
        with pytest.raises(ValueError, match=r"lr must be .*got -3"):
            optimizer.with_lr(-3)


@dataclass(frozen=True)
class Signum(fastgd.Optimizer):
    beta: float = 0.9
    slots = 1

    def constants(self, step):
        return self.beta, 1 / np.sqrt(step)

    @staticmethod
    def rule(x, g, lr, state, constants):
        (m,), (beta, fade) = state, constants
        m = beta * m + (1 - beta) * g
        return x - lr * fade * np.sign(m), (m,)


@BACKENDS
def test_a_users_rule(backend):
    x, m = np.zeros(4), 0
    for step in range(1, 21):
        m = 0.8 * m + 0.2 * fastgd.Linear().loss_and_grad(x, X, Y, "numpy")[1]
        x = x - 0.3 / step**0.5 * np.sign(m)
    assert_allclose(fit(Signum(0.3, 0.8), backend=backend).params, x, rtol=1e-12)


def test_a_users_rule_is_checked_and_solves_for_an_estimator():
    with pytest.raises(ValueError, match="beta must be"):
        Signum(0.1, beta=1)
    estimator = fastgd.MLPRegressor(hidden_layer_sizes=(), solver=Signum(0.3), random_state=0)
    assert estimator.fit(X, Y).score(X, Y) > 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda g: g if g > 0 else -g, "if"), (lambda g: g.mean(), r"\.mean"), (np.sin, r"np\.sin")],
)
def test_a_rule_that_is_not_elementwise_arithmetic_is_refused(change, message):
    class Odd(fastgd.Optimizer):
        @staticmethod
        def rule(x, g, lr, state, constants):
            return x - lr * change(g), ()

    with pytest.raises(ValueError, match=f"can't use {message}"):
        fit(Odd(0.1))
