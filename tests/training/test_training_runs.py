"""What ``train`` promises: seeds, history, stopping, continuing, and many cores."""

import threading
import tracemalloc

import numpy as np
import pytest
from helpers import LINE_X, LINE_Y, blobs, both_precisions
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import fastgd
from fastgd import SGD, Adam, Linear, Momentum, Network, kernels, train
from fastgd._core import threads
from fastgd._core.status import expecting_divergence

X, y = blobs()
HELD_OUT = blobs(40, seed=1)
NET = Network((7, 5))


def assert_same_run(a, b):
    assert (a.status, a.loss, list(a.history)) == (b.status, b.loss, list(b.history))
    assert_array_equal(a.params, b.params)
    assert_array_equal(list(a.history.values()), list(b.history.values()))


def test_a_seed_gives_one_run_on_both_backends():
    fast, twin, other = (
        train(NET, X, y, Adam(0.01), 10, 16, seed, validation=HELD_OUT, backend=backend)
        for seed, backend in [(1, "numba"), (1, "numpy"), (2, "numba")]
    )
    assert list(fast.history) == ["loss", "accuracy", "val_loss", "val_accuracy"]
    assert_allclose(fast.params, twin.params, atol=1e-12)
    assert_allclose(list(fast.history.values()), list(twin.history.values()), atol=1e-12)
    assert abs(fast.params - other.params).max() > 0.1


def test_batches_in_order_with_a_short_last_one(backend):
    params, loss = NET.initial_params(NET.layout(2, 1), 0), 0
    for rows in (slice(0, 25), slice(25, 50), slice(50, 60)):
        cost, gradient = NET.loss_and_grad(params, X[rows], y[rows], backend)
        params, loss = params - 0.1 * gradient, loss + cost * len(X[rows]) / 60
    result = train(NET, X, y, SGD(0.1), 1, 25, shuffle=False, backend=backend)
    assert_allclose(result.params, params, atol=1e-15)
    assert result.history["loss"] == approx([loss], rel=1e-14)


@both_precisions
def test_the_result_describes_its_parameters(backend, dtype):
    result = train(NET, X.astype(dtype), y, Adam(0.02), 20, 16, validation=HELD_OUT, backend=backend)
    scores, shares = result.evaluate(*HELD_OUT), result.predict_proba(HELD_OUT[0])
    assert result.params.dtype == shares.dtype == dtype
    assert result.loss == approx(result.evaluate(X, y)["loss"])
    assert scores == approx({name: result.history[f"val_{name}"][-1] for name in ("loss", "accuracy")})
    assert scores["accuracy"] == (result.predict(HELD_OUT[0]) == HELD_OUT[1]).mean()
    assert scores["loss"] == approx(-np.log(shares[np.arange(40), HELD_OUT[1]]).mean(), rel=1e-5)
    assert [(W.shape, b.shape) for W, b in result.layers] == [((2, 7), (7,)), ((7, 5), (5,)), ((5, 1), (1,))]


def test_several_binary_outputs(backend):
    result = train(Linear("binary_cross_entropy"), X, X > 0, Adam(0.3), 100, backend=backend)
    assert (result.predict(X) == (X > 0)).mean() > 0.97
    assert_array_equal(result.predict_proba(X) > 0.5, result.predict(X))


def test_whole_weights_repeat_rows(backend):
    counts = np.arange(60) % 3
    weighted = train(NET, X, y, SGD(0.1), 5, sample_weight=counts, backend=backend)
    repeated = train(NET, X.repeat(counts, axis=0), y.repeat(counts), SGD(0.1), 5, backend=backend)
    assert_allclose(weighted.params, repeated.params, atol=1e-14)
    assert weighted.history["accuracy"] == approx(repeated.history["accuracy"])


@pytest.mark.parametrize("batch", [None, 16])
def test_tol_tests_the_gradient_over_all_rows(backend, batch):
    target = X @ [1, -2] + 3
    result = train(Linear(), X, target, SGD(0.1), 1000, batch, tol=1e-6, backend=backend)
    assert result.status == "converged"
    assert len(result.history["loss"]) < 1000
    assert np.linalg.norm(Linear().loss_and_grad(result.params, X, target)[1]) <= 1e-6
    assert len(train(Linear(), X, target, SGD(0.1), 300, batch, backend=backend).history["loss"]) == 300


@pytest.mark.parametrize(("monitor", "best_of"), [(None, np.argmin), ("val_accuracy", np.argmax)])
def test_patience_returns_the_best_weights(backend, monitor, best_of):
    seen, options = [], {"validation": HELD_OUT, "patience": 5, "monitor": monitor, "backend": backend}
    result = train(NET, X, y, Adam(0.05), 500, 8, callbacks=[seen.append], **options)
    best = best_of(result.history[monitor or "val_loss"])
    assert (result.status, len(seen)) == ("stopped", best + 6)
    assert_array_equal(result.params, seen[best].params)
    assert_same_run(result, train(NET, X, y, Adam(0.05), 500, 8, **options))


def test_small_improvements_do_not_count(backend):
    result = train(NET, X, y, SGD(1e-4), 100, patience=3, min_improvement=0.1, backend=backend)
    assert (result.status, len(result.history["loss"])) == ("stopped", 4)


def test_callbacks_see_each_epoch_and_can_stop(backend):
    seen = []
    result = train(
        NET, X, y, Adam(0.01), 9, 16, callbacks=[lambda e: e.number == 4, seen.append], backend=backend
    )
    assert (result.status, [epoch.number for epoch in seen]) == ("stopped", [1, 2, 3, 4])
    assert [epoch.metrics["loss"] for epoch in seen] == result.history["loss"].tolist()
    assert_array_equal(result.params, train(NET, X, y, Adam(0.01), 4, 16, backend=backend).params)


@pytest.mark.parametrize("callbacks", [[], [lambda epoch: None]])
@pytest.mark.parametrize("steps_at_once", [1, 3, 7])
def test_returning_to_python_changes_nothing(backend, monkeypatch, steps_at_once, callbacks):
    def run():
        optimizer = Adam(lambda step: 0.1 / (1 + step))
        return train(NET, X, y, optimizer, 6, 13, validation=HELD_OUT, callbacks=callbacks, backend=backend)

    expected = run()
    monkeypatch.setattr("fastgd.training.run.MOST_STEPS_AT_ONCE", steps_at_once)
    monkeypatch.setattr(threads, "BRIEF", 0)  # and on a second thread
    assert_same_run(run(), expected)


@both_precisions
@pytest.mark.parametrize(
    "options", [{}, {"patience": 100, "validation": HELD_OUT}], ids=["plain", "patience"]
)
def test_two_halves_equal_the_whole(backend, dtype, options):
    def run(epochs, **more):
        optimizer = Adam(lambda step: 0.1 * 0.99**step)
        return train(NET, X.astype(dtype), y, optimizer, epochs, 16, backend=backend, **options, **more)

    half = run(25, seed=5)
    for _ in range(2):  # going on leaves the first result as it was
        assert_same_run(run(25, init=half), run(50, seed=5))


def test_going_on_with_other_settings(backend):
    first = train(NET, X, y, Adam(0.01), 3, backend=backend)
    second = train(NET, X, y, Momentum(0.01), 2, init=first, validation=HELD_OUT, backend=backend)
    assert_array_equal(
        second.params, train(NET, X, y, Momentum(0.01), 2, init=first.params, backend=backend).params
    )
    assert np.isnan(second.history["val_loss"]).tolist() == [True] * 3 + [False] * 2
    with pytest.raises(ValueError, match="init was trained as"):
        train(Network((3,)), X, y, Adam(0.01), init=first, backend=backend)


def test_an_overshoot_that_recovers_is_no_divergence(backend):
    optimizer = SGD(lambda step: 1e-4 if step < 5 else 1e-5)
    result = train(Linear("ssr"), LINE_X, LINE_Y, optimizer, 100, backend=backend)
    assert result.history["loss"].max() > 1000 * result.history["loss"][0]
    assert result.status == "completed"


@pytest.mark.parametrize("batch", [None, 2])
def test_overflow_ends_the_run(backend, batch):
    with expecting_divergence():
        result = train(Linear("ssr"), LINE_X, LINE_Y, SGD(1), 1000, batch, backend=backend)
    assert result.status == "diverged"
    assert np.isfinite(result.history["loss"]).tolist()[-2:] == [True, False]


def test_small_weights_do_not_hide_divergence(backend):
    with pytest.warns(fastgd.DivergenceWarning) as caught:
        train(Linear("ssr"), LINE_X, LINE_Y, SGD(1e5), 5, sample_weight=[1e-9] * 6, backend=backend)
    assert caught[0].filename == __file__


def test_a_watched_flag_halts_the_work(backend):
    with threads.watching(np.ones(1, np.uint8)), pytest.raises(threads.Halted):
        train(NET, X, y, SGD(0.1), 10**12, backend=backend)


@both_precisions
@pytest.mark.parametrize("outputs", [1, 2])
def test_a_large_fit_gives_the_same_bits_on_any_number_of_threads(monkeypatch, dtype, outputs):
    rng, workers, batch_loss = np.random.default_rng(0), set(), kernels.batch_loss
    big = rng.standard_normal((70_001, 31), dtype)
    target = big[:, :outputs] + 1

    def spy(*arguments):
        workers.add(threading.get_ident())
        return batch_loss(*arguments)

    def run(**more):
        options = {"sample_weight": abs(big[:, 5]), "validation": (big[:99], target[:99]), "tol": 1e-12}
        return train(Linear(), big, target, Momentum(0.1), 6, l2=0.1, patience=9, **options, **more)

    monkeypatch.setattr(kernels, "batch_loss", spy)
    alone, twin = run(n_jobs=1), run(backend="numpy")
    assert len(workers) == 1
    for n_jobs in (2, 3, 50, -1):
        assert_same_run(run(n_jobs=n_jobs), alone)
    assert len(workers) > 1
    assert_allclose(alone.params, twin.params, atol=100 * np.finfo(dtype).eps)
    assert_allclose(alone.history["val_loss"], twin.history["val_loss"], atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("batch", [None, 1000])
def test_memory_does_not_grow_with_the_rows(batch):
    def peak(rows):
        data = np.random.default_rng(0).normal(size=(rows, 4))
        target = data[:, 0].copy()
        tracemalloc.start()
        try:
            train(Network((16,), loss="mse"), data, target, Adam(0.01), 1, batch, validation=(data, target))
            return tracemalloc.get_traced_memory()[1] - (8 * rows if batch else 0)  # less the order
        finally:
            tracemalloc.stop()

    _, small, large = map(peak, (100_000, 100_000, 1_000_000))
    assert large - small < 200_000


@pytest.mark.parametrize("label_type", [np.int64, np.float64, "U1"])
def test_labels_cost_one_column_of_class_numbers(label_type):
    def peak(rows):
        data = np.random.default_rng(0).normal(size=(rows, 2))
        labels = (data[:, 0] > 0).astype(int).astype(label_type)
        tracemalloc.start()
        try:
            train(Network((16,)), data, labels, Adam(0.01), 1)
            return tracemalloc.get_traced_memory()[1] - data[:, 0].nbytes
        finally:
            tracemalloc.stop()

    _, small, large = map(peak, (200_000, 200_000, 1_000_000))
    assert large - small < 1_000_000


def test_an_unseen_label_far_down_is_named_by_its_own_row():
    labels = np.arange(200_000) % 2
    labels[150_001] = 7
    with pytest.raises(ValueError, match="label 7 in row 150001"):
        train(Network(), np.zeros((200_000, 1)), labels, Adam(0.01), 1, classes=[0, 1])
