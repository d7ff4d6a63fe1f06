"""What version 0.4.0 stored opens, whole."""

import json
from pathlib import Path

import fastgd

FORMAT_4 = Path(__file__).parent / "format_4"
EXPECTED = json.loads((FORMAT_4 / "expected.json").read_text())


def test_a_sweep_opens_and_draws_its_report(tmp_path):
    sweep = fastgd.load_sweep(FORMAT_4 / "circles")
    assert sweep.runs.val_loss.tolist() == EXPECTED["losses"] and set(sweep.tuned) == {"sgd", "adam"}
    assert sweep.frontier[list(EXPECTED["frontier"])].to_dict("list") == EXPECTED["frontier"]
    assert sweep.model.params.tolist() == EXPECTED["params"]
    assert "Loss against steps" in sweep.report(tmp_path / "report.html").read_text(encoding="utf-8")
