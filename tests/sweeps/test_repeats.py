"""Each repeat has its own rows and seeds, and never scores on what chose its settings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.problems import on_data
from fastgd.sweeps.plan import make_plan

X = np.random.default_rng(0).normal(size=(300, 2))
PROBLEMS = {
    "generated": lambda: fastgd.problem("circles"),
    "table": lambda: fastgd.problem(X, X[:, 0] > 0, standardize=False),
    "subjects": lambda: fastgd.problem(X, X[:, 0], standardize=False, group=np.arange(300) // 7),
    "time": lambda: fastgd.problem(X, X[:, 0], standardize=False, time=np.arange(300)),
}


def repeats_of(problem, **options):
    return make_plan(problem, optimizers=["sgd"], sizes=[300], **options).main.repeats


@pytest.mark.parametrize("kind", PROBLEMS)
def test_the_rows_that_choose_never_score(kind):
    problem = PROBLEMS[kind]()
    repeats = repeats_of(problem)
    assert len(repeats.splits) == (1 if kind == "time" else 8)
    np.testing.assert_array_equal(repeats.first.split.validation[0], problem.split(300).validation[0])
    for tuning, scoring in repeats.splits:
        unseen = np.vstack([scoring.split.validation[0], scoring.split.test[0]])
        assert not np.isin(tuning.split.validation[0], unseen).any()
    assert len({scoring.split.validation[0].sum() for _, scoring in repeats.splits}) == len(repeats.splits)


@pytest.mark.parametrize(("copies", "expected"), [(7, 3), (1, 1)])
def test_memory_bounds_the_splits(monkeypatch, copies, expected):
    monkeypatch.setattr(on_data, "_MAX_CELLS", copies * X.size)
    assert len(repeats_of(PROBLEMS["table"]()).splits) == expected


def test_intervals_say_what_they_are_conditional_on():
    s = fastgd.sweep(PROBLEMS["time"](), optimizers=["sgd", "adam"], sizes=[300], steps=30, seeds=2, trials=4)
    assert "conditional on these rows" in s.setup.method["Intervals"]
    assert "only for these rows" in " ".join(s.verdict)


def test_every_row_of_a_table_validates_once_in_five_splits():
    problem = fastgd.problem(np.random.default_rng(0).normal(size=(500, 2)), np.arange(500) % 2)
    train, validation, _ = problem.pools()
    for first in (0, 5):
        validated = np.concatenate([problem.pools(number)[1] for number in range(first, first + 5)])
        assert sorted(validated) == sorted([*train, *validation])


@pytest.mark.parametrize("problem", ["circles", "wave"])
def test_no_seed_is_shared_by_repeats_or_stages_and_seed_moves_them_all(problem):
    options = {"optimizers": ["sgd"], "steps": 30, "seeds": 3, "trials": 4}
    s, moved = (fastgd.sweep(problem, seed=seed, **options) for seed in (0, 2**31 - 1))
    uses = s.runs[s.runs.stage != "scan"].groupby("seed")[["stage", "repeat"]].nunique()
    assert (uses == 1).all(axis=None) and not set(s.runs.seed) & set(moved.runs.seed)
    assert s.runs[s.runs.stage != "test"].test_score.isna().all()


def test_test_labels_change_no_choice_and_no_comparison():
    problem = fastgd.problem("breast-cancer", epochs=5)
    test_rows = problem.pools()[2]
    flipped = problem.y.copy()
    flipped[test_rows] = np.where(flipped[test_rows] == "benign", "malignant", "benign")
    honest, changed = (
        fastgd.sweep(each, optimizers=["sgd", "adam"], seeds=3, sizes=[200], trials=8)
        for each in (problem, replace(problem, y=flipped))
    )
    for name in ("frontier", "pairs"):
        pd.testing.assert_frame_equal(getattr(honest, name), getattr(changed, name), check_exact=True)
    assert honest.summary.code.tolist() == changed.summary.code.tolist()
    np.testing.assert_allclose(changed.summary.test_score, 1 - honest.summary.test_score)
