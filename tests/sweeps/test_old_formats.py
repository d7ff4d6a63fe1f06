"""Folders that earlier releases wrote, chiefly the first."""

import shutil
from pathlib import Path

import pytest

import fastgd

FORMAT_1 = Path(__file__).parents[1] / "format_1"


@pytest.mark.parametrize(("folder", "runs", "word"), [(".", 6, "price"), ("wave", 18, "three minima")])
def test_a_finished_sweep_opens_and_draws_its_report(folder, runs, word, tmp_path):
    sweep = fastgd.load_sweep(FORMAT_1 / folder)
    assert len(sweep.runs) == runs and sweep.leader.optimizer in " ".join(sweep.verdict)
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


@pytest.mark.parametrize(
    "folder", ["format_1", "format_1/wave", "format_2/homes", "format_2/wave", "format_3/sales"]
)
def test_an_old_sweep_is_a_study_with_one_length(folder):
    sweep = fastgd.load_sweep(FORMAT_1.parent / folder)
    frontier = sweep.frontier[sweep.frontier["size"] == sweep.setup.main_size]
    assert set(frontier.steps) == {sweep.setup.steps} and 1 <= len(sweep.verdict) <= 5
    assert frontier.val_loss.tolist() == sweep.race.sort_values("rank").val_loss.tolist()
    chosen = sweep.rates[sweep.rates.tuned].merge(sweep.summary, on=["size", "optimizer", "lr"])
    assert chosen.val_loss_x.tolist() == pytest.approx(chosen.val_loss_y.tolist()) and len(chosen)
