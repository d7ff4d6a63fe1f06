"""What version 0.3.0 stored opens, whole."""

import json
from pathlib import Path

from numpy.testing import assert_allclose

import fastgd

FORMAT_3 = Path(__file__).parent / "format_3"
EXPECTED = json.loads((FORMAT_3 / "expected.json").read_text())


def test_a_sweep_opens_and_draws_its_report(tmp_path):
    sweep = fastgd.load_sweep(FORMAT_3 / "sales")
    assert sweep.runs.val_loss.tolist() == EXPECTED["losses"]
    assert sweep.shipped.card.other_ways[0][3] == EXPECTED["as a subject"]
    assert "--group shop" in sweep.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_tables_model_predicts_as_it_did():
    rows, _ = fastgd.load(FORMAT_3 / "sales").annotate(FORMAT_3 / "sales.csv")
    assert_allclose(rows.predicted_sales, EXPECTED["predicted"], 1e-5)
