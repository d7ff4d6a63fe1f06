"""Going on from a result with another optimizer value."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import blobs
from numpy.testing import assert_allclose, assert_array_equal

from fastgd import Adam, CosineDecay, Network, train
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
