from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd._core.metrics import ACCURACY, FUNCTION_VALUE
from fastgd.problems.on_data import split_points
from fastgd.problems.trials import Outcome, Setting, Trial, epochs_to_reach
from fastgd.sweeps import analysis, intervals, rates

SMALL = {"sizes": [500], "seeds": 5, "epochs": 20}


def untimed(table):
    return table.drop(columns=[name for name in table if "seconds" in name])


@dataclass(frozen=True)
class Sluggish(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - 1e-4 * lr * g, ()


def test_one_optimizer_under_two_names_ties():
    s = fastgd.sweep(optimizers={"a": "adam", "b": fastgd.Adam(0.5)}, learning_rates=[0.01, 0.03], **SMALL)
    assert s.summary.tied.all()
    assert s.summary.test_score.nunique() == 1
    assert "tied with b" in s.verdict[1]


def test_a_planted_better_optimizer_wins():
    s = fastgd.sweep(optimizers=[Sluggish, "adam"], learning_rates=[0.01, 0.03, 0.1], **SMALL)
    assert s.summary.optimizer.tolist() == ["adam", "sluggish"]
    assert s.summary.tied.tolist() == [True, False]
    assert " wins" in s.verdict[0]
    assert s.summary.steps_to_target.tolist()[1] == np.inf


def test_test_labels_change_no_choice():
    problem = fastgd.problem("breast-cancer", epochs=5)
    test_rows = np.random.default_rng(0).permutation(len(problem.y))[split_points(len(problem.y))[1] :]
    flipped = problem.y.copy()
    flipped[test_rows] = np.where(flipped[test_rows] == "benign", "malignant", "benign")
    honest, changed = (
        fastgd.sweep(each, optimizers=["sgd", "adam"], seeds=3)
        .summary.set_index(["optimizer", "size"])
        .sort_index()
        for each in (problem, replace(problem, y=flipped))
    )
    choices = ["lr", "val_loss", "target_loss", "steps_to_target", "lr_low", "lr_high"]
    pd.testing.assert_frame_equal(honest[choices], changed[choices], check_exact=True)
    np.testing.assert_allclose(changed.test_score, 1 - honest.test_score)


def test_a_sweep_in_which_everything_diverges_says_so():
    s = fastgd.sweep("line", optimizers=["sgd", "momentum"], learning_rates=[0.1, 1])
    assert s.winner is None and s.model is None
    assert s.runs.status.tolist() == ["diverged"] * 4
    assert "all 4 runs diverged" in s.verdict[0]


def test_a_rate_with_a_diverged_run_is_never_chosen():
    s = fastgd.sweep("rosenbrock", optimizers=["sgd"], learning_rates=[1e-4, 3e-3, 1e-2], seeds=20)
    lost = s.runs[s.runs.status == "diverged"].groupby("lr").size()
    assert 0 < lost[3e-3] < 20
    assert s.winner.lr == 1e-4


def test_the_default_grid_grows_for_every_optimizer_alike():
    s = fastgd.sweep("line", optimizers=["sgd", "adam"])
    grids = s.runs[s.runs.stage == "tune"].groupby("optimizer").lr.agg(tuple)
    assert grids["sgd"] == grids["adam"]
    assert s.summary.set_index("optimizer").lr["sgd"] == 3e-5 < min(rates.DEFAULT_RATES)
    assert (s.summary.edge == "").all()


def test_a_given_grid_stays_and_its_edge_is_named():
    s = fastgd.sweep(optimizers=["sgd"], learning_rates=[0.001, 0.01], **SMALL)
    assert set(s.runs.lr) == {0.001, 0.01}
    assert "high edge of your grid" in s.verdict[-1]


def test_fresh_seeds_are_fresh():
    s = fastgd.sweep(optimizers=["sgd"], learning_rates=[0.1], **SMALL)
    seeds = s.runs.groupby("stage").seed.agg(set)
    assert not seeds["tune"] & seeds["test"]
    assert s.runs[s.runs.stage == "tune"].test_score.isna().all()


@pytest.mark.parametrize("problem", ["circles", "diabetes", "wave"])
def test_threads_change_no_bit(problem):
    one, many = (
        fastgd.sweep(problem, optimizers=["sgd", "adam"], seeds=2, epochs=3, n_jobs=n) for n in (1, 5)
    )
    for name in ("runs", "summary", "curves"):
        pd.testing.assert_frame_equal(
            untimed(getattr(one, name)), untimed(getattr(many, name)), check_exact=True
        )


def test_circles_gap_is_mostly_the_rate():
    s = fastgd.sweep("circles", sizes=[2000])
    sgd, nesterov, adam = (s.summary.set_index("optimizer").loc[name] for name in ("sgd", "nesterov", "adam"))
    assert sgd.common_lr_score < 0.67 < nesterov.common_lr_score < 0.87 < 0.96 < adam.common_lr_score
    assert sgd.test_score > 0.9 and nesterov.test_score > 0.96 and adam.test_score > 0.965
    assert s.setup.split == [1120, 280, 600]
    assert s.details.linear.standing.tolist() == ["worse"]


def test_digits_reaches_95_percent():
    s = fastgd.sweep("digits", optimizers=["adam"], sizes=[1797], seeds=2)
    assert s.winner.test_score >= 0.95


def test_least_squares_facts():
    facts = fastgd.sweep("line", optimizers=["sgd"], learning_rates=[1e-5]).details.facts
    assert f"{facts['critical_lr']:.3g}" == "3.88e-05"
    assert facts["exact_loss"] == pytest.approx(1247.93, abs=0.01)
    options = {"condition": 1e4, "features": 5, "sizes": [300], "optimizers": ["sgd"]}
    s = fastgd.sweep("least-squares", learning_rates=[0.98, 1.05], **options)
    assert s.details.facts["condition"] == pytest.approx(1e4)
    assert s.details.facts["critical_lr"] == pytest.approx(1)
    assert s.runs[s.runs.stage == "tune"].status.tolist() == ["completed", "diverged"]


def test_intervals_cover_the_truth_when_rows_and_seeds_vary():
    rng, covered = np.random.default_rng(0), []
    for _ in range(1000):
        cells = rng.normal(size=(5, 1)) * 0.1 + rng.normal(size=60) + rng.normal(size=(5, 60)) * 0.3
        scores = intervals.Scores(cells.mean(axis=1), (cells.mean(axis=0) - cells.mean()) / 60)
        covered.append(abs(scores.mean) <= intervals.margin(scores))
    assert 0.93 < np.mean(covered) < 0.97


def test_a_perfect_score_on_few_rows_still_has_an_interval():
    low, high = intervals.interval(intervals.Scores(np.ones(5), np.zeros(30)), ACCURACY, 30)
    assert (low, high) == pytest.approx((0.8865, 1), abs=1e-4)


def test_steps_to_target():
    losses = np.array([5, 1, 3, 1, 1.0])
    assert [epochs_to_reach(losses, 2, stay) for stay in (False, True)] == [2, 4]
    assert epochs_to_reach(losses, 0.5, False) == np.inf


def test_twins_are_checked_before_they_are_timed(monkeypatch):
    options = {"optimizers": ["sgd"], "learning_rates": [0.3], "sizes": [200, 400], "seeds": 1, "epochs": 2}
    speedups = fastgd.sweep(**options).speedups
    assert speedups["size"].tolist() == [200, 400] and speedups.agree.all() and (speedups.speedup > 0).all()
    monkeypatch.setattr("fastgd.reference.training.apply_update", lambda *_: None)
    speedups = fastgd.sweep(**options).speedups
    assert not speedups.agree.any() and speedups.speedup.isna().all()


def test_a_rate_that_diverges_with_a_fresh_seed_gives_way_to_the_next():
    s = fastgd.sweep("rosenbrock", optimizers=["momentum"])
    fresh = s.runs[s.runs.stage == "test"].groupby("lr").status.agg(set)
    assert fresh.to_dict() == {3e-4: {"completed"}, 1e-3: {"completed", "diverged"}}
    assert s.winner.lr == s.winner.lr_high == 3e-4
    assert (s.winner.runs, s.winner.diverged) == (len(s.runs), (s.runs.status == "diverged").sum())
    assert "struck out" in " ".join(s.verdict)


@pytest.mark.parametrize("kind", ["rare class", "noise"])
def test_the_verdict_says_when_nothing_was_learnt(kind):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.05 if kind == "rare class" else rng.normal(size=600)
    s = fastgd.sweep(rng.normal(size=(600, 4)), y, optimizers=["sgd", "adam"], **SMALL)
    assert s.verdict[0].startswith("No optimizer does measurably better than always answering")
    assert "use the linear model" not in " ".join(s.verdict)


def test_equal_optimizers_are_rarely_told_apart():
    rng, names, parted = np.random.default_rng(0), "abcdefgh", []
    for _ in range(600):
        outcomes = {
            Trial(stage, name, Setting(1.0), 1, seed): Outcome("completed", 1, 1, 1, 1, 1, rng.normal(), 1)
            for stage, seeds in (("tune", [0]), ("test", range(1, 21)))
            for seed in seeds
            for name in names
        }
        tuning = analysis.Tuning(1, names, [1.0], range(1), outcomes, (2, None))
        parted.append(
            not all(row["tied"] for row in analysis.Testing(tuning, range(1, 21), FUNCTION_VALUE, 0).rows)
        )
    assert np.mean(parted) < 0.05
