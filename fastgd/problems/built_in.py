"""The built-in problems that are a function to minimise, or whose rows are generated."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fastgd._core import checks
from fastgd.functions import FUNCTIONS
from fastgd.models.base import Model
from fastgd.models.networks import Linear, Network
from fastgd.problems import generated
from fastgd.problems.base import Problem
from fastgd.problems.fitting import Rows
from fastgd.problems.language import VOCABULARY
from fastgd.problems.on_data import GeneratedProblem, PointsProblem, split_points
from fastgd.problems.on_function import FunctionProblem
from fastgd.problems.on_tokens import MAX_WINDOWS, LanguageProblem, small_transformer

DESCRIPTIONS = {
    **{name: function.description for name, function in FUNCTIONS.items()},
    "line": "A line through six points: ill-conditioned least squares",
    "circles": "A ring around a disc, for a small network to separate",
    "least-squares": "Least squares of a chosen size and condition number",
    "rare-words": "Logistic regression on 100 words, most of them rare: convex, with sparse gradients",
    "spirals": "Two spirals, for a deep and narrow network: six tanh layers of 8",
    "checkerboard": "A board of 3 by 3 squares, for a ReLU network on full batches",
    "noisy-labels": "Three classes, with 30% of the labels drawn at random",
    "friedman": "The Friedman #1 regression problem, for a ReLU network on batches of 4 rows",
    "robot-arm": "Regression with several outputs: a robot arm's position from its four joint angles",
    "unscaled": "Regression on inputs whose scales differ a hundredfold: an ill-conditioned network",
    "language": "The next token of a generated language, for a small transformer",
}
_GENERATED: dict[str, Any] = {"sizes": (200, 2000, 20000), "main_size": 2000}


def _named(name: str) -> dict[str, Any]:
    return {"name": name, "description": DESCRIPTIONS[name], "recipe": repr(name)}


def _function(name: str) -> Problem:
    function = FUNCTIONS[name]
    start, variables = function.start, len(function.region)
    return FunctionProblem(
        **_named(name), f=function.f, grad=function.grad, minimum=function.minimum,
        x0=start if variables == 1 else np.array(start), spread=function.spread, epochs=function.steps,
        sizes=(variables,), main_size=variables,
    )  # fmt: skip


def _line() -> Problem:
    x, y = np.array([30.0, 46, 60, 65, 77, 95]), np.array([31.0, 30, 80, 49, 70, 118])
    return PointsProblem(
        **_named("line"), points=(x[:, None], y), model=Linear("ssr"), batch_size=None,
        sizes=(6,), main_size=6, epochs=1000,
    )  # fmt: skip


def _circles_rows(size: int, seed: int) -> Rows:
    """The rows of scikit-learn's ``make_gaussian_quantiles``, without the time that it takes to import."""
    rng = np.random.RandomState(3 + seed)
    X = rng.standard_normal((size, 2)) * 0.1**0.5
    X, outer = X[np.square(X).sum(axis=1).argsort()], np.arange(size) >= size // 2
    order = rng.permutation(size)
    return X[order].astype(np.float32), outer[order].astype(np.int64)


def _synthetic(
    name: str, rows: Callable[[int, int], Rows], model: Model, *, batch_size: int | None, epochs: int
) -> Problem:
    X, y = rows(200, 0)
    return GeneratedProblem(
        **_named(name), **_GENERATED, generate=rows, width=X.shape[1], model=model,
        classes=np.unique(y) if y.dtype.kind == "i" else None, batch_size=batch_size, epochs=epochs,
    )  # fmt: skip


def _least_squares_rows(features: int, condition: float, size: int, seed: int) -> Rows:
    """Rows whose training part gives a Hessian of exactly this condition number."""
    rng, training = np.random.default_rng(0), split_points(size)[0]
    if training <= features + 1:
        raise ValueError(f"a size of {size} has {training} training rows, too few for {features} features")
    # Drawn first, so that every size is the same problem.
    rotation = np.linalg.qr(rng.standard_normal((features, features))).Q
    truth = rng.standard_normal(features) / features**0.5
    rng = np.random.default_rng(seed) if seed else rng
    X = rng.standard_normal((size, features))
    X -= X[:training].mean(axis=0)
    white = np.linalg.solve(np.linalg.cholesky(X[:training].T @ X[:training] / training), X.T).T
    y = white @ truth + 1 + 0.1 * rng.standard_normal(size)
    return np.ascontiguousarray((white * np.geomspace(condition**-0.5, 1, features)) @ rotation), y


def _least_squares(features: int = 20, condition: float = 100.0) -> Problem:
    features = checks.whole("features", features, most=2000)
    condition = checks.real("condition", condition, 1, 1e15)
    named = _named("least-squares")
    named["recipe"] += f", features={features}, condition={condition!r}"
    named["description"] = f"Least squares with {features} features and a condition number of {condition:g}"
    base = 200 if features < 100 else 10 * features
    sizes = (base, 10 * base, 100 * base) if features < 100 else (base, 10 * base)
    return GeneratedProblem(
        **named, generate=functools.partial(_least_squares_rows, features, condition), width=features,
        model=Linear("mse"), batch_size=None, epochs=200, sizes=sizes, main_size=10 * base,
    )  # fmt: skip


BUILDERS: dict[str, Callable[..., Problem]] = {
    **{name: functools.partial(_function, name) for name in FUNCTIONS},
    "line": _line,
    "circles": lambda: _synthetic("circles", _circles_rows, Network(), batch_size=100, epochs=50),
    "least-squares": _least_squares,
    "rare-words": lambda: _synthetic(
        "rare-words", generated.rare_words, Linear("binary_cross_entropy"), batch_size=32, epochs=20
    ),
    "spirals": lambda: _synthetic(
        "spirals", generated.spirals, Network((8,) * 6, "tanh"), batch_size=32, epochs=50
    ),
    "checkerboard": lambda: _synthetic(
        "checkerboard", generated.checkerboard, Network((16, 16), "relu"), batch_size=None, epochs=150
    ),
    "noisy-labels": lambda: _synthetic(
        "noisy-labels",
        generated.noisy_labels,
        Network((32,), "relu", "cross_entropy"),
        batch_size=32,
        epochs=30,
    ),
    "friedman": lambda: _synthetic(
        "friedman", generated.friedman, Network((16, 16), "relu", "mse"), batch_size=4, epochs=10
    ),
    "robot-arm": lambda: _synthetic(
        "robot-arm", generated.robot_arm, Network((24, 24), "tanh", "mse"), batch_size=64, epochs=40
    ),
    "unscaled": lambda: _synthetic(
        "unscaled", generated.unscaled, Network((16, 16), "tanh", "mse"), batch_size=32, epochs=50
    ),
    "language": lambda: LanguageProblem(
        **_named("language"),
        model=small_transformer(VOCABULARY),
        sizes=(MAX_WINDOWS,),
        main_size=MAX_WINDOWS,
    ),
}
