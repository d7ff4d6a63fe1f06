"""Lone parameters, gradients at the ends of a float's range, and long averages in float32."""

import numpy as np
import pytest
from helpers import both_packages, both_precisions, lanes_of
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import kernels
from fastgd._core.layout import network_layout
from fastgd.training.stepper import LaneStepper, Stepper


def moved(package, optimizer, start, g, sizes=None):
    """By one step."""
    x = start.copy()
    stepper = Stepper(package, optimizer, x, sizes and network_layout(sizes), 0, 1)
    package.apply_update(stepper.update, x, g.copy(), stepper.constants(0, 1), 0)
    return x - start


def test_lamb_takes_a_functions_x_across_zero(backend):
    found = fastgd.minimize(lambda x: (x + 3) ** 2, 1.0, fastgd.LAMB(0.05), 500, backend=backend)
    assert found.x == pytest.approx(-3)
    ends = fastgd.multistart(lambda x: (x + 3) ** 2, [1, 2], fastgd.LAMB(0.05), 500, backend=backend).x
    assert_allclose(ends, -3, 1e-6)


def test_lamb_takes_a_lone_weight_and_a_bias_across_zero(backend):
    x, optimizer = np.linspace(-1, 1, 20), fastgd.LAMB(0.05)
    result = fastgd.train(fastgd.Linear(), x, -2 * x - 3, optimizer, 500, init=[1, 1], backend=backend)
    assert_allclose(result.params, [-2, -3], 1e-6)


@both_packages
def test_cautious_adamw_gives_a_lone_bias_a_whole_step(package):
    assert_allclose(moved(package, fastgd.CautiousAdamW(0.1), np.zeros(3), np.ones(3), (2, 1)), -0.1)


@both_packages
def test_cautious_adamw_scales_by_at_most_a_thousand(package):
    g = np.eye(1, 4000)[0]
    assert_allclose(moved(package, fastgd.CautiousAdamW(0.1), 0 * g, g), -100 * g)


def test_a_gradient_whose_square_overflows_is_clipped(backend):
    optimizer = fastgd.SGD(1, clip_norm=1)
    result = fastgd.train(fastgd.Linear(), [[1e80]], [1e80], optimizer, 1, backend=backend)
    assert_allclose(result.params, [1, 1e-80])


@both_packages
@both_precisions
@pytest.mark.parametrize("limit", [1e-30, 1, 1e30])
def test_clipping_at_every_scale_in_lanes_and_alone(package, dtype, limit):
    info, direction = np.finfo(dtype), np.array([0.6, -0.8, 0])
    norms = np.geomspace(1e3 * float(info.tiny), float(info.max) / 1.01, lanes_of(dtype))
    G, optimizer = np.outer(direction, norms).astype(dtype), fastgd.SGD(1, clip_norm=limit)
    expected, x = -np.outer(direction, np.minimum(norms, limit)), np.zeros_like(G)
    alone = [moved(package, optimizer, np.zeros(3, dtype), g) for g in G.T]
    assert_allclose(np.transpose(alone), expected, 4 * info.eps)
    stepper = LaneStepper(package, [optimizer] * len(norms), x, None, 0, 1)
    package.apply_lane_update(stepper.update, x, G, stepper.constants(0, 1), 0)
    assert_allclose(x, expected, 4 * info.eps)


@both_packages
def test_clipping_by_norm_does_not_hide_an_infinite_gradient(package):
    optimizer = fastgd.SGD(1, clip_norm=1, clip_value=2)
    assert np.isnan(moved(package, optimizer, np.zeros(2), np.array([np.inf, 1]))).any()


@both_packages
@pytest.mark.parametrize(("weights", "gradient"), [(1e25, 1), (1e-25, 1), (1, 1e-32)])
def test_lambs_step_is_a_share_of_the_weights_at_any_scale(package, weights, gradient):
    start, g = np.float32([3, 4, 0]) * np.float32(weights), np.float32([1, 0, 0]) * np.float32(gradient)
    assert_allclose(moved(package, fastgd.LAMB(0.1), start, g, (2, 1)), [-0.5 * weights, 0, 0], 1e-5)


@both_packages
@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e22), (np.float64, 1e160)])
def test_muons_step_does_not_depend_on_the_gradients_size(package, dtype, scale):
    g = np.random.default_rng(0).normal(size=13).astype(dtype)
    plain, large = (moved(package, fastgd.Muon(0.1), 0 * g, g * s, (2, 3, 1))[:6] for s in (1, scale))
    assert_allclose(large, plain, atol=1e-5)


@both_packages
def test_cautious_adamw_counts_agreement_in_tiny_gradients(package):
    g = np.float32([1, 1e-25, 1e-25])
    assert moved(package, fastgd.CautiousAdamW(0.1), 0 * g, g)[0] == pytest.approx(-0.1, 1e-5)


def go_on(package, optimizer, x, state, taken, count):
    """The scored weights and the state after more steps, with no gradient."""
    stepper = Stepper(package, optimizer, x, None, taken, count)
    stepper.update.state[:], table = state, stepper.constants(taken, count)
    for step in range(count):
        package.apply_update(stepper.update, x, 0 * x, table, step)
    return stepper.update.scored, stepper.update.state


@both_packages
@pytest.mark.parametrize("average", [0.9999, 0.99999])
def test_a_slow_average_in_float32_follows_the_formula(package, average):
    x, steps = np.float32([50, -50, 1e-3]), 50_000
    start = x * np.float32(0.998)
    found, _ = go_on(package, fastgd.SGD(0, average=average), x, start, 1, steps)
    assert_allclose(found, x + (start - x.astype(float)) * average**steps, 2e-6)


def test_a_slow_average_in_float32_arrives():
    x = np.float32([50])
    assert_array_equal(go_on(kernels, fastgd.SGD(0, average=0.9999), x, 49.9, 1, 200_000)[0], x)


@both_packages
def test_a_slow_average_is_the_same_when_continued_after_every_step(package):
    optimizer, x, state = fastgd.SGD(0, average=0.9999), np.float32([50]), np.float32([49.99])
    whole, _ = go_on(package, optimizer, x, state, 1, 200)
    for taken in range(1, 201):
        found, state = go_on(package, optimizer, x, state, taken, 1)
    assert found == whole > np.float32(49.99)


@both_packages
@pytest.mark.parametrize("taken", [10**5, 10**8])
def test_schedule_frees_average_and_total_keep_moving_late_in_float32(package, taken):
    steps, (a, z, w) = 20_000, np.float32([49.9, 50, 0.01])
    state = np.float32([[a], [z], [0], [w], [w * taken]])
    found, state = go_on(package, fastgd.ScheduleFreeAdamW(0.1), np.float32([a]), state, taken, steps)
    assert state[4, 0] == pytest.approx(float(w) * (taken + steps), 1e-6)
    assert found[0] == pytest.approx((float(a) * taken + float(z) * steps) / (taken + steps), 2e-7)
