"""Seeds go through a hash of our own, so its statistics need checking."""

import numpy as np
import pytest
from scipy import stats

import fastgd
from fastgd import kernels


@pytest.mark.parametrize("rows", [5, 250, 512, 1100])
@pytest.mark.parametrize("varying", ["seed", "epoch"])
def test_shuffles_look_uniform(rows, varying):
    orders = np.empty((20_000, rows), np.intp)
    for number, order in enumerate(orders):
        kernels.shuffle(order, *((number, 0) if varying == "seed" else (0, number)))
    first_row = np.bincount(orders[:, 0], minlength=rows)
    neighbours = np.bincount((np.diff(orders[:2000], axis=1) % rows).ravel())[1:]
    next_time = np.bincount((np.diff(orders[:2000], axis=0) % rows).ravel())
    assert min(stats.chisquare(counts).pvalue for counts in (first_row, neighbours, next_time)) > 1e-4


def test_initial_weights_are_uniform_and_unrelated_between_seeds():
    model = fastgd.Network(())
    weights = np.array([model.initial_params(model.layout(50, 50), seed)[:2500] for seed in range(200)])
    weights /= np.sqrt(6 / 100)
    assert stats.kstest(weights.ravel(), stats.uniform(-1, 2).cdf).pvalue > 1e-4
    for a, b in ((weights[1:], weights[:-1]), (weights[:, 1:], weights[:, :-1])):
        assert stats.pearsonr(a.ravel(), b.ravel()).pvalue > 1e-4
