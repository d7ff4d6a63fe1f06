"""Least squares on one tile of rows, with a row's features across the lanes."""

from functools import reduce
from operator import add, mul

from fastgd.kernels._simd import (
    F64,
    Pointer,
    Value,
    Variable,
    at_least,
    at_most,
    first_lanes,
    join,
    loop,
    routine,
    when,
)
from fastgd.kernels._vectors import blocks, sums, total, vectors

_GROUPS = (4, 1)  # rows taken together
MOST_ROWS = 128
SHORT_ROW, _AHEAD = 2, 64  # in vectors: the longest short row, and the prefetch distance


def rows_in_tile(columns: Value, lanes: int) -> Value:
    """The number of rows that stay in the L1 cache between the two passes."""
    return at_most(at_least(columns.like(256 * lanes) // columns, 8), MOST_ROWS) & -4


@routine(results=2)
def residuals(
    out: Pointer, X: Pointer, y: Pointer, weights: Pointer, picks: Pointer, count: Value, line: tuple
) -> tuple[Value, Value]:
    """``out = weights · r`` for the picked rows, where ``line`` is (w, columns, intercept, weighted, ahead).

    It prefetches ``ahead`` entries beyond those that it reads. It returns the sums of ``weights · r²`` and of
    ``weights · r``.
    """
    w, columns, intercept, weighted, ahead = line
    squares = {size: Variable(X.zeros()[0].spread(size)) for size in _GROUPS}
    plain = {size: Variable(X.zeros()[0].spread(size)) for size in _GROUPS}
    for first, size in blocks(count, _GROUPS):
        rows = [picks[first + i] for i in range(size)]
        products = [Variable(X.zeros()) for _ in rows]
        for column, mask in vectors(columns, X.lanes):
            part = (w + column).load(mask)
            for row, product in zip(rows, products, strict=True):
                product.add_product((X + row * columns + column).load(mask), part)
                (X + row * columns + column + ahead).prefetch()
        r = sums([product.value for product in products]) + (intercept - join([y[row] for row in rows]))
        scaled = Variable(r)
        with when(weighted):
            scaled.value = r * join([weights[row] for row in rows])
        (out + first).store(scaled.value)
        squares[size].add_product(scaled.value, r)
        plain[size].value += scaled.value
    return total(squares[4].value) + squares[1].value, total(plain[4].value) + plain[1].value


@routine()
def weighted_rows(
    out: Pointer, X: Pointer, r: Pointer, picks: Pointer, count: Value, columns: Value, scale: Value
) -> None:
    """``out = scale · Σᵢ r[i] X[picks[i]]``."""
    ahead = Variable((picks[count - 1] + 1) * columns)
    for column, mask in vectors(columns, X.lanes):
        a, b, c, d = totals = [Variable(X.zeros()) for _ in range(4)]
        for first, size in blocks(count, _GROUPS):
            for i in range(size):
                totals[i].add_product((X + picks[first + i] * columns + column).load(mask), r[first + i])
                if size > 1:  # these rows are in the cache, so memory is free to fetch the next tile
                    (X + ahead.value).prefetch()
                    ahead.value += X.lanes
        (out + column).store((a.value + b.value + (c.value + d.value)) * scale.to(X.element), mask)


@routine(results=1)
def short_rows(out: Pointer, X: Pointer, y: Pointer, w: Pointer, count: Value, columns: Value) -> Value:
    """The SSR of consecutive rows, with its gradient in ``out``, all in registers.

    ``count`` must be a multiple of the lanes, and a row at most SHORT_ROW vectors long.
    """
    lanes, squares = X.lanes, Variable(X.zeros())
    for length in range(1, SHORT_ROW + 1):
        with when((columns + (lanes - 1)) // lanes == length):
            masks = [None] * (length - 1) + [first_lanes(columns - (length - 1) * lanes, lanes)]
            parts = [(w + n * lanes).load(mask) for n, mask in enumerate(masks)]
            totals = [[Variable(X.zeros()) for _ in masks] for _ in range(4)]
            for first in loop(count, lanes):
                starts = [X + (first + i) * columns for i in range(lanes)]
                rows = [[(start + n * lanes).load(mask) for n, mask in enumerate(masks)] for start in starts]
                for start in starts:
                    for n in range(length):
                        (start + (_AHEAD + n) * lanes).prefetch()
                r = sums([reduce(add, map(mul, row, parts)) for row in rows]) - (y + first).load()
                squares.add_product(r, r)
                for i, row in enumerate(rows):
                    for running, part in zip(totals[i % 4], row, strict=True):
                        running.add_product(part, r[i])
            for n, mask in enumerate(masks):
                (out + n * lanes).store(reduce(add, (group[n].value for group in totals)) * 2, mask)
    return total(squares.value.to(F64))
