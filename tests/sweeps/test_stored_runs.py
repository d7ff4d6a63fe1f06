import contextlib
import signal
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fastgd
from fastgd.sweeps import runner

QUICK = {"optimizers": ["sgd"], "learning_rates": [0.1], "seeds": 2, "epochs": 2, "sizes": [100]}
LONG = {
    "optimizers": ["sgd", "adam"],
    "learning_rates": [0.01, 0.1],
    "seeds": 150,
    "epochs": 200,
    "sizes": [2000],
}
COMMAND = "sweep --optimizers sgd,adam --lr 0.01,0.1 --seeds 150 --epochs 200 --sizes 2000 --out"
# A process that a shell starts in the background inherits an ignored SIGINT.
HEARS_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def stored(folder):
    if not (folder / "runs.sqlite").exists():
        return 0
    with contextlib.closing(sqlite3.connect(folder / "runs.sqlite")) as database:
        try:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]
        except sqlite3.OperationalError:
            return 0


def start(folder, prelude=""):
    code = f"{HEARS_CTRL_C}\n{prelude}\nfrom fastgd.cli import main; main()"
    command = [sys.executable, "-c", code, *COMMAND.split(), str(folder)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def unbroken():
    return fastgd.sweep(**LONG)


def assert_resumes(folder, unbroken, monkeypatch):
    kept, made, run_batch = stored(folder), [], runner._run_batch
    assert 0 < kept < len(unbroken.runs)
    monkeypatch.setattr(runner, "_run_batch", lambda *args: made.extend(args[2]) or run_batch(*args))
    resumed = fastgd.sweep(**LONG, out=folder, overwrite=True)
    assert len(made) == len(unbroken.runs) - kept
    for name, clock in (("runs", "seconds"), ("summary", "seconds_to_target")):
        tables = (getattr(s, name).drop(columns=clock) for s in (resumed, unbroken))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_sweep_goes_on(name, tmp_path, unbroken, monkeypatch):
    with start(tmp_path) as process:
        while not stored(tmp_path) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert_resumes(tmp_path, unbroken, monkeypatch)


@posix_only
def test_a_full_disk_loses_nothing(tmp_path, unbroken, monkeypatch):
    with start(
        tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (80_000, 80_000))"
    ) as process:
        error = process.communicate()[1]
    assert process.returncode == 1 and error.count("\n") == 1 and "the same command goes on" in error
    assert_resumes(tmp_path, unbroken, monkeypatch)


@posix_only
def test_ctrl_c_in_python_stops_the_threads():
    code = """
import os, signal, threading, time, fastgd
from fastgd.problems.fitting import Fitting
tune, ended = Fitting.tune, []
def interrupted(self, optimizer, seeds, epochs=None):
    if epochs:
        return tune(self, optimizer, seeds, epochs)
    if seeds == [0]:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        tune(self, optimizer, seeds)
    finally:
        ended.extend(seeds)
Fitting.tune = interrupted
try:
    fastgd.sweep(optimizers=["sgd"], learning_rates=[0.1], sizes=[200000], seeds=2, epochs=10**6, n_jobs=2)
except KeyboardInterrupt:
    while len(ended) < 2:
        time.sleep(0.01)
    print("stopped")
"""
    assert (
        subprocess.check_output([sys.executable, "-c", HEARS_CTRL_C + code], text=True, timeout=120)
        == "stopped\n"
    )


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 3},
        {"batch_size": 7},
        {"hidden": [3]},
        {"seeds": 3},
        {"optimizers": [fastgd.SGD(1, clip_norm=1)]},
    ],
)
def test_other_settings_neither_reuse_nor_replace_runs(change, tmp_path):
    fastgd.sweep(**QUICK, out=tmp_path)
    before = (tmp_path / "runs.sqlite").read_bytes()
    with pytest.raises(ValueError, match="other data or settings"):
        fastgd.sweep(**QUICK | change, out=tmp_path)
    assert (tmp_path / "runs.sqlite").read_bytes() == before
    replaced = fastgd.sweep(**QUICK | change, out=tmp_path, overwrite=True)
    assert replaced.runs.val_loss.equals(fastgd.sweep(**QUICK | change).runs.val_loss)


def test_one_changed_cell_is_other_data(tmp_path):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = X.sum(axis=1)
    fastgd.sweep(X, y, **QUICK, out=tmp_path)
    X[50, 1] += 1e-9
    with pytest.raises(ValueError, match="other data"):
        fastgd.sweep(X, y, **QUICK, out=tmp_path)


def test_an_edited_rule_is_another_optimizer(tmp_path):
    factor = 1.0

    @dataclass(frozen=True)
    class Mine(fastgd.Optimizer):
        @staticmethod
        def rule(x, g, lr, state, constants):
            return x - factor * lr * g, ()

    for _ in range(2):
        fastgd.sweep(**QUICK | {"optimizers": [Mine]}, out=tmp_path)
    factor = 2.0
    with pytest.raises(ValueError, match="other data or settings"):
        fastgd.sweep(**QUICK | {"optimizers": [Mine]}, out=tmp_path)


def test_a_users_own_files_are_safe(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(ValueError, match=r"already has a summary\.csv"):
        fastgd.sweep(**QUICK, out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_bad_settings_with_overwrite_lose_nothing(tmp_path):
    fastgd.sweep(**QUICK, out=tmp_path)
    with pytest.raises(ValueError, match="the limit"):
        fastgd.sweep(**QUICK, hidden=[10**5, 10**5], out=tmp_path, overwrite=True)
    assert stored(tmp_path) == 7


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "runs.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ValueError, match="is damaged"):
        fastgd.sweep(**QUICK, out=tmp_path)


def test_a_function_that_reads_another_value_is_another_function(tmp_path):
    def penalised(penalty):
        return lambda x: (x - 3) ** 2 + penalty * max(0.0, x - 2) ** 2

    options = {"x0": 0.0, "optimizers": ["sgd"], "learning_rates": [0.003], "out": tmp_path}
    for _ in range(2):
        fastgd.sweep(penalised(1.0), **options)
    with pytest.raises(ValueError, match="other data or settings"):
        fastgd.sweep(penalised(100.0), **options)


def test_a_sweep_from_python_leaves_its_model(tmp_path):
    s = fastgd.sweep(**QUICK, out=tmp_path)
    np.testing.assert_array_equal(fastgd.load(tmp_path).params, s.model.params)
