"""Simulated results, with a critical batch size planted in them."""

import numpy as np
import pytest

from fastgd.stats.critical_batch import critical_batch

BATCHES = np.array([4, 16, 64, 256])


def simulated(planted, rng, noise=0.1):
    hardness = rng.normal(0, 3 * noise, (8, 1))
    return np.log(50 * (1 + planted / BATCHES)) + hardness + rng.normal(0, noise, (8, len(BATCHES)))


@pytest.mark.parametrize("planted", [5, 30, 200])
def test_without_noise_it_is_exact(planted):
    found = critical_batch(BATCHES, simulated(planted, np.random.default_rng(0), noise=0))
    assert found == ("inside", *[pytest.approx(planted, rel=1e-4)] * 3, pytest.approx(50, rel=1e-4))


def test_its_interval_covers_what_was_planted():
    rng = np.random.default_rng(0)
    found = [critical_batch(BATCHES, simulated(30, rng)) for _ in range(300)]
    assert np.mean([each.low <= 30 <= each.high for each in found]) >= 0.92
    assert np.median([each.high / each.low for each in found]) < 1.6


@pytest.mark.parametrize(("planted", "place"), [(0, "below"), (1, "below"), (2000, "above"), (1e9, "above")])
def test_one_outside_the_range_gets_no_figure(planted, place):
    found = critical_batch(BATCHES, simulated(planted, np.random.default_rng(0)))
    assert found.place == place and np.isnan(found[1:]).all()
