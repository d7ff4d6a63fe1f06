"""The method: tuning for each length, the frontier, and what is read off it."""

import itertools
import math
import re
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import pchip_interpolate

import fastgd
from fastgd.problems import fitting
from fastgd.report import tables
from fastgd.sweeps.results import TABLES
from fastgd.sweeps.verdict import ratio_text

TRIED = ["sgd", "nesterov", "adam", "schedulefreeadamw", "cautiousadamw", "muon"]
SMALL = {"sizes": [500], "seeds": 4, "steps": 200, "trials": 16}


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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("steps", [60, 200])  # at 60, Adam is cut off while its loss is still falling
def test_a_planted_better_optimizer_wins_and_a_miss_is_a_bound(steps, seed):
    options = SMALL | {"steps": steps, "seed": seed}
    s = fastgd.sweep(optimizers=[Sluggish, "adam"], learning_rates=[0.01, 0.03, 0.1], **options)
    adam, sluggish = s.summary.itertuples()
    assert s.summary.optimizer.tolist() == s.race.optimizer.tolist() == ["adam", "sluggish"]
    assert s.summary.tied.tolist() == [True, False] and s.pairs.outcome.tolist() == ["b", "b"]
    assert (adam.reached, sluggish.reached, sluggish.steps_to_target) == (1, 0, np.inf)
    longest = s.frontier.steps[s.frontier.optimizer == "sluggish"].max()
    assert 4 * adam.steps_to_target <= longest <= 2 * steps and sluggish.speedup_low == 0
    assert sluggish.speedup_high == pytest.approx(adam.steps_to_target / longest, rel=0.01)


@pytest.fixture(scope="module")
def circles():
    return fastgd.sweep(optimizers=TRIED, sizes=[2000])


def test_each_length_is_tuned_on_one_budget_with_a_decay_that_ends_with_it(circles):
    assert circles.frontier.steps[circles.frontier.optimizer == "adam"].tolist() == [
        19,
        38,
        75,
        150,
        300,
        600,
    ]
    tuning = circles.runs[circles.runs.stage == "tune"].groupby(["optimizer", "steps", "repeat"]).size()
    # Two trials may draw one setting, and a choice that fails its check is tried at up to four lower rates.
    assert tuning.max() <= 56 + 4 * 4
    assert (tuning.groupby("optimizer").median() == 56).all()
    assert tuning.groupby("optimizer").mean().min() > 55.5
    for row in circles.frontier.query("optimizer != 'schedulefreeadamw'").itertuples():
        rate = eval(row.code).lr
        assert rate(row.steps) == 0 < rate(row.steps - 1)


def test_steps_target_and_quick_setting_are_read_off_the_frontier(circles):
    for row in circles.ranking[circles.ranking.reached == 1].itertuples():
        own = circles.frontier[circles.frontier.optimizer == row.optimizer]
        between = pchip_interpolate(np.log(own.steps), np.log(own.val_loss), np.log(row.steps_to_target))
        assert math.exp(between) == pytest.approx(row.target_loss, rel=0.01)
        quick = own[own.val_loss <= row.target_loss * (1 + 1e-9)].iloc[0]
        assert (quick.steps, quick.code) == (row.quick_steps, row.quick_code)
        assert own[own.steps == 600][["val_loss", "code"]].to_numpy().tolist() == [[row.val_loss, row.code]]


def test_circles_is_decided_and_its_gap_is_mostly_the_setting(circles):
    sgd, nesterov, adam = (circles.summary.set_index("optimizer").loc[name] for name in TRIED[:3])
    assert {circles.standing("steps", name, "sgd") for name in TRIED[1:]} == {"better"}
    assert {circles.standing("steps", name, "adam") for name in ("muon", "schedulefreeadamw")} == {"better"}
    assert sgd.common_lr_score < 0.67 < nesterov.common_lr_score < 0.87 < 0.96 < adam.common_lr_score
    tuned = circles.runs.query("stage == 'test' and steps == 600").groupby("optimizer").test_score.median()
    assert tuned.min() > 0.97
    assert circles.setup.split == [1120, 280, 600] and circles.details.linear.standing.tolist() == ["worse"]


def test_the_verdict_is_short_and_begins_with_the_value_to_paste(circles):
    lines, winner = circles.verdict, circles.winner.optimizer
    assert len(lines) == 5 and lines[0].startswith(f"Use {winner}, for 600 steps")
    assert eval(lines[0].partition(": ")[2]) == circles.tuned[winner]
    assert "Untuned, at a constant learning rate of 0.01" in lines[-1]


def test_every_word_and_badge_follows_the_pairs(circles):
    for outcomes in itertools.permutations(["a", "b", "same", "unresolved"], 3):
        s = replace(circles, pairs=circles.pairs.assign(outcome=np.resize(outcomes, len(circles.pairs))))
        first, *rest = tables.ending(s).rows[: len(TRIED)]
        unresolved = re.search(r"no significant difference from (.*?)\.|$", s.verdict[1])[1] or ""
        for row in rest:
            standing = s.standing("loss", row.name, first.name)
            assert row.badge == tables.BADGES[standing][0]
            assert (row.name in re.findall(r"\w+", unresolved)) == (standing == "unresolved")
    behind = [
        circles.standing("loss", name, circles.winner.optimizer) == "worse"
        for name in circles.ranking.optimizer
    ]
    assert (~circles.ranking.tied).tolist() == behind


def test_it_says_when_the_answer_changes_with_the_length_or_in_seconds(circles):
    winner, (first, second) = circles.winner.optimizer, circles.race.optimizer[:2]
    frontier, summary = circles.frontier.assign(behind=False), circles.summary.copy()

    def changes(dear):
        summary["seconds_per_step"] = np.where(summary.optimizer == dear, 1e-4, 1e-6)
        summary["seconds_to_target"] = summary.steps_to_target * summary.seconds_per_step
        return replace(circles, frontier=frontier, summary=summary).verdict[3]

    assert f"{first} is also the fastest in seconds" in changes(second)
    assert f"nothing is significantly better than {winner}" in changes(second)
    assert f"In seconds, {second} is" in changes(first)
    frontier.loc[frontier.steps <= 38, "behind"] = frontier.optimizer == winner
    assert (
        f"for 38 steps, use {frontier[frontier.steps == 38].nsmallest(1, 'val_loss').code.item()}"
        in changes(first)
    )


@pytest.mark.parametrize("rate", [0.01, 0.03])  # at the second, the longest run is no better than the mean
def test_it_says_when_a_shorter_run_ends_lower(rate):
    s = fastgd.sweep(
        "diabetes", optimizers=["adam"], learning_rates=[rate], sizes=[442], steps=1000, trials=4
    )
    lowest = s.frontier.loc[s.frontier.val_loss.idxmin()]
    assert lowest.beats_longest and f"does better: for {lowest.steps} steps, use {lowest.code}" in repr(s)


def test_the_steps_to_a_given_target_do_not_depend_on_the_longest_run():
    options = {"optimizers": ["adam"], "learning_rates": [0.03], "schedules": "constant", "target_loss": 0.05}
    short, long = (
        fastgd.sweep("robot-arm", epochs=n, sizes=[2000], seeds=1, trials=8, **options) for n in (40, 640)
    )
    assert 10 < short.winner.steps_to_target == long.winner.steps_to_target < 100


def test_nine_times_the_loss_is_never_as_good():
    s = fastgd.sweep("robot-arm", optimizers=["sgd", "adam"], sizes=[2000], seeds=4, trials=16)
    (pair,) = s.pairs[s.pairs.measure == "loss"].itertuples()
    adam, sgd = s.ranking.val_loss
    assert sgd < 0.01 * s.details.facts["constant_loss"] * 4 and pair.outcome == "b"
    assert (pair.effect, pair.margin) == (pytest.approx(adam - sgd), pytest.approx(0.02 * sgd, rel=1e-3))


@pytest.mark.parametrize("seed", range(3))
def test_the_baseline_reaches_its_own_target(seed):
    s = fastgd.sweep("friedman", optimizers=["adam"], sizes=[100], seed=seed)
    assert s.ranking[["reached", "speedup"]].to_numpy().tolist() == [[1, 1]]


@pytest.fixture(scope="module")
def separable():
    """The rankings on a few separable rows, with several seeds."""
    X = np.random.default_rng(0).normal(size=(150, 2))
    X[:, 0] += 3 * np.sign(X[:, 0])
    options = {"optimizers": ["sgd", "adam"], "sizes": [150], "standardize": False, "steps": 300, "seeds": 4}
    return pd.concat(fastgd.sweep(X, X[:, 0] > 0, seed=seed, **options).ranking for seed in range(4))


def test_the_search_does_not_chase_overconfidence(separable):
    assert separable.val_loss.max() < 0.03 and separable.test_loss.max() < 0.03 and separable.lr.max() < 30


def test_overconfidence_wins_no_comparison(separable):
    assert separable.tied.all()


def test_a_flat_frontier_ranks_no_speed():
    s = fastgd.sweep("diabetes", optimizers=["sgd", "adam"], sizes=[442])
    assert s.ranking.flat.all() and set(s.pairs.measure) == {"loss"} and "No speedups" in s.verdict[2]
    assert np.isnan(s.ranking.set_index("optimizer").speedup["sgd"]) and s.ranking.steps_to_target.max() < 30


def test_two_that_never_get_there_are_unresolved():
    s = fastgd.sweep(optimizers=["sgd", "adam"], learning_rates=[0.1], target_loss=-1, **SMALL)
    assert s.summary.target_loss.tolist() == pytest.approx([-1, -1]) and s.summary.speedup.isna().all()
    assert s.standing("steps", "sgd", "adam") == "unresolved"
    assert "No optimizer reached" in s.verdict[2]


def test_a_target_that_needs_no_learning_is_refused():
    with pytest.raises(ValueError, match="before anything is learnt"):
        fastgd.sweep(target_loss=50, **SMALL)


def test_the_length_is_given_in_steps_or_in_epochs():
    options = {"optimizers": ["sgd"], "sizes": [200, 2000], "seeds": 1, "trials": 2}
    by_steps, by_epochs = fastgd.sweep(steps=24, **options), fastgd.sweep(epochs=2, **options)
    assert by_steps.frontier.equals(by_epochs.frontier)
    assert set(by_steps.runs[by_steps.runs.stage == "scan"].steps) == {24}
    with pytest.raises(ValueError, match="either epochs or steps"):
        fastgd.sweep(steps=24, epochs=2)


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


def test_the_frontier_is_the_loss_of_a_users_own_run():
    options = {"learning_rates": [0.5], "schedules": "constant", "sizes": [200], "seeds": 1}
    s, data = (
        fastgd.sweep("least-squares", optimizers=["sgd"], **options),
        fastgd.problem("least-squares").split(200),
    )
    own = fastgd.train(fastgd.Linear(), *data.train, s.tuned["sgd"], 200, validation=data.validation)
    np.testing.assert_allclose(s.frontier.val_loss, own.history["val_loss"][s.frontier.steps - 1])


def test_a_sweep_in_which_everything_diverges_says_so():
    s = fastgd.sweep("line", optimizers=["sgd", "momentum"], learning_rates=[0.1, 1], seeds=2)
    assert s.winner is None and s.model is None and not s.tuned and s.frontier.empty
    assert set(s.runs.status) == {"diverged"} and s.rates.val_loss.isna().all()
    assert s.verdict[0].startswith("No winner")


def test_a_setting_with_a_diverged_run_is_never_recommended():
    rates = [1e-4, 3e-3, 1e-2]
    s = fastgd.sweep("rosenbrock", optimizers=["sgd"], learning_rates=rates, schedules="constant", steps=200)
    fresh = s.runs.query("steps == 200 and lr == 3e-3")
    assert set(fresh.status) == {"completed", "diverged"}
    assert s.winner.lr == s.winner.quick_lr == 1e-4
    assert (s.winner.runs, s.winner.diverged) == (len(s.runs), (s.runs.status == "diverged").sum())


def test_a_setting_that_strands_a_start_gives_way_to_one_that_does_not():
    s = fastgd.sweep("wave", optimizers=["adam"])
    shown = s.runs.query("stage == 'test' and steps == 200 and lr == @s.winner.lr")
    assert len(shown) == 64 and shown.val_loss.max() < -0.8  # the other minima are above zero


@pytest.mark.parametrize("scale", [1e-5, 1e7])
def test_the_search_finds_a_rate_far_outside_the_default_range(scale):
    options = {"x0": 1.0, "optimizers": ["sgd"], "schedules": "constant", "steps": 100, "seeds": 2}
    s = fastgd.sweep(lambda x: scale * x * x, grad=lambda x: 2 * scale * x, **options)
    assert 0.05 < s.winner.lr * scale < 1


def test_given_rates_are_the_only_ones_and_their_edge_is_named():
    s = fastgd.sweep(optimizers=["adam"], learning_rates=[0.001, 0.03], **SMALL)
    assert set(s.runs.lr) == {0.001, 0.03} and s.winner.edge == "high"
    assert "high edge of those tried" in " ".join(s.verdict)


def test_of_many_given_rates_the_best_is_found():
    rates = np.geomspace(1e-4, 10, 30)
    options = {"optimizers": ["sgd"], "learning_rates": rates, "schedules": "constant", "steps": 50}
    s = fastgd.sweep("least-squares", sizes=[2000], **options)
    assert s.winner.lr == s.rates.lr[s.rates.val_loss.idxmin()] == rates[rates < 1].max()


def test_which_schedules_an_optimizer_tries():
    optimizers = {
        "plain": "adam",
        "own": fastgd.Adam(fastgd.StepDecay(1, 5)),
        "free": fastgd.ScheduleFreeAdamW,
    }
    s = fastgd.sweep(optimizers=optimizers, learning_rates=[0.1], **SMALL)
    tuning = s.runs[s.runs.stage == "tune"].groupby("optimizer")
    assert tuning.schedule.agg(set).to_dict() == {"plain": {"cosine"}, "own": {"own"}, "free": {"constant"}}
    assert (tuning.warmup.max() > 0).to_dict() == {"plain": True, "own": False, "free": True}
    assert s.tuned["own"].lr == fastgd.StepDecay(0.1, 5)
    constant = fastgd.sweep(optimizers=["adam"], schedules="constant", **SMALL)
    assert isinstance(constant.tuned["adam"].lr, float) and not constant.runs.warmup.any()


def test_a_lone_optimizer_is_its_own_baseline_and_has_no_pairs():
    s = fastgd.sweep(optimizers=["adam"], learning_rates=[0.1], **SMALL)
    assert s.pairs.a.str.upper().tolist() == []
    assert s.ranking[["speedup", "speedup_low", "speedup_high"]].to_numpy().tolist() == [[1, 1, 1]]


def test_a_setting_that_the_user_gave_is_not_tuned_and_the_budget_only_gains():
    s = fastgd.sweep(optimizers={"tuned": "momentum", "given": fastgd.Momentum(1, beta=0.5)}, **SMALL)
    assert set(s.runs.settings[s.runs.optimizer == "given"]) == {""}
    assert s.tuned["given"].beta == 0.5 != s.tuned["tuned"].beta != 0.9
    for _, budget in s.budget.groupby("optimizer"):
        assert budget.val_loss.is_monotonic_decreasing and budget.val_loss.nunique() > 1 and len(budget) == 16


def test_a_matrix_rule_with_no_matrices_is_named():
    s = fastgd.sweep("line", optimizers=["muon", "adam"], steps=4, seeds=1, trials=2)
    assert ["muon" in note for note in s.setup.notes] == [True]


@pytest.mark.parametrize("problem", ["circles", "diabetes", "wave"])
def test_threads_change_no_bit(problem):
    options = {"optimizers": ["sgd", "adam"], "seeds": 2, "epochs": 3, "learning_rates": [0.01, 0.1, 1, 100]}
    one, many = (fastgd.sweep(problem, n_jobs=n, **options) for n in (1, 5))
    for name in TABLES:
        pd.testing.assert_frame_equal(
            untimed(getattr(one, name)), untimed(getattr(many, name)), check_exact=True
        )


def test_a_backend_that_cannot_stream_gives_the_same_runs():
    options = {"optimizers": ["sgd"], "learning_rates": [0.1], "n_jobs": 2, **SMALL}
    on_threads = fastgd.sweep(**options).runs
    with joblib.parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(untimed(fastgd.sweep(**options).runs), untimed(on_threads))


def test_a_rule_that_does_not_compile_races_by_steps():
    s = fastgd.sweep(
        optimizers=["sgd", Uncompilable], learning_rates=[1], sizes=[200], seeds=1, epochs=30, trials=2
    )
    compiled, slow = (s.summary.set_index("optimizer").loc[name] for name in ("sgd", "uncompilable"))
    assert compiled.compiled and not slow.compiled and math.isnan(slow.seconds_speedup)
    assert slow.steps_to_target == pytest.approx(compiled.steps_to_target, rel=0.05)
    assert slow.val_loss == pytest.approx(compiled.val_loss, rel=1e-2)
    assert "not comparable" in " ".join(s.verdict)


def test_all_leaves_out_an_optimizer_that_cannot_apply(monkeypatch):
    monkeypatch.setattr("fastgd.sweeps.naming.OPTIMIZERS", ["sgd", fastgd.SGD([1.0, 1.0, 1.0])])
    s = fastgd.sweep("line", optimizers="all", learning_rates=[1e-5])
    assert s.setup.optimizers == ["sgd"] and "left out" in s.setup.notes[-1]
    with pytest.raises(ValueError, match="3 rates"):
        fastgd.sweep("line", optimizers=["sgd", fastgd.SGD([1.0, 1.0, 1.0])])


def decided(s):
    return s.pairs.query("measure == 'steps'").outcome.isin(["a", "b"]).sum()


def test_a_collapsed_run_is_counted_and_named(monkeypatch):
    run_many = fitting.run_many

    def one_collapses(runs, *rest):
        return [
            ending._replace(params=0 * ending.params, loss=math.log(2)) if run.seed == 12 else ending
            for ending, run in zip(run_many(runs, *rest), runs, strict=True)
        ]

    monkeypatch.setattr(fitting, "run_many", one_collapses)
    s = fastgd.sweep(optimizers=["adam"], learning_rates=[0.1], sizes=[2000], seeds=3, trials=4)
    tested = s.runs[s.runs.stage == "test"]
    assert tested.collapsed.tolist() == (tested.seed == 12).tolist() and "adam (2 of 12)" in s.verdict[-1]


@pytest.mark.slow
def test_most_pairs_are_decided_on_circles_with_a_typical_seed():
    assert np.median([decided(fastgd.sweep(optimizers=TRIED, sizes=[2000], seed=i)) for i in range(5)]) >= 11


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "size", "pairs"), [("robot-arm", 2000, 12), ("digits", 1797, 6)])
def test_other_problems_are_decided(problem, size, pairs):
    s = fastgd.sweep(problem, optimizers=TRIED, sizes=[size])
    assert decided(s) >= pairs and s.winner.test_score >= 0.95


def test_a_tiny_table_that_is_plainly_learnt_says_so():
    X = np.random.default_rng(0).normal(size=(16, 1))
    options = {"optimizers": ["sgd", "adam"], "learning_rates": [0.01, 0.1], "hidden": []}
    s = fastgd.sweep(X, 3 * X[:, 0] + 0.2 * np.sin(99 * X[:, 0]), **options)
    assert s.winner.val_score > 0.95 and s.details.facts["learnt"]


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
    assert s.rates[s.rates.tuned].val_loss.isna().tolist() == [False, True]


def test_twins_are_checked_before_they_are_timed(monkeypatch):
    options = {"optimizers": ["sgd"], "learning_rates": [0.3], "sizes": [200, 400], "seeds": 1, "epochs": 2}
    speedups = fastgd.sweep(**options).speedups
    assert speedups["size"].tolist() == [200, 400] and speedups.agree.all() and (speedups.speedup > 0).all()
    monkeypatch.setattr("fastgd.reference.training.apply_update", lambda *_: None)
    speedups = fastgd.sweep(**options).speedups
    assert not speedups.agree.any() and speedups.speedup.isna().all()


@pytest.mark.parametrize("kind", ["rare class", "noise"])
def test_the_verdict_says_when_nothing_was_learnt(kind):
    """The targets are noise, so a winner is a false positive. A test at 5% may give one in twenty."""
    options = SMALL | {"optimizers": ["sgd", "adam"], "seeds": 2, "trials": 4, "standardize": False}
    false_positives = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = rng.random(600) < 0.05 if kind == "rare class" else rng.normal(size=600)
        s = fastgd.sweep(rng.normal(size=(600, 4)), y, seed=seed, **options)
        assert ("not significantly better than always predicting" in s.verdict[0]) == (s.winner is None)
        false_positives += s.winner is not None or "use the linear model" in " ".join(s.verdict)
    assert false_positives <= 1


@pytest.mark.parametrize(
    ("figures", "text"),
    [
        ((2, 1.5, 30), "2.00× (1.50 to 30)"),
        ((2, 0.03, 150), "2.00× (very uncertain)"),
        ((0.2, 0, 0.3), "under 0.30×"),
        ((5, 4, math.inf), "over 4.00×"),
    ],
)
def test_a_ratio_shows_its_interval_only_if_that_says_something(figures, text):
    assert ratio_text(*figures) == text
