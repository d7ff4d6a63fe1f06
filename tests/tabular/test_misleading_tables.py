"""Tables that can give a misleading score, and the final model of a sweep."""

import _thread
import signal
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, roc_auc_score

import fastgd
from fastgd._core.threads import Halted
from fastgd.tabular import baselines, ensemble


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(rng, rows, columns=3):
    return pd.DataFrame(rng.normal(size=(rows, columns)), columns=list("abcdefghij")[:columns])


def swept(table, **options):
    quick = {"optimizers": ["adam"], "learning_rates": [0.003, 0.03], "schedules": ["cosine"], "seeds": 2}
    return fastgd.sweep(table, "y", sizes=[len(table)], **{"epochs": 20} | quick | options)


def covers(s, truth):
    _, low, high = s.shipped.card.scores["model"]
    return low <= truth <= high and s.leader.test_low <= truth <= s.leader.test_high


def says(s, *words):
    return any(all(word in line for word in words) for line in s.verdict)


def test_duplicate_rows_with_random_labels(rng):
    table = pd.concat([normal(rng, 100, 10).assign(y=rng.integers(2, size=100))] * 4)
    s = swept(table)
    assert (
        covers(s, 0.5)
        and says(s, "split", "Duplicate rows (300) were kept together")
        and not s.details.facts["learnt"]
    )
    assert swept(table, split="random").winner.test_score > 0.75


def test_patients_with_random_labels(rng):
    patients = normal(rng, 40, 10).assign(y=rng.integers(2, size=40), patient_id=np.arange(40))
    table = pd.concat([patients] * 10)
    table.iloc[:, :10] += 0.01 * rng.normal(size=(400, 10))
    s = swept(table)
    assert covers(s, 0.5) and says(s, "by subject", "patient_id") and not s.details.facts["learnt"]


def test_unrelated_random_walks(rng):
    scores = []
    for _ in range(5):
        table = normal(rng, 600, 5).cumsum().rename(columns={"e": "y"})
        s = swept(table.assign(date=pd.date_range("2020-01-01", periods=600)))
        assert s.winner is None or s.leader.test_score > 0
        assert says(s, "by time", "date", "drift") and not says(s, "nearly determines", "date")
        scores.append([s.leader.test_score, s.shipped.card.scores["model"][0]])
    assert (np.median(scores, axis=0) < 0).all()  # one pair of walks may correlate by chance


def test_a_model_that_only_follows_a_drift_does_not_win(rng):
    table = normal(rng, 600).assign(date=pd.date_range("2020-01-01", periods=600))
    s = swept(table.assign(y=5 * (table.index > 200) + 0.1 * rng.normal(size=600)))
    assert s.winner is None and s.leader.test_score < 0 and s.verdict[0].startswith("No winner")
    assert swept(table.assign(y=table.a + rng.normal(size=600))).winner is not None


def test_a_random_split_of_classes_mentions_subjects_and_time(rng):
    table = normal(rng, 100).assign(y=lambda t: t.a > 0)
    assert says(swept(table), "at random", "stratified", "one subject, pass --group")
    assert not says(swept(table, split="random"), "--group")


def test_a_relabelled_target_is_left_out_and_a_near_one_comes_first(rng):
    table = normal(rng, 400).assign(y=rng.integers(2, size=400), same="x")
    s = swept(table.assign(alive=np.where(table.y, "yes", "no")))
    assert covers(s, 0.5) and set(s.shipped.card.importance) == set("abc")
    assert (
        'nearly determines the target: "late"' in swept(table.assign(late=table.y + 0.1 * table.a)).verdict[1]
    )


def test_rare_positives_are_not_called_unlearnt(rng):
    def draw(rows):
        table = normal(rng, rows)
        return table.assign(y=rng.logistic(size=rows) < 1.5 * table.a - 4.9)

    new = draw(20_000)
    for _ in range(4):
        s = swept(draw(1000), learning_rates=None, seeds=None)
        assert says(s, "too few", "AUC") != bool(s.details.facts["learnt"])
        assert not says(s, "No winner") and says(s, "final model", "AUC")
        assert roc_auc_score(new.y, s.model.predict_proba(new)[:, 1]) > 0.75


def test_two_positive_test_rows_are_too_few_to_name_a_winner(rng):
    table, test = normal(rng, 600).assign(y=lambda t: t.a > 1.5), normal(rng, 100)
    test["y"] = test.a.rank() <= 2  # where the model expects none, so the test rows show nothing
    s = swept(table, test=test)
    assert s.winner is None and says(s, "only 2 of the test rows", "too few", "cross-validated AUC")


def test_a_class_of_three_rows_is_named(rng):
    table = normal(rng, 300)
    s = swept(table.assign(y=np.where(table.index < 3, "fraud", np.where(table.a > 0, "ok", "late"))))
    assert '"fraud" (3)' in " ".join(s.verdict[:2]) and says(s, "misclassifies every test row", "fraud")


def test_a_skewed_target_is_scored_on_both_scales(rng):
    def draw(rows):
        table = normal(rng, rows)
        return table.assign(y=np.exp(2 * table.a + rng.normal(size=rows)))

    new = draw(5000)
    s = swept(draw(400), test=new)
    card, predicted = s.shipped.card, s.model.predict(new)
    assert predicted.min() > 0 and "log scale" in s.verdict[1] and says(s, "own units", "trees")
    medians = predicted / s.model.preprocessing.factor
    assert card.scores["model"][0] == pytest.approx(r2_score(np.log(new.y), np.log(medians)), abs=1e-5)
    assert card.own_units["model"][0] == pytest.approx(r2_score(new.y, predicted), abs=1e-5)
    assert card.rows == 400 and 0.6 < card.scores["trees"][0] < card.scores["model"][0]


def test_an_outlier_in_an_input_is_named_and_spoils_nothing(rng):
    table = normal(rng, 400).assign(y=lambda t: t.a + 0.05 * rng.normal(size=400))
    table.loc[7, "a"] = 999999
    s, new = swept(table), normal(rng, 1000)
    assert "999999" in " ".join(s.verdict[:2]) and r2_score(new.a, s.model.predict(new)) > 0.98


def test_no_winner_is_named_on_the_strength_of_one_row(rng):
    table = normal(rng, 400).assign(y=lambda t: t.a + 0.3 * rng.normal(size=400))
    assert says(swept(table), "fastgd.Adam")
    table.loc[fastgd.problem(table, "y").pools()[2][0], "y"] = 40
    s = swept(table)
    assert (
        says(s, "One test row", "no winner", "outliers")
        and s.winner is None
        and not says(s, "adam")
        and not says(s, "fastgd.Adam")
    )


def test_weekends_and_zip_codes_are_learnt(rng):
    days, zips = pd.date_range("2020-01-01", periods=600), rng.integers(60, size=1200)
    sales = pd.DataFrame({"date": days, "y": 100 + 50 * (days.day_of_week >= 5) + rng.normal(size=600)})
    assert swept(sales).shipped.card.scores["model"][0] > 0.99
    prices = rng.normal(size=60)
    homes = pd.DataFrame({"zip_code": 10_000 + 37 * zips, "y": prices[zips] + rng.normal(0, 0.1, 1200)})
    common = np.flatnonzero(np.bincount(zips) >= 10)  # rarer codes are pooled
    predicted = swept(homes).model.predict(pd.DataFrame({"zip_code": 10_000 + 37 * common}))
    assert r2_score(prices[common], predicted) > 0.97


def test_the_linear_model_is_chosen_where_it_is_better_unless_the_layers_are_the_users(rng):
    table = normal(rng, 244, 10).assign(y=lambda t: t.sum(axis=1) + 2 * t.a + rng.normal(size=244))
    s = swept(table)
    assert not s.model.result.model.hidden and says(s, "final model is a linear model", "244 rows")
    assert next(iter(s.shipped.card.importance)) == "a"
    for options in ({"hidden": [7]}, {"model": fastgd.Network((7,), "relu", "mse")}):
        assert swept(table, **options).model.result.sizes == (10, 7, 1)


def test_the_test_rows_take_no_part_in_the_choice_and_cores_none_in_the_model(rng):
    table = normal(rng, 200).assign(y=lambda t: t.a * t.b)
    changed = table.copy()
    changed.loc[fastgd.problem(table, "y").pools()[2], "y"] *= -1
    s, other = swept(table), swept(changed)
    assert s.shipped.card.losses == other.shipped.card.losses
    assert other.shipped.card.scores["model"][0] < 0 < s.shipped.card.scores["model"][0]
    np.testing.assert_array_equal(swept(table, n_jobs=1).model.params, s.model.params)


def test_the_ensemble_is_stored_without_pickle_and_gives_each_probability(rng, tmp_path):
    table = normal(rng, 200).assign(y=lambda t: np.where(t.a * t.b > 0, "même", np.where(t.c > 0, "p", "q")))
    s = swept(table, out=tmp_path)
    model, opened = fastgd.load(tmp_path), fastgd.load_sweep(tmp_path)
    assert len(model.others) == 4 and opened.verdict == s.verdict
    assert all(
        name.endswith((".json", ".npy")) for name in zipfile.ZipFile(tmp_path / "model.npz").namelist()
    )
    rows, _ = model.annotate(table[::-1])
    chances = rows[[f"probability_{label}" for label in model.classes]].to_numpy()[::-1]
    np.testing.assert_allclose(chances, s.model.predict_proba(table), atol=1e-6)
    assert (rows.predicted_y[::-1] == model.classes[chances.argmax(axis=1)]).all()


def test_the_trees_get_native_categories(rng):
    codes = rng.integers(60, size=900)
    table = normal(rng, 900).assign(zip_code=10_000 + codes, y=rng.normal(size=60)[codes])
    s = swept(table[:600], test=table[600:], columns={"zip_code": "category"})
    X = table.drop(columns="y").astype({"zip_code": "category"})
    expected = HistGradientBoostingRegressor().fit(X[:600], table.y[:600]).score(X[600:], table.y[600:])
    assert s.shipped.card.scores["trees"][0] == pytest.approx(expected, abs=1e-3)


def test_few_patients_stay_apart_or_are_refused(rng):
    table, who = normal(rng, 160).assign(y=rng.normal(size=160)), np.arange(160) % 8
    train, _, test = fastgd.problem(table.assign(patient_id=who), "y").pools()
    assert not set(who[train]) & set(who[test])
    with pytest.raises(ValueError, match="--split random"):
        fastgd.problem(table.assign(patient_id=who % 4), "y")
    assert fastgd.problem(table.assign(patient_id=who % 4), "y", split="random").splitter.groups is None


def test_reading_the_result_trains_nothing(rng, monkeypatch):
    s = swept(normal(rng, 100).assign(y=lambda t: t.a + t.b * t.c))
    monkeypatch.setattr("fastgd.tabular.final_model.fit", lambda *_: pytest.fail("it was fitted already"))
    assert says(s, "final model") and len(s.model.others) == 4


def test_an_unbalanced_split_is_named_and_the_target_is_not_blamed(rng):
    table = normal(rng, 350).assign(customer_id=np.maximum(np.arange(350) - 295, 0) // 5)
    table["y"] = table.a + 0.3 * rng.normal(size=350)
    for seed in range(4):
        s = swept(table, seed=seed)
        assert "unbalanced: one subject has 300 of the 350 rows" in s.verdict[1] and not says(s, "outliers")
    assert not says(swept(table.assign(customer_id=np.arange(350) // 5)), "unbalanced")


def test_a_near_perfect_score_is_questioned(rng):
    table = normal(rng, 400, 5).assign(y=lambda t: t.b + t.d)
    line = swept(table).verdict[1]
    assert "near perfect" in line and [name for name in "abcde" if f'"{name}"' in line] == ["b", "d"]
    assert not says(swept(table.assign(y=table.y + 0.5 * rng.normal(size=400))), "near perfect")


def test_predictions_of_a_skewed_target_estimate_its_mean(rng, tmp_path):
    table, new = normal(rng, 3000), normal(rng, 5000)
    swept(table.assign(y=np.exp(table.a + 1.2 * rng.normal(size=3000))), out=tmp_path)
    total = fastgd.load(tmp_path).annotate(new)[0].predicted_y.sum()
    assert total == pytest.approx(np.exp(new.a + 1.2**2 / 2).sum(), rel=0.1)


def test_no_count_is_predicted_below_zero(rng, tmp_path):
    table = normal(rng, 600)
    table["y"] = rng.poisson(np.exp(2 * table.a.clip(upper=2) - 1))
    s = swept(table, task="regression", hidden=[], out=tmp_path)  # a line must pass below zero
    assert s.model.predict(table).min() == fastgd.load(tmp_path).annotate(table)[0].predicted_y.min() == 0
    assert swept(table.assign(y=table.y - 3), task="regression").model.predict(table).min() < -2


def test_the_baselines_get_the_models_rows(rng):
    table = normal(rng, 244).assign(y=lambda t: t.a + 0.3 * rng.normal(size=244))
    *pools, test = fastgd.problem(table, "y").pools()
    table.loc[test, "y"] += 1  # so that a fit which saw any test row would score differently
    s, known, test = swept(table), table.iloc[np.concatenate(pools)], table.iloc[test]
    expected = LinearRegression().fit(known[list("abc")], known.y).score(test[list("abc")], test.y)
    linear = s.shipped.card.scores["linear"][0]
    assert linear == pytest.approx(expected, abs=0.01)
    assert says(s, f"same {len(known)} rows, scikit-learn's linear model gets {linear:.3f}")
    assert " ".join(s.verdict).count("model gets") == 1


def jackknife_test(actual, ours, theirs):
    """The difference in R², and the p-value of a paired test of it."""

    def difference(rows):
        return r2_score(actual[rows], theirs[rows]) - r2_score(actual[rows], ours[rows])

    rows = np.arange(len(actual))
    left_out = np.array([difference(rows != row) for row in rows])
    return difference(rows), ttest_1samp(len(rows) * difference(rows) - (len(rows) - 1) * left_out, 0).pvalue


def test_a_baseline_differs_significantly_when_a_paired_test_says_so(rng):
    checked = set()
    for curvature in (0, 0, 0, 0.5, 1, 4):
        table = normal(rng, 400)
        table["y"] = table.a + curvature * table.a * table.b + rng.normal(size=400)
        known, test = table[:250], table[250:]
        s, problem = swept(known, test=test, epochs=50), fastgd.problem(known, "y", test=test)
        rows, ours = np.concatenate(problem.pools()), s.model.predict(test[list("abc")].to_numpy())
        for name, scaled in baselines.predictions(problem, rows, problem.test).items():
            difference, p = jackknife_test(test.y.to_numpy(), ours, s.model.preprocessing.unscaled(scaled))
            if 0.025 < p < 0.1:  # here the jackknife and fastgd's delta method may fall on either side
                continue
            side = "higher" if difference > 0 else "lower"
            remark = f"significantly {side}" if p < 0.05 else "no significant difference"
            assert s.shipped.card.significant[name] == (p < 0.05)
            assert says(s, f"{s.shipped.card.scores[name][0]:z.3f} ({remark})")
            checked.add(remark)
    assert checked >= {"significantly lower", "no significant difference"}


@pytest.fixture
def hears_ctrl_c():
    """A process that a shell starts in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_the_final_models_training(rng, monkeypatch, hears_ctrl_c):
    run, started, halted = ensemble.run, threading.Event(), threading.Event()

    def interrupted_long_run(trainer, optimizer, steps, seed, stopping):
        if not started.is_set():
            started.set()
            _thread.interrupt_main()
        try:
            return run(trainer, optimizer, 3_000_000, seed)
        except Halted:
            halted.set()
            raise

    monkeypatch.setattr(ensemble, "run", interrupted_long_run)
    with pytest.raises(KeyboardInterrupt):
        swept(normal(rng, 100).assign(y=lambda t: t.a), hidden=[64, 64], n_jobs=1)
    assert halted.wait(30)


def test_a_score_that_depends_on_a_guess_is_given_both_ways(rng, tmp_path):
    who = np.arange(1000) % 100
    table = normal(rng, 100, 6).iloc[who] + 0.05 * rng.normal(size=(1000, 6))
    s = swept(table.assign(actor=[f"a{i}" for i in who], y=rng.integers(2, size=100)[who]), out=tmp_path)
    ((name, _, flags, (as_input, *_)),) = s.shipped.card.other_ways
    assert (name, flags) == ("actor", ("--group actor", "--column actor=category"))
    _, low, high = s.shipped.card.scores["model"]
    assert low < 0.5 < high < 0.95 < as_input and all(flag in s.verdict[1] for flag in flags)
    assert f"{as_input:.3f}" in s.verdict[1] and fastgd.load_sweep(tmp_path).verdict == s.verdict

    walks = normal(rng, 600, 5).cumsum().rename(columns={"e": "y"})
    s = swept(walks.assign(t=np.arange(600)))
    assert s.shipped.card.other_ways[0][3][0] < 0 < s.shipped.card.scores["model"][0] and says(s, "--time t")
