"""Optimizers as values, their rates, and a user's own."""

import dataclasses
import itertools
import pickle
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd._core.updates import MOST_STEPS_AT_ONCE
from fastgd.functions import wave
from fastgd.optimizers import OPTIMIZERS, by_name, compiles, fits_lanes
from fastgd.optimizers.constants import step_constants

EACH = pytest.mark.parametrize("kind", OPTIMIZERS.values(), ids=OPTIMIZERS)
WITH_SUMS = (fastgd.Prodigy, fastgd.CautiousAdamW)  # LAMB has them only for a layer's weights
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
        with pytest.raises(ValueError, match=f"{field.name} must be a (finite|whole) number"):
            kind(**{"lr": 0.1, field.name: bad})


@EACH
def test_decays_stay_below_one_and_limits_above_zero(kind):
    limits = dict.fromkeys(["beta", "beta1", "beta2", "beta3", "rho", "average"], 1)
    limits |= {"alpha": -1 if kind is fastgd.AdEMAMix else 1, "d0": 0, "precondition_frequency": 0}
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
    assert np.isfinite(params).all() and params[0] > 0
    assert params[1] == 0 or kind is fastgd.SOAP  # its rotations spread rounding errors over a layer


@EACH
def test_decays_of_zero_give_finite_constants(kind):
    zeros = {name: 0 for name in ("beta", "beta1", "beta2", "alpha", "rho") if hasattr(kind, name)}
    assert all(np.isfinite(value).all() for value in kind(0.01, **zeros).constants(np.arange(1.0, 9)))


@pytest.mark.parametrize(
    "kind", [kind for kind in OPTIMIZERS.values() if kind not in (*WITH_SUMS, fastgd.LAMB, fastgd.SOAP)]
)
@BACKENDS
def test_each_parameter_follows_its_own_rate(kind, backend):
    # Orthogonal columns with a mean of zero make the parameters independent.
    rows, rates = np.tile([[1.0, 1], [1, -1], [-1, 1], [-1, -1]], (10, 1)), [0.001, 0, 0.003]
    separate = [fit(kind(rate), rows=rows, backend=backend).params[i] for i, rate in enumerate(rates)]
    assert_allclose(fit(kind(rates), rows=rows, backend=backend).params, separate, rtol=1e-9)


@pytest.mark.parametrize("kind", [*WITH_SUMS, fastgd.LAMB, fastgd.Muon, fastgd.SOAP])
def test_rules_that_mix_parameters_take_a_rate_for_each(kind, backend):
    train = partial(
        fastgd.train, fastgd.Network((2,), loss="mse"), X, Y, epochs=12, batch_size=20, backend=backend
    )
    assert_allclose(train(kind([0.02] * 11)).params, train(kind(0.02)).params, rtol=1e-6)
    moved = train(kind([0.02, 0] * 5 + [0.02])).params != train(kind(0)).params
    assert moved.tolist() == [True, False] * 5 + [True]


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


@pytest.mark.parametrize("kind", [fastgd.NAdam, fastgd.ScheduleFreeAdamW, fastgd.SOAP])
@BACKENDS
def test_a_run_goes_on_across_the_end_of_a_table(kind, backend):
    optimizer, options = kind(fastgd.CosineDecay(0.01, 5000)), {"batch_size": 4, "backend": backend}
    epochs = MOST_STEPS_AT_ONCE // 10 + 6
    first = fit(optimizer, 200, **options)
    halves = fit(optimizer, epochs - 200, init=first, **options)  # neither half needs a second table
    assert_allclose(fit(optimizer, epochs, **options).params, halves.params, rtol=1e-12)


@EACH
@pytest.mark.parametrize("average", [None, 0.9])
def test_a_saved_run_goes_on_as_if_it_had_never_stopped(kind, average, tmp_path):
    optimizer = kind(0.01 * kind.rate_scale, average=average)
    train = partial(fastgd.train, fastgd.Network((4, 3), loss="mse"), X, Y, optimizer, batch_size=16)
    train(25).save(tmp_path / "half.npz")
    whole = train(50)
    assert_array_equal(train(25, init=fastgd.load(tmp_path / "half.npz")).params, whole.params)
    assert whole.loss < train(1).loss


@BACKENDS
def test_the_average_is_what_is_returned_and_training_goes_on_as_before(backend):
    plain, averaged = (
        fastgd.minimize(wave, 0.3, fastgd.Momentum(0.05, average=average), 20, backend=backend)
        for average in (None, 0.8)
    )
    expected = list(itertools.accumulate(plain.path[1:], lambda mean, x: 0.8 * mean + 0.2 * x))
    assert_allclose(averaged.path, [0.3, *expected], rtol=1e-12)
    assert averaged.x == averaged.path[-1]


def test_an_optimizer_pickled_without_an_average_still_loads():
    old = fastgd.Adam(0.1)
    del vars(old)["average"]
    assert_array_equal(fit(pickle.loads(pickle.dumps(old))).params, fit(fastgd.Adam(0.1)).params)


def test_muon_without_a_hidden_layer_is_adamw():
    assert_array_equal(fit(fastgd.Muon(0.1)).params, fit(fastgd.AdamW(0.1, weight_decay=0.1)).params)


@pytest.mark.parametrize("kind", [fastgd.Muon, fastgd.SOAP])
def test_a_matrix_rule_that_overflows_diverges_quietly(kind, backend, capfd):
    with pytest.warns(fastgd.DivergenceWarning):
        fastgd.train(
            fastgd.Network((4,), loss="mse"), X.astype(np.float32), Y, kind(1e4), 30, backend=backend
        )
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("batch_size", [None, 4])
def test_soap_picks_one_basis_on_both_backends_where_any_would_do(batch_size):
    train = partial(
        fastgd.train, fastgd.Network((12, 20), loss="mse"), X, Y, fastgd.SOAP(0.003), 12, batch_size
    )
    assert_allclose(train().params, train(backend="numpy").params, atol=1e-5)


def test_a_scored_slot_must_exist():
    with pytest.raises(ValueError, match="scored_slot must be"):
        type("Own", (Signum,), {"scored_slot": 1})(0.1)


def test_soap_refuses_a_layer_too_wide_for_its_squares():
    with pytest.raises(ValueError, match=r"at most 4,096 of them; hidden1.weight has 5,000"):
        fastgd.train(fastgd.Network((5000,), loss="mse"), X, Y, fastgd.SOAP(0.01), 1)


@EACH
def test_many_starts_do_not_affect_each_other(kind):
    assert compiles(kind(0.1))
    assert fits_lanes(kind(0.1))
    assert fastgd.optimizers.is_elementwise(kind(0.1)) == (kind not in WITH_SUMS)
    together = fastgd.multistart(wave, [0, 1], kind(0.1), 3, backend="numpy").x
    alone = [fastgd.minimize(wave, start, kind(0.1), 3, backend="numpy").x for start in (0, 1)]
    assert together == pytest.approx(alone, rel=1e-9)


@EACH
def test_a_point_spans_each_range(kind):
    for share in (0, 1):
        tuned = kind(0.1, clip_norm=2).at(dict.fromkeys(kind.ranges, share))
        assert tuned == kind(0.1, clip_norm=2, **{name: ends[share] for name, ends in kind.ranges.items()})


def test_each_range_has_a_fitting_scale():
    @dataclass(frozen=True)
    class Own(fastgd.AdamW):
        shift: float = 0.0
        every: int = 10
        ranges: ClassVar = {**fastgd.AdamW.ranges, "shift": (-1, 2), "every": (1, 50)}

    middle = Own(0.1).at(dict.fromkeys(["beta2", "weight_decay", "shift", "every"], 0.5))
    assert middle.settings() == {"beta2": 0.98, "weight_decay": 0.0316, "shift": 0.5, "every": 7}
    with pytest.raises(ValueError, match="must be one of beta1, beta2; got 'eps'"):
        fastgd.Adam(0.1).at({"eps": 0.5})
    with pytest.raises(ValueError, match="from 0 to 1"):
        fastgd.Adam(0.1).at({"beta1": 2})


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
