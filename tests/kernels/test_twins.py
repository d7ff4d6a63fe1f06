"""Every kernel against its NumPy twin."""

import inspect

import numpy as np
import pytest
from helpers import (
    activations,
    assert_close,
    both_precisions,
    lanes_of,
    layered_networks,
    losses,
    narrow_networks,
    networks,
    objective_of,
    random_data,
    random_params,
    random_problem,
    row_counts,
    seeds,
    start_lanes,
    start_run,
    transformers,
    widths,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from fastgd import SGD, Momentum, Network, kernels, reference
from fastgd._core.layout import COLUMN
from fastgd._core.records import IN_ORDER, Descent, Progress
from fastgd.functions import rosenbrock, rosenbrock_gradient, wave, wave_slope
from fastgd.optimizers import OPTIMIZERS
from fastgd.training.stepper import Stepper

pytestmark = pytest.mark.usefixtures("one_blas_thread")

PACKAGES = (kernels, reference)


def signatures(package):
    functions = {name: item for name, item in vars(package).items() if callable(item) and name[0] != "_"}
    return {
        name: [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
        for name, function in functions.items()
    }


def test_names_and_signatures():
    assert kernels.__all__ == reference.__all__
    assert signatures(kernels) == signatures(reference)
    unchecked = {"batch_loss", "shuffle", "train_steps", "train_lanes", "apply_update", "descent_loop"}
    assert {*kernels.__all__, *unchecked} <= set(signatures(kernels))
    for package in PACKAGES:
        assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__


@both_precisions
@given(row_counts, seeds)
def test_line_kernels(dtype, rows, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, rows)).astype(dtype)
    line, grid = rng.normal(size=2), (rng.normal(size=5), rng.normal(size=3))
    for name, rest in [("line_ssr", line), ("line_ssr_grad", line), ("line_ssr_surface", grid)]:
        assert_close(*(getattr(package, name)(x, y, *rest) for package in PACKAGES), np.float64)


@both_precisions
@given(row_counts, widths | st.just(600), seeds)
def test_matrix_kernels(dtype, rows, columns, seed):
    rng = np.random.default_rng(seed)
    X, y, w = (rng.normal(size=shape).astype(dtype) for shape in ((rows, columns), rows, columns))
    (cost, gradient), (twin_cost, twin_gradient) = (package.ssr_grad(X, y, w) for package in PACKAGES)
    assert_close([cost, kernels.ssr(X, y, w)], [twin_cost, reference.ssr(X, y, w)], dtype)
    assert_close(gradient, twin_gradient, dtype)
    assert gradient.dtype == twin_gradient.dtype == dtype


@both_precisions
@given(networks, row_counts, activations, seeds)
def test_dense_kernels(dtype, sizes, rows, activation, seed):
    rng = np.random.default_rng(seed)
    params, (X, slopes, _) = random_params(rng, sizes, dtype), random_data(rng, sizes, "mse", rows, dtype)
    outputs = [package.dense_forward(params, sizes, X, activation) for package in PACKAGES]
    gradients = [package.dense_backward(params, sizes, X, slopes, activation) for package in PACKAGES]
    assert_close(*outputs, dtype)
    assert_close(*gradients, dtype)
    assert {array.dtype for array in outputs + gradients} == {np.dtype(dtype)}


@both_precisions
@settings(max_examples=200)
@given(networks, row_counts, activations, losses, st.tuples(*[st.booleans()] * 3), seeds)
def test_batch_loss(dtype, sizes, count, activation, loss, switches, seed):
    (weighted, shuffled, penalised), rng = switches, np.random.default_rng(seed)
    objective = objective_of(sizes, activation, loss, 0.1 * penalised)
    params, data = random_params(rng, sizes, dtype), random_data(rng, sizes, loss, count + 5, dtype, weighted)
    order, halt, results = rng.permutation(count + 5) if shuffled else IN_ORDER, np.zeros(1, np.uint8), []
    for package in PACKAGES:
        work = package.workspace(objective.layers, count, dtype)
        alone = package.batch_loss(objective, params, data, order, (3, count, 0.5, False), work, halt)
        assert alone == package.batch_loss(objective, params, data, order, (3, count, 0.5, True), work, halt)
        results.append((*alone, work.gradient))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
@settings(max_examples=100)
@given(layered_networks | transformers, st.integers(1, 12), st.booleans(), st.booleans(), seeds)
def test_every_kind_of_layer(dtype, model, count, weighted, shuffled, seed):
    rng, count, results = np.random.default_rng(seed), count * (30 if isinstance(model, Network) else 1), []
    objective, params, data = random_problem(rng, model, count + 5, dtype, weighted, l2=0.1)
    order, halt = rng.permutation(count + 5) if shuffled else IN_ORDER, np.zeros(1, np.uint8)
    for package in PACKAGES:
        work = package.workspace(objective.layers, count, dtype)
        outputs = np.empty((len(data.Y), objective.layers[-1, COLUMN.width]), dtype)
        package.fill_outputs(objective.layers, params, data.X, outputs, work)
        sums = package.batch_loss(objective, params, data, order, (3, count, 0.5, True), work, halt)
        results.append((*sums, work.gradient, outputs))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
@settings(max_examples=20)
@given(layered_networks, st.integers(1, 50), seeds)
def test_every_kind_of_layer_in_the_lanes(dtype, model, batch, seed):
    (objective, params, data), ends = random_problem(np.random.default_rng(seed), model, 50, dtype), []
    for package in PACKAGES:
        arguments = start_lanes(package, objective, data, data, [params] * lanes_of(dtype), batch, 2)
        package.train_lanes(*arguments)
        ends.append((arguments[0].params, arguments[1].state, arguments[-3]))
    for found, expected in zip(*ends, strict=True):
        assert_close(found, expected, dtype)


@given(
    st.integers(0, 3000) | st.sampled_from([65_536, 65_537]), st.integers(0, 2**63 - 1), st.integers(0, 10**6)
)
def test_shuffle(rows, seed, epoch):
    orders = np.empty((2, rows), np.intp)
    for package, order in zip(PACKAGES, orders, strict=True):
        package.shuffle(order, seed, epoch)
    assert orders[0].tolist() == orders[1].tolist()
    assert sorted(orders[0]) == list(range(rows))


@both_precisions
@pytest.mark.parametrize("name", OPTIMIZERS)
@settings(max_examples=12)
@given(widths, st.booleans(), st.sampled_from([None, 0.7]), st.sampled_from([None, 0.3]), seeds)
def test_apply_update(dtype, name, size, own_rates, clip_norm, clip_value, seed):
    rng, ends = np.random.default_rng(seed), []
    lr = rng.uniform(0, 0.1, size) if own_rates else 0.1
    optimizer = OPTIMIZERS[name](lr, clip_norm=clip_norm, clip_value=clip_value)
    start, *gradients = rng.normal(size=(9, size)).astype(dtype)
    for package in PACKAGES:
        x = start.copy()
        stepper = Stepper(package, optimizer, x, None, 0, 8)
        for step, gradient in enumerate(gradients):
            package.apply_update(stepper.update, x, gradient.copy(), stepper.constants(0, 8), step)
        ends.append(np.vstack([x, stepper.update.state]))
    assert_close(*ends, dtype)


@pytest.mark.parametrize("package", PACKAGES)
def test_clipping_by_value_tames_an_infinite_gradient(package):
    x = np.zeros(3)
    stepper = Stepper(package, SGD(1, clip_value=2), x, None, 0, 1)
    package.apply_update(stepper.update, x, np.array([np.inf, -1e200, 1]), stepper.constants(0, 1), 0)
    assert x.tolist() == [-2, 2, -1]


@both_precisions
@settings(max_examples=60)
@given(networks, row_counts, row_counts, activations, losses, st.booleans(), seeds)
def test_train_steps(dtype, sizes, rows, batch, activation, loss, shuffled, seed):
    rng, ends = np.random.default_rng(seed), []
    objective, params = objective_of(sizes, activation, loss, 0.01), random_params(rng, sizes, dtype)
    data, validation = (random_data(rng, sizes, loss, count, dtype, shuffled) for count in (rows, 19))
    for package in PACKAGES:
        run, update, *rest, history, end_rows, halt = start_run(
            package, objective, data, validation, params, Momentum(0.01, clip_norm=1), batch, shuffled, 6
        )
        progress = Progress(*package.train_steps(run, update, *rest, history, end_rows, halt))
        counts = progress.step, progress.checked, progress.rows, progress.stale, progress.status
        figures = progress.loss, progress.end_loss, progress.rate
        ends.append((counts, *figures, run.params, update.state, history, run.order))
    for found, expected in zip(*ends, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
@settings(max_examples=40)
@given(narrow_networks, st.integers(1, 60), st.integers(1, 40), activations, losses, st.integers(0, 3), seeds)
def test_train_lanes(dtype, sizes, rows, batch, activation, loss, distinct_seeds, seed):
    rng, ends = np.random.default_rng(seed), []
    objective = objective_of(sizes, activation, loss)
    starts = [random_params(rng, sizes, dtype) for _ in range(lanes_of(dtype))]
    splits = int(rng.integers(1, 3))
    data, validation = (random_data(rng, sizes, loss, count * splits, dtype) for count in (rows, 19))
    for package in PACKAGES:
        arguments = start_lanes(package, objective, data, validation, starts, batch, distinct_seeds, splits)
        package.train_lanes(*arguments)
        runs, update, *_, history, _, _ = arguments
        ends.append((runs.params, update.state, *runs.sums, *history.swapaxes(0, 1), runs.orders))
    for found, expected in zip(*ends, strict=True):
        assert_close(found, expected, dtype)


@both_precisions
@pytest.mark.parametrize(
    ("f", "grad"), [(wave, wave_slope), (wave, None), (rosenbrock, rosenbrock_gradient), (rosenbrock, None)]
)
@settings(max_examples=15)
@given(widths, st.integers(0, 12), seeds)
def test_descent_loop(dtype, f, grad, starts, steps, seed):
    of_vector, ends = f is rosenbrock, []
    start = np.random.default_rng(seed).uniform(-1, 1, 2 if of_vector else starts).astype(dtype)
    sides = np.random.default_rng(seed).choice([6e-6, 1e-3, 0.1], (2, len(start)))
    sides[seed % 2, 0] = 0  # one-sided
    if of_vector and seed % 3 == 0:
        sides[:, 1] = 0  # not asked for
    for package in PACKAGES:
        value, halt = np.zeros(1 if of_vector else starts), np.zeros(1, np.uint8)
        run = Descent(start.copy(), start.copy(), value, -1.0, halt, sides, np.array([0, seed % 20]))
        stepper = Stepper(package, Momentum(1e-4), run.x, None, 0, steps)
        path, values = np.zeros((steps + 1, len(start)), dtype), np.zeros(steps + 1)
        loop = package.descent_loop(f, grad, of_vector)
        outcome = loop(run, stepper.update, stepper.constants(0, steps), path, values, ())
        ends.append((outcome, run.x, run.value, path, values, run.evaluations))
    for found, expected in zip(*ends, strict=True):
        # Differences divide the rounding error of f by their step.
        assert_close(found, expected, dtype if grad else np.float32)
