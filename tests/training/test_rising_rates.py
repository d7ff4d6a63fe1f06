"""Patience does not run out while the learning rate is rising."""

import numpy as np
import pytest
from helpers import blobs, both_precisions
from numpy.testing import assert_array_equal

from fastgd import SGD, Adam, CosineDecay, Network, Prodigy, RAdam, Warmup, train

X, y = blobs()
NET = Network((7, 5))
NO_PROGRESS = {"patience": 3, "min_improvement": 1e9}


@both_precisions
@pytest.mark.parametrize("callbacks", [[], [lambda epoch: None]], ids=["compiled", "by epoch"])
@pytest.mark.parametrize(
    ("lr", "batch", "epochs"),
    [
        (0.01, None, 1 + 3),
        (Warmup(0.01, 19), None, 20 + 3),
        (Warmup(0.01, 59), 20, 20 + 3),
        (Warmup(CosineDecay(0.01, 100), 19), None, 20 + 3),
        (lambda n: 1e-8 * 2 ** min(n, 19), None, 20 + 3),
        (lambda n: 1e-5 if n < 19 else 0.01, None, 20 + 3),
        (lambda n: 1e-5 * 10 ** min(n // 15, 3), 20, 16 + 3),
        (lambda n: 0.001 * (1 + n % 5), None, 1 + 3 * 5),  # a cycle stops too: its falls are counted
    ],
)
def test_patience_counts_the_epochs_in_which_the_rate_did_not_rise(
    backend, dtype, callbacks, lr, batch, epochs
):
    options = {"callbacks": callbacks, "backend": backend, **NO_PROGRESS}
    result = train(NET, X.astype(dtype), y, SGD(lr), 100, batch, **options)
    assert (result.status, len(result.history["loss"])) == ("stopped", epochs)


def test_patience_waits_for_radams_rectification(backend):
    result = train(NET, X, y, RAdam(0.01, beta2=0.9), 100, backend=backend, **NO_PROGRESS)
    assert len(result.history["loss"]) == 20 + 3


@pytest.mark.parametrize("average", [None, 0.5])
def test_patience_waits_for_prodigy_to_find_its_rate(backend, average):
    optimizer = Prodigy(1, average=average)
    result = train(NET, X, y, optimizer, 100, 20, backend=backend, **NO_PROGRESS)
    epochs = range(1, len(result.history["loss"]) + 1)
    states = [train(NET, X, y, optimizer, count, 20, backend=backend).checkpoint.state for count in epochs]
    found = np.array([d[0] for _m, _v, _s, _x0, d, *_ in states])
    assert found[-1] > 1000 * optimizer.d0
    assert (np.diff(found) == 0).sum() == 3
    assert found[-1] == found[-2]


@both_precisions
def test_patience_waits_for_prodigy_to_leave_its_first_guess(backend, dtype):
    options = {"patience": 3, "min_improvement": 1e-4, "backend": backend}
    assert train(NET, X.astype(dtype), y, Prodigy(0.03), 300, **options).history["accuracy"][-1] > 0.85


@both_precisions
@pytest.mark.parametrize("optimizer", [Adam(Warmup(0.01, 30)), Prodigy(1), Prodigy(0.7), Prodigy(0.9)])
def test_a_run_in_pieces_stops_where_the_whole_does(backend, dtype, optimizer):
    def run(epochs, init=None):
        return train(
            NET, X.astype(dtype), y, optimizer, epochs, 20, init=init, backend=backend, **NO_PROGRESS
        )

    whole, pieces = run(100), run(1)
    while pieces.status == "completed":
        pieces = run(1, pieces)
    assert len(whole.history["loss"]) > 4
    assert_array_equal(pieces.history["loss"], whole.history["loss"])
    assert_array_equal(pieces.params, whole.params)
