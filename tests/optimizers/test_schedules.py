"""Learning rates that change with the step."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastgd
from fastgd import CosineDecay, ExponentialDecay, StepDecay, Warmup

# Each schedule, and its rate after 0, 1, 2... steps.
RATES = {
    StepDecay(2, every=2, gamma=0.5): [2, 2, 1, 1, 0.5],
    ExponentialDecay(2, gamma=0.5): [2, 1, 0.5, 0.25],
    ExponentialDecay(2, gamma=0): [2, 0, 0],
    CosineDecay(4, steps=3): [4, 3, 1, 0, 0],
    CosineDecay(4, steps=2, floor=0.25): [4, 2.5, 1, 1],
    Warmup(2, steps=4): [0, 0.5, 1, 1.5, 2, 2],
    Warmup(CosineDecay(4, steps=3), steps=2): [0, 2, 4, 3, 1, 0],
    StepDecay(ExponentialDecay(8, gamma=0.5), every=2, gamma=0.5): [8, 4, 1, 0.5],
}
BACKENDS = pytest.mark.parametrize("backend", ["numba", "numpy"])


def slope(x):
    return -x


def slope_grad(x):
    return -1.0


def rates_taken(lr, steps, backend):
    """Down a slope of 1, each step is as long as its rate."""
    return np.diff(fastgd.minimize(slope, 0, fastgd.SGD(lr), steps, slope_grad, backend=backend).path)


@pytest.mark.parametrize(("schedule", "rates"), RATES.items(), ids=map(repr, RATES))
class TestEachSchedule:
    def test_rates(self, schedule, rates):
        assert_allclose([schedule(taken) for taken in range(len(rates))], rates, atol=1e-15)
        assert_allclose(schedule.with_lr(0)(np.arange(len(rates))), 0)

    @BACKENDS
    def test_a_descent_takes_them(self, schedule, rates, backend):
        assert_allclose(rates_taken(schedule, len(rates), backend), rates, atol=1e-14)

    def test_it_is_an_immutable_value(self, schedule, rates):
        assert RATES[pickle.loads(pickle.dumps(schedule))] == rates
        with pytest.raises(dataclasses.FrozenInstanceError):
            schedule.lr = 1


@BACKENDS
def test_a_function_is_a_schedule_past_the_end_of_a_table(backend):
    rates = rates_taken(lambda taken: 1 if taken % 3 else taken, 4200, backend)
    assert rates.tolist() == [1 if taken % 3 else taken for taken in range(4200)]


def test_a_step_is_a_batch():
    asked = []
    optimizer = fastgd.SGD(lambda taken: asked.append(taken) or 0.01)
    fastgd.train(fastgd.Linear(), np.eye(5), np.arange(5), optimizer, epochs=2, batch_size=2)
    assert asked == list(range(6))


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_rate_names_its_step(bad):
    with pytest.raises(ValueError, match=f"gives {bad}.* at step 7"):
        rates_taken(lambda taken: bad if taken == 7 else 0.1, 10, "numpy")


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (StepDecay, (-1, 5), "lr must be"),
        (StepDecay, (1, 0), "every must be"),
        (StepDecay, (1, 5, 1.5), "gamma must be from 0 to 1"),
        (ExponentialDecay, (1, np.nan), "gamma must be"),
        (CosineDecay, (1, 2.5), "steps must be"),
        (CosineDecay, (1, 5, -0.1), "floor must be from 0 to 1"),
        (Warmup, (1, 0), "steps must be"),
        (Warmup, ([1, 2], 5), "lr must be"),
    ],
)
def test_bad_settings(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(*arguments)


def test_an_array_given_as_the_rate_is_copied():
    rate = np.array(0.5)
    schedule = Warmup(rate, 2)
    rate *= 2
    assert {schedule} == {Warmup(0.5, 2)}
