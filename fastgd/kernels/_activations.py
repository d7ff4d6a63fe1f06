"""A layer's matrix product, with its activation or the derivative fused in as an epilogue."""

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

# An epilogue is identified by a code. An activation's code applies the activation. That code plus SLOPE
# multiplies by its derivative, computed from the activation's output, which is read from the destination.
# ADDING adds the product to the destination.
SLOPE = len(FUSED_ACTIVATIONS)
ADDING = 2 * SLOPE + IDENTITY
# With 16 registers, the constants of tanh don't fit beside a block's accumulators. The epilogue then only
# clamps, and a separate pass does the rest. The sigmoid is seldom used, so it always has a separate pass.
_WHOLE_TANH = REGISTERS == 32
_IN_SEPARATE_PASS = {SIGMOID: sigmoid} if _WHOLE_TANH else {SIGMOID: sigmoid, TANH: tanh_in_range}
Epilogue = Callable[[Pointer, Value], Value]


def tanh_slope(output: Value) -> Value:
    return multiply_add(-output, output, 1)


def sigmoid_slope(output: Value) -> Value:
    return multiply_add(-output, output, output)


def _epilogues(epilogue: Value, zero: Value) -> list[tuple[Value, Epilogue]]:
    """Each epilogue with its condition. Each block repeats them, so ReLU and its derivative share one."""
    relu_floor = where(epilogue == RELU, zero, -math.inf)
    inactive = where(epilogue == SLOPE + RELU, zero, math.nan)  # a comparison with NaN is always false

    def plain(place: Pointer, z: Value) -> Value:
        return where(epilogue == ADDING, z + place.load(), z)

    def relu(place: Pointer, z: Value) -> Value:
        return where(place.load() <= inactive, 0, at_least(z, relu_floor))

    def start_tanh(_: Pointer, z: Value) -> Value:
        return emitted_once(tanh)(z) if _WHOLE_TANH else at_least(at_most(z, tanh_limit(z)), -tanh_limit(z))

    return [
        ((epilogue % SLOPE == IDENTITY) | (epilogue == SIGMOID), plain),
        (epilogue % SLOPE == RELU, relu),
        (epilogue == TANH, start_tanh),
        (epilogue == SLOPE + TANH, lambda place, d: d * tanh_slope(place.load())),
        (epilogue == SLOPE + SIGMOID, lambda place, d: d * sigmoid_slope(place.load())),
    ]


def _chosen(epilogues: list[tuple[Value, Epilogue]]) -> Iterator[Epilogue]:
    for applies, function in epilogues:
        with when(applies):
            yield function


def _starts_from_biases(in_lanes: bool) -> bool:
    """Whether accumulators start at the biases. In a single run with AVX-512, a row of ones is quicker."""
    return in_lanes or REGISTERS == 16


@routine()
def layer_product(
    C: Pointer,
    c_row: Value,
    weights: tuple,
    V: Pointer,
    shape: tuple[Value, ...],
    epilogue: Value,
    biased: Value,
    in_lanes: bool,
) -> None:
    """``C = S V``, with the epilogue fused in where registers allow. ``weights`` is S and its two strides.

    If ``biased``, S has one more column than V has rows, and the accumulators start from that column.
    """
    left, right = (lane_entries if in_lanes else scalars)(*weights), rows_of(V, shape[2])

    def biases(places: list[Pointer], row: Value, height: int) -> list[Value]:
        return [bias for bias in left(shape[1], row, height) for _ in range(len(places) // height)]

    epilogues = _epilogues(epilogue, C.zeros())
    start = (biased != 0, biases) if _starts_from_biases(in_lanes) else None
    for block in product_blocks(C, c_row, left, right, shape, start, LANE_BLOCKS if in_lanes else BLOCKS):
        for function in _chosen(epilogues):
            for place, value in block:
                place.store(function(place, value))


@routine()
def _separate_pass(C: Pointer, size: Value, epilogue: Value) -> None:
    for code, function in _IN_SEPARATE_PASS.items():
        with when(epilogue == code):
            for i, abreast in blocks(size, (4, 1) if code == TANH else (1,), C.lanes):
                place = (C + i).widened(abreast)
                place.store(function(place.load()))


@routine()
def apply_epilogue(C: Pointer, products: Pointer, size: Value, epilogue: Value) -> None:
    """Apply the whole epilogue to products that are already in memory."""
    for function in _chosen(_epilogues(epilogue, C.zeros())):
        for i in loop(size, C.lanes):
            (C + i).store(function(C + i, (products + i).load()))
    _separate_pass.emit(C, size, epilogue)


def activate(
    Z: Pointer, weights: tuple, A: Pointer, shape: tuple[Value, ...], epilogue: Value, in_lanes: bool
) -> None:
    """Compute a layer's outputs Z from its inputs A. ``shape`` is (outputs, inputs, stride)."""
    (width, inputs, stride), biased = shape, int(_starts_from_biases(in_lanes))
    shape = width, inputs + (1 - biased), stride
    layer_product.emit(Z, stride, weights, A, shape, epilogue, biased, in_lanes)
    _separate_pass.emit(Z, width * stride, epilogue)
