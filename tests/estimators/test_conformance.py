"""The estimators behave as scikit-learn's do, and fit into its tools."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, neural_network
from sklearn.datasets import load_digits, load_iris, make_gaussian_quantiles
from sklearn.model_selection import GridSearchCV, learning_curve, train_test_split
from sklearn.multioutput import MultiOutputClassifier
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
    "counts": ("MLPRegressor", np.exp(X[:, 0] / 2).round()),
    "counts, two outputs": ("MLPRegressor", np.exp(X[:, :2] / 2).round()),
}
# In order, in equal batches and from the same weights, both libraries take the same steps.
SAME = {"hidden_layer_sizes": (7, 5), "shuffle": False, "batch_size": 20, "random_state": 3, "max_iter": 30}


def pair(task, **settings):
    name, y = TASKS[task]
    settings |= {"loss": "poisson"} if task.startswith("counts") else {}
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


@pytest.mark.parametrize("task", ["binary", "classes", "multi-label", "regression", "counts"])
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


def test_one_class_fits_as_it_does_there():
    ours, theirs, _ = pair("binary", solver="sgd")
    y = np.full(60, "only")
    assert_same_weights(ours.fit(X, y), theirs.fit(X, y))
    assert_array_equal(ours.classes_, ["only"])
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
    assert_array_equal(ours.predict(100 * X), y, strict=True)


def test_tools_that_meet_one_class():
    model = MLPClassifier(4, max_iter=5)
    _, *scores = learning_curve(model, *load_iris(return_X_y=True), cv=3, error_score="raise")
    assert np.isfinite(scores).all()
    y = np.column_stack([X[:, 0] > 0, np.ones(60)])
    assert (MultiOutputClassifier(model).fit(X, y).predict(X)[:, 1] == 1).all()


@pytest.mark.parametrize(
    ("solver", "ignored"),
    [
        ("lbfgs", {"early_stopping": True, "learning_rate": "invscaling", "batch_size": 7, "momentum": 1}),
        ("adam", {"learning_rate": "invscaling", "power_t": 2, "momentum": 1, "nesterovs_momentum": False}),
        ("sgd", {"beta_1": 0.1, "beta_2": 0.2, "epsilon": 1, "max_fun": 1}),
    ],
)
def test_settings_that_it_ignores_change_nothing(solver, ignored):
    (plain, _, y), (other, _, _) = pair("classes", solver=solver), pair("classes", solver=solver, **ignored)
    assert_same_weights(plain.fit(X, y), other.fit(X, y), tolerance=0)


def test_a_momentum_of_one():
    ours, theirs, y = pair("classes", solver="sgd", momentum=1)
    assert_same_weights(ours.fit(X, y), theirs.fit(X, y))


def test_a_warm_start_with_fewer_classes_is_refused():
    ours, _, y = pair("classes", warm_start=True)
    with pytest.raises(ValueError, match=r"warm_start.*\[0 5 9\].*\[0 5\]"):
        ours.fit(X, y).fit(X[y < 9], y[y < 9])


def test_sparse_multi_label_y_gives_sparse_predictions():
    ours, theirs, y = pair("multi-label", solver="sgd")
    y = sparse.csr_array(y)
    assert_array_equal(ours.fit(X, y).predict(X).toarray(), theirs.fit(X, y).predict(X).toarray())
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_multi_label_y_may_say_no_with_minus_one(form):
    (signed, _, y), (plain, _, _) = pair("multi-label", solver="lbfgs"), pair("multi-label", solver="lbfgs")
    assert_same_weights(signed.fit(X, form(2 * y - 1)), plain.fit(X, y), tolerance=0)
    assert signed.score(X, form(2 * y - 1)) == plain.score(X, y) > 0.9


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("solver", ["lbfgs", "sgd", fastgd.Lion(0.01)], ids=["lbfgs", "sgd", "value"])
def test_to_sklearn_predicts_the_same_and_trains_on_apart(task, solver):
    name, (ours, _, y) = TASKS[task][0], pair(task, solver=solver)
    theirs, before = ours.fit(X, y).to_sklearn(), ours.predict(X)
    assert type(theirs) is getattr(neural_network, name)
    assert b"fastgd" not in pickle.dumps(theirs)
    assert theirs.score(X, y) == pytest.approx(ours.score(X, y))
    method = "predict_proba" if name == "MLPClassifier" else "predict"
    assert_allclose(getattr(theirs, method)(X), getattr(ours, method)(X), atol=1e-12, strict=True)
    theirs.set_params(solver="adam").partial_fit(X, y)
    assert_array_equal(ours.predict(X), before)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["binary", "classes", "regression"])
def test_export_to_onnx(task):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    (ours, _, y), rows = pair(task, solver="lbfgs"), X.astype(np.float32)
    exported = skl2onnx.to_onnx(ours.fit(X, y).to_sklearn(), rows[:1]).SerializeToString()
    found = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"]).run(None, {"X": rows})
    if task == "regression":
        assert_allclose(found[0].ravel(), ours.predict(X), atol=1e-4)
    else:
        assert_array_equal(found[0], ours.predict(X))
        assert_allclose([list(row.values()) for row in found[1]], ours.predict_proba(X), atol=1e-4)
