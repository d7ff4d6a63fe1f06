"""Models of format 1 open, and read new rows as they did. The figures are those of version 0.1.0."""

from pathlib import Path

import numpy as np

import fastgd

FORMAT_1 = Path(__file__).parent / "format_1"


def test_a_stored_classifier_predicts_as_before():
    rows, _ = fastgd.load(FORMAT_1 / "kind.npz").annotate(FORMAT_1 / "new.csv")
    assert rows["predicted_kind"].tolist() == ["small", "small", "big"]
    np.testing.assert_allclose(rows["probability"], [1 - 0.14085115, 1 - 0.49170724, 0.81724614], rtol=1e-5)


def test_a_stored_regressor_predicts_as_before():
    rows, _ = fastgd.load(FORMAT_1 / "price.npz").annotate(FORMAT_1 / "new.csv")
    np.testing.assert_allclose(rows["predicted_price"], [107.040603, 121.801315, 139.454578], rtol=1e-5)
