"""``train_many`` against a loop of ``train``."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close
from numpy.testing import assert_allclose, assert_array_equal

import fastgd
from fastgd import LBFGS, SGD, Adam, Linear, Network, train, train_many
from fastgd.training.many import Lanes

RNG = np.random.default_rng(0)
X = RNG.normal(size=(21, 30, 2))
Y, LABELS = np.sin(X.sum(axis=2)), np.where(X[..., 0] > 0, "up", "down")
MODEL = Network((4, 3), loss="mse")


def assert_same(ours, theirs):
    assert (ours.status, ours.steps, ours.history.keys()) == (
        theirs.status,
        theirs.steps,
        theirs.history.keys(),
    )
    assert_allclose([ours.loss, *ours.params], [theirs.loss, *theirs.params], rtol=1e-9, atol=1e-11)
    for name, values in ours.history.items():
        assert_allclose(values, theirs.history[name], rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "y", "optimizer", "options"),
    [
        (MODEL, Y, Adam(0.01), {"batch_size": 8}),
        (MODEL, Y, Adam(0.01, average=0.9), {"batch_size": 8, "steps": 10, "shuffle": False}),
        (MODEL, Y, fastgd.Muon(0.01), {}),
        (MODEL, Y, LBFGS(1), {}),
        (MODEL, Y, SGD(0.1), {"l2": 0.1}),
        (Network((4,)), LABELS, fastgd.ScheduleFreeAdamW(0.1), {"batch_size": 7}),
        (Linear(), X, SGD(0.1), {"backend": "numpy"}),
    ],
)
def test_fit_i_is_train_with_seed_i_and_can_go_on(model, y, optimizer, options):
    results = train_many(model, X, y, optimizer, 4, seed=3, validation=(X[::-1, :9], y[::-1, :9]), **options)
    assert len(results) == len(X)
    for i, result in enumerate(results):
        own = {"validation": (X[-1 - i, :9], y[-1 - i, :9]), **options}
        alone = train(model, X[i], y[i], optimizer, 4, seed=3 + i, **own)
        assert_same(result, alone)
        assert_same(*(train(model, X[i], y[i], optimizer, 2, init=each, **own) for each in (result, alone)))


def test_fits_of_equally_many_rows_share_the_lanes(monkeypatch):
    filled, original = [], Lanes.train
    monkeypatch.setattr(Lanes, "train", lambda self, runs: filled.extend(runs) or original(self, runs))
    rows = [30, 29] * 8 + [5]
    Xs, ys = ([array[i, :count] for i, count in enumerate(rows)] for array in (X, Y))
    for i, result in enumerate(train_many(MODEL, Xs, ys, Adam(0.01), 3, 10)):
        assert_same(result, train(MODEL, Xs[i], ys[i], Adam(0.01), 3, 10, seed=i))
    assert sorted(run.seed for run in filled) == list(range(16))


def test_threads_change_no_bit():
    one, many = (train_many(MODEL, X, Y, Adam(0.01), 3, 10, n_jobs=jobs) for jobs in (1, 3))
    assert_array_equal([each.params for each in one], [each.params for each in many])


def test_a_fit_that_lacks_a_class_still_has_them_all(tmp_path):
    labels = np.where(np.arange(len(X))[:, None] == 0, "up", np.where(X[..., 1] > 1, "far", LABELS))
    first, *_ = train_many(Linear("cross_entropy"), X, labels, Adam(0.1), 5)
    first.save(tmp_path / "first.npz")
    assert fastgd.load(tmp_path / "first.npz").classes.tolist() == ["down", "far", "up"]


def test_each_fit_has_its_own_columns_and_precision():
    tables = [pd.DataFrame(X[0], columns=[f"a{i}", f"b{i}"]) for i in range(8)]
    tables += [X[0].astype(np.float32), X[0, :, :1]] * 9
    for i, result in enumerate(train_many(Linear(), tables, [Y[0]] * len(tables), SGD(0.1))):
        alone = train(Linear(), tables[i], Y[0], SGD(0.1))
        assert (result.schema.columns, result.params.dtype) == (alone.schema.columns, alone.params.dtype)
        assert_close(result.params, alone.params, alone.params.dtype)


def test_a_transformer():
    model, text = fastgd.Transformer(4, 1, 1, 3, 5), RNG.integers(5, size=(2, 6, 4))
    second = train_many(model, text[..., :-1], text[..., 1:], SGD(0.1), 2)[1]
    assert_same(second, train(model, text[1, :, :-1], text[1, :, 1:], SGD(0.1), 2, seed=1))


def test_one_that_diverges_leaves_the_others_alone():
    scaled = X * np.where(np.arange(len(X)) == 2, 1e30, 1)[:, None, None]
    with pytest.warns(fastgd.DivergenceWarning, match="1 of 21 fits diverged"):
        results = train_many(Linear(), scaled, Y, SGD(0.1))
    assert [i for i, result in enumerate(results) if result.status == "diverged"] == [2]
    assert_same(results[3], train(Linear(), X[3], Y[3], SGD(0.1)))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.where(np.arange(21)[:, None, None] == 5, np.nan, X), Y, "in fit 5, X has NaN in row 0"),
        (X, Y[:3], "y has 3 fits but X has 21"),
        (X, Y[:, :9], "in fit 0, y has 9 rows but X has 30"),
        (X[0], Y[0], "y must be an array or a list, with the rows of each fit"),
        ([], [], "the rows of each fit"),
    ],
)
def test_bad_input_names_the_fit(X, y, message):
    with pytest.raises(ValueError, match=message):
        train_many(MODEL, X, y, SGD(0.1))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([[0, 1], ["up", "down"]], "y has numbers as labels in fit 0 but text in fit 1"),
        ([["0", "1"], ["0", "1"], [0.0, 1.0]], "y has numbers as labels in fit 2 but text in fit 0"),
        ([["up", "down"], ["up", 1]], "in fit 1, y has 1 in row 1, among text labels"),
    ],
)
def test_labels_of_mixed_types_name_the_fits(y, message):
    with pytest.raises(ValueError, match=message):
        train_many(Network(), X[: len(y), :2], y, SGD(0.1))
