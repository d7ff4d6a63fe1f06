"""``speed.compare``, and the table of speedups that ends ``pytest --benchmark-only``."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import python

from fastgd.speed import Disagreement, compare


def double_into(x, out):
    out[:] = 2 * x


def with_room(size):
    return np.arange(float(size)), np.zeros(size)


def test_a_row_for_each_size():
    table = compare(np.sum, sum, np.ones, [3, 30], rounds=2)
    assert table.columns.tolist() == ["size", "kernel_seconds", "twin_seconds", "speedup", "low", "high"]
    assert table["size"].tolist() == [3, 30] and (table > 0).all(axis=None)


@pytest.mark.parametrize(
    ("kernel", "twin", "message"),
    [
        (lambda x, out: x * (1 + 1e-6), lambda x, out: x, "at size 5, result 1: 4 of 5 entries differ"),
        (lambda x, out: (1e12, -x), lambda x, out: (1e12, x), "result 2"),
        (lambda x, out: x[:, None], lambda x, out: x, "the shapes are"),
        (lambda x, out: x * np.nan, lambda x, out: x * np.nan, "only NaN"),
        (lambda x, out: np.exp(7 * x) * (x > 0), lambda x, out: np.exp(7 * x), "The first is 0.0 in"),
        (lambda x, out: np.where(x > 3, np.nan, x), lambda x, out: x, "1 of 5 entries"),
        (lambda x, out: 10**9 + 1, lambda x, out: 10**9, "1 of 1 entries"),
        (lambda x, out: (x, x), lambda x, out: x, "returns 2 values and the twin 1"),
        (lambda x, out: None, double_into, "argument 2 after the call"),
    ],
)
def test_a_wrong_kernel_is_not_timed(kernel, twin, message):
    with pytest.raises(Disagreement, match=message):
        compare(kernel, twin, with_room, [5])


@pytest.mark.parametrize(
    ("kernel", "twin", "tolerance"),
    [
        (lambda x, out: (x / 3).astype(np.float32), lambda x, out: x / 3, None),
        (*[lambda x, out: np.where(x > 3, np.nan, x)] * 2, None),
        (lambda x, out: x + 1e-12, lambda x, out: x, None),
        (lambda x, out: x * 1.001, lambda x, out: x, 0.01),
        (lambda x, out: (out, x > 1), lambda x, out: (0 * x, x > 1), None),
        (lambda x, out: np.add(x, x, out) is None or None, double_into, None),
    ],
)
def test_a_right_one_is(kernel, twin, tolerance):
    assert len(compare(kernel, twin, with_room, [5], rtol=tolerance, rounds=1)) == 1


def test_both_sides_get_the_layout_that_was_made():
    strides = []

    def total(x):
        strides.append(x.strides)
        return x.sum()

    compare(total, total, lambda size: np.ones((size, 8))[:, 0], [5], rounds=1)
    assert set(strides) == {(64,)}


def test_there_must_be_an_answer():
    with pytest.raises(ValueError, match="nothing to compare"):
        compare(lambda x: None, lambda x: None, np.ones, [5])


@pytest.mark.slow
def test_the_benchmarks_end_with_speedups_and_store_them(tmp_path):
    options = f"--benchmark-json={tmp_path / 'times.json'}", f"--benchmark-histogram={tmp_path / 'chart'}"
    arguments = "bench/test_callers.py", "--benchmark-only", "-k", "caller_of_tanh-100-", *options
    printed = python("-m", "pytest", *arguments, cwd=Path(__file__).parents[2])
    kernel, twin = json.loads((tmp_path / "times.json").read_text())["benchmarks"]
    speedup = twin["stats"]["median"] / kernel["stats"]["median"]
    assert kernel["extra_info"] == {
        "case": "caller_of_tanh",
        "size": 100,
        "side": "kernel",
        "speedup": speedup,
    }
    assert printed.splitlines()[-2].split()[::4] == ["caller_of_tanh", f"{speedup:.2f}x"]
    assert list(tmp_path.glob("chart*.svg"))
