import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastgd import cli, load_sweep, sweep
from fastgd.api.problems import DESCRIPTIONS

QUICK = "--optimizers adam --lr 0.03 --seeds 1 --sizes 120"
TARGET = "=[bold]$kind$ <b>"


@pytest.fixture
def fastgd(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command):
        status = cli.run(shlex.split(command))
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    mass, side = rng.normal(4000, 500, 120).round(), rng.choice(["north", "south"], 120)
    table = pd.DataFrame({"mass": mass, "side": side, TARGET: np.where(mass > 4000, "=1+1", "light")})
    table.to_csv(tmp_path / "birds.csv", index=False)
    return table


def test_sweep_through_a_pipe_prints_plain_text_and_writes_its_files(tmp_path):
    command = [sys.executable, "-m", "fastgd", "sweep", *QUICK.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert " runs: about" in done.stdout and "fastgd.Adam(" in done.stdout
    assert "over their NumPy twins" in done.stdout
    assert "\x1b" not in done.stdout and not done.stderr
    folder = tmp_path / "fastgd-results" / "circles"
    assert pd.read_csv(folder / "runs.csv").seed.tolist() == load_sweep(folder).runs.seed.tolist()
    assert pd.read_csv(folder / "summary.csv").lr.tolist() == [0.03]
    assert (folder / "report.html").stat().st_size > 10_000


def test_from_a_table_to_predictions(fastgd, table, tmp_path):
    status, out, _ = fastgd(f"sweep birds.csv --target '{TARGET}' {QUICK} --out run")
    assert status == 0 and TARGET in out and "classification" in out.lower()
    table.assign(side="west", note="@me")[["note", "side", "mass"]].to_csv("new.csv", index=False, sep=";")
    status, out, err = fastgd("predict run new.csv")
    rows = pd.read_csv(io.StringIO(out))
    assert status == 0 and "west" in err
    assert rows.columns[:5].tolist() == ["note", "side", "mass", f"predicted_{TARGET}", "probability"]
    assert rows.iloc[:, 5:].astype(float).sum(axis=1).tolist() == pytest.approx([1] * len(rows))
    assert set(rows.note) == {"'@me"}
    assert (rows[f"predicted_{TARGET}"] == table[TARGET].replace("=1+1", "'=1+1")).mean() > 0.9

    before = (tmp_path / "new.csv").read_text()
    assert "exists" in fastgd("predict run new.csv --out new.csv")[2]
    assert (tmp_path / "new.csv").read_text() == before
    table[["side"]].to_csv("short.csv", index=False)
    assert '"mass"' in fastgd("predict run short.csv")[2]

    (tmp_path / "birds.csv").unlink()
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    (tmp_path / "run" / "report.html").unlink()
    assert fastgd("report run")[0] == 0
    assert (tmp_path / "run" / "report.html").read_text(encoding="utf-8") == page


def test_other_settings_get_a_folder_of_their_own(fastgd):
    command = "sweep line --optimizers sgd --lr "
    assert "line/report.html" in fastgd(command + "1")[1].replace("\\", "/")
    assert "line-2" in fastgd(command + "1e-5")[1]
    again = fastgd(command + "1")[1]
    assert re.search(r"About (\S+) runs \(\1 are stored already", again)
    assert "No winner" in again and "line-" not in again


def test_flags_overrule_how_a_table_is_read(fastgd, table, tmp_path):
    rows = table.assign(zip=np.arange(120) % 3 + 10_000, mass=table.mass.mask(table.index < 9, -200))
    rows.to_csv("bare.csv", index=False, header=False)
    status, out, _ = fastgd(
        f"sweep bare.csv --no-header --target 3 --column 4=category --missing -200 {QUICK} --out run"
    )
    setup = load_sweep("run").setup
    assert status == 0 and sum(setup.split) == 120 and "-200" in setup.snippet
    assert {name: kind for name, kind, _ in load_sweep("run").tabular.readings}[
        "4"
    ] == "category" and "  category" in out
    assert len(fastgd("predict run bare.csv --no-header")[1].splitlines()) == 121


def test_vary(fastgd):
    status, out, _ = fastgd(
        "sweep --optimizers adam --vary batch-size=8,32 --steps 50 --seeds 2 --trials 4 --out run"
    )
    assert status == 0 and "By batch size" in out and load_sweep("run").scaling.value.tolist() == [8, 32]
    assert "Steps to one target by batch size" in Path("run/report.html").read_text(encoding="utf-8")
    assert "give --vary once" in fastgd("sweep --vary width=4,8 --vary beta1=0.5,0.9")[2]
    assert "such as batch-size=8,32,128" in fastgd("sweep --vary width")[2]


def test_flags_of_the_race(fastgd):
    flags = "--steps 30 --schedules constant --trials 2 --baseline SGD --target-loss 0.6 --seed 3"
    flags += " --loss cross_entropy"
    assert fastgd(f"sweep --optimizers adam,sgd --seeds 1 --sizes 120 {flags} --out run")[0] == 0
    s = load_sweep("run")
    assert (s.setup.steps, s.budget.trials.max(), s.setup.baseline, s.setup.seed) == (30, 2, "sgd", 3)
    assert set(s.runs.schedule) == {"constant"}
    assert (s.winner.target_loss, s.setup.loss) == (0.6, "cross_entropy")


def test_predictions_are_utf8_whatever_the_system_uses(table, tmp_path, monkeypatch):
    table = table.replace("light", "Łódź")
    sweep(
        table, TARGET, optimizers=["adam"], learning_rates=[0.03], seeds=1, sizes=[120], out=tmp_path / "run"
    )
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert cli.run(["predict", str(tmp_path / "run"), str(tmp_path / "birds.csv")]) == 0
    assert "Łódź" in stream.buffer.getvalue().decode()


def test_report_does_not_replace_a_users_page(fastgd, tmp_path):
    sweep("line", optimizers=["sgd"], learning_rates=[1e-5], out="run")
    (tmp_path / "run" / "report.html").write_text("mine")
    assert "no sweep wrote" in fastgd("report run")[2]
    assert (tmp_path / "run" / "report.html").read_text() == "mine"


def test_problems_are_listed(fastgd):
    assert [line.split()[0] for line in fastgd("problems")[1].splitlines()] == list(DESCRIPTIONS)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sweep circle", "did you mean circles"),
        ("sweep --lr fast", "--lr takes a list"),
        ("sweep --lr -1", "learning_rates"),
        ("sweep birds.csv --target mass --column side", "NAME=KIND"),
        ("sweep --no-header", "header does not apply"),
        ("sweep --seeds many", "--seeds"),
        ("sweep --optimizers adma", "one of sgd"),
        ("sweep --activation swish", "activation must be one of"),
        ("sweep --speed", "--speed"),
        ("sweep birds.csv", "needs a target"),
        ("sweep birds.csv --target mas", '"mass"'),
        ("sweep missing.csv --target mass", "missing.csv"),
        ("sweep --out birds.csv", "is a file"),
        ("sweep --overwrite", "needs --out"),
        ("predict . birds.csv", "has no model.npz"),
        ("predict birds.csv birds.csv", "is not a fastgd model"),
        ("report .", "holds no sweep"),
    ],
)
def test_bad_input_gets_one_line(fastgd, table, tmp_path, command, cause):
    status, _, err = fastgd(command)
    assert status != 0 and err.count("\n") == 1 and cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["birds.csv"]


def test_a_report_that_cannot_be_drawn_is_explained_and_loses_no_runs(fastgd, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fastgd.cli.drawer._PROGRAM", "raise MemoryError('no room')")
        status, _, err = fastgd(f"sweep {QUICK} --out run")
    assert status != 0 and "the report could not be drawn (MemoryError: no room)" in err
    status, out, _ = fastgd(f"sweep {QUICK} --out run")
    assert status == 0 and "stored" in out and Path("run/report.html").exists()
