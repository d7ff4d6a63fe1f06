"""Causal attention, for one head of one sequence at a time.

A vector holds consecutive queries, so the softmax over the keys crosses no lanes. Each such vector has a
*strip* of attention weights, with a row for each key up to its last query. The last vector of a sequence may
overlap the next sequence. The overlapping lanes affect no other lanes, and are never stored.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fastgd.kernels._approximations import exp_of_negative
from fastgd.kernels._layers.tile import Tile, padded
from fastgd.kernels._products import product_blocks, rows_of, scalars
from fastgd.kernels._simd import (
    I32,
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
    first_lanes,
    lane_numbers,
    loop,
    routine,
    sqrt,
    when,
    where,
)
from fastgd.kernels._vectors import transpose

_BLOCKS = {1: (8, 2, 1)}


class _Head(NamedTuple):
    """Q, K, V and O have ``width`` rows, a ``stride`` apart, with the positions along them."""

    Q: Pointer
    K: Pointer
    V: Pointer
    O: Pointer  # noqa: E741
    P: Pointer  # the strips of weights
    width: Value
    stride: Value
    positions: Value

    @property
    def side(self) -> Value:
        return padded(self.positions, self.Q.lanes)

    @property
    def scale(self) -> Value:
        return 1 / sqrt(self.width.to(self.Q.element))

    def vectors(self) -> Iterator[tuple[Value, Value]]:
        """Yield the first position of each vector, and one past its last."""
        for first in loop(self.side, self.Q.lanes):
            yield first, at_most(first + self.Q.lanes, self.positions)


def _heads(tile: Tile) -> Iterator[_Head]:
    layer, stride, done = tile.layer, tile.stride, Variable(0)
    width, side = layer.width // layer.heads, padded(layer.positions, tile.lanes)
    for head in loop(layer.heads):
        for first in loop(tile.samples, layer.positions):
            corner = head * width * stride + first
            Q, K, V = (tile.x + corner + part * layer.width * stride for part in range(3))
            yield _Head(Q, K, V, tile.y + corner, tile.saved + done.value, width, stride, layer.positions)
            done.value += side * side


@routine()
def _scores(strip: Pointer, keys: Pointer, queries: Pointer, stride: Value, shape: tuple[Value, ...]) -> None:
    """``strip[j, :] = Σₖ keys[k, j] · queries[k, :]``. ``shape`` is (keys, a head's width)."""
    lanes, sides = strip.lanes, (scalars(keys, stride.like(1), stride), rows_of(queries, stride))
    for block in product_blocks(strip, stride.like(lanes), *sides, (*shape, lanes), sizes=_BLOCKS):
        for place, value in block:
            place.store(value)


@routine()
def _weighted(out: tuple, values: Pointer, stride: Value, strip: Pointer, shape: tuple[Value, ...]) -> None:
    """``C[k, :] = Σⱼ values[k, j] · strip[j, :]``, where ``out`` is (C, its stride, the lanes to store).

    ``shape`` is (a head's width, rows of the strip).
    """
    (C, c_row, filled), lanes = out, strip.lanes
    sides = scalars(values, stride, stride.like(1)), rows_of(strip, stride.like(lanes))
    for block in product_blocks(C, c_row, *sides, (*shape, lanes), sizes=_BLOCKS):
        for place, value in block:
            place.store(value, first_lanes(filled, lanes))


@routine()
def _transposed(strip: Pointer, strips: Pointer, side: Value, first: Value) -> None:
    """Transpose the weights into a strip for the keys from ``first``, with a row for each later query."""
    lanes = strip.lanes
    for done in loop(side - first, lanes):
        square = strips + (first + done) * side + first * lanes
        for i, row in enumerate(transpose([(square + j * lanes).load() for j in range(lanes)])):
            (strip + (done + i) * lanes).store(row)


def _clear_padding(tile: Tile, block: Pointer, rows: Value) -> None:
    last = tile.stride - tile.lanes
    with when(tile.samples < tile.stride):
        for row in loop(rows):
            (block + row * tile.stride + last).store(
                block.zeros(), ~first_lanes(tile.samples - last, tile.lanes)
            )


def _softmax(strip: Pointer, first: Value, keys: Value, scale: Value) -> None:
    lanes, top, total = strip.lanes, Variable(strip.zeros().like(-math.inf)), Variable(strip.zeros())
    for key in loop(keys):
        place = strip + key * lanes
        score = where(lane_numbers(lanes) >= (key - first).to(I32), place.load() * scale, -math.inf)
        top.value = at_least(score, top.value)
        place.store(score)
    for i in loop(keys * lanes, lanes):
        exponential = exp_of_negative((strip + i).load() - top.value)
        total.value += exponential
        (strip + i).store(exponential)
    normaliser = 1 / total.value
    for i in loop(keys * lanes, lanes):
        (strip + i).store((strip + i).load() * normaliser)


def _softmax_backward(strip: Pointer, weights: Pointer, keys: Value, scale: Value) -> None:
    """Turn the gradient of the attention weights into the gradient of the scores, in place."""
    lanes, mean = strip.lanes, Variable(strip.zeros())
    for i in loop(keys * lanes, lanes):
        mean.add_product((weights + i).load(), (strip + i).load())
    for i in loop(keys * lanes, lanes):
        (strip + i).store(((strip + i).load() - mean.value) * ((weights + i).load() * scale))


def forward(tile: Tile) -> None:
    stride = tile.stride
    for head in _heads(tile):
        for first, stop in head.vectors():
            strip = head.P + first * head.side
            _scores.emit(strip, head.K, head.Q + first, stride, (stop, head.width))
            _softmax(strip, first, stop, head.scale)
            _weighted.emit((head.O + first, stride, stop - first), head.V, stride, strip, (head.width, stop))
    _clear_padding(tile, tile.y, tile.layer.width)


def backward(tile: Tile) -> None:
    """The gradients overwrite Q, K and V. dQ is held in scratch until dK, which reads Q, is complete."""
    stride, lanes = tile.stride, tile.lanes
    for head in _heads(tile):
        side, width = head.side, head.width
        dS, by_key, dQ = (tile.scratch + rows * side for rows in (0, side, side + lanes))
        for first, stop in head.vectors():
            strip = dS + first * side
            _scores.emit(strip, head.V, head.O + first, stride, (stop, width))
            _softmax_backward(strip, head.P + first * side, stop, head.scale)
            _weighted.emit((dQ + first, side, stop - first), head.K, stride, strip, (width, stop))
        for first, stop in head.vectors():
            shape = width, head.positions - first
            for out, values, strips in ((head.V, head.O, head.P), (head.K, head.Q, dS)):
                _transposed.emit(by_key, strips, side, first)
                _weighted.emit((out + first, stride, stop - first), values + first, stride, by_key, shape)
            for k in loop(width):
                (head.Q + k * stride + first).store(
                    (dQ + k * side + first).load(), first_lanes(stop - first, lanes)
                )
    _clear_padding(tile, tile.x, tile.layer.inputs)
