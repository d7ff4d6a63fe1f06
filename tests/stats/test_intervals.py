import itertools

import numpy as np
import pytest
from scipy import stats

from fastgd._core.metrics import ACCURACY, R_SQUARED
from fastgd.stats.comparison import compare
from fastgd.stats.intervals import interval, pseudovalues, score_interval


def test_the_interval_is_students():
    samples = np.random.default_rng(0).normal(size=7)
    assert interval(samples)[1:] == pytest.approx(tuple(stats.ttest_1samp(samples, 0).confidence_interval()))
    assert interval(1e300 * samples) == pytest.approx(tuple(1e300 * np.array(interval(samples))))
    assert interval(samples[:1])[1:] == (-np.inf, np.inf)


def test_rows_of_one_cluster_count_as_one():
    rng, clusters, covered = np.random.default_rng(0), np.arange(200) // 10, []
    for _ in range(1000):
        rows = rng.normal(size=20)[clusters] + rng.normal(0, 0.3, 200)
        _, low, high = interval(pseudovalues(rows.mean(), rows - rows.mean(), clusters))
        covered.append(low <= 0 <= high)
    assert 0.93 < np.mean(covered) < 0.97


def test_a_perfect_score_on_few_rows_still_has_an_interval():
    assert score_interval(np.ones(30), ACCURACY, 30) == pytest.approx((1, 0.8865, 1), abs=1e-4)


def test_r_squared_is_covered_when_a_few_rows_make_most_of_the_error():
    rng, covered, truth = np.random.default_rng(0), [], 1 - 0.18 / 1.18
    for _ in range(2000):
        predicted = rng.normal(size=100)
        samples = pseudovalues(*R_SQUARED.scored(predicted + rng.laplace(0, 0.3, 100), predicted))
        _, low, high = score_interval(samples, R_SQUARED, 100)
        covered.append(low <= truth <= high)
    assert 0.93 < np.mean(covered) < 0.99


def told_apart(rows):
    return [bool(each.better) for each in compare(dict(zip("abcdef", rows, strict=False)))]


def test_the_pairs_told_apart_are_those_of_benjamini_and_hochberg():
    rng = np.random.default_rng(0)
    for _ in range(50):
        rows = rng.normal(size=(6, 1)) + rng.normal(size=(6, 8))
        p_values = [stats.ttest_rel(a, b).pvalue for a, b in itertools.combinations(rows, 2)]
        assert told_apart(rows) == (stats.false_discovery_control(p_values) < 0.05).tolist()


def test_equals_are_rarely_told_apart_in_any_pair():
    rng = np.random.default_rng(0)
    assert np.mean([any(told_apart(rng.normal(size=(6, 20)))) for _ in range(600)]) < 0.05


def test_two_equals_among_others_that_differ_are_told_apart_one_time_in_twenty():
    rng, means = np.random.default_rng(0), np.array([[0], [0], [1], [2], [3]])
    found = np.mean([told_apart(means + rng.normal(size=(5, 40))) for _ in range(600)], axis=0)
    assert 0.03 < found[0] < 0.07  # 5%, within two standard errors
    assert found[1:].min() > 0.95


@pytest.mark.parametrize(
    ("shift", "noise", "censored", "outcome"),
    [
        (1, 0.1, "", "a"), (-1, 0.1, "", "b"), (0.05, 0.01, "", "same"), (0.05, 1, "", "unresolved"),
        (1, 10, "", "unresolved"), (1, 0.1, "b", "a"), (-1, 0.1, "b", "unresolved"),
        (0, 0, "ab", "unresolved"),
    ],
)  # fmt: skip
def test_what_is_called(shift, noise, censored, outcome):
    samples = {"a": np.zeros(20), "b": shift + noise * np.tile([-1.0, 1], 10)}
    assert compare(samples, 0.1, censored)[0].outcome == outcome
