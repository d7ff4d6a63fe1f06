import numpy as np
import pandas as pd
import pytest
import scipy.optimize
from sklearn.datasets import make_gaussian_quantiles
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score, roc_auc_score

import fastgd
from fastgd._core.losses import LOSSES
from fastgd.api.problems import DESCRIPTIONS
from fastgd.functions import FUNCTIONS
from fastgd.sweeps.verdict import verdict
from fastgd.tabular.model import TableModel

QUICK = {"optimizers": ["adam"], "learning_rates": [0.03], "seeds": 1, "schedules": "constant"}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3)) * [1, 1000, 1] + [0, 5e6, 0]
    return X, 300 * X[:, 0] + 0.2 * X[:, 1]


def run_snippet(s, capsys):
    """The snippet's result, the score that it prints, its training loss, and the run that it repeats."""
    scope = {}
    exec(s.setup.snippet, scope)
    result = scope["result"]
    loss = result.loss if s.setup.model else result.value
    if s.setup.context:  # a sweep scores the first 1,024 tokens of its training text
        loss = result.evaluate(*(part[: 1024 // s.setup.context] for part in scope["data"].train))["loss"]
    run = s.runs.query("stage == 'test' and steps == @s.setup.steps and lr == @s.leader.lr").iloc[0]
    return result, float(capsys.readouterr().out), loss, run


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_the_snippet_repeats_the_winner_exactly(name, capsys, monkeypatch):
    """The vector lanes round differently, and chaotic training amplifies that, so they are turned off."""
    monkeypatch.setattr("fastgd.training.many.suits_lanes", lambda *_: False)
    s = fastgd.sweep(name, optimizers=["adam"], epochs=3, seed=2, seeds=1, trials=4, quick=True)
    result, score, loss, run = run_snippet(s, capsys)
    assert loss == run.loss
    assert score == pytest.approx(run.test_score, rel=1e-6)  # scikit-learn computes R² in float32
    assert s.setup.snippet.endswith(f"# {score:.4g}")
    if s.model:
        np.testing.assert_array_equal(result.params, s.model.params)


@pytest.mark.parametrize("name", [name for name in DESCRIPTIONS if name not in (*FUNCTIONS, "language")])
def test_the_snippet_repeats_a_run_in_the_lanes_to_rounding(name, capsys):
    """The run is short, so that this measures rounding and not its amplification."""
    s = fastgd.sweep(name, steps=20, seed=2, trials=4, quick=True, **QUICK)
    result, score, loss, run = run_snippet(s, capsys)
    assert (loss, score) == pytest.approx((run.loss, run.test_score), rel=1e-5, abs=1e-6)
    assert s.setup.snippet.endswith(f"# {score:.4g}")
    np.testing.assert_array_equal(result.params, s.model.params)


def test_arrays_are_scaled_by_training_rows_and_predicted_in_their_own_units(rows):
    X, y = rows
    split = fastgd.problem(X, y).split()
    np.testing.assert_allclose(split.train[0].mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(split.train[1].std(), 1)
    assert abs(split.test[0].mean(axis=0)).max() > 0.01
    s = fastgd.sweep(X, y, **QUICK)
    error = np.sqrt(np.mean((s.model.predict(X) - y) ** 2))
    assert error < 0.15 * y.std()
    test_rows = np.random.default_rng(0).permutation(200)[140:]
    scores = s.runs.query("stage == 'test' and size == 200 and steps == @s.setup.steps").test_score
    assert scores.iloc[0] == pytest.approx(
        r2_score(y[test_rows], TableModel(s.details.model, split.preprocessing).predict(X[test_rows])),
        abs=2e-3,
    )
    assert s.details.facts["test_rmse"] ** 2 == pytest.approx((1 - scores.mean()) * y[test_rows].var())


def test_a_linear_model_wins_where_the_truth_is_linear():
    X = np.random.default_rng(0).normal(size=(400, 20))
    s = fastgd.sweep(X, X.sum(axis=1), **QUICK | {"seeds": 10})
    assert s.details.linear.standing.iloc[-1] == "better"
    assert "use the linear model" in " ".join(verdict(s).lines)
    assert "The final model is a linear model" in " ".join(s.verdict)


def test_a_row_never_changes_sides_between_sizes():
    problem = fastgd.problem(np.arange(400.0), np.arange(400.0), standardize=False)
    small, large = problem.split(100), problem.split(400)
    assert all(set(a[1]) < set(b[1]) for a, b in zip(small[:2], large[:2], strict=True))
    np.testing.assert_array_equal(small.test[1], large.test[1])
    assert sorted(np.concatenate([part[1] for part in large[:3]])) == list(range(400))


def test_a_dataframe_with_a_rare_class(rows):
    X, y = rows
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(y > np.median(y), "high", "low"))
    table.loc[:1, "kind"] = "rare"
    s = fastgd.sweep(table, "kind", sizes=[15, 200], **QUICK)
    assert s.model.classes.tolist() == ["high", "low", "rare"]
    assert (s.model.predict(table[["c", "b", "a"]]) == table.kind).mean() > 0.9


def test_own_model_and_optimizer_values(rows):
    optimizers = [fastgd.Momentum(1, beta=0.5), fastgd.Adam(fastgd.CosineDecay(1, 100)), "adam", "Adam"]
    s = fastgd.sweep(rows, model=fastgd.Linear(), optimizers=optimizers, learning_rates=[0.1], seeds=1)
    assert s.setup.optimizers == ["momentum(beta=0.5)", "adam(CosineDecay)", "adam", "adam #2"]
    assert s.winner.test_score > 0.999 and "exact_loss" in s.details.facts


def test_several_outputs(rows):
    X, _ = rows
    assert fastgd.sweep(X, X[:, :2] * 3, **QUICK).model.predict(X).shape == (200, 2)
    assert fastgd.sweep(X, X[:, ::2] > 0, **QUICK).winner.test_score > 0.8


def test_circles_are_scikit_learns():
    X, y = make_gaussian_quantiles(n_samples=201, n_features=2, n_classes=2, cov=0.1, random_state=3)
    parts = fastgd.problem("circles").split(201)[:3]
    np.testing.assert_array_equal(np.concatenate([part[0] for part in parts]), X.astype(np.float32))
    np.testing.assert_array_equal(np.concatenate([part[1] for part in parts]), y)


@pytest.mark.parametrize("name", ["circles", "least-squares", "diabetes"])
def test_seed_moves_the_split(name):
    first, again, moved = (fastgd.problem(name, seed=seed).split().test[1] for seed in (None, 0, 1))
    assert (first == again).all() and (first != moved).any()


@pytest.mark.parametrize("factor", [1e300, 1e-300])
def test_the_targets_unit_does_not_matter(rows, factor):
    X, y = rows
    plain, scaled = (fastgd.sweep(X, y * each, sizes=[200], **QUICK) for each in (1, factor))
    assert scaled.winner.test_score == pytest.approx(plain.winner.test_score, abs=1e-3)
    assert scaled.details.facts["test_rmse"] / factor == pytest.approx(
        plain.details.facts["test_rmse"], rel=0.05
    )


@pytest.mark.parametrize("loss", [name for name, loss in LOSSES.items() if not loss.classifies])
def test_every_regression_loss_is_scored_by_its_predictions(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    problem = fastgd.problem(X, rng.poisson(np.exp(1 + X[:, 0] / 2)), loss=loss, hidden=[4], epochs=10)
    s, data = fastgd.sweep(problem, sizes=[300], **QUICK), problem.split()
    run, result = s.runs[s.runs.stage == "test"].iloc[0], s.details.model
    assert run.test_score == pytest.approx(r2_score(data.test[1], result.predict(data.test[0])), abs=1e-4)
    assert run.val_score == pytest.approx(
        r2_score(data.validation[1], result.predict(data.validation[0])), abs=1e-4
    )
    assert run.test_loss == pytest.approx(result.evaluate(*data.test)["loss"], rel=1e-4)
    assert min(run.test_score, s.details.linear.test_score[0]) > 0.2


def test_auc_and_the_linear_baseline_agree_with_scikit_learn():
    s, data = (
        fastgd.sweep("breast-cancer", sizes=[569], epochs=2, **QUICK),
        fastgd.problem("breast-cancer").split(),
    )
    chances = s.model.result.predict_proba(data.test[0])[:, 1]
    assert s.details.facts["test_auc"] == pytest.approx(roc_auc_score(data.test[1], chances), abs=1e-3)
    s, data = fastgd.sweep("diabetes", sizes=[442], epochs=2, **QUICK), fastgd.problem("diabetes").split()
    fits = [Ridge(alpha).fit(*data.train) for alpha in (100, 10, 1, 0.1, 0.001)]
    ridge = max(fits, key=lambda fit: fit.score(*data.validation))
    assert s.details.linear.test_score[0] == pytest.approx(ridge.score(*data.test), abs=1e-3)


def test_scattered_starts_suit_a_rule_that_is_not_elementwise():
    s = fastgd.sweep("wave", optimizers=["prodigy"], learning_rates=[1], seeds=1, epochs=20)
    starts, ends = (s.details.plot_data[name] for name in ("starts", "ends/prodigy"))
    assert (
        ends[7]
        == fastgd.minimize(
            fastgd.problem("wave").f, starts[7], s.tuned["prodigy"], 20, fastgd.problem("wave").grad
        ).value
    )


def test_own_function():
    s = fastgd.sweep(lambda x: (x[0] - 3) ** 2 + x[1] ** 2 - 7, x0=[0, 1], optimizers=["sgd"])
    assert s.winner.test_score == pytest.approx(-7)
    assert s.winner.edge == ""


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        (["circle"], {}, "did you mean circles"),
        (["circles"], {"optimizers": ["adma"]}, "optimizers must be one of sgd"),
        (["circles"], {"optimizers": []}, "optimizers is empty"),
        (["circles"], {"learning_rates": [0.1, -1]}, "learning_rates"),
        (["circles"], {"learning_rates": [np.nan]}, "learning_rates"),
        (["circles"], {"schedules": ["step"]}, "schedules must be one of constant"),
        (["circles"], {"trials": 0}, "trials"),
        (["circles"], {"baseline": "lion"}, "baseline must be one of sgd"),
        (["circles"], {"target_loss": np.nan}, "target_loss"),
        (["circles"], {"seed": -1}, "seed"),
        (["circles"], {"loss": "mse"}, "needs 'binary_cross_entropy'"),
        (["diabetes"], {"loss": "l3"}, "loss must be one of"),
        (["circles"], {"seeds": 0}, "seeds"),
        (["circles"], {"trials": 10**9}, "the limit is 2,000,000"),
        ((), {"seeds": 10**9}, "seeds must be a whole number from 1 to 100,000"),
        (["circles"], {"sizes": [10**12]}, "sizes"),
        (["circles"], {"hidden": [10**5, 10**5]}, "parameters; the limit"),
        (["circles"], {"batch_size": 0}, "batch_size"),
        (["circles"], {"n_jobs": 0}, "n_jobs"),
        (["circles"], {"condition": 5}, "condition does not apply to circles"),
        (["circles"], {"model": fastgd.Linear()}, "needs 'binary_cross_entropy'"),
        (["circles"], {"lr": [0.1]}, "learning_rates"),
        (["circles", ["sgd"]], {}, "target does not apply"),
        ([lambda x: np.log(x)], {"x0": 0.5, "spread": 5}, "within spread of x0"),
        ([lambda x: x * x], {"x0": [1, 2]}, "return one number"),
        (["digits"], {"sizes": [5000]}, "from 15 to 1,797"),
        (["wave"], {"hidden": [3]}, "hidden does not apply to wave"),
        (["wave"], {"sizes": [100]}, "is a function"),
        ([abs], {}, "needs x0"),
        ([np.ones((20, 2)), np.ones(19)], {}, "y has 19 rows but X has 20"),
        ([np.ones((20, 2)), np.ones(20, int)], {}, "one class only"),
        ([np.full((20, 2), np.nan), np.arange(20)], {}, "X has NaN in row 0"),
        ([np.ones((20, 2)), np.r_[np.arange(19), np.inf]], {}, "y has infinity.* row 19"),
        ([np.ones((5, 2)), np.arange(5)], {}, "at least 15 rows"),
        ([pd.DataFrame({"a": [1]})], {}, "needs a target"),
    ],
)
def test_bad_input_is_named(args, options, message):
    with pytest.raises(ValueError, match=message):
        fastgd.sweep(*args, **options)


def test_a_network_on_the_line_has_no_exact_solution():
    s = fastgd.sweep("line", hidden=[3], epochs=20, **QUICK)
    assert s.setup.minimum is None and "exact solution" not in " ".join(s.verdict)


def test_a_function_with_no_minimum_overflows_nothing():
    s = fastgd.sweep(
        lambda x: -x * x,
        x0=1.0,
        spread=0.5,
        epochs=200,
        optimizers=["sgd"],
        learning_rates=[1],
        schedules="constant",
    )
    assert s.winner.test_low < s.winner.test_score < -1e180


@pytest.mark.parametrize("labels", [["1", "2"], pd.Categorical([10, 20]), [0.5, 1.5], [True, False]])
def test_a_dataframes_labels_come_back_as_they_were(rows, labels):
    X, y = rows
    table = pd.DataFrame(X, columns=list("abc")).assign(
        t=pd.Series(labels).iloc[1 * (y > np.median(y))].array
    )
    s = fastgd.sweep(table, "t", task="classification", sizes=[200], **QUICK)
    assert (s.model.predict(table) == table.t.to_numpy()).mean() > 0.9


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("names", [list("abc"), [0, 1, 2]])
def test_columns_are_matched_by_name(standardize, names):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)), columns=names)
    s = fastgd.sweep(table, table.to_numpy() @ [1, 2, 3], standardize=standardize, **QUICK)
    np.testing.assert_array_equal(s.model.predict(table[names[::-1]]), s.model.predict(table))


def test_predicting_from_python_gives_the_notes_as_warnings(rows):
    table = pd.DataFrame(rows[0], columns=list("abc"))
    model = fastgd.sweep(table, rows[1], **QUICK).model
    with pytest.warns(UserWarning, match="far from the training data"):
        model.predict(table.assign(a=1e4))


@pytest.mark.parametrize("fit", [fastgd.sweep, fastgd.MLPClassifier().fit])
def test_a_missing_label_is_no_class(rows, fit):
    with pytest.raises(ValueError, match="nan in row 199"):
        fit(rows[0], ["a", "b"] * 99 + ["a", float("nan")])


def test_a_function_that_numba_cannot_compile():
    s = fastgd.sweep(scipy.optimize.rosen, x0=[0, 0], backend="numpy", epochs=20, **QUICK)
    assert s.winner.test_score < 1 and s.speedups.empty


def test_the_snippet_asks_for_a_class_of_the_users_own():
    class Own(fastgd.SGD):
        pass

    s = fastgd.sweep("bowl", optimizers=[Own], seeds=1, trials=2, steps=10)
    assert s.setup.snippet.startswith("# Import or define Own first.\n")
