"""A layer's product with its activation or its derivative, applied while a block is still in registers."""

import math
from collections.abc import Callable, Iterator

from fastgd._core.records import FUSED_ACTIVATIONS, IDENTITY, RELU, SIGMOID, TANH
from fastgd.kernels._approximations import sigmoid, tanh, tanh_in_range, tanh_limit
from fastgd.kernels._products import BLOCKS, LANE_BLOCKS, lane_entries, product_blocks, rows_of, scalars
from fastgd.kernels._simd import (
    REGISTERS,
    Pointer,
    Value,
    at_least,
    at_most,
    emitted_once,
    loop,
    multiply_add,
    routine,
    when,
    where,
)
from fastgd.kernels._vectors import blocks

# A product's finish is an activation's code. With SLOPE added it is that activation's derivative, taken
# at the activation's output, which lies where the result goes. ADDING adds the product to what lies there.
SLOPE = len(FUSED_ACTIVATIONS)
ADDING = 2 * SLOPE + IDENTITY
# Beside a block's totals, 16 registers have no room for the constants of tanh. The product then only brings
# the totals into its range, and the rest is a pass of its own, as is the sigmoid, which is seldom used.
_WHOLE_TANH = REGISTERS == 32
_AFTERWARDS = {SIGMOID: sigmoid} if _WHOLE_TANH else {SIGMOID: sigmoid, TANH: tanh_in_range}
Finish = Callable[[Pointer, Value], Value]


def tanh_slope(output: Value) -> Value:
    return multiply_add(-output, output, 1)


def sigmoid_slope(output: Value) -> Value:
    return multiply_add(-output, output, output)


def _finishes(finish: Value, zero: Value) -> list[tuple[Value, Finish]]:
    """When each applies, and how. Every block repeats their code, so ReLU shares one with its slope."""
    floor = where(finish == RELU, zero, -math.inf)
    dead = where(finish == SLOPE + RELU, zero, math.nan)  # no number is at most NaN

    def plain(place: Pointer, z: Value) -> Value:
        return where(finish == ADDING, z + place.load(), z)

    def relu(place: Pointer, z: Value) -> Value:
        return where(place.load() <= dead, 0, at_least(z, floor))

    def start_tanh(_: Pointer, z: Value) -> Value:
        return emitted_once(tanh)(z) if _WHOLE_TANH else at_least(at_most(z, tanh_limit(z)), -tanh_limit(z))

    return [
        ((finish % SLOPE == IDENTITY) | (finish == SIGMOID), plain),
        (finish % SLOPE == RELU, relu),
        (finish == TANH, start_tanh),
        (finish == SLOPE + TANH, lambda place, d: d * tanh_slope(place.load())),
        (finish == SLOPE + SIGMOID, lambda place, d: d * sigmoid_slope(place.load())),
    ]


def _chosen(finishes: list[tuple[Value, Finish]]) -> Iterator[Finish]:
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
    """``C = S V``, with the finish fused in where registers allow. ``weights`` is S and its two strides.

    Where ``biased``, S is one deeper than V, and the sums start from those entries.
    """
    left, right = (lane_entries if in_lanes else scalars)(*weights), rows_of(V, shape[2])

    def biases(places: list[Pointer], row: Value, height: int) -> list[Value]:
        return [bias for bias in left(shape[1], row, height) for _ in range(len(places) // height)]

    finishes = _finishes(finish, C.zeros())
    start = (biased != 0, biases) if _starts_from_biases(in_lanes) else None
    for block in product_blocks(C, c_row, left, right, shape, start, LANE_BLOCKS if in_lanes else BLOCKS):
        for function in _chosen(finishes):
            for place, value in block:
                place.store(function(place, value))


@routine()
def _afterwards(C: Pointer, size: Value, finish: Value) -> None:
    for code, function in _AFTERWARDS.items():
        with when(finish == code):
            for i, abreast in blocks(size, (4, 1) if code == TANH else (1,), C.lanes):
                place = (C + i).widened(abreast)
                place.store(function(place.load()))


@routine()
def finish_all(C: Pointer, products: Pointer, size: Value, finish: Value) -> None:
    """The whole finish, for products that are already in memory."""
    for function in _chosen(_finishes(finish, C.zeros())):
        for i in loop(size, C.lanes):
            (C + i).store(function(C + i, (products + i).load()))
    _afterwards.emit(C, size, finish)


def activate(
    Z: Pointer, weights: tuple, A: Pointer, shape: tuple[Value, ...], finish: Value, in_lanes: bool
) -> None:
    """A layer's outputs. ``shape`` is (outputs, inputs, stride)."""
    (width, inputs, stride), biased = shape, int(_starts_from_biases(in_lanes))
    shape = width, inputs + (1 - biased), stride
    layer_product.emit(Z, stride, weights, A, shape, finish, biased, in_lanes)
    _afterwards.emit(Z, width * stride, finish)
