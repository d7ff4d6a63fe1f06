import contextlib
import functools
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
from fastgd.sweeps import folder, plan, runner, saving, store
from fastgd.sweeps.results import TABLES

QUICK = {"optimizers": ["sgd"], "learning_rates": [0.1], "seeds": 2, "epochs": 2, "sizes": [100], "trials": 4}
LONG = {"optimizers": ["sgd", "adam"], "learning_rates": [0.01, 0.1], "steps": 3000, "sizes": [2000]}
COMMAND = "sweep --optimizers sgd,adam --lr 0.01,0.1 --steps 3000 --sizes 2000 --out"
# A process that a shell starts in the background inherits an ignored SIGINT.
HEARS_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def stored(folder):
    if not (folder / "runs.sqlite").exists():
        return 0
    try:
        return len(store.RunStore(folder / "runs.sqlite").read(["sgd", "adam"]))
    except store.DamagedStore:  # it has no tables yet
        return 0


def start(folder, prelude=""):
    code = f"{HEARS_CTRL_C}\n{prelude}\nfrom fastgd.cli import main; main()"
    command = [sys.executable, "-c", code, *COMMAND.split(), str(folder)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def unbroken():
    return fastgd.sweep(**LONG)


def assert_resumes(folder, unbroken, monkeypatch):
    kept, made, run_chunk = stored(folder), [], runner.run_chunk
    assert 0 < kept < len(unbroken.runs)
    monkeypatch.setattr(runner, "run_chunk", lambda *args: made.extend(args[2]) or run_chunk(*args))
    resumed = fastgd.sweep(**LONG, out=folder, overwrite=True)
    assert len(made) == len(unbroken.runs) - kept
    for name in ("runs", "summary"):
        tables = (getattr(s, name).filter(regex="^(?!seconds)") for s in (resumed, unbroken))
        pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_sweep_resumes(name, tmp_path, unbroken, monkeypatch):
    with start(tmp_path) as process:
        while not stored(tmp_path) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if name == "SIGINT" else -9)
    assert_resumes(tmp_path, unbroken, monkeypatch)


@pytest.mark.slow
@posix_only
def test_a_full_disk_loses_nothing(tmp_path, unbroken, monkeypatch):
    with start(
        tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))"
    ) as process:
        error = process.communicate()[1]
    assert process.returncode == 1 and error.count("\n") == 1 and "the same command resumes" in error
    assert_resumes(tmp_path, unbroken, monkeypatch)


@pytest.mark.slow
@posix_only
def test_ctrl_c_in_python_stops_the_threads():
    code = """
import os, signal, threading, time, fastgd, fastgd.sweeps.study
from fastgd.problems.fitting import Fitting
run_many, begun, ended = Fitting.run_many, [], []
def interrupted(runs, steps, in_detail=False):
    if steps < 10**6:
        return run_many(runs, steps, in_detail)
    begun.append(1)
    if len(begun) == 2:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        run_many(runs, steps, in_detail)
    finally:
        ended.append(1)
Fitting.run_many = staticmethod(interrupted)
fastgd.sweeps.study.run_lengths = lambda longest: [longest]
try:
    fastgd.sweep(optimizers=["sgd"], learning_rates=[0.1], sizes=[2000], seeds=2, steps=10**9, n_jobs=2)
except KeyboardInterrupt:
    while len(ended) < 2:
        time.sleep(0.01)
    print("stopped")
"""
    assert (
        subprocess.check_output([sys.executable, "-c", HEARS_CTRL_C + code], text=True, timeout=120)
        == "stopped\n"
    )


def test_runs_of_another_method_are_not_reused_and_still_open(tmp_path, monkeypatch):
    first = fastgd.sweep(**QUICK, out=tmp_path)
    monkeypatch.setattr(plan, "_METHOD", plan._METHOD + 1)
    with pytest.raises(ValueError, match="version of fastgd"):
        fastgd.sweep(**QUICK, out=tmp_path)
    assert fastgd.load_sweep(tmp_path).summary.test_loss.equals(first.summary.test_loss)


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 3},
        {"batch_size": 7},
        {"hidden": [3]},
        {"seeds": 3},
        {"seed": 1},
        {"trials": 5},
        {"schedules": "constant"},
        {"target_loss": 0.5},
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


def test_bad_settings_with_overwrite_lose_nothing(tmp_path):
    first = fastgd.sweep(**QUICK, out=tmp_path)
    with pytest.raises(ValueError, match="the limit"):
        fastgd.sweep(**QUICK, hidden=[10**5, 10**5], out=tmp_path, overwrite=True)
    assert stored(tmp_path) == len(first.runs)


def test_an_edited_schedule_is_another_optimizer(tmp_path):
    milestone = 200

    @dataclass(frozen=True)
    class Drop(fastgd.Schedule):
        def factor(self, taken):
            return np.where(taken < milestone, 1, 0.1)

    options = QUICK | {"optimizers": [fastgd.SGD(Drop(1))], "epochs": 600}
    for _ in range(2):
        fastgd.sweep(**options, out=tmp_path)
    milestone = 500
    with pytest.raises(ValueError, match="your code no longer reproduces"):
        fastgd.sweep(**options, out=tmp_path)


@pytest.mark.parametrize("edited_rate", range(1, 31, 7))
def test_an_edit_that_shows_at_one_rate_in_the_last_step_is_caught(edited_rate, tmp_path):
    last_factor = 1.0

    @dataclass(frozen=True)
    class Late(fastgd.Schedule):
        def factor(self, taken):
            return np.where((taken == 5) & (self.lr == edited_rate / 100), last_factor, 1)

    options = {"optimizers": [fastgd.SGD(Late(1))], "learning_rates": np.arange(1, 31) / 100, "seeds": 1}
    options |= {"sizes": [100, 500], "steps": 6}
    for _ in range(2):
        fastgd.sweep(**options, out=tmp_path)
    last_factor = 0.5
    with pytest.raises(ValueError, match="your code no longer reproduces"):
        fastgd.sweep(**options, out=tmp_path)


def test_runs_on_several_splits_replay(tmp_path):
    options = {"learning_rates": [0.1], "sizes": [200], "seeds": 4, "epochs": 2}

    @dataclass(frozen=True)
    class Flat(fastgd.Schedule):
        def factor(self, taken):
            return np.ones_like(taken, float)

    first, again = (
        fastgd.sweep(**options | {"optimizers": [fastgd.SGD(Flat(1))]}, out=tmp_path) for _ in "12"
    )
    pd.testing.assert_frame_equal(first.runs, again.runs, check_exact=True)


class Bowl:
    def __init__(self, floor):
        self.floor = floor

    def __call__(self, x):
        return x * x + self.floor


@pytest.mark.parametrize(
    "wrapped",
    [
        Bowl,
        lambda floor: Bowl(floor).__call__,
        lambda floor: functools.partial(Bowl.__call__, Bowl(floor)),
        lambda floor: lambda x: {"f": Bowl(floor)}["f"](x),
    ],
)
def test_an_edited_function_is_another_however_it_is_wrapped(wrapped, tmp_path):
    options = {"x0": 1.0, "optimizers": ["sgd"], "learning_rates": [0.1], "epochs": 60, "backend": "numpy"}
    options |= {"seeds": 1, "schedules": "constant"}
    for _ in range(2):
        fastgd.sweep(wrapped(1), **options, out=tmp_path)
    with pytest.raises(ValueError, match="other data or settings"):
        fastgd.sweep(wrapped(100), **options, out=tmp_path)
    assert fastgd.sweep(wrapped(100), **options, out=tmp_path, overwrite=True).winner.loss == pytest.approx(
        100
    )


def test_added_and_reordered_optimizers_run_only_what_is_new(tmp_path, monkeypatch):
    fastgd.sweep(**QUICK | {"optimizers": ["sgd", "adam"]}, out=tmp_path)
    more, made, run_chunk = QUICK | {"optimizers": ["adam", "momentum", "sgd"]}, [], runner.run_chunk
    at_once = fastgd.sweep(**more)
    monkeypatch.setattr(runner, "run_chunk", lambda *args: made.extend(args[2]) or run_chunk(*args))
    added = fastgd.sweep(**more, out=tmp_path)
    assert {trial.optimizer for trial in made} == {"momentum"}
    pd.testing.assert_frame_equal(added.pairs, at_once.pairs, check_exact=True)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["summary.csv", "runs.csv", "report.html", "model.npz", "results.npz"])
@pytest.mark.parametrize("beside_a_sweep", [False, True])
def test_a_users_own_files_are_safe(name, overwrite, beside_a_sweep, tmp_path):
    if beside_a_sweep:
        fastgd.sweep("wave", optimizers=["sgd"], learning_rates=[0.1], seeds=1, epochs=2, out=tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ValueError, match=f"already has a {name}"):
        fastgd.sweep(**QUICK, out=tmp_path, overwrite=overwrite)
    assert (tmp_path / name).read_text() == "mine"


def test_the_input_is_safe_even_if_a_sweep_wrote_it(tmp_path):
    fastgd.sweep(**QUICK, out=tmp_path)
    before = (tmp_path / "runs.csv").read_bytes()
    with pytest.raises(ValueError, match="replace the input"):
        fastgd.sweep(
            tmp_path / "runs.csv",
            "loss",
            drop=["test_loss", "test_score"],
            **QUICK | {"sizes": None},
            out=tmp_path,
            overwrite=True,
        )
    assert (tmp_path / "runs.csv").read_bytes() == before


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1000], lambda b: b[:-1000] + bytes(1000), lambda b: b[:4096]]
)
def test_a_damaged_store_is_named_and_overwrite_gets_past_it(damage, tmp_path):
    whole, store = fastgd.sweep(**QUICK, out=tmp_path), tmp_path / "runs.sqlite"
    (tmp_path / "results.npz").unlink()
    store.write_bytes(damage(store.read_bytes()))
    with pytest.raises(ValueError, match=r"is damaged.*--overwrite"):
        fastgd.sweep(**QUICK, out=tmp_path)
    assert fastgd.sweep(**QUICK, out=tmp_path, overwrite=True).runs.loss.equals(whole.runs.loss)


def test_another_programs_database_is_left_alone(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.sqlite")) as database:
        database.execute("CREATE TABLE runs (miles)")
    before = (tmp_path / "runs.sqlite").read_bytes()
    with pytest.raises(ValueError, match="no sweep wrote; move it"):
        fastgd.sweep(**QUICK, out=tmp_path, overwrite=True)
    assert (tmp_path / "runs.sqlite").read_bytes() == before


@pytest.mark.parametrize("change", [{}, {"optimizers": ["sgd", "adam"]}, {"epochs": 3, "overwrite": True}])
@pytest.mark.parametrize("moment", [(runner.Watcher, "advanced"), (saving, "write")])
def test_a_second_sweep_in_the_folder_is_refused(moment, change, tmp_path, monkeypatch):
    original, refused = getattr(*moment), []

    def intrude(*arguments):
        monkeypatch.undo()
        with pytest.raises(ValueError, match="another sweep is running"):
            fastgd.sweep(**QUICK | change, out=tmp_path)
        refused.append(True)
        original(*arguments)

    monkeypatch.setattr(*moment, intrude)
    first = fastgd.sweep(**QUICK, out=tmp_path)
    assert refused and fastgd.load_sweep(tmp_path).setup.epochs == 2 and stored(tmp_path) == len(first.runs)


@pytest.mark.slow
@posix_only
def test_a_paused_process_keeps_its_folder(tmp_path, unbroken):
    with start(tmp_path) as first:
        while not stored(tmp_path) and first.poll() is None:
            time.sleep(0.02)
        first.send_signal(signal.SIGSTOP)
        with start(tmp_path) as second:
            error = second.communicate()[1]
        first.send_signal(signal.SIGCONT)
        first.communicate()
    assert (first.returncode, second.returncode) == (0, 1) and "another sweep is running" in error
    assert stored(tmp_path) == len(unbroken.runs)


def test_the_default_folder_is_one_that_no_sweep_is_using(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planned = plan.make_plan(fastgd.problem("line"), optimizers=["sgd"])
    with folder.opened(None, planned) as first, folder.opened(None, planned) as second:
        assert [store.path.parent.name for store in (first, second)] == ["line", "line-2"]


@pytest.mark.parametrize("failing", [(store.RunStore, "add"), (fastgd.TrainResult, "save")])
def test_the_original_sweep_opens_after_an_extension_failed(failing, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    first, more = fastgd.sweep(**QUICK, out=tmp_path), QUICK | {"optimizers": ["sgd", "adam"]}
    files = {path: path.read_bytes() for path in tmp_path.glob("*.*") if path.suffix in (".csv", ".npz")}
    monkeypatch.setattr(*failing, full_disk)
    with pytest.raises(OSError, match="No space"):
        fastgd.sweep(**more, out=tmp_path)
    monkeypatch.undo()
    assert len(files) == 4 and files == {path: path.read_bytes() for path in files}
    assert fastgd.sweep(**QUICK, out=tmp_path).runs.seconds.equals(first.runs.seconds)
    assert fastgd.sweep(**more, out=tmp_path).setup.optimizers == ["sgd", "adam"]
    with pytest.raises(ValueError, match="it has the optimizer adam"):
        fastgd.sweep(**QUICK, out=tmp_path)


def test_a_killed_writes_draft_is_removed(tmp_path):
    for name in (".0123abcd.draft", ".my.draft"):
        (tmp_path / name).write_text("half")
    fastgd.sweep(**QUICK, out=tmp_path)
    assert [path.name for path in tmp_path.glob(".*.draft")] == [".my.draft"]


@pytest.mark.parametrize("trials", [None, 3])
def test_a_stored_sweep_opens_as_it_was(trials, tmp_path):
    s = fastgd.sweep(**QUICK | {"optimizers": ["sgd", "adam"], "trials": trials}, out=tmp_path)
    loaded = fastgd.load_sweep(tmp_path)
    assert (loaded.setup, loaded.tuned, loaded.verdict) == (s.setup, s.tuned, s.verdict)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(s, name), check_dtype=False)


def test_a_sweep_from_python_leaves_its_model(tmp_path):
    s = fastgd.sweep(**QUICK, out=tmp_path)
    np.testing.assert_array_equal(fastgd.load(tmp_path).params, s.model.params)
