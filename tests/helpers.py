"""What the engine's tests share: strategies, random problems, comparisons and subprocesses."""

import os
import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import strategies as st

from fastgd import Momentum, Network, Transformer, kernels, reference
from fastgd._core.layout import network_layout
from fastgd._core.losses import LOSSES
from fastgd._core.records import (
    ACTIVATIONS,
    FUSED_ACTIVATIONS,
    IN_ORDER,
    LANE_SUMS,
    Data,
    LaneRuns,
    Progress,
    Run,
    Stopping,
)
from fastgd.models.schema import Schema
from fastgd.training.stepper import LaneStepper, Stepper

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])
both_packages = pytest.mark.parametrize("package", [kernels, reference], ids=["kernels", "reference"])

LINE_X, LINE_Y = [30, 46, 60, 65, 77, 95], [31, 30, 80, 49, 70, 118]

seeds = st.integers(0, 2**32)
activations = st.sampled_from(FUSED_ACTIVATIONS)
losses = st.sampled_from(list(LOSSES))
# Either side of each vector length, register block and tile.
widths = st.integers(1, 20) | st.sampled_from([23, 31, 32, 33, 47, 48, 49, 63, 64, 65, 70])
row_counts = st.integers(1, 70) | st.sampled_from(
    [127, 128, 129, 143, 144, 145, 255, 257, 495, 496, 497, 513, 700]
)
blas_widths = st.sampled_from([191, 192, 193, 209])
narrow_networks = st.lists(st.integers(1, 20), min_size=2, max_size=4).map(tuple)
networks = st.one_of(
    st.lists(widths, min_size=2, max_size=5),
    st.tuples(widths | st.just(600), st.just(1)),
    st.tuples(widths, blas_widths, blas_widths, widths),
    st.tuples(blas_widths, blas_widths),
).map(tuple)

norms = st.sampled_from(["layer", "rms"])
layered_networks = st.builds(
    lambda width, last, activation, norm, residual: Network(
        (width, width, last), activation, "mse", norm=norm, residual=residual
    ),
    st.integers(4, 35), st.integers(4, 20), st.sampled_from(ACTIVATIONS), st.none() | norms, st.booleans(),
)  # fmt: skip
transformers = st.builds(
    lambda head, heads, layers, context, vocabulary, activation, norm: Transformer(
        head * heads, layers, heads, context, vocabulary, activation=activation, norm=norm
    ),
    st.integers(4, 19), st.integers(1, 3), st.integers(1, 2), widths, st.integers(2, 40),
    st.sampled_from(["gelu", "tanh"]), norms,
)  # fmt: skip


def assert_close(actual, expected, dtype):
    """To within the rounding of a long sum, relative to the largest entry."""
    rounding = 500 * np.finfo(dtype).eps
    scale = max(1.0, np.abs(expected).max(initial=0))
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=rounding * scale, equal_nan=False)


def lanes_of(dtype):
    return kernels.lane_workspace(network_layout((1, 1)).table, dtype).gradient.shape[1]


def read_only(array, dtype):
    array = np.array(array, dtype)
    array.flags.writeable = False
    return array


def random_params(rng, sizes, dtype):
    params = Network().initial_params(network_layout(sizes), int(rng.integers(2**32)))
    return (params + rng.normal(0, 0.02, len(params))).astype(dtype)


def random_data(rng, sizes, loss, rows, dtype, weighted=False):
    shape, kind = (rows, sizes[-1]), LOSSES[loss]
    if kind.one_of_many:
        Y = rng.integers(sizes[-1], size=(rows, 1))
    else:
        Y = rng.integers(2, size=shape) if kind.classifies else rng.normal(size=shape).clip(kind.least_target)
    arrays = rng.normal(size=(rows, sizes[0])), Y, rng.uniform(0, 2, rows * weighted)
    return Data(*(read_only(array, dtype) for array in arrays))


def objective_of(sizes, activation, loss, l2=0.0):
    schema = Schema(LOSSES[loss], np.dtype(float), sizes[0], sizes[-1])
    return Network(sizes[1:-1], activation, loss).objective(schema, l2)


def random_problem(rng, model, rows, dtype, weighted=False, l2=0.0):
    """Its objective, some parameters, and data."""
    if isinstance(model, Transformer):
        X, y = rng.integers(model.vocabulary, size=(2, rows, model.context))
    else:
        X, y = rng.normal(size=(2, rows, 3))
    schema = replace(model.schema(X, y), dtype=np.dtype(dtype))
    params = model.initial_params(model.layout(schema.inputs, schema.outputs), 0)
    params = (params + rng.normal(0, 0.02, len(params))).astype(dtype)
    return (
        model.objective(schema, l2),
        params,
        schema.data(X, y, rng.uniform(0, 2, rows) if weighted else None),
    )


def start_run(package, objective, data, validation, params, optimizer, batch, shuffled, steps):
    """The arguments of ``train_steps``, with every option switched on."""
    rows, params = len(data.X), params.copy()
    batch, order = min(batch, rows), np.zeros(rows, np.intp) if shuffled else IN_ORDER
    stepper, checks = (
        Stepper(package, optimizer, params, None, 0, steps),
        np.arange(1, steps + 1, 2),
    )
    run = Run(objective, data, validation, batch, order, 7, Stopping(0.0, 100, 0.0, 2), params, params.copy())
    work, history = package.workspace(objective.layers, batch, params.dtype), np.zeros((len(checks) + 1, 4))
    tables = stepper.constants(0, steps), checks, history
    return run, stepper.update, work, tuple(Progress()), *tables, rows, np.zeros(1, np.uint8)


def start_lanes(package, objective, data, validation, starts, batch, seeds, splits=1):
    """The arguments of ``train_lanes``, for five steps. ``starts`` has a row for each lane."""
    lanes, rows, params = len(starts), len(data.X) // splits, np.array(starts).T.copy()
    optimizers = [Momentum(0.001 * (lane + 1), clip_norm=1) for lane in range(lanes)]
    stepper, sums = (
        LaneStepper(package, optimizers, params, None, 0, 5),
        np.zeros((LANE_SUMS, lanes)),
    )
    orders, seed_of_lane = (
        np.zeros((max(seeds, 1), rows * bool(seeds)), np.intp),
        np.arange(lanes) % max(seeds, 1),
    )
    runs = LaneRuns(
        objective,
        data,
        validation,
        np.arange(lanes) % splits,
        min(batch, rows),
        np.arange(len(orders)),
        orders,
        seed_of_lane,
        params,
        sums,
    )
    work = package.lane_workspace(objective.layers, params.dtype)._replace(gradient=np.empty_like(params))
    tables = stepper.constants(0, 5), np.array([1, 4]), np.zeros((2, 4, lanes))
    return runs, stepper.update, work, 0, *tables, True, np.zeros(1, np.uint8)


def blobs(rows=60, dtype=np.float64, seed=0):
    """Two columns, and a label that mostly follows them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 2))
    return X.astype(dtype), (X.sum(axis=1) + rng.normal(0, 0.5, rows) > 0).astype(int)


def python(*arguments, cwd=None, **environment):
    """What a new interpreter prints. A variable set to None is removed from its environment."""
    variables = {name: str(value) for name, value in (os.environ | environment).items() if value is not None}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=variables, cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout.strip()


def run_code(code, **options):
    return python("-c", textwrap.dedent(code), **options)
