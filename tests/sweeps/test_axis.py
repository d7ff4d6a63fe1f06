"""How the answer changes with the rows, the batch size, the width or a setting."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.problems import fitting
from fastgd.sweeps import runner
from fastgd.sweeps.results import TABLES
from fastgd.sweeps.scaling import shared_target

SMALL = {"optimizers": ["sgd", "adam"], "steps": 200, "seeds": 3, "trials": 8}


def test_sizes_get_the_same_steps_one_target_and_intervals():
    s = fastgd.sweep("robot-arm", sizes=[100, 2000], **SMALL)
    assert s.runs[s.runs.stage == "scan"].groupby("size").steps.agg(set).tolist() == [{200}] * 2
    assert s.scaling.value.tolist() == [100, 100, 2000, 2000]
    assert s.scaling.target_loss.tolist() == pytest.approx([s.summary.target_loss.max()] * 4)
    for name in ("val_loss", "loss"):
        assert s.scaling.eval(f"0 < {name}_low < {name} < {name}_high").all()
    assert s.scaling.eval("best_lr_low <= lr <= best_lr_high").all()
    few, many = s.scaling[s.scaling.optimizer == "adam"].itertuples()
    assert few.val_loss / few.loss > 3 * many.val_loss / many.loss  # 56 rows are overfitted
    assert "from 56 to 1,120 training rows" in s.verdict[3]


@pytest.mark.parametrize(
    ("vary", "alone"),
    [
        ({"batch-size": [8, 50]}, {"batch_size": 8}),
        ({"width": [3, 12]}, {"hidden": [3, 3]}),
        ({"beta1": [0.5, 0.85]}, {"optimizers": {"sgd": "sgd", "adam": fastgd.Adam(1, beta1=0.5)}}),
    ],
)
def test_each_value_is_the_sweep_that_would_run_alone(vary, alone):
    s, ((_, (value, main)),) = fastgd.sweep(vary=vary, **SMALL), vary.items()
    columns = ["optimizer", "code", "val_loss", "steps_to_target", "test_loss"]
    expected = fastgd.sweep(sizes=[2000], **SMALL | alone).summary[columns]
    pd.testing.assert_frame_equal(s.summary[s.summary.value == value][columns], expected, check_exact=True)
    assert set(s.ranking.value) == {main} and len(s.verdict) <= 5


@pytest.mark.parametrize(("main", "expected"), [((0.7, True), 0.9), ((0.4, True), 0.5), ((0.6, False), 0.6)])
def test_the_shared_target_is_never_harder_than_the_main_values(main, expected):
    """Each pair is a value's own target, and whether its frontier is flat."""
    studies = [
        Mock(value=value, target_loss=loss, can_rank_speed=not flat, has_target=True)
        for value, (loss, flat) in enumerate([(0.9, True), (0.5, False), main])
    ]
    for study in studies:
        study.plan.axis.main = 2
    assert shared_target(studies).target_loss == expected


def test_a_varied_setting_is_held_even_at_its_default_and_an_ablation_is_decided():
    s = fastgd.sweep("robot-arm", vary={"beta1": [0.9, 0.9999]}, **SMALL | {"seeds": 4})
    assert not s.runs.settings.str.contains("beta1").any() and s.tuned["adam"].beta1 == 0.9
    assert s.scaling.behind.tolist() == [False, False, False, True]
    assert "lowest at 0.9 and significantly higher at 0.9999" in s.verdict[3]


def test_a_critical_batch_size_that_is_planted_in_the_runs_is_recovered(monkeypatch):
    run_many = fitting.run_many

    def simulated(runs, steps, checks):
        def loss(run):
            noise = np.random.default_rng([run.seed, run.trainer.batch, steps]).normal(0, 0.1)
            return 0.6 * np.exp(noise) * (steps / (1 + 40 / run.trainer.batch)) ** -0.5

        endings = run_many(runs, steps, checks)
        return [ending._replace(val_loss=loss(run)) for ending, run in zip(endings, runs, strict=True)]

    monkeypatch.setattr(fitting, "run_many", simulated)
    options = {"optimizers": ["adam"], "learning_rates": [0.03], "steps": 400, "trials": 2}
    s = fastgd.sweep(vary={"batch_size": [8, 32, 128, 512]}, **options)
    (found,) = s.critical_batch.itertuples()
    assert 30 < found.low < 40 < found.high < 50 and "its critical batch size is" in s.verdict[3]
    assert "lies above the range 2 to 8" in fastgd.sweep(vary={"batch_size": [2, 4, 8]}, **options).verdict[3]


@pytest.mark.parametrize("problem", ["line", "least-squares"])
def test_the_largest_working_rate_of_plain_descent_is_the_exact_limit(problem):
    s = fastgd.sweep(problem, optimizers=["sgd"], schedules="constant", seeds=2, trials=16)
    assert (s.summary.lr_high / s.details.facts["critical_lr"]).between(0.95, 1).all()


def test_the_verdict_says_whether_the_rate_carries_over():
    options = {"optimizers": ["adam"], "steps": 100, "seeds": 5, "trials": 32}
    changes = fastgd.sweep("robot-arm", vary={"eps": [1e-8, 1]}, **options)
    carries = fastgd.sweep("robot-arm", vary={"eps": [1e-10, 1e-8]}, **options)
    assert changes.scaling.rate_differs.all() and "its best learning rate goes from" in changes.verdict[3]
    assert not carries.scaling.rate_differs.any() and "rate shows no significant change" in carries.verdict[3]


def test_a_value_at_which_all_diverge_is_named(tmp_path):
    options = SMALL | {
        "optimizers": ["sgd"],
        "learning_rates": [0.3, 0.6],
        "vary": {"batch_size": [1, 64, 512]},
    }
    s = fastgd.sweep("least-squares", **options)
    assert s.scaling.lr.isna().tolist() == [True, False, False] and "always diverges at 1;" in s.verdict[3]
    assert s.critical_batch.smallest.tolist() == [64]
    at_main = fastgd.sweep("least-squares", batch_size=1, **options)
    assert at_main.verdict[0].startswith("No winner with batch size 1") and "64 and 512" in at_main.verdict[1]
    for each in (s, at_main):
        assert "diverged</span>" in each.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_varied_sweep_is_stored_and_goes_on_like_any(tmp_path, monkeypatch):
    options, made, run_chunk = SMALL | {"vary": {"width": [3, 6]}, "out": tmp_path}, [], runner.run_chunk
    fastgd.sweep(**options | {"optimizers": ["adam"]})
    monkeypatch.setattr(runner, "run_chunk", lambda *args: made.extend(args[2]) or run_chunk(*args))
    s, loaded = fastgd.sweep(**options), fastgd.load_sweep(tmp_path)
    assert {(trial.optimizer, trial.value) for trial in made} == {("sgd", 3), ("sgd", 6)}
    assert (loaded.setup, loaded.verdict) == (s.setup, s.verdict)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(s, name), check_dtype=False)
    for other in ({"width": [3, 7]}, {"batch_size": [3, 6]}):
        with pytest.raises(ValueError, match="other data or settings"):
            fastgd.sweep(**options | {"vary": other})


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        ("circles", {"vary": {"beta9": [1]}}, "the name to vary must be .*beta1"),
        ("circles", {"vary": {"lr": [1]}}, "use --lr"),
        ("circles", {"vary": {"width": [4], "beta1": [0.5]}}, "one name and its values"),
        ("circles", {"vary": {"width": []}}, "width is empty"),
        ("circles", {"vary": {"width": [4.5]}}, "each of width must be a whole number"),
        ("circles", {"vary": {"beta1": [0.5, 2]}}, "beta1 must be .* below 1"),
        ("circles", {"vary": {"width": [4]}, "sizes": [200, 400]}, "either vary or several sizes"),
        ("circles", {"vary": {"batch_size": [8, 5000]}}, "more than the 1,120 training rows"),
        ("least-squares", {"vary": {"width": [4]}}, "no hidden layer"),
        ("wave", {"vary": {"batch_size": [4]}}, "no rows"),
    ],
)
def test_a_mistake_is_named(problem, options, message):
    with pytest.raises(ValueError, match=message):
        fastgd.sweep(problem, **options)
