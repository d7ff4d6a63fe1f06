"""Time each feature through each interface that offers it, on a small and a large input.

    python -m bench.interfaces [WORD ...]    # only the features whose name has one of these words

In a row, every interface does the same job, so a wide spread shows overhead. The shapes are ones that no
other benchmark uses. Kernels are cached before the timing, and a command's time includes starting Python.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba import njit
from sklearn.exceptions import ConvergenceWarning

import fastgd
from fastgd import kernels
from fastgd._core import timing

INTERFACES = ("command", "python", "estimator", "compiled")
_EPOCHS, _ROUNDS = 10, 3
_LONG = 5  # seconds; a longer job is timed only once


class Size(NamedTuple):
    rows: int
    inputs: int
    hidden: tuple[int, ...]
    batch: int
    fits: int  # for the features that make many at once


SIZES = Size(360, 7, (13, 9), 24, 40), Size(28_800, 90, (150, 70), 96, 2000)
Calls = dict[str, Callable[[], object]]
Job = tuple[str, Calls]


def _rows(size: Size) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size.rows, size.inputs)).astype(np.float32)
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, size.rows).astype(np.float32)


@njit
def _train(learner: Any, X: np.ndarray, y: np.ndarray, batch: int, epochs: int) -> None:
    for _ in range(epochs):
        for first in range(0, len(X), batch):
            again = True
            while again:
                outputs = kernels.forward(learner, X[first : first + batch])
                loss, d_outputs = kernels.loss(learner, outputs, y[first : first + batch])
                kernels.backward(learner, d_outputs)
                again = kernels.step(learner, loss)


@njit
def _predict(learner: Any, X: np.ndarray, batch: int) -> np.ndarray:
    predicted = np.empty(len(X), X.dtype)
    for first in range(0, len(X), batch):
        predicted[first : first + batch] = kernels.forward(learner, X[first : first + batch])[:, 0]
    return predicted


@njit
def _ssr_grad(X: np.ndarray, y: np.ndarray, w: np.ndarray, calls: int) -> float:
    total = 0.0
    for _ in range(calls):
        total += kernels.ssr_grad(X, y, w)[0]
    return total


def _command(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, "-m", "fastgd", *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _training(size: Size, model: Any, optimizer: Any, has_estimator: bool = True) -> Calls:
    X, y = _rows(size)
    learner = partial(kernels.learner, model, optimizer, size.inputs, 1, size.batch, dtype=np.float32)
    estimator = fastgd.MLPRegressor(
        hidden_layer_sizes=model.hidden, activation="tanh", solver=optimizer, alpha=0, batch_size=size.batch,
        max_iter=_EPOCHS, n_iter_no_change=_EPOCHS,
    )  # fmt: skip
    calls: Calls = {
        "python": partial(fastgd.train, model, X, y, optimizer, _EPOCHS, size.batch),
        "compiled": lambda: _train(learner(), X, y, size.batch, _EPOCHS),
    }
    return calls | ({"estimator": partial(estimator.fit, X, y)} if has_estimator else {})


def _transformer(size: Size) -> Calls:
    model = fastgd.Transformer(width=size.batch, layers=1, heads=3, context=12, vocabulary=size.inputs)
    X, y = np.random.default_rng(0).integers(size.inputs, size=(2, size.rows, model.context))
    learner = partial(kernels.learner, model, fastgd.Adam(0.001), rows=size.batch)
    return {
        "python": partial(fastgd.train, model, X, y, fastgd.Adam(0.001), 1, size.batch),
        "compiled": lambda: _train(learner(), X, y, size.batch, 1),
    }


def _bowl(x: np.ndarray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += np.sqrt(1 + (x[i] - i) ** 2)
    return total


def _library(size: Size) -> Iterator[Job]:
    (X, y), adam, network = _rows(size), fastgd.Adam(0.001), fastgd.Network(size.hidden, "tanh", "mse")
    sam = fastgd.SAM(base=adam)  # type: ignore[call-arg]
    for optimizer in (adam, fastgd.Muon(0.001), fastgd.SOAP(0.001), sam, fastgd.LBFGS(1.0)):
        yield f"Train a network with `{type(optimizer).__name__}`", _training(size, network, optimizer)
    blocks = fastgd.Network(size.hidden[:1] * 2, "gelu", "mse", norm="layer", residual=True)
    yield "Train one with GELU, norms and residuals", _training(size, blocks, adam, has_estimator=False)
    yield "Train a linear model", _training(size, fastgd.Linear(), adam)
    yield "Train a transformer, one epoch", _transformer(size)

    estimator = fastgd.MLPRegressor(hidden_layer_sizes=size.hidden, activation="tanh", max_iter=1).fit(X, y)
    learner = kernels.learner(network, adam, size.inputs, 1, size.batch, dtype=np.float32)
    yield "Predict from arrays", {
        "python": partial(fastgd.train(network, X, y, adam, 1).predict, X),
        "estimator": partial(estimator.predict, X),
        "compiled": partial(_predict, learner, X, size.batch),
    }  # fmt: skip
    yield "`ssr_grad`, 100 calls", {
        "python": lambda: [kernels.ssr_grad(X, y, X[0]) for _ in range(100)],
        "compiled": partial(_ssr_grad, X, y, X[0], 100),
    }  # fmt: skip

    (few_X, few_y), small = _rows(SIZES[0]), fastgd.Network(SIZES[0].hidden, "tanh", "mse")
    picks = np.random.default_rng(0).integers(len(few_X), size=(size.fits, len(few_X)))
    many = partial(fastgd.train_many, small, few_X[picks], few_y[picks], adam, _EPOCHS, SIZES[0].batch)
    yield "`train_many`, small networks", {"python": many}
    yield "`minimize`, 1,000 steps", {"python": partial(fastgd.minimize, _bowl, X[0], adam, 1000)}
    starts = np.random.default_rng(0).normal(size=(size.fits, SIZES[0].inputs))
    yield "`multistart`, 200 steps", {"python": partial(fastgd.multistart, _bowl, starts, adam, 200)}


def _harness(size: Size, folder: Path) -> Iterator[Job]:
    """Python writes the same files as the command, but for the report, which has a row of its own."""
    (X, y), table, text = _rows(size), folder / "table.csv", folder / "text.txt"
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(table, index=False)
    words = np.random.default_rng(0).zipf(1.3, 20 * size.rows) % 5000
    text.write_text(" ".join(np.base_repr(word, 26) for word in words))

    def sweep(out: Path, problem: object, **options: str) -> Calls:
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        settings: dict[str, Any] = {"quick": True, "out": out, "overwrite": True, **options}
        return {
            "command": _command("sweep", problem, *flags, "--quick", "--out", out, "--overwrite"),
            "python": partial(fastgd.sweep, problem, **settings),
        }

    out, predicted = folder / "table", folder / "predicted.csv"
    yield "Sweep a table, `--quick`", sweep(out, table, target="y")
    yield "Draw its report", {
        "command": _command("report", out),
        "python": lambda: fastgd.load_sweep(out).report(folder / "report.html"),
    }  # fmt: skip
    yield "Predict from a file, and write one", {
        "command": _command("predict", out, table, "--out", predicted, "--overwrite"),
        "python": lambda: pd.read_csv(table).assign(new=fastgd.load(out).predict(table)).to_csv(predicted),
    }  # fmt: skip
    yield "Sweep a text, `--quick`", sweep(folder / "text", text, task="language")


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def _cells(calls: Calls) -> list[str]:
    times: dict[str, Any] = {name: timing.seconds(call) for name, call in calls.items()}
    if min(times.values()) < _LONG:  # that first call may have compiled
        times = timing.interleave(calls, _ROUNDS)
    return [_duration(float(np.median(times[name]))) if name in times else "" for name in INTERFACES]


def main(*words: str) -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Feature | Input | Command | Python | Estimator | Compiled caller |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        jobs = (
            [*_library(size), *_harness(size, Path(at))]
            for size, at in zip(SIZES, (small, large), strict=True)
        )
        for (feature, on_small), (_, on_large) in zip(*jobs, strict=True):
            if not words or any(word.lower() in feature.lower() for word in words):
                print("|", " | ".join([feature, "small", *_cells(on_small)]), "|", flush=True)
                print("|", " | ".join(["", "large", *_cells(on_large)]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
