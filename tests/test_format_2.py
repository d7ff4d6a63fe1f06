"""What version 0.2.0 stored opens, whole."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastgd

FORMAT_2 = Path(__file__).parent / "format_2"
EXPECTED = dict(np.load(FORMAT_2 / "expected.npz"))
OPTIMIZERS = ["soap", "schedule_free", "averaged"]


@pytest.mark.parametrize("name", ["homes", "wave"])
def test_a_sweep_opens_and_draws_its_report(name, tmp_path):
    sweep = fastgd.load_sweep(FORMAT_2 / name)
    assert_array_equal(sweep.runs.val_loss, EXPECTED[f"{name} losses"])
    assert set(sweep.tuned) == {"sgd", "adam"} and set(sweep.pairs.measure) == {"steps", "loss"}
    assert "<svg" in sweep.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_tables_model_predicts_as_it_did():
    assert_allclose(fastgd.load(FORMAT_2 / "homes").predict(FORMAT_2 / "homes.csv"), EXPECTED["homes"], 1e-5)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_saved_result_predicts_as_it_did(name):
    assert_allclose(fastgd.load(FORMAT_2 / f"{name}.npz").predict(EXPECTED["X"]), EXPECTED[f"{name} saved"])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_pickled_estimator_predicts_and_goes_on_as_it_did(name):
    model, X = pickle.loads((FORMAT_2 / "estimators.pickle").read_bytes())[name], EXPECTED["X"]
    assert_allclose(model.predict(X), EXPECTED[f"{name} fitted"])
    assert_allclose(model.fit(X, EXPECTED["y"]).predict(X), EXPECTED[f"{name} continued"], 1e-6)


def test_what_a_sweep_knew_of_its_table_is_kept():
    sweep = fastgd.load_sweep(FORMAT_2 / "homes")
    assert [name for name, _, _ in sweep.tabular.readings] == ["area", "side", "built", "price"]
    assert set(sweep.shipped.card.scores) == {"model", "trees"} and "Rows were split" in " ".join(
        sweep.verdict
    )
