"""A layer's product with its activation or its derivative, applied while a block is still in registers."""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from fastgd._core.records import ACTIVATIONS, IDENTITY, RELU, SIGMOID, TANH
from fastgd.kernels._approximations import sigmoid, tanh
from fastgd.kernels._products import BLOCKS, LANE_BLOCKS, lane_entries, product_blocks, rows_of, scalars
from fastgd.kernels._simd import (
    REGISTERS,
    Pointer,
    Value,
    at_least,
    emitted_once,
    loop,
    multiply_add,
    routine,
    when,
    where,
)

# A product's finish is an activation's code. With SLOPE added it is that activation's derivative, taken
# at the activation's output, which lies where the result goes.
SLOPE = len(ACTIVATIONS)
# These get a pass of their own. The sigmoid is long and seldom used, and beside a block's totals, 16
# registers have no room for the constants of tanh.
_AFTERWARDS = {"sigmoid": SIGMOID} if REGISTERS == 32 else {"sigmoid": SIGMOID, "tanh": TANH}
Finish = Callable[[Pointer, Value], Value]


def _finishes(finish: Value, zero: Value) -> dict[str, tuple[Value, Finish]]:
    """When each applies, and how. Every block repeats their code, so ReLU shares one with its slope."""
    floor = where(finish == RELU, zero, -math.inf)
    dead = where(finish == SLOPE + RELU, zero, math.nan)  # no number is at most NaN

    def relu(place: Pointer, z: Value) -> Value:
        return where(place.load() <= dead, 0, at_least(z, floor))

    def tanh_slope(place: Pointer, d: Value) -> Value:
        a = place.load()
        return d * multiply_add(-a, a, 1)

    def sigmoid_slope(place: Pointer, d: Value) -> Value:
        a = place.load()
        return d * multiply_add(-a, a, a)

    return {
        "identity": (finish % SLOPE == IDENTITY, lambda _, z: z),
        "relu": (finish % SLOPE == RELU, relu),
        "tanh": (finish == TANH, lambda _, z: emitted_once(tanh)(z)),
        "tanh slope": (finish == SLOPE + TANH, tanh_slope),
        "sigmoid": (finish == SIGMOID, lambda _, z: sigmoid(z)),
        "sigmoid slope": (finish == SLOPE + SIGMOID, sigmoid_slope),
    }


def _chosen(finishes: Any) -> Iterator[Finish]:
    for applies, function in finishes:
        with when(applies):
            yield function


def _starts_from_biases(in_lanes: bool) -> bool:
    """Or else from zero, with a row of ones for them, which is quicker in a single run with AVX-512."""
    return in_lanes or REGISTERS == 16


@routine()
def layer_product(
    C: Pointer,
    c_row: Value,
    weights: tuple,
    V: Pointer,
    shape: tuple[Value, ...],
    finish: Value,
    biased: Value,
    in_lanes: bool,
) -> None:
    """``mix``, and then any finish that does not come afterwards. ``weights`` is S and its two strides.

    Where ``biased``, S is one deeper than V, and the sums start from those entries.
    """
    left, right = (lane_entries if in_lanes else scalars)(*weights), rows_of(V, shape[2])

    def biases(places: list[Pointer], row: Value, height: int) -> list[Value]:
        return [bias for bias in left(shape[1], row, height) for _ in range(len(places) // height)]

    finishes = [each for name, each in _finishes(finish, C.zeros()).items() if name not in _AFTERWARDS]
    start = (biased != 0, biases) if _starts_from_biases(in_lanes) else None
    for block in product_blocks(C, c_row, left, right, shape, start, LANE_BLOCKS if in_lanes else BLOCKS):
        for function in _chosen(finishes):
            for place, value in block:
                place.store(function(place, value))


@routine()
def finish_all(C: Pointer, products: Pointer, size: Value, finish: Value) -> None:
    """The finish as a pass of its own."""
    for function in _chosen(_finishes(finish, C.zeros()).values()):
        for i in loop(size, C.lanes):
            (C + i).store(function(C + i, (products + i).load()))


def activate(
    Z: Pointer, weights: tuple, A: Pointer, shape: tuple[Value, ...], finish: Value, in_lanes: bool
) -> None:
    """A layer's outputs. ``shape`` is (outputs, inputs, stride)."""
    (width, inputs, stride), biased = shape, int(_starts_from_biases(in_lanes))
    later = functools.reduce(operator.or_, (finish == code for code in _AFTERWARDS.values()))
    shape = width, inputs + (1 - biased), stride
    layer_product.emit(Z, stride, weights, A, shape, where(later, IDENTITY, finish), biased, in_lanes)
    with when(later):
        finish_all.emit(Z, Z, width * stride, finish)
