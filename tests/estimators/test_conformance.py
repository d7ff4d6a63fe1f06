"""The estimators behave as scikit-learn's do, and fit into its tools."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, neural_network
from sklearn.datasets import load_digits, load_iris, make_gaussian_quantiles
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastgd
from fastgd import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(60, 4))
TASKS = {
    "binary": ("MLPClassifier", np.where(X[:, 0] * X[:, 1] > 0, "yes", "no")),
    "classes": ("MLPClassifier", np.array([0, 5, 9])[X[:, :3].argmax(axis=1)]),
    "multi-label": ("MLPClassifier", (X[:, :3] > 0).astype(int)),
    "regression": ("MLPRegressor", np.sin(X[:, 0]) + X[:, 1]),
    "outputs": ("MLPRegressor", np.tanh(X[:, :3]) * [1, 2, 3]),
}
# In order, in equal batches and from the same weights, both libraries take the same steps.
SAME = {"hidden_layer_sizes": (7, 5), "shuffle": False, "batch_size": 20, "random_state": 3, "max_iter": 30}


def pair(task, **settings):
    name, y = TASKS[task]
    return *(getattr(library, name)(**SAME | settings) for library in (fastgd, neural_network)), y


def assert_same_weights(ours, theirs, tolerance=1e-9):
    for a, b in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_allclose(a, b, rtol=0, atol=tolerance, strict=True)


@parametrize_with_checks([MLPClassifier(), MLPRegressor(), MLPClassifier(solver="lbfgs")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "extra"), [("MLPClassifier", ["class_weight"]), ("MLPRegressor", [])])
def test_arguments_have_the_same_order_kind_and_defaults(name, extra):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(getattr(library, name)).parameters.values()]
        for library in (fastgd, neural_network)
    )
    assert [argument for argument in ours if argument[0] not in extra] == theirs


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "sgd", "learning_rate_init": 0.02},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5, "activation": "logistic"},
        {"solver": "sgd", "learning_rate": "invscaling", "momentum": 0, "learning_rate_init": 0.1, "tol": 0},
        {"solver": "sgd", "hidden_layer_sizes": ()},
        {"epsilon": 1e-20, "beta_1": 0.8, "beta_2": 0.9, "activation": "tanh"},
    ],
    ids=["nesterov", "momentum", "invscaling", "linear", "adam"],
)
def test_same_steps_and_attributes(task, settings):
    ours, theirs, y = pair(task, alpha=0.3, n_iter_no_change=np.inf, **settings)
    ours.fit(X, y), theirs.fit(X, y)
    assert_same_weights(ours, theirs)
    assert {name for name in vars(theirs) if name.endswith("_")} <= set(vars(ours))
    for name in ("n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "validation_scores_"):
        assert getattr(ours, name) == getattr(theirs, name)
    if task != "outputs":  # there the two report the penalty differently
        assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)
        assert_allclose([ours.loss_, ours.best_loss_], [theirs.loss_, theirs.best_loss_], rtol=1e-9)
    if hasattr(theirs, "classes_"):
        assert_array_equal(ours.classes_, theirs.classes_, strict=True)
        assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
        assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)
    else:
        assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9, strict=True)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("learning_rate", ["constant", "adaptive"])
def test_stops_at_the_same_epoch(task, learning_rate):
    settings = {"solver": "sgd", "momentum": 0, "learning_rate_init": 0.05, "alpha": 0, "max_iter": 500}
    ours, theirs, y = pair(task, learning_rate=learning_rate, tol=0.005, n_iter_no_change=3, **settings)
    ours.fit(X, y), theirs.fit(X, y)
    assert ours.n_iter_ == theirs.n_iter_ < 500
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)
    assert_same_weights(ours, theirs)


@pytest.mark.parametrize("task", TASKS)
def test_same_weighted_steps(task):
    ours, theirs, y = pair(task, solver="sgd", alpha=0.5, batch_size=60, learning_rate_init=0.05)
    weights = np.arange(60) % 5 * 1.5
    assert_same_weights(ours.fit(X, y, weights), theirs.fit(X, y, weights))


@pytest.mark.parametrize("task", ["binary", "classes", "multi-label", "regression"])
def test_same_lbfgs_steps(task):
    ours, theirs, y = pair(task, solver="lbfgs", activation="tanh", alpha=0.5, max_iter=10)
    weights = 1.0 + np.arange(60) % 3
    assert_same_weights(ours.fit(X, y, weights), theirs.fit(X, y, weights))
    assert (ours.n_iter_, ours.loss_) == (theirs.n_iter_, pytest.approx(theirs.loss_, rel=1e-9))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"learning_rate": "invscaling", "momentum": 0},
        {"learning_rate": "adaptive", "momentum": 0, "n_iter_no_change": 2, "alpha": 0},
    ],
    ids=["constant", "invscaling", "adaptive"],
)
def test_same_partial_fits(task, settings):
    ours, theirs, y = pair(task, solver="sgd", learning_rate_init=0.02, **settings)
    labels = np.unique(y) if y.ndim == 1 else np.arange(3)
    classes = {"classes": labels} if isinstance(ours, MLPClassifier) else {}
    for first in [0, 20, 40] * 5:
        for estimator in (ours, theirs):
            estimator.partial_fit(X[first : first + 20], y[first : first + 20], **classes)
    assert_same_weights(ours, theirs)
    assert (ours.t_, len(ours.loss_curve_)) == (300, 15)


def test_same_warm_start_from_edited_weights():
    ours, theirs, y = pair("classes", solver="sgd", warm_start=True)
    for estimator in (ours, theirs):
        estimator.fit(X, y)
        estimator.coefs_[0] *= 0.5
        estimator.intercepts_[1] = np.ones(5)
        estimator.fit(X, y)
    assert_same_weights(ours, theirs)
    assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=1e-9)


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (
            make_gaussian_quantiles(n_samples=2000, n_classes=2, cov=0.1, random_state=3),
            {
                "hidden_layer_sizes": (10, 10),
                "activation": "tanh",
                "learning_rate_init": 0.01,
                "max_iter": 50,
            },
        ),
        (load_digits(return_X_y=True), {"hidden_layer_sizes": (32,), "batch_size": 32, "max_iter": 20}),
    ],
    ids=["circles", "digits"],
)
def test_same_accuracy_with_shuffled_batches(data, settings):
    X_train, X_test, y_train, y_test = train_test_split(*data, random_state=0)
    ours, theirs = (
        np.mean(
            [kind(random_state=s, **settings).fit(X_train, y_train).score(X_test, y_test) for s in range(3)]
        )
        for kind in (MLPClassifier, neural_network.MLPClassifier)
    )
    assert ours > max(0.9, theirs - 0.015)


def test_grid_search_over_a_pipeline_in_two_processes(request):
    request.addfinalizer(lambda: get_reusable_executor(reuse=True).shutdown())  # other tests fork
    data = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((8,), random_state=0))
    grid = {"mlpclassifier__solver": ["lbfgs", "rmsprop", fastgd.Adam(0.05)]}
    parallel, serial = (
        GridSearchCV(pipeline, grid, cv=3, n_jobs=n, error_score="raise").fit(*data) for n in (2, 1)
    )
    assert_array_equal(parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"])
    assert parallel.best_score_ > 0.9


def test_a_pipeline_transforms_the_validation_set():
    y = TASKS["regression"][1]
    with config_context(enable_metadata_routing=True):
        network = MLPRegressor(max_iter=5).set_fit_request(X_val=True, y_val=True)
        pipeline = Pipeline([("scale", StandardScaler()), ("network", network)], transform_input=["X_val"])
        pipeline.fit(X[:40] + 50, y[:40], X_val=X[40:] + 50, y_val=y[40:])
        assert network.validation_scores_[-1] == pytest.approx(pipeline.score(X[40:] + 50, y[40:]))


def test_a_pickle_trains_on_in_another_process():
    y = TASKS["classes"][1]
    fitted = MLPClassifier(max_iter=5, batch_size=16, random_state=0).fit(X, y)
    code = (
        "import pickle, sys; fitted, X, y = pickle.load(sys.stdin.buffer);"
        "pickle.dump(fitted.partial_fit(X, y).predict_proba(X), sys.stdout.buffer)"
    )
    job = pickle.dumps((fitted, X, y))
    output = subprocess.run([sys.executable, "-c", code], input=job, capture_output=True, check=True).stdout
    assert_array_equal(pickle.loads(output), fitted.partial_fit(X, y).predict_proba(X))
