import functools
import itertools

import numpy as np
import pytest

from fastgd._core.metrics import ACCURACY, R_SQUARED
from fastgd.sweeps import intervals, pairs
from fastgd.sweeps.intervals import Sample


def test_intervals_cover_the_truth_when_rows_and_seeds_vary():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        cells = rng.normal(size=(5, 1)) * 0.1 + rng.normal(size=60) + rng.normal(size=(5, 60)) * 0.3
        sample = Sample(cells.mean(axis=1), (cells.mean(axis=0) - cells.mean()) / 60)
        covered.append(abs(sample.mean) <= intervals.half_width(sample))
    assert 0.93 < np.mean(covered) < 0.97


def test_a_perfect_score_on_few_rows_still_has_an_interval():
    ends = intervals.score_interval(Sample(np.ones(5), np.zeros(30)), ACCURACY, 30)
    assert ends == pytest.approx((0.8865, 1), abs=1e-4)


def test_r_squared_is_covered_when_a_few_rows_make_most_of_the_error():
    rng, covered, truth = np.random.default_rng(0), [], 1 - 0.18 / 1.18
    for _ in range(2000):
        predicted = rng.normal(size=100)
        score, pulls = R_SQUARED.scored(predicted + rng.laplace(0, 0.3, 100), predicted)
        low, high = intervals.score_interval(Sample(np.array([score]), pulls / 100), R_SQUARED, 100)
        covered.append(low <= truth <= high)
    assert 0.93 < np.mean(covered) < 0.99


def told_apart(rows):
    each_pair = itertools.combinations(map(Sample, rows), 2)
    found = pairs.jointly([functools.partial(pairs.compare, a, b, 0) for a, b in each_pair])
    return [row["outcome"] in ("a", "b") for row in found]


def test_equals_are_rarely_told_apart_in_any_pair():
    rng = np.random.default_rng(0)
    assert np.mean([any(told_apart(rng.normal(size=(6, 20)))) for _ in range(600)]) < 0.05


def test_two_equals_among_others_that_differ_are_told_apart_one_time_in_twenty():
    rng, means = np.random.default_rng(0), np.array([[0], [0], [1], [2], [3]])
    found = np.mean([told_apart(means + rng.normal(size=(5, 40))) for _ in range(600)], axis=0)
    assert 0.03 < found[0] < 0.07  # 5%, within two standard errors
    assert found[1:].min() > 0.95


@pytest.mark.parametrize(
    ("shift", "noise", "outcome"),
    [(1, 0.1, "a"), (-1, 0.1, "b"), (0.05, 0.01, "same"), (0.05, 1, "unresolved"), (1, 10, "unresolved")],
)
def test_no_difference_that_matters_is_not_unresolved(shift, noise, outcome):
    b = Sample(shift + noise * np.tile([-1.0, 1], 10))
    assert pairs.compare(Sample(np.zeros(20)), b, margin=0.1)["outcome"] == outcome
