import math
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.problems import fitting
from fastgd.sweeps import rates

SMALL = {"sizes": [500], "seeds": 5, "epochs": 20}


def untimed(table):
    return table.drop(columns=[name for name in table if "seconds" in name])


@dataclass(frozen=True)
class Sluggish(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - 1e-4 * lr * g, ()


@dataclass(frozen=True)
class Uncompilable(fastgd.Optimizer):
    @staticmethod
    def rule(x, g, lr, state, constants):
        return x - lr * np.array(g.tolist(), g.dtype), ()


def test_one_optimizer_under_two_names_is_the_same():
    s = fastgd.sweep(optimizers={"a": "adam", "b": fastgd.Adam(0.5)}, learning_rates=[0.01, 0.03], **SMALL)
    assert s.summary.tied.all() and s.summary.test_loss.nunique() == 1
    assert s.pairs.outcome.tolist() == ["same", "same"]
    assert s.pairs.set_index("measure").effect.to_dict() == {"steps": 1, "loss": 0}


def test_a_planted_better_optimizer_wins_and_misses_count():
    # Long enough for Adam to settle. Cut off mid-descent, it misses its own target in many fresh runs.
    options = SMALL | {"epochs": 50}
    s = fastgd.sweep(optimizers=[Sluggish, "adam"], learning_rates=[0.01, 0.03, 0.1], **options)
    assert s.summary.reached[0] == 1
    assert s.summary.optimizer.tolist() == s.race.optimizer.tolist() == ["adam", "sluggish"]
    assert s.summary.tied.tolist() == [True, False]
    assert s.pairs.outcome.tolist() == ["b", "b"] and s.standing("steps", "adam", "sluggish") == "better"
    assert (s.summary.steps_to_target[1], s.summary.reached[1]) == (np.inf, 0)
    assert s.summary.speedup_high[1] < 1


def test_the_order_the_steps_and_the_ratio_tell_one_story():
    s = fastgd.sweep("wave", optimizers=["sgd", "adam", "nesterov"], learning_rates=[1], seeds=100)
    race = s.race.set_index("optimizer")
    finishers = race[race.reached > 0.5]
    assert 0 < race.reached["sgd"] < 0.5 and s.runs.query("optimizer == 'sgd'").steps_to_target.min() < 10
    assert race.index[-1] == "sgd" and race.speedup["sgd"] < 1 and race.steps_to_target["sgd"] == np.inf
    assert race.steps_to_target.is_monotonic_increasing and len(finishers) == 2
    ratios = race.steps_to_target["adam"] / finishers.steps_to_target
    np.testing.assert_allclose(finishers.speedup, ratios, rtol=0.03)  # steps are whole


def test_the_rows_are_dealt_again_and_the_interval_allows_for_it(monkeypatch):
    problem = fastgd.problem("diabetes", epochs=10)
    options = {"learning_rates": [0.01], "schedules": "constant", "sizes": [442]}
    s = fastgd.sweep(problem, optimizers=["sgd", "adam"], **options)
    sgd = s.summary.set_index("optimizer").loc["sgd"]
    monkeypatch.setattr("fastgd.sweeps.splits._MOST_CELLS", 0)
    fixed = fastgd.sweep(problem, optimizers=["sgd", "adam"], target_loss=sgd.target_loss, **options)
    monkeypatch.undo()
    on_one = fixed.summary.set_index("optimizer").loc["sgd"]
    assert np.log(sgd.speedup_high / sgd.speedup_low) > np.log(on_one.speedup_high / on_one.speedup_low)

    # The test runs, the curves and the first of the race's runs are those of the user's own split.
    runs = s.runs[s.runs.optimizer == "sgd"].set_index(["stage", "seed"]).val_loss
    seeds, data = runs["test"].index, problem.split(442)
    assert (runs["race"][seeds] == runs["test"]).tolist() == [True] * 16 + [False] * 32
    assert set(s.curves.seed) == set(seeds[:16])
    own = fastgd.train(
        problem.model,
        *data.train,
        s.tuned["sgd"],
        10,
        batch_size=32,
        seed=seeds[-1],
        validation=data.validation,
    )
    assert own.history["val_loss"][-1] == pytest.approx(runs["test"].iloc[-1], rel=1e-4)

    more = fastgd.sweep(problem, optimizers=["adam", "rmsprop", "sgd"], **options)
    columns = ["steps_to_target", "speedup", "speedup_low", "test_loss"]
    assert more.summary.set_index("optimizer").loc["sgd", columns].tolist() == sgd[columns].tolist()


def test_the_advice_gives_the_quickest_setting_before_the_best():
    s = fastgd.sweep("wave", optimizers=["nesterov", "adam"])
    assert (s.race.optimizer.iloc[0], s.winner.optimizer) == ("nesterov", "adam")
    assert s.verdict[-2].endswith(s.race.quick_code.iloc[0]) and s.verdict[-1].endswith(s.winner.code)


def test_two_that_never_get_there_are_unresolved():
    s = fastgd.sweep(optimizers=["sgd", "adam"], learning_rates=[0.1], target_loss=-1, **SMALL)
    assert s.summary.target_loss.tolist() == [-1, -1] and s.summary.speedup.isna().all()
    assert s.standing("steps", "sgd", "adam") == "unresolved"
    assert "No optimizer reached" in s.verdict[0]


def test_the_verdict_ends_with_the_value_to_paste():
    s = fastgd.sweep(optimizers=["sgd", "adam"], learning_rates=[0.03, 0.1], schedules="cosine", **SMALL)
    pasted = eval(s.verdict[-1].partition(" use ")[2])
    assert pasted == s.tuned[s.winner.optimizer] == fastgd.Adam(fastgd.CosineDecay(s.winner.lr, 60))


def test_an_optimizer_does_not_depend_on_who_else_is_entered():
    few, many = (fastgd.sweep(optimizers=o, **SMALL) for o in (["sgd", "adam"], ["adam", "adadelta", "sgd"]))
    for name in ("runs", "summary"):
        tables = (
            untimed(getattr(s, name)).query("optimizer != 'adadelta'").sort_values("optimizer", kind="stable")
            for s in (few, many)
        )
        tables = (
            table.drop(columns=["rank", "tied"], errors="ignore").reset_index(drop=True) for table in tables
        )
        pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_steps_to_target_are_those_of_a_users_own_run():
    s = fastgd.sweep(
        "least-squares", optimizers=["sgd"], learning_rates=[0.5], schedules="constant", sizes=[200]
    )
    data = fastgd.problem("least-squares").split(200)
    own = fastgd.train(fastgd.Linear(), *data.train, s.tuned["sgd"], 200, validation=data.validation)
    steps = np.argmax(own.history["val_loss"] <= s.winner.target_loss) + 1
    assert steps > 10 and s.winner.steps_to_target == pytest.approx(steps, abs=1)


def test_a_function_must_stay_at_the_target():
    options = {"learning_rates": [0.1], "schedules": "constant", "target_loss": 1e-3, "epochs": 100}
    s = fastgd.sweep(lambda x: x * x, x0=1.0, optimizers=["momentum"], **options)
    values = fastgd.minimize(lambda x: x * x, 1.0, s.tuned["momentum"], 100).values
    first, settled = np.argmax(values <= 1e-3), np.flatnonzero(values > 1e-3)[-1] + 1
    assert first < settled - 10 and s.winner.steps_to_target == pytest.approx(settled, abs=2)


@pytest.mark.parametrize("seeds", [2, 20])  # on one split, and on several
def test_test_labels_change_no_choice(seeds):
    problem = fastgd.problem("breast-cancer", epochs=5)
    test_rows = problem.pools()[2]
    flipped = problem.y.copy()
    flipped[test_rows] = np.where(flipped[test_rows] == "benign", "malignant", "benign")
    honest, changed = (
        fastgd.sweep(each, optimizers=["sgd", "adam"], seeds=seeds, sizes=[200])
        .summary.set_index("optimizer")
        .sort_index()
        for each in (problem, replace(problem, y=flipped))
    )
    choices = ["code", "quick_code", "val_loss", "target_loss", "steps_to_target", "lr_low", "lr_high"]
    pd.testing.assert_frame_equal(honest[choices], changed[choices], check_exact=True)
    np.testing.assert_allclose(changed.test_score, 1 - honest.test_score)


def test_a_sweep_in_which_everything_diverges_says_so():
    s = fastgd.sweep("line", optimizers=["sgd", "momentum"], learning_rates=[0.1, 1])
    assert s.winner is None and s.model is None and not s.tuned
    assert s.runs.status.tolist() == ["diverged"] * 8
    assert "all 8 runs diverged" in s.verdict[0]


def test_a_rate_with_a_diverged_run_is_never_chosen():
    rates = [1e-4, 3e-3, 1e-2]
    s = fastgd.sweep("rosenbrock", optimizers=["sgd"], learning_rates=rates, schedules="constant", seeds=20)
    lost = s.runs[s.runs.status == "diverged"].groupby("lr").size()
    assert 0 < lost[3e-3] < 20
    assert s.winner.lr == s.winner.quick_lr == 1e-4


def test_a_rate_that_diverges_with_a_fresh_seed_gives_way_to_the_next():
    s = fastgd.sweep("rosenbrock", optimizers=["momentum"], learning_rates=[3e-4, 1e-3], schedules="constant")
    fresh = s.runs[s.runs.stage == "test"].groupby("lr").status.agg(set)
    assert fresh.to_dict() == {3e-4: {"completed"}, 1e-3: {"completed", "diverged"}}
    assert s.winner.lr == s.winner.lr_high == s.winner.quick_lr == 3e-4
    assert (s.winner.runs, s.winner.diverged) == (len(s.runs), (s.runs.status == "diverged").sum())
    assert "struck out" in " ".join(s.verdict)


def test_the_default_grid_grows_until_no_chosen_rate_is_at_its_edge():
    s = fastgd.sweep("line", optimizers=["sgd", "adam"])
    grids = s.runs[s.runs.stage == "tune"].groupby("optimizer").lr.agg(["min", "max"])
    for row in s.summary.itertuples():
        assert grids["min"][row.optimizer] < min(row.lr, row.quick_lr)
        assert grids["max"][row.optimizer] > max(row.lr, row.quick_lr)
    assert grids["min"]["sgd"] < grids["min"]["adam"] == min(rates.DEFAULT_RATES)


def test_a_given_grid_stays_and_its_edge_is_named():
    s = fastgd.sweep(optimizers=["adam"], learning_rates=[0.001, 0.03], **SMALL)
    assert set(s.runs.lr) == {0.001, 0.03} and s.winner.edge == s.winner.range_edge[-4:] in ("high", "both")
    assert "high edge of your grid" in " ".join(s.verdict)


def test_which_schedules_an_optimizer_tries():
    optimizers = {
        "plain": "adam",
        "own": fastgd.Adam(fastgd.StepDecay(1, 5)),
        "free": fastgd.ScheduleFreeAdamW,
    }
    s = fastgd.sweep(optimizers=optimizers, learning_rates=[0.1], **SMALL)
    tried = s.runs.groupby("optimizer").schedule.agg(set).to_dict()
    assert tried == {"plain": {"constant", "cosine"}, "own": {"own"}, "free": {"constant"}}
    assert s.tuned["own"] == fastgd.Adam(fastgd.StepDecay(0.1, 5))


def test_a_lone_optimizer_is_its_own_baseline_and_has_no_pairs():
    s = fastgd.sweep(optimizers=["adam"], learning_rates=[0.1], **SMALL)
    assert s.pairs.a.str.upper().tolist() == []
    assert s.ranking[["speedup", "speedup_low", "speedup_high"]].to_numpy().tolist() == [[1, 1, 1]]


def test_trials_give_each_the_same_budget_and_leave_given_settings():
    s = fastgd.sweep(
        optimizers={"tuned": "momentum", "given": fastgd.Momentum(1, beta=0.5)}, trials=8, **SMALL
    )
    tuning = s.runs[s.runs.stage == "tune"].groupby("optimizer")
    assert tuning.size().tolist() == [40, 40] and tuning.settings.nunique().to_dict() == {
        "given": 1,
        "tuned": 8,
    }
    assert s.tuned["given"].beta == 0.5 != s.tuned["tuned"].beta != 0.9
    for row in s.summary.itertuples():
        budget = s.budget[s.budget.optimizer == row.optimizer]
        assert budget.val_loss.is_monotonic_decreasing and len(budget) == 8
        assert (budget.val_loss.iloc[-1], budget.val_score.iloc[-1]) == (row.val_loss, row.val_score)


def test_fresh_seeds_are_fresh_and_seed_moves_them_all():
    s, moved = (fastgd.sweep(optimizers=["sgd"], learning_rates=[0.1], seed=seed, **SMALL) for seed in (0, 1))
    seeds = s.runs.groupby("stage").seed.agg(set)
    assert not seeds["tune"] & (seeds["test"] | seeds["race"]) and not set(s.runs.seed) & set(moved.runs.seed)
    assert s.runs[s.runs.stage != "test"].test_score.isna().all()


@pytest.mark.parametrize("problem", ["circles", "diabetes", "wave"])
def test_threads_change_no_bit(problem):
    options = {"optimizers": ["sgd", "adam"], "seeds": 2, "epochs": 3, "learning_rates": [0.01, 0.1, 1, 100]}
    one, many = (fastgd.sweep(problem, n_jobs=n, **options) for n in (1, 5))
    for name in ("runs", "summary", "pairs", "curves"):
        pd.testing.assert_frame_equal(
            untimed(getattr(one, name)), untimed(getattr(many, name)), check_exact=True
        )


def test_a_backend_that_cannot_stream_gives_the_same_runs():
    options = {"optimizers": ["sgd"], "learning_rates": [0.1], "n_jobs": 2, **SMALL}
    on_threads = fastgd.sweep(**options).runs
    with joblib.parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(untimed(fastgd.sweep(**options).runs), untimed(on_threads))


def test_a_rule_that_does_not_compile_races_by_steps():
    s = fastgd.sweep(optimizers=["sgd", Uncompilable], learning_rates=[1], sizes=[200], seeds=1, epochs=30)
    compiled, slow = (s.summary.set_index("optimizer").loc[name] for name in ("sgd", "uncompilable"))
    assert compiled.compiled and not slow.compiled and math.isnan(slow.seconds_speedup)
    assert slow.speedup == pytest.approx(1, rel=0.05) and slow.val_loss == pytest.approx(
        compiled.val_loss, rel=1e-2
    )
    assert "not comparable" in " ".join(s.verdict)


def test_all_leaves_out_an_optimizer_that_cannot_apply(monkeypatch):
    monkeypatch.setattr("fastgd.sweeps.naming.OPTIMIZERS", ["sgd", fastgd.SGD([1.0, 1.0, 1.0])])
    s = fastgd.sweep("line", optimizers="all", learning_rates=[1e-5])
    assert s.setup.optimizers == ["sgd"] and "left out" in s.setup.notes[-1]
    with pytest.raises(ValueError, match="3 rates"):
        fastgd.sweep("line", optimizers=["sgd", fastgd.SGD([1.0, 1.0, 1.0])])


def decided(s):
    return s.pairs.query("measure == 'steps'").outcome.isin(["a", "b"]).sum()


def test_circles_is_decided_and_its_gap_is_mostly_the_setting():
    s = fastgd.sweep("circles", sizes=[2000])
    sgd, nesterov, adam = (s.summary.set_index("optimizer").loc[name] for name in ("sgd", "nesterov", "adam"))
    assert decided(s) >= 11
    assert sgd.common_lr_score < 0.67 < nesterov.common_lr_score < 0.87 < 0.96 < adam.common_lr_score
    assert sgd.schedule == "cosine" and min(sgd.test_score, nesterov.test_score, adam.test_score) > 0.97
    assert s.setup.split == [1120, 280, 600]
    assert s.details.linear.standing.tolist() == ["worse"]
    assert s.ranking.tied.is_monotonic_decreasing
    assert s.summary.collapsed.sum() == s.runs.collapsed.sum() > 0


def test_a_collapsed_run_is_counted_and_earns_no_tie(monkeypatch):
    run_many = fitting.run_many

    def one_collapses(trainer, runs, *rest):
        endings = run_many(trainer, runs, *rest)
        return [
            ending._replace(params=0 * ending.params, loss=math.log(2))
            if seed == 7 and optimizer.eps < 1e-8
            else ending
            for ending, (optimizer, seed) in zip(endings, runs, strict=True)
        ]

    monkeypatch.setattr(fitting, "run_many", one_collapses)
    optimizers = {"steady": fastgd.Adam(1), "unsteady": fastgd.Adam(1, eps=1e-9)}
    s = fastgd.sweep(optimizers=optimizers, learning_rates=[0.1], schedules="cosine", sizes=[2000], seeds=5)
    assert s.summary.collapsed.tolist() == [0, 2] and s.summary.tied.tolist() == [True, False]
    assert s.standing("loss", "steady", "unsteady") == "unresolved" and "unsteady (1 of 5)" in " ".join(
        s.verdict
    )


@pytest.mark.slow
def test_digits_is_decided():
    s = fastgd.sweep("digits", sizes=[1797])
    assert decided(s) >= 8 and s.winner.test_score >= 0.95


def test_least_squares_facts():
    facts = fastgd.sweep("line", optimizers=["sgd"], learning_rates=[1e-5]).details.facts
    assert f"{facts['critical_lr']:.3g}" == "3.88e-05"
    assert facts["exact_loss"] == pytest.approx(1247.93, abs=0.01)
    options = {
        "condition": 1e4,
        "features": 5,
        "sizes": [300],
        "optimizers": ["sgd"],
        "schedules": "constant",
    }
    s = fastgd.sweep("least-squares", learning_rates=[0.98, 1.05], **options)
    assert s.details.facts["condition"] == pytest.approx(1e4)
    assert s.details.facts["critical_lr"] == pytest.approx(1)
    assert s.runs[s.runs.stage == "tune"].status.tolist() == ["completed", "diverged"]


def test_twins_are_checked_before_they_are_timed(monkeypatch):
    options = {"optimizers": ["sgd"], "learning_rates": [0.3], "sizes": [200, 400], "seeds": 1, "epochs": 2}
    speedups = fastgd.sweep(**options).speedups
    assert speedups["size"].tolist() == [200, 400] and speedups.agree.all() and (speedups.speedup > 0).all()
    monkeypatch.setattr("fastgd.reference.training.apply_update", lambda *_: None)
    speedups = fastgd.sweep(**options).speedups
    assert not speedups.agree.any() and speedups.speedup.isna().all()


@pytest.mark.parametrize("kind", ["rare class", "noise"])
def test_the_verdict_says_when_nothing_was_learnt(kind):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.05 if kind == "rare class" else rng.normal(size=600)
    s = fastgd.sweep(rng.normal(size=(600, 4)), y, optimizers=["sgd", "adam"], **SMALL | {"seeds": 2})
    assert s.verdict[0].startswith("No optimizer does measurably better than always answering")
    assert "use the linear model" not in " ".join(s.verdict)
