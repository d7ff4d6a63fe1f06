"""The race is spread over splits of the rows."""

import numpy as np
import pytest

import fastgd
from fastgd.sweeps import splits
from fastgd.sweeps.plan import make_plan
from fastgd.sweeps.race import _level_error, _levels


def count(problem, **options):
    workloads = make_plan(problem, optimizers=["sgd"], **options).workloads
    return [len(splits.every_split(workload)) for workload in workloads.values()]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [5, 20]), ({"seeds": 30}, [20, 20]), ({"seeds": 19}, [1, 1]), ({"target_loss": 0.1}, [5, 20])],
)
def test_each_tuning_seed_has_a_split(options, expected):
    assert count(fastgd.problem("circles"), sizes=[200, 2000], **options) == expected


@pytest.mark.parametrize(("copies", "expected"), [(7, 7), (4, 1)])
def test_memory_bounds_the_splits(monkeypatch, copies, expected):
    monkeypatch.setattr(splits, "_MOST_CELLS", copies * 2000 * 2)
    assert count(fastgd.problem("circles"), sizes=[2000]) == [expected]


def test_every_row_of_a_table_validates_once_in_five_splits():
    problem = fastgd.problem(np.random.default_rng(0).normal(size=(500, 2)), np.arange(500) % 2)
    train, validation, _ = problem.pools()
    for first in (0, 5):
        validated = np.concatenate([problem.pools(number)[1] for number in range(first, first + 5)])
        assert sorted(validated) == sorted([*train, *validation])


def test_a_generated_problem_draws_new_rows():
    first, other = (fastgd.problem("circles").split(200, number) for number in (0, 1))
    assert not np.isin(other.validation[0], np.vstack([part[0] for part in first[:3]])).any()


def test_fresh_runs_reach_their_splits_level_three_times_in_four():
    rng = np.random.default_rng(0)
    hardness = rng.uniform(0.2, 0.9, (2000, 1))
    levels, _ = _levels(hardness + rng.normal(0, 0.02, (2000, 3)))
    assert 0.72 < np.mean(hardness + rng.normal(0, 0.02, (2000, 10)) <= levels[:, None]) < 0.79


def test_stalled_runs_do_not_set_a_splits_level():
    lowest = np.random.default_rng(0).normal(0.03, 0.002, (20, 3))
    lowest[0, :2] = 0.69
    assert _levels(lowest)[0].max() < 0.04


def test_the_baseline_reaches_its_target_where_seeds_matter_more_than_the_margin():
    assert fastgd.sweep("noisy-labels", optimizers=["adam"], sizes=[2000]).winner.reached > 0.7


def test_the_targets_error_follows_the_baselines_spread():
    noise = np.random.default_rng(0).normal(size=(20, 4))
    calm, wild = (_level_error(0.2 + spread * noise) for spread in (0.001, 0.01))
    assert wild == pytest.approx(10 * calm)
    assert 0.001 < wild < 0.005  # about 0.3 standard deviations, for a quartile of twenty


def small_sweep(rows, **options):
    X = np.random.default_rng(0).normal(size=(rows, 1))
    options |= {"optimizers": ["sgd", "adam"], "learning_rates": [0.01, 0.1], "sizes": [rows], "hidden": []}
    return fastgd.sweep(X, 3 * X[:, 0] + 0.2 * np.sin(99 * X[:, 0]), **options)


def test_giving_the_default_target_changes_nothing_but_the_intervals():
    default = small_sweep(100)
    given = small_sweep(100, target_loss=default.winner.target_loss)
    same = ["optimizer", "code", "quick_code", "steps_to_target", "test_loss"]
    assert given.summary[same].equals(default.summary[same])


def test_a_target_that_needs_no_learning_is_refused():
    with pytest.raises(ValueError, match="before anything is learnt"):
        small_sweep(100, target_loss=50)


def test_a_tiny_table_that_is_plainly_learnt_says_so():
    s = small_sweep(16)
    assert s.winner.val_score > 0.95
    assert s.details.facts["learnt"]
