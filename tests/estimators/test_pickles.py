"""Stored estimators open whole: those of format 1, and today's, which name public classes only."""

import io
import pickle
import pickletools
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from helpers import run_code
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

import fastgd

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FORMAT_1 = Path(__file__).parents[1] / "format_1"
CASES = [
    "text labels", "two classes in float32", "multi-label", "regressor", "named columns", "lbfgs", "schedule",
    "invscaling", "early stopping", "stopped", "partial_fit", "pipeline",
]  # fmt: skip


def stored(suffix="pickle"):
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):  # of the scaler
        file = FORMAT_1 / f"estimators.{suffix}"
        return pickle.loads(file.read_bytes()) if suffix == "pickle" else joblib.load(file)


def assert_same(found, expected, tolerance):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance, strict=True)
    else:
        assert_array_equal(found, expected, strict=True)


def assert_as_released(model, X, seen, tolerance):
    last = model[-1] if hasattr(model, "steps") else model
    assert {name for name in vars(last) if name.endswith("_")} == set(seen["attributes"])
    for name, expected in seen["attributes"].items():
        assert_same(getattr(last, name), expected, tolerance)
    for method, expected in seen["outputs"].items():
        assert_same(getattr(model, method)(X), expected, tolerance)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("form", ["pickle", "joblib", "stored again"])
def test_format_1_opens_and_trains_on_as_it_did(name, form):
    case = stored("joblib" if form == "joblib" else "pickle")["fitted"][name]
    model = pickle.loads(pickle.dumps(case["model"])) if form == "stored again" else case["model"]
    X = pd.DataFrame(case["X"], columns=list("abc")) if name == "named columns" else case["X"]
    tolerance = 1e-4 if case["X"].dtype == np.float32 else 1e-9
    assert_as_released(model, X, case["before"], tolerance)
    for call in case["calls"]:
        getattr(model, call)(X, case["y"])
    assert_as_released(model, X, case["after"], tolerance)


def test_format_1_opens_every_optimizer_and_schedule():
    X = np.arange(8.0).reshape(4, 2) / 8
    unfitted = stored()["unfitted"]
    assert len(unfitted) == 15
    for name, model in unfitted.items():
        assert model.solver == fastgd.optimizers.OPTIMIZERS[name](model.solver.lr)
        model.set_params(solver=model.solver.with_lr(1e-3), max_iter=2)
        assert model.fit(X, X[:, 0]).n_iter_ == 2


@pytest.mark.slow
def test_format_1_opens_before_anything_is_imported():
    file = str(FORMAT_1 / "estimators.pickle")
    assert run_code(f"import pickle; print(len(pickle.load(open({file!r}, 'rb'))['fitted']))") == str(
        len(CASES)
    )


def test_a_pickle_names_public_classes_only():
    contents = stored()
    models = [case["model"] for name, case in contents["fitted"].items() if name != "pipeline"]
    X = contents["fitted"]["regressor"]["X"]
    models += [*contents["unfitted"].values(), fastgd.MLPClassifier(max_iter=2).fit(X, X[:, 0] > 0)]
    opcodes = pickletools.genops(io.BytesIO(pickle.dumps(models, protocol=3)))  # where a name is one opcode
    names = {tuple(argument.split()) for opcode, argument, _ in opcodes if opcode.name == "GLOBAL"}
    ours = {(module, name) for module, name in names if module.split(".")[0] not in ("numpy", "builtins")}
    assert (
        {("fastgd", "MLPClassifier"), ("fastgd", "AdamW")}
        <= ours
        <= {("fastgd", name) for name in fastgd.__all__}
    )
