"""Householder's QR for small matrices, where LAPACK's calls cost more than the arithmetic.

It takes LAPACK's signs, so the two agree to rounding. A reflection works on many columns at once, which lie
across the lanes, or with one run in each lane in vectors side by side.
"""

import math

from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    advance,
    at_least,
    at_most,
    constant,
    copysign,
    loop,
    multiply_add,
    routine,
    sqrt,
    where,
)
from fastgd.kernels._vectors import blocks


class _Rows:
    """A matrix whose entries are ``runs`` numbers each."""

    def __init__(self, start: Pointer, stride: Value, runs: int) -> None:
        self.start, self.stride, self.runs = start, stride, runs

    def __getitem__(self, place: tuple[Value, Value]) -> Value:
        return (self.start + place[0] * self.stride + place[1] * self.runs).load(lanes=self.runs)

    def __setitem__(self, place: tuple[Value, Value], value: Value) -> None:
        (self.start + place[0] * self.stride + place[1] * self.runs).store(value)


def _make_reflector(V: _Rows, A: _Rows, k: Value, height: Value) -> None:
    """Row k of V gets the v of ``I - τ·v·vᵀ`` for column k of A. Its first entry is 1, so τ goes there."""
    first = A[k, k]
    largest, squares = Variable(first.like(0)), Variable(first.like(0))
    for i in advance(Variable(k + 1), height, 1):
        largest.value = at_least(abs(A[i, k]), largest.value)
    size, reflects = at_least(abs(first), largest.value), largest.value > 0
    for i in advance(Variable(k), height, 1):  # scaled, so that no square overflows
        squares.add_product(A[i, k] / size, A[i, k] / size)
    norm = copysign(size * sqrt(squares.value), first)
    for i in advance(Variable(k + 1), height, 1):
        V[k, i] = where(reflects, A[i, k] / (first + norm), 0)
    V[k, k] = where(reflects, (first + norm) / norm, 0)


def _reflect(M: _Rows, V: _Rows, k: Value, height: Value) -> None:
    """The columns from k on, and any before it that share its vector."""
    lanes = M.start.lanes
    for offset, count in blocks(M.stride, (4, 2, 1), lanes, k * M.runs & -lanes):

        def places(i: Value, first: Pointer = M.start + offset, count: int = count) -> list[Pointer]:
            return [first + i * M.stride + n * lanes for n in range(count)]

        products = [Variable(place.load()) for place in places(k)]
        for i in advance(Variable(k + 1), height, 1):
            for running, place in zip(products, places(i), strict=True):
                running.add_product(place.load(), V[k, i])
        factors = [-V[k, k] * running.value for running in products]
        for running, place in zip(products, places(k), strict=True):
            place.store(multiply_add(-V[k, k], running.value, place.load()))
        for i in advance(Variable(k + 1), height, 1):
            entry = V[k, i]
            for factor, place in zip(factors, places(i), strict=True):
                place.store(multiply_add(factor, entry, place.load()))


@routine()
def orthonormalise(result: tuple, source: tuple, work: Pointer, shape: tuple, in_lanes: bool) -> None:
    """Make the rows orthonormal, in order. Each matrix is a start and a stride.

    ``work`` has room for three copies of the transpose, with rows of whole vectors.
    """
    (count, height), runs = shape, work.lanes if in_lanes else 1
    out, given = (_Rows(start, stride, runs) for start, stride in (result, source))
    stride = (count * runs + (work.lanes - 1)) & -work.lanes
    A, Q = (_Rows(work + number * height * stride, stride, runs) for number in range(2))
    V, zero = _Rows(work + 2 * height * stride, height * runs, runs), constant(0, work.element, runs)
    for i in loop(2 * height * stride, work.lanes):
        (work + i).store(work.zeros())
    is_finite = Variable(zero == 0)
    for k in loop(count):
        Q[k, k] = zero + 1
        for i in loop(height):
            A[i, k] = entry = given[k, i]
            is_finite.value &= abs(entry) < math.inf
    for k in loop(count):
        _make_reflector(V, A, k, height)
        _reflect(A, V, k, height)
    for done in loop(count):
        _reflect(Q, V, count - 1 - done, height)
    for k in loop(count):
        for i in loop(out.stride // runs):  # a lone column is repeated across its padding
            out[k, i] = where(is_finite.value, Q[at_most(i, height - 1), k], math.nan)
