"""What the estimators add to scikit-learn's, and what they refuse."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.preprocessing import scale
from sklearn.utils.class_weight import compute_sample_weight

import fastgd
from fastgd import MLPClassifier, MLPRegressor
from fastgd.estimators import stochastic

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

random = np.random.default_rng(0)
X, X_VAL = random.normal(size=(120, 4)), random.normal(size=(50, 4))
Y, Y_VAL = (rows[:, 0] - rows[:, 1] ** 2 / 2 + random.normal(size=len(rows)) / 2 for rows in (X, X_VAL))
LABELS, LABELS_VAL = (np.array(["low", "mid", "top"])[np.digitize(y, [-1, 0.7])] for y in (Y, Y_VAL))
BOTH = pytest.mark.parametrize(
    ("kind", "y", "y_val"),
    [(MLPClassifier, LABELS, LABELS_VAL), (MLPRegressor, Y, Y_VAL)],
    ids=["clf", "reg"],
)


def small(kind=MLPRegressor, **settings):
    return kind(**{"hidden_layer_sizes": 8, "batch_size": 32, "max_iter": 10, "random_state": 0} | settings)


def weights_of(fitted):
    return np.concatenate([part.ravel() for part in fitted.coefs_ + fitted.intercepts_])


def spoiled(array, value=np.nan):
    array = array.copy()
    array[7] = value
    return array


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_fit_is_one_run_without_callbacks(monkeypatch, early_stopping):
    calls, run = [], stochastic.run
    monkeypatch.setattr(stochastic, "run", lambda *args: calls.append(args[-3:]) or run(*args))
    MLPClassifier(early_stopping=early_stopping).fit(X, LABELS)
    assert [(stopping.patience, *rest) for stopping, *rest in calls] == [(11, [], None)]


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        ({"solver": "RMSprop", "epsilon": 0.1}, fastgd.RMSprop(0.001, eps=0.1)),
        ({"solver": "lion", "beta_2": 0.5}, fastgd.Lion(0.001, beta2=0.5)),
        ({"solver": "ema_momentum", "momentum": 0.5}, fastgd.EMAMomentum(0.001, 0.5)),
        ({"solver": "adam", "momentum": 0.5}, fastgd.Adam(0.001)),
    ],
)
def test_settings_reach_a_named_solver(settings, value):
    assert_array_equal(weights_of(small(**settings).fit(X, Y)), weights_of(small(solver=value).fit(X, Y)))


def test_no_hidden_layers_is_ridge_or_logistic_regression():
    settings = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 5, "tol": 0, "random_state": 0}
    outputs = np.column_stack([Y, Y**2])
    assert_allclose(
        MLPRegressor(**settings).fit(X, outputs).predict(X), Ridge(5).fit(X, outputs).predict(X), atol=1e-3
    )
    assert_allclose(
        MLPClassifier(**settings).fit(X, LABELS).predict_proba(X),
        LogisticRegression(tol=1e-10).fit(X, LABELS, np.full(len(X), 1 / 5)).predict_proba(X),
        atol=1e-3,
    )


@BOTH
def test_a_validation_set_is_scored_and_changes_nothing(kind, y, y_val):
    weights = 1.0 + np.arange(50) % 4
    fitted = small(kind).fit(X, y, X_val=X_VAL, y_val=y_val, sample_weight_val=weights)
    assert_array_equal(weights_of(fitted), weights_of(small(kind).fit(X, y)))
    assert len(fitted.validation_loss_curve_) == len(fitted.validation_scores_) == 10
    assert fitted.validation_scores_[-1] == pytest.approx(fitted.score(X_VAL, y_val, weights))
    if kind is MLPClassifier:
        loss = log_loss(y_val, fitted.predict_proba(X_VAL), sample_weight=weights)
    else:
        loss = mean_squared_error(y_val, fitted.predict(X_VAL), sample_weight=weights) / 2
    assert fitted.validation_loss_curve_[-1] == pytest.approx(loss)


TWO, TWO_VAL = (np.column_stack([values, 5 * values**2]) for values in (Y, Y_VAL))
EVERY_SCORE = pytest.mark.parametrize(
    ("kind", "y", "y_val"),
    [(MLPClassifier, LABELS, LABELS_VAL), (MLPRegressor, Y, Y_VAL), (MLPRegressor, TWO, TWO_VAL)],
    ids=["clf", "reg", "outputs"],
)


@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize(
    ("kind", "y", "y_val"),
    [
        (MLPRegressor, TWO, TWO_VAL),
        (MLPRegressor, TWO, TWO_VAL * [1, 0]),
        (MLPRegressor, Y, np.ones(50)),
        (MLPRegressor, Y, np.append(9, np.ones(49))),
        (MLPClassifier, np.ones(120), np.ones(50)),
    ],
    ids=["outputs", "one constant", "constant", "constant where it has weight", "one class"],
)
def test_the_validation_score_is_what_score_gives(kind, y, y_val, early_stopping):
    weights = np.arange(50) % 4
    fitted = small(kind, early_stopping=early_stopping).fit(
        X, y, X_val=X_VAL, y_val=y_val, sample_weight_val=weights
    )
    reported = fitted.best_validation_score_ if early_stopping else fitted.validation_scores_[-1]
    assert reported == pytest.approx(fitted.score(X_VAL, y_val, weights))
    assert len(fitted.validation_scores_) == fitted.n_iter_


def test_early_stopping_on_counts_goes_by_r2():
    fitted = small(loss="poisson", early_stopping=True, max_iter=500, learning_rate_init=0.05)
    fitted.fit(X, Y**2, X_val=X_VAL, y_val=Y_VAL**2)
    assert fitted.score(X_VAL, Y_VAL**2) == pytest.approx(fitted.best_validation_score_)
    assert fitted.best_validation_score_ > fitted.validation_scores_[-1]


def test_the_validation_loss_of_many_outputs_is_their_mean():
    fitted = small().fit(X, TWO, X_val=X_VAL, y_val=TWO_VAL)
    assert fitted.validation_loss_curve_[-1] == pytest.approx(
        mean_squared_error(TWO_VAL, fitted.predict(X_VAL)) / 2
    )


@EVERY_SCORE
def test_early_stopping_waits_its_epochs_and_returns_the_best_weights(kind, y, y_val):
    fitted = small(
        kind, early_stopping=True, max_iter=500, learning_rate_init=0.05, n_iter_no_change=6, tol=0
    )
    scores = fitted.fit(X, y, X_val=X_VAL, y_val=y_val).validation_scores_
    assert fitted.n_iter_ == len(scores) == np.argmax(scores) + 1 + 7
    assert fitted.score(X_VAL, y_val) == pytest.approx(fitted.best_validation_score_)
    assert fitted.best_validation_score_ == max(scores) > scores[-1]
    assert (fitted.best_loss_, fitted.t_) == (None, 120 * fitted.n_iter_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_prodigy_is_not_stopped_while_its_rate_climbs(seed, form):
    rows, labels = load_iris(return_X_y=True)
    fitted = MLPClassifier((10,), solver="prodigy", random_state=seed).fit(form(scale(rows)), labels)
    assert fitted.score(scale(rows), labels) > 0.98


@EVERY_SCORE
@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_warm_up_uses_no_patience(kind, y, y_val, early_stopping):
    settings = {"solver": fastgd.Adam(fastgd.Warmup(0.01, 4 * 20 - 1)), "tol": 1e9, "n_iter_no_change": 2}
    settings |= {"early_stopping": early_stopping, "warm_start": True}
    validation = {"X_val": X_VAL, "y_val": y_val}
    assert small(kind, max_iter=100, **settings).fit(X, y, **validation).n_iter_ == 20 + 3
    pieces = small(kind, max_iter=10, **settings).fit(X, y, **validation)
    assert pieces.set_params(max_iter=100).fit(X, y, **validation).n_iter_ == 10 + 3


def test_an_adaptive_rate_is_not_lowered_while_prodigy_raises_it():
    settings = {"solver": "prodigy", "n_iter_no_change": 5, "tol": 0.01, "batch_size": 120}
    adaptive, constant = small(learning_rate="adaptive", **settings), small(**settings)
    for _ in range(15):
        assert_array_equal(*(weights_of(stream.partial_fit(X, Y)) for stream in (adaptive, constant)))


def test_tol_is_in_units_of_the_score():
    fitted = small(early_stopping=True, max_iter=500, learning_rate_init=0.05, n_iter_no_change=1, tol=0.02)
    scores = np.array(fitted.fit(X, 10 * Y, X_val=X_VAL, y_val=10 * Y_VAL).validation_scores_)
    stale = scores[1:] <= np.maximum.accumulate(scores)[:-1] + 0.02
    assert np.flatnonzero(stale[1:] & stale[:-1]).tolist() == [len(scores) - 3]


@BOTH
def test_early_stopping_holds_back_a_fraction(kind, y, y_val):
    fitted = small(kind, early_stopping=True, validation_fraction=0.25).fit(X, y, np.arange(120))
    assert (fitted.t_, len(fitted.validation_loss_curve_)) == (90 * 10, 10)


@EVERY_SCORE
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"early_stopping": True, "n_iter_no_change": np.inf},
        {"solver": "sgd", "learning_rate": "invscaling", "tol": 0},
        {"solver": fastgd.Adam(fastgd.CosineDecay(0.01, 200))},
    ],
    ids=["plain", "early", "invscaling", "schedule"],
)
def test_a_warm_start_goes_on_as_if_never_stopped(kind, y, y_val, settings):
    whole = small(kind, max_iter=50, **settings).fit(X, y)
    halves = small(kind, max_iter=25, warm_start=True, **settings).fit(X, y).fit(X, y)
    assert_array_equal(weights_of(halves), weights_of(whole))
    assert (halves.loss_curve_, halves.t_, halves.n_iter_) == (whole.loss_curve_, whole.t_, 25)
    assert halves.validation_scores_ == whole.validation_scores_


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
@pytest.mark.parametrize("averages", [(None, 0.9), (0.9, None)])
def test_a_change_of_average_changes_no_step(call, averages):
    changed, plain = small(warm_start=True), small(warm_start=True)
    for average in averages:
        for estimator, own in ((changed, average), (plain, None)):
            estimator.set_params(solver=fastgd.Adam(fastgd.CosineDecay(0.01, 80), average=own))
            getattr(estimator, call)(X, Y)
    assert changed.loss_curve_ == plain.loss_curve_


@BOTH
@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_going_on_after_a_schedule_has_ended_warns(kind, y, y_val, call):
    fitted = small(kind, solver=fastgd.Adam(fastgd.CosineDecay(0.01, 40)), warm_start=True).fit(X, y)
    with pytest.warns(RuntimeWarning, match="schedule CosineDecay.* has ended") as caught:
        getattr(fitted.set_params(max_iter=50), call)(X, y)
    assert [warning.filename for warning in caught] == [__file__]


@EVERY_SCORE
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("learning_rate", ["constant", "adaptive"])
def test_the_best_validation_score_is_that_of_the_weights_held(kind, y, y_val, early_stopping, learning_rate):
    settings = {"early_stopping": early_stopping, "learning_rate": learning_rate, "n_iter_no_change": 3}
    estimator = small(kind, warm_start=True, max_iter=40, learning_rate_init=0.05, **settings)
    for order in (1, -1, -1, 1):  # reversed, the targets can't be learned
        estimator.fit(X, y[::order], X_val=X_VAL, y_val=y_val[::order])
        assert estimator.best_validation_score_ == pytest.approx(estimator.score(X_VAL, y_val[::order]))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_weights_that_were_never_validated_have_no_best_score(solver):
    estimator = small(early_stopping=True, warm_start=True).fit(X, Y)
    assert estimator.set_params(early_stopping=False, solver=solver).fit(X, Y).best_validation_score_ is None


@EVERY_SCORE
def test_a_warm_start_after_early_stopping_keeps_the_best_weights(kind, y, y_val):
    estimator = small(kind, early_stopping=True, warm_start=True, max_iter=500, learning_rate_init=0.05)
    for _ in range(4):
        estimator.fit(X, y, X_val=X_VAL, y_val=y_val)
        assert estimator.score(X_VAL, y_val) == pytest.approx(max(estimator.validation_scores_))


@EVERY_SCORE
@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_warm_start_keeps_the_adaptive_rate_wherever_it_is_cut(kind, y, y_val, early_stopping):
    settings = {"learning_rate": "adaptive", "learning_rate_init": 0.1, "n_iter_no_change": 2, "tol": 0.03}
    settings |= {"early_stopping": early_stopping, "validation_fraction": 0.3}
    y = y / y.std() if kind is MLPRegressor else y
    whole = small(kind, max_iter=20, **settings).fit(X, y)
    assert whole._slowdown > 1
    pieces = small(kind, max_iter=1, warm_start=True, **settings)
    for _ in range(20):
        pieces.fit(X, y)
    assert_array_equal(weights_of(pieces), weights_of(whole))
    assert pieces.loss_curve_ == whole.loss_curve_


def test_a_warm_start_after_an_adaptive_rate_has_run_down_still_learns():
    model = small(learning_rate="adaptive", learning_rate_init=0.05, tol=0.01, max_iter=999, warm_start=True)
    assert model.fit(X, Y).n_iter_ < 999
    assert model.fit(X, -Y).score(X, -Y) > 0.7


@pytest.mark.parametrize(("first", "later"), [(np.float32, np.float64), (np.float64, np.float32)])
def test_partial_fit_keeps_the_precision_and_the_state(first, later):
    rounded = X.astype(np.float32).astype(first)
    mixed, same = (small().partial_fit(rounded, Y).partial_fit(rounded.astype(d), Y) for d in (later, first))
    assert weights_of(mixed).dtype == first
    assert_array_equal(weights_of(mixed), weights_of(same))


def test_partial_fits_add_up_to_a_fit():
    stepwise = small()
    for _ in range(10):
        stepwise.partial_fit(X, Y)
    assert_array_equal(weights_of(stepwise), weights_of(small().fit(X, Y)))


def test_partial_fit_on_single_rows_is_no_divergence():
    stream = small(solver="sgd", learning_rate_init=0.005)
    for row in np.tile(np.arange(120), 5):
        stream.partial_fit(X[[row]], Y[[row]])
    assert stream.score(X_VAL, Y_VAL) > 0.5


def test_partial_fit_takes_rows_of_one_class():
    stream = small(MLPClassifier, class_weight={"top": 2}).partial_fit(X[:1], LABELS[:1], classes=LABELS)
    assert stream.predict_proba(X).shape == (120, 3)


@pytest.mark.parametrize("change", [{"solver": "lbfgs"}, {"solver": "lion"}, {"activation": "tanh"}])
def test_a_warm_start_may_change_its_settings_and_precision(change):
    fitted = small(warm_start=True, max_iter=100).fit(X, Y).set_params(**change).fit(X.astype(np.float32), Y)
    assert fitted.loss_curve_[100] < fitted.loss_curve_[0]
    assert fitted.coefs_[0].dtype == fitted.predict(X.astype(np.float32)).dtype == np.float32


def test_predictions_follow_edited_weights():
    fitted = small().fit(X, Y)
    fitted.coefs_[1][:] = 0
    fitted.intercepts_[1] = [2]
    assert_array_equal(fitted.predict(X), np.full(120, 2.0))
    fitted.coefs_[0] = fitted.coefs_[0].T
    with pytest.raises(ValueError, match=r"coefs_ has shapes \[\(8, 4\)"):
        fitted.predict(X)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("class_weight", ["balanced", {"top": 4, "low": 0.5}])
def test_class_weights_are_sample_weights(solver, class_weight):
    by_class = small(MLPClassifier, solver=solver, class_weight=class_weight).fit(X, LABELS)
    by_row = small(MLPClassifier, solver=solver).fit(X, LABELS, compute_sample_weight(class_weight, LABELS))
    assert_allclose(weights_of(by_class), weights_of(by_row), atol=1e-9)


def test_balanced_classes_allow_for_sample_weights():
    weights = np.where(LABELS == "top", 100, 1)
    fits = [small(MLPClassifier, class_weight="balanced", alpha=0).fit(X, LABELS, w) for w in (weights, None)]
    assert_allclose(*map(weights_of, fits), atol=1e-9)


@BOTH
@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ma.asarray,
        pd.DataFrame,
        np.ndarray.tolist,
        lambda rows: rows.astype(np.float16),
        lambda rows: rows.astype(np.uint8),
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    ],
)
def test_any_form_of_x_is_as_a_clean_copy(kind, y, y_val, form):
    clean = np.abs(X * 4).round()
    fitted, expected = small(kind).fit(form(clean), pd.Series(y)), small(kind).fit(clean, y)
    assert_array_equal(weights_of(fitted), weights_of(expected))
    assert_array_equal(fitted.predict(form(clean)), expected.predict(clean))


def test_column_names_are_kept_and_checked():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = small().fit(frame, Y)
    assert fitted.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="- e"):
        fitted.predict(frame.rename(columns={"d": "e"}))
    with pytest.warns(UserWarning, match="feature names"):
        fitted.predict(X)
    assert not hasattr(fitted.fit(X, Y), "feature_names_in_")


def test_y_as_a_column():
    assert_array_equal(small().fit(X, Y[:, None]).predict(X), small().fit(X, Y).predict(X), strict=True)
    with pytest.warns(DataConversionWarning):
        column = small(MLPClassifier).fit(X, LABELS[:, None])
    assert_array_equal(column.predict(X), small(MLPClassifier).fit(X, LABELS).predict(X), strict=True)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), (False, True), (0.0, 7.0), ("b", "a")])
def test_labels_come_back(labels):
    y = np.array(labels)[(X[:, 0] > 0).astype(int)]
    assert_array_equal(small(MLPClassifier, solver="lbfgs", max_iter=50).fit(X, y).predict(X), y, strict=True)


@pytest.mark.parametrize("y", [LABELS, Y > 0])
def test_huge_logits_give_finite_log_probabilities(y):
    fitted, far = small(MLPClassifier).fit(X.astype(np.float32), y), X.astype(np.float32) * 1e5
    assert np.isfinite(fitted.predict_log_proba(far)).all()
    assert_allclose(fitted.predict_proba(far).sum(axis=1), 1, rtol=1e-6)


def test_threads_give_the_same_fits():
    def fit(seed):
        return weights_of(small(random_state=seed).fit(X, Y))

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, range(8))), [fit(seed) for seed in range(8)])


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_running_out_of_iterations_warns(solver):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        small(solver=solver, max_iter=2).fit(X, Y)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_convergence_is_quiet(solver):
    assert small(solver=solver, max_iter=5000, tol=0.01).fit(X, Y).n_iter_ < 5000


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_loss_that_grows_warns(early_stopping):
    growing = small(hidden_layer_sizes=(), solver=fastgd.SGD(2.5), early_stopping=early_stopping)
    with pytest.warns(fastgd.DivergenceWarning):
        growing.fit(X, Y)


def test_a_loss_that_grows_slowly_over_partial_fits_warns():
    growing = small(hidden_layer_sizes=(), solver=fastgd.SGD(2.0), batch_size=120)
    with pytest.warns(fastgd.DivergenceWarning):
        for _ in range(100):
            growing.partial_fit(X, Y)


@pytest.mark.parametrize("solver", [fastgd.SGD(1e6), "lbfgs"])
def test_overflow_raises_and_keeps_the_last_fit(solver):
    estimator = small().fit(X, Y).set_params(solver=solver)
    before = estimator.predict(X)
    with pytest.raises(ValueError, match="diverged"):
        estimator.fit(X * (1e200 if solver == "lbfgs" else 1), Y)
    np.testing.assert_array_equal(estimator.predict(X), before)


def test_verbose_prints_each_epoch(capsys):
    quiet = small(early_stopping=True, tol=9, n_iter_no_change=1).fit(X, Y)
    assert not capsys.readouterr().out
    loud = small(early_stopping=True, tol=9, n_iter_no_change=1, verbose=True).fit(X, Y)
    lines = capsys.readouterr().out.splitlines()
    assert lines[:-1:2] == [
        f"Iteration {n}, loss = {loss:.8f}" for n, loss in enumerate(quiet.loss_curve_, 1)
    ]
    assert lines[1::2] == [f"Validation score: {score:f}" for score in quiet.validation_scores_]
    assert lines[-1].endswith("Stopping.")
    assert_array_equal(weights_of(loud), weights_of(quiet))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "huber"}, "loss must be one of squared_error, poisson"),
        ({"loss": "poisson"}, "y is below 0 in row"),
        ({"solver": "newton"}, "solver must be one of lbfgs, sgd"),
        ({"solver": fastgd.Adam}, "solver must be one of"),
        ({"solver": "rmsprop", "beta_1": 0.5}, "beta_1 is not a setting of solver='rmsprop'"),
        ({"solver": fastgd.SGD(0.1), "learning_rate_init": 0.1}, "learning_rate_init has no effect"),
        ({"solver": fastgd.SGD(0.1), "learning_rate": "adaptive"}, "learning_rate has no effect"),
        ({"solver": "lion", "learning_rate": "invscaling"}, 'needs solver="sgd"'),
        ({"learning_rate": 0.1}, "learning_rate must be one of constant"),
        ({"learning_rate_init": np.nan}, "learning_rate_init must be"),
        ({"activation": "gelu"}, "activation must be one of identity, logistic"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes must be"),
        ({"batch_size": 0}, "batch_size"),
        ({"momentum": 1.5}, "momentum must be from 0 to 1"),
        ({"alpha": -1}, "alpha must be"),
        ({"beta_2": 1}, "beta_2 must be .* below 1"),
        ({"max_iter": 1.5}, "max_iter must be"),
        ({"n_iter_no_change": 0}, "n_iter_no_change must be"),
        ({"shuffle": "no"}, "shuffle must be True or False"),
        ({"verbose": "no"}, "verbose must be"),
        ({"early_stopping": True, "validation_fraction": 0}, "too small: validation_fraction=0"),
        ({"class_weight": "even"}, "class_weight.* balanced"),
        ({"class_weight": {"tpo": 2}}, "class_weight has the label 'tpo'"),
        ({"class_weight": {"top": -2}}, r"class_weight\['top'\] must be"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, message):
    kind, y = (MLPClassifier, LABELS) if "class_weight" in settings else (MLPRegressor, Y)
    with pytest.raises(ValueError, match=message):
        small(kind, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        (MLPRegressor, {"X": spoiled(X)}, "X has NaN in row 7"),
        (MLPRegressor, {"X": np.ma.masked_invalid(spoiled(X))}, "X has a masked value in row 7"),
        (MLPRegressor, {"X": X[:0], "y": Y[:0]}, "X has no rows"),
        (MLPRegressor, {"y": spoiled(Y, np.inf)}, "y has infinity.* in row 7"),
        (MLPRegressor, {"y": Y[1:]}, "y has 119 rows but X has 120"),
        (MLPRegressor, {"y": LABELS}, "y must hold real numbers"),
        (MLPRegressor, {"sample_weight": spoiled(np.ones(120), -1)}, "sample_weight is negative in row 7"),
        (MLPRegressor, {"X_val": X_VAL}, "needs both X_val and y_val"),
        (MLPRegressor, {"X_val": spoiled(X_VAL), "y_val": Y_VAL}, "validation X has NaN in row 7"),
        (MLPRegressor, {"X_val": X_VAL[:, :3], "y_val": Y_VAL}, "X_val.* 3 features"),
        (MLPRegressor, {"X_val": X_VAL, "y_val": X_VAL}, "validation y has 4 columns"),
        (MLPClassifier, {"y": Y}, "continuous values.* MLPRegressor"),
        (MLPClassifier, {"y": spoiled(LABELS.astype(object), None)}, "y has None in row 7"),
        (MLPClassifier, {"y": np.digitize(X, [0, 1])}, "y must hold 0 or 1"),
        (
            MLPClassifier,
            {"X_val": X_VAL, "y_val": spoiled(LABELS_VAL, "new")},
            "validation y has the label 'new'",
        ),
    ],
)
def test_bad_data_is_refused_by_name(kind, data, message):
    with pytest.raises(ValueError, match=message):
        small(kind).fit(**{"X": X, "y": LABELS if kind is MLPClassifier else Y} | data)


def test_what_does_not_combine_is_refused():
    assert not hasattr(small(solver="lbfgs"), "partial_fit")
    with pytest.raises(ValueError, match="X_val needs a stochastic solver"):
        small(solver="lbfgs").fit(X, Y, X_val=X_VAL, y_val=Y_VAL)
    with pytest.raises(ValueError, match="early_stopping"):
        small(early_stopping=True).partial_fit(X, Y)
    with pytest.raises(ValueError, match="classes must be passed"):
        small(MLPClassifier).partial_fit(X, LABELS)
    with pytest.raises(ValueError, match="differs from the earlier classes"):
        small(MLPClassifier).fit(X, LABELS).partial_fit(X, LABELS, classes=["low", "top"])
    with pytest.raises(ValueError, match='class_weight="balanced"'):
        small(MLPClassifier, class_weight="balanced").partial_fit(X, LABELS, classes=LABELS)
    with pytest.raises(ValueError, match="class_weight is not supported for multi-label"):
        small(MLPClassifier, class_weight="balanced").fit(X, X > 0)
    with pytest.raises(ValueError, match="another loss"):
        small(warm_start=True).fit(X, Y**2).set_params(loss="poisson").fit(X, Y**2)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        small(warm_start=True).fit(X, Y).set_params(hidden_layer_sizes=9).fit(X, Y)


def test_a_refused_fit_keeps_the_last_one():
    model = small(solver="lbfgs").fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((120, 3), np.nan), Y)
    assert_array_equal(model.predict(X), before)
