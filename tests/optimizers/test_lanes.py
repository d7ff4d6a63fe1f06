"""One run in each lane takes the steps that it would take alone."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_close, both_precisions
from numpy.testing import assert_array_equal

import fastgd
from fastgd import kernels, reference
from fastgd._core.layout import network_layout
from fastgd.kernels._simd import VECTOR_BYTES
from fastgd.optimizers import OPTIMIZERS, fits_lanes
from fastgd.training.stepper import LaneStepper, Stepper

LAYOUT, STEPS = network_layout((2, 5, 1)), 6
SIZE = LAYOUT.size


@dataclass(frozen=True)
class Normalised(fastgd.Optimizer):
    """A user's rule with a sum, a scalar, and a constant that depends on the rate."""

    scalars = 1

    def constants(self, step):
        return (self.lr if isinstance(self.lr, float) else 1,)

    @staticmethod
    def rule(x, g, lr, state, constants):
        seen = state[0] + np.mean(g * g) + constants[0]
        return x - lr * g / np.sqrt(seen), (seen,)


def varied(kind, dtype):
    """Each lane at its own rate, and most with something else of their own."""
    changes = [
        {},
        {"clip_norm": 0.5},
        {"clip_value": 0.3, "average": 0.7},
        {"lr": fastgd.CosineDecay(0.05, 5)},
        {"lr": np.linspace(0, 0.1, SIZE)},
    ]
    lanes = range(VECTOR_BYTES // np.dtype(dtype).itemsize)
    tuned = [kind(0.01 * (lane + 1)).at(dict.fromkeys(kind.ranges, lane % 3 / 2)) for lane in lanes]
    return [replace(each, **changes[(lane + 1) % len(changes)]) for lane, each in enumerate(tuned)]


def draws(optimizers, dtype):
    start, *gradients = np.random.default_rng(0).normal(size=(STEPS + 1, SIZE, len(optimizers))).astype(dtype)
    return 1e-3 * start, gradients


def in_lanes(package, optimizers, start, gradients):
    x = start.copy()
    stepper = LaneStepper(package, optimizers, x, LAYOUT, 0, STEPS)
    for step, g in enumerate(gradients):
        package.apply_lane_update(stepper.update, x, g.copy(), stepper.constants(0, STEPS), step)
    return stepper.update.scored


def alone(optimizer, start, gradients, package=reference):
    x = start.copy()
    stepper = Stepper(package, optimizer, x, LAYOUT, 0, STEPS)
    for step, g in enumerate(gradients):
        package.apply_update(stepper.update, x, g, stepper.constants(0, STEPS), step)
    return stepper.update.scored


QUICK = [fastgd.Adam, fastgd.ScheduleFreeAdamW, fastgd.Prodigy, fastgd.CautiousAdamW, fastgd.Muon, Normalised]
OTHERS = [kind for kind in OPTIMIZERS.values() if kind not in QUICK and fits_lanes(kind(0.1))]


@both_precisions
@pytest.mark.parametrize("kind", [*QUICK, *(pytest.param(kind, marks=pytest.mark.slow) for kind in OTHERS)])
def test_each_lane_follows_its_own_optimizer(kind, dtype):
    optimizers = varied(kind, dtype)
    start, gradients = draws(optimizers, dtype)
    for package in (kernels, reference):
        found = in_lanes(package, optimizers, start, gradients)
        for lane, optimizer in enumerate(optimizers):
            assert_close(
                found[:, lane], alone(optimizer, start[:, lane], [g[:, lane] for g in gradients]), dtype
            )


@pytest.mark.parametrize("kind", QUICK)
def test_a_lane_is_the_same_bit_for_bit_whatever_its_neighbours_do(kind):
    optimizers = varied(kind, np.float32)
    start, gradients = draws(optimizers, np.float32)
    expected = in_lanes(kernels, [optimizers[4]] * len(optimizers), start, gradients)[:, 4]
    gradients[2][:, [3, 5]] = np.nan, np.inf
    found = in_lanes(kernels, optimizers, start, gradients)
    assert np.isnan(found[:, 3]).any()
    assert_array_equal(found[:, 4], expected)


@both_precisions
@pytest.mark.parametrize("kind", [fastgd.Muon, fastgd.SOAP])
def test_a_matrix_rule_takes_the_same_steps_in_a_lane_bit_for_bit(kind, dtype):
    lanes = range(VECTOR_BYTES // np.dtype(dtype).itemsize)
    optimizers = [kind(0.01).at(dict.fromkeys(kind.ranges, lane / len(lanes))) for lane in lanes]
    start, gradients = draws(optimizers, dtype)
    found = in_lanes(kernels, optimizers, start, gradients)
    for lane, optimizer in enumerate(optimizers):
        own = [g[:, lane].copy() for g in gradients]
        assert_array_equal(found[:, lane], alone(optimizer, start[:, lane], own, kernels))


def test_a_restart_keeps_the_table_and_forgets_the_state():
    optimizers = varied(fastgd.Adam, float)
    start, gradients = draws(optimizers, float)
    x = np.ones_like(start)
    stepper = LaneStepper(kernels, optimizers, x, LAYOUT, 0, STEPS)
    table = stepper.constants(0, STEPS)
    kernels.apply_lane_update(stepper.update, x, gradients[0].copy(), table, 0)
    x[:] = start
    stepper.restart()
    for step, g in enumerate(gradients):
        kernels.apply_lane_update(stepper.update, x, g.copy(), stepper.constants(0, STEPS), step)
    assert_array_equal(stepper.update.scored, in_lanes(kernels, optimizers, start, gradients))
    assert np.shares_memory(table, stepper.constants(0, STEPS))


@pytest.mark.parametrize(
    ("optimizers", "message"),
    [
        ([fastgd.Adam(0.1), fastgd.SGD(0.1), fastgd.SGD(0.1)], "of one class"),
        ([fastgd.LBFGS(1.0)] * 3, "takes its own gradients"),
        ([fastgd.SGD(0.1)] * 3, "lanes, not 3"),
    ],
)
def test_what_lanes_refuse(optimizers, message):
    with pytest.raises(ValueError, match=message):
        LaneStepper(kernels, optimizers, np.zeros((SIZE, 3)), LAYOUT)
