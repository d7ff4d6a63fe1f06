"""Going on from a result with another average, or past the end of a schedule."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import blobs, both_precisions
from numpy.testing import assert_allclose, assert_array_equal

from fastgd import SGD, Adam, CosineDecay, ExponentialDecay, Linear, Network, Schedule, Warmup, train
from fastgd.optimizers import OPTIMIZERS

X, y = blobs()
NET = Network((7, 5))


@pytest.mark.parametrize("name", ["sgd", "adam", "schedulefreeadamw", "prodigy", "soap"])
@pytest.mark.parametrize(("before", "after"), [(None, 0.9), (0.9, None), (0.9, 0.5)])
def test_a_change_of_average_changes_no_step(backend, name, before, after):
    def run(epochs, average, init=None):
        optimizer = OPTIMIZERS[name](CosineDecay(0.05, 60), average=average)
        return train(NET, X, y, optimizer, epochs, 20, init=init, backend=backend)

    halves, whole = run(10, after, run(10, before)), run(20, None)
    assert_array_equal(halves.history["loss"], whole.history["loss"])
    assert_array_equal(halves.checkpoint.params, whole.checkpoint.params)
    assert np.array_equal(halves.params, whole.params) == (after is None)


def test_a_new_average_starts_from_the_weights_at_hand(backend):
    first = train(NET, X, y, Adam(0.05), 10, backend=backend)
    second = train(NET, X, y, Adam(0.05, average=0.9), 1, init=first, backend=backend)
    assert_allclose(second.params, 0.9 * first.params + 0.1 * second.checkpoint.params, atol=1e-15)


@pytest.mark.parametrize("average", [None, 0.5])
def test_going_on_from_the_best_average_keeps_the_state_and_the_schedule(backend, average):
    optimizer, wrong_labels = Adam(CosineDecay(0.05, 60), average=0.5), (X, 1 - y)
    first = train(NET, X, y, optimizer, 60, validation=wrong_labels, patience=5, backend=backend)
    assert first.status == "stopped"
    second = train(NET, X, y, replace(optimizer, average=average), 1, init=first, backend=backend)
    assert second.checkpoint.steps == first.checkpoint.steps + 1
    assert second.history["loss"][-1] == pytest.approx(first.loss)


def linear_decay(taken):
    return 0.05 * max(0, 1 - taken / 30)


class Cutoff(Schedule):
    def factor(self, taken):
        return (taken < 30).astype(float)


@both_precisions
@pytest.mark.parametrize(
    ("lr", "name"),
    [
        (CosineDecay(0.05, 30), r"CosineDecay\(lr=0.05, steps=30"),
        (Warmup(CosineDecay(0.05, 20), 10), r"Warmup\(lr=CosineDecay"),
        (ExponentialDecay(0.05, 0.2), "ExponentialDecay"),
        (linear_decay, "linear_decay"),
        (Cutoff(0.05), "Cutoff"),
    ],
)
def test_going_on_after_a_schedule_has_ended_warns(backend, dtype, lr, name):
    def run(init=None):
        return train(NET, X.astype(dtype), y, Adam(lr), 10, 20, init=init, backend=backend)

    first = run()
    with pytest.warns(RuntimeWarning, match=f"schedule {name}.* has ended.* step 30") as caught:
        run(first)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "lr",
    [CosineDecay(0.05, 35), CosineDecay(0.05, 30, floor=0.01), lambda n: 0.01 * (n % 30)],
    ids=["ends on the way", "floor", "cycle"],
)
def test_going_on_with_a_schedule_that_still_moves_is_quiet(backend, lr):
    first = train(NET, X, y, Adam(lr), 30, backend=backend)
    assert (train(NET, X, y, Adam(lr), 30, init=first, backend=backend).params != first.params).all()


@pytest.mark.parametrize("with_callback", [False, True])
def test_a_run_of_so_many_steps_cuts_its_last_epoch_short(backend, with_callback):
    X, seen = np.random.default_rng(0).normal(size=(40, 2)), []
    options = {"batch_size": 10, "backend": backend}
    stops_at_6 = SGD(lambda taken: 0.1 * (taken < 6))
    expected = train(Linear(), X, X[:, 0], stops_at_6, epochs=2, **options)
    options["callbacks"] = [lambda epoch: seen.append(epoch.number)] * with_callback
    found = train(Linear(), X, X[:, 0], SGD(0.1), steps=6, **options)
    assert found.params.tolist() == expected.params.tolist() and len(found.history["loss"]) == 2
    assert seen == [1, 2] * with_callback
