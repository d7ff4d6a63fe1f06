"""Kernels called from a compiled loop, where Python's overhead can't hide their cost."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from fastgd import Adam, Network, kernels, reference
from fastgd._core.layout import network_layout
from fastgd._core.records import Array
from fastgd.speed.cases import data
from fastgd.speed.cases.case import Sides

Loop = Callable[..., Any]
_SIZES = (4, 16, 16, 1)


def _line_ssr_grad(package: Any) -> Loop:
    def loop(X: Array, Y: Array, params: Array) -> float:
        total = 0.0
        for i in range(len(X)):
            total += package.line_ssr_grad(Y[i], Y[i], 0.5, -2.0)[1]
        return total

    return loop


def _ssr_grad(package: Any) -> Loop:
    def loop(X: Array, Y: Array, params: Array) -> float:
        total = 0.0
        for i in range(len(X)):
            total += package.ssr_grad(X[i], Y[i], params[:4])[1][0]
        return total

    return loop


def _tanh(package: Any) -> Loop:
    def loop(X: Array, Y: Array, params: Array) -> Array:
        out = np.empty(len(X))
        for i in range(len(X)):
            out[i] = package.tanh(Y[i, 0])
        return out

    return loop


def _dense_forward(package: Any) -> Loop:
    def loop(X: Array, Y: Array, params: Array) -> float:
        total = 0.0
        for i in range(len(X)):
            total += package.dense_forward(params, _SIZES, X[i])[0, 0] ** 2
        return total

    return loop


def _dense_backward(package: Any) -> Loop:
    def loop(X: Array, Y: Array, params: Array) -> float:
        total = 0.0
        for i in range(len(X)):
            total += package.dense_backward(params, _SIZES, X[i], Y[i])[0] ** 2
        return total

    return loop


def online(package: Any) -> Loop:
    """Online learning: one step of a learner for each batch."""

    def loop(learner: Any, X: Array, Y: Array) -> None:
        for i in range(len(X)):
            _, d_outputs = package.loss(learner, package.forward(learner, X[i]), Y[i])
            package.backward(learner, d_outputs)
            package.step(learner)

    return loop


# Each loop, with the number of rows in one of its calls.
LOOPS = {
    "line_ssr_grad": (_line_ssr_grad, 32),
    "ssr_grad": (_ssr_grad, 32),
    "tanh": (_tanh, 1),
    "dense_forward": (_dense_forward, 1),
    "dense_backward": (_dense_backward, 1),
}


@functools.cache
def compiled(loop_over: Callable[[Any], Loop]) -> Loop:
    return numba.njit(loop_over(kernels))


def _batches(count: int, rows: int) -> data.Pair:
    X = data.normal((count, rows, _SIZES[0]))
    return X, np.sin(X.sum(axis=2))


def calls(name: str, count: int) -> Sides:
    loop_over, rows = LOOPS[name]
    arguments = *_batches(count, rows), Network().initial_params(network_layout(_SIZES), 0)
    return Sides(
        *(functools.partial(loop, *arguments) for loop in (compiled(loop_over), loop_over(reference)))
    )


def learning(rows: int, steps: int) -> Sides:
    X, Y = _batches(steps, rows)

    def learn(package: Any, loop: Loop) -> Array:
        learner = package.learner(Network(_SIZES[1:-1], loss="mse"), Adam(0.001), _SIZES[0], _SIZES[-1], rows)
        start = learner.params.copy()
        loop(learner, X, Y)
        return learner.params - start

    return Sides(
        functools.partial(learn, kernels, compiled(online)),
        functools.partial(learn, reference, online(reference)),
    )
