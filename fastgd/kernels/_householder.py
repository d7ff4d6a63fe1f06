"""Householder's QR for small matrices, where calling LAPACK for each run costs more than the arithmetic.

It takes LAPACK's signs, so the two agree to rounding.
"""

from fastgd.kernels._simd import (
    Pointer,
    Value,
    Variable,
    advance,
    at_least,
    at_most,
    copysign,
    loop,
    multiply_add,
    routine,
    sqrt,
    where,
)


class _Rows:
    """A matrix whose entries are ``runs`` numbers each."""

    def __init__(self, start: Pointer, stride: Value, runs: int) -> None:
        self.start, self.stride, self.runs = start, stride, runs

    def __getitem__(self, place: tuple[Value, Value]) -> Value:
        return (self.start + place[0] * self.stride + place[1] * self.runs).load(lanes=self.runs)

    def __setitem__(self, place: tuple[Value, Value], value: Value) -> None:
        (self.start + place[0] * self.stride + place[1] * self.runs).store(value)


def _make_reflector(V: _Rows, k: Value, columns: Value) -> None:
    """Row k, from the diagonal on, becomes the v of ``I - τ·v·vᵀ``. Its first entry is 1, so τ goes there."""
    first = V[k, k]
    largest, squares = Variable(first.like(0)), Variable(first.like(0))
    for j in advance(Variable(k + 1), columns, 1):
        largest.value = at_least(abs(V[k, j]), largest.value)
    size, reflects = at_least(abs(first), largest.value), largest.value > 0
    for j in advance(Variable(k), columns, 1):  # scaled, so that no square overflows
        squares.add_product(V[k, j] / size, V[k, j] / size)
    norm = copysign(size * sqrt(squares.value), first)
    for j in advance(Variable(k + 1), columns, 1):
        V[k, j] = where(reflects, V[k, j] / (first + norm), 0)
    V[k, k] = where(reflects, (first + norm) / norm, 0)


def _reflect(M: _Rows, V: _Rows, k: Value, first_row: Value, shape: tuple[Value, Value]) -> None:
    rows, columns = shape
    for r in advance(Variable(first_row), rows, 1):
        product = Variable(M[r, k])
        for j in advance(Variable(k + 1), columns, 1):
            product.add_product(M[r, j], V[k, j])
        M[r, k], factor = multiply_add(-V[k, k], product.value, M[r, k]), -V[k, k] * product.value
        for j in advance(Variable(k + 1), columns, 1):
            M[r, j] = multiply_add(factor, V[k, j], M[r, j])


@routine()
def orthonormalise(result: tuple, source: tuple, work: Pointer, shape: tuple, in_lanes: bool) -> None:
    """Make the rows orthonormal, in order. Each matrix is a start and a stride. ``work`` has room for two."""
    (rows, columns), runs = shape, work.lanes if in_lanes else 1
    out, A = _Rows(*result, runs), _Rows(*source, runs)
    V, Q = (_Rows(work + number * rows * columns * runs, columns * runs, runs) for number in range(2))
    zero = A[rows.like(0), rows.like(0)].like(0)
    faults = Variable(zero)  # NaN if any entry is not finite
    for r in loop(rows):
        for j in loop(columns):
            V[r, j], Q[r, j] = A[r, j], where(r == j, zero + 1, zero)
            faults.add_product(A[r, j], zero)
    for k in loop(rows):
        _make_reflector(V, k, columns)
        _reflect(V, V, k, k + 1, shape)
    for done in loop(rows):
        _reflect(Q, V, rows - 1 - done, rows - 1 - done, shape)
    for r in loop(rows):
        for j in loop(out.stride // runs):  # a lone column is repeated across its padding
            out[r, j] = Q[r, at_most(j, columns - 1)] + faults.value
