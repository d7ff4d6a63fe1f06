"""Folders that the first release wrote."""

import shutil
from pathlib import Path

import pytest

import fastgd

FORMAT_1 = Path(__file__).parents[1] / "format_1"


@pytest.mark.parametrize(("folder", "runs", "word"), [(".", 6, "price"), ("wave", 18, "three minima")])
def test_a_finished_sweep_opens_and_draws_its_report(folder, runs, word, tmp_path):
    sweep = fastgd.load_sweep(FORMAT_1 / folder)
    assert len(sweep.runs) == runs and sweep.winner.optimizer in " ".join(sweep.verdict)
    assert word in sweep.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_unfinished_sweep_goes_on(tmp_path):
    shutil.copytree(FORMAT_1 / "unfinished", tmp_path, dirs_exist_ok=True)
    options = {"optimizers": ["sgd", "adam"], "learning_rates": [0.01, 0.1], "seeds": 2, "epochs": 5}
    runs = fastgd.sweep("circles", sizes=[200], out=tmp_path, **options).runs
    assert runs.val_loss[0] == pytest.approx(0.7028141, rel=1e-5)
    assert runs.seconds[0] == pytest.approx(5.045e-05)
