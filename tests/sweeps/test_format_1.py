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


def test_a_new_sweep_does_not_take_the_folder(tmp_path):
    shutil.copytree(FORMAT_1 / "unfinished", tmp_path, dirs_exist_ok=True)
    before = (tmp_path / "runs.sqlite").read_bytes()
    with pytest.raises(ValueError, match="version of fastgd"):
        fastgd.sweep("circles", optimizers=["sgd", "adam"], sizes=[200], epochs=6, out=tmp_path)
    assert (tmp_path / "runs.sqlite").read_bytes() == before


def test_the_winner_and_the_sizes_are_recovered():
    table, wave = fastgd.load_sweep(FORMAT_1), fastgd.load_sweep(FORMAT_1 / "wave")
    assert table.tuned == {"adam": fastgd.Adam(0.03)} and table.setup.training_rows == [13]
    assert table.model.params.tolist() == fastgd.load(FORMAT_1).params.tolist()
    assert wave.tuned[wave.winner.optimizer].lr == wave.winner.lr and wave.pairs.empty
