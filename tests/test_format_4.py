"""What version 0.4.0 stored opens, whole."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import fastgd

FORMAT_4 = Path(__file__).parent / "format_4"
EXPECTED = json.loads((FORMAT_4 / "expected.json").read_text())


def test_a_sweep_opens_and_draws_its_report(tmp_path):
    sweep = fastgd.load_sweep(FORMAT_4 / "circles")
    assert sweep.runs.val_loss.tolist() == EXPECTED["losses"] and set(sweep.tuned) == {"sgd", "adam"}
    assert sweep.frontier[list(EXPECTED["frontier"])].to_dict("list") == EXPECTED["frontier"]
    assert sweep.model.params.tolist() == EXPECTED["params"]
    assert "Loss against steps" in sweep.report(tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["transformer", "network"])
def test_a_model_of_several_kinds_of_layer_predicts_as_before(name):
    text, expected = np.arange(60).reshape(12, 5) % 7, np.load(FORMAT_4 / f"{name}-outputs.npy")
    found = fastgd.load(FORMAT_4 / f"{name}.npz").decision_function(text[:, :-1])
    assert_close(found, expected, expected.dtype)
