import math
import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from fastgd._core import files, timing
from fastgd.plot._style import SERIES
from fastgd.plot.speed import save_speeds
from fastgd.speed import measure as speed
from fastgd.speed.cases import CASES, Disagreement, Sides


@pytest.fixture
def fake_clock(monkeypatch):
    times = {"kernel": np.ones(5), "twin": np.array([2.0, 3, 4, 5, 60])}
    monkeypatch.setattr(timing, "interleave", lambda calls, rounds: times)
    monkeypatch.setattr(speed, "compile_seconds", lambda case: 1.5)


def test_the_tables_hold_medians_and_quartiles(fake_clock):
    steps = []
    speeds = speed.measure(quick=True, on_step=steps.append, names=["line_ssr", "ssr"])
    times = {"kernel_seconds": 1, "twin_seconds": 4, "speedup": 4, "low": 3, "high": 5}
    assert speeds.table.to_dict("records") == [
        {"case": name, "size": size, **times} for name in ("line_ssr", "ssr") for size in (10, 100, 1000)
    ]
    assert speeds.summary.to_dict("records") == [
        {"case": name, "wins_from": 10, "compile_seconds": 1.5} for name in ("line_ssr", "ssr")
    ]
    assert steps[2:4] == ["line_ssr at size 1,000", "compiling line_ssr from an empty cache"]


def test_the_default_selections_are_cases():
    assert {*speed.DEFAULT_CASES, *speed.QUICK_CASES} <= CASES.keys()


def test_an_unknown_case_is_refused():
    with pytest.raises(ValueError, match="names"):
        speed.measure(names=["line"])


def test_a_wrong_kernel_is_not_timed(monkeypatch):
    wrong = replace(CASES["ssr"], make=lambda size: Sides(lambda: 1.0, lambda: 2.0))
    monkeypatch.setitem(CASES, "ssr", wrong)
    with pytest.raises(Disagreement, match="ssr at size 10"):
        speed.measure(names=["ssr"])


@pytest.mark.parametrize(
    ("lower_quartiles", "expected"),
    [([2, 2, 2], 10), ([0.5, 2, 2], 100), ([2, 0.5, 2], 1000), ([2, 2, 1], math.nan)],
)
def test_a_win_counts_only_if_it_lasts(lower_quartiles, expected):
    rows = pd.DataFrame({"size": [10, 100, 1000], "speedup": 3, "low": lower_quartiles})
    np.testing.assert_equal(speed.wins_from(rows), expected)


def test_compiling_is_measured_away_from_the_users_cache_and_folder(tmp_path, monkeypatch):
    (tmp_path / "numpy.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert math.isfinite(speed.compile_seconds(CASES["line_ssr"]))
    assert [path.name for path in tmp_path.iterdir()] == ["numpy.py"]


def test_an_interrupted_compile_leaves_no_cache_behind(monkeypatch):
    def interrupted(command, env):
        assert os.path.isdir(env["NUMBA_CACHE_DIR"])
        files.discard_drafts()
        assert not os.path.exists(env["NUMBA_CACHE_DIR"])
        return "1.5"

    monkeypatch.setattr(speed.subprocess, "check_output", interrupted)
    assert speed.compile_seconds(CASES["line_ssr"]) == 1.5


def test_the_plot_has_a_line_for_each_case(fake_clock, tmp_path):
    save_speeds(speed.measure(quick=True, names=["line_ssr", "ssr"]).table, tmp_path / "speed.png")
    pixels = (255 * imread(tmp_path / "speed.png")[..., :3]).round()
    for colour in SERIES[:2]:
        assert (pixels == tuple(bytes.fromhex(colour[1:]))).all(axis=-1).any()
